#pragma once

#include <algorithm>
#include <functional>

#include "controller/cluster/state/cluster_state.h"
#include "controller/cluster/state/trimming.h"
#include "controller/settings/settings.h"
#include "k8s/dra/objects.h"

namespace ebb::controller {

/// Calls `visit(resource, store, convert)` for every kind in the state, and gives the state a store for each
/// kind of owner. `convert` makes the store's type of what is read from the server, and its parameter says
/// what that is.
template <typename Visit>
void forEachKind(ClusterState& state, const Settings& settings, const Visit& visit) {
  const auto asItIs = [&]<typename T>(const k8s::Resource& resource, Store<T>& store) {
    visit(resource, store, std::function{[](std::shared_ptr<const Trimmed<T>> object) {
            return std::shared_ptr<const T>{std::move(object)};
          }});
  };
  const auto storeFor = [&](const k8s::Resource& resource) -> Store<Owner>& {
    state.ownerVersions[resource.kind] = resource.apiVersion;
    return state.owners[resource.kind];
  };
  namespace kinds = k8s::resources;
  asItIs(kinds::pods, state.pods);
  asItIs(kinds::nodes, state.nodes);
  asItIs(kinds::podDisruptionBudgets, state.budgets);
  asItIs(kinds::horizontalPodAutoscalers, state.autoscalers);
  asItIs(kinds::priorityClasses, state.priorityClasses);
  asItIs(kinds::runtimeClasses, state.runtimeClasses);
  asItIs(kinds::resourceQuotas, state.quotas);
  asItIs(kinds::namespaces, state.namespaces);
  asItIs(kinds::persistentVolumeClaims, state.claims);
  asItIs(kinds::persistentVolumes, state.volumes);
  asItIs(kinds::storageClasses, state.storageClasses);
  asItIs(kinds::csiNodes, state.csiNodes);
  asItIs(kinds::csiDrivers, state.csiDrivers);
  asItIs(kinds::csiStorageCapacities, state.csiCapacities);
  asItIs(kinds::deviceClasses, state.deviceClasses);
  asItIs(kinds::deviceTaintRules, state.deviceTaintRules);
  asItIs(kinds::resourceClaims, state.resourceClaims);
  asItIs(kinds::resourceClaimTemplates, state.claimTemplates);
  asItIs(kinds::resourceSlices, state.slices);
  asItIs(schedulingGroups, state.schedulingGroups);
  asItIs(coschedulingGroups, state.coschedulingGroups);
  asItIs(volcanoGroups, state.volcanoGroups);
  asItIs(teamResource, state.teams);
  for (const k8s::Resource& resource : knownOwnerKinds()) asItIs(resource, storeFor(resource));
  for (const ScalableKind& kind : settings.scalableKinds) {
    visit(kind.resource, storeFor(kind.resource),
          std::function{[&kind](std::shared_ptr<const k8s::RawObject> raw) {
            k8s::JsonParser parser;
            Owner owner = readScalable(parser.parse(raw->json).value_or(k8s::JsonView{}), kind);
            owner.meta = raw->meta;
            trim(owner.meta);
            return std::make_shared<const Owner>(std::move(owner));
          }});
  }
}

template <typename Read, typename T>
using Convert = std::function<std::shared_ptr<const T>(std::shared_ptr<const Read>)>;

template <typename Read, typename T>
std::vector<std::shared_ptr<const T>> convertAll(const std::vector<std::shared_ptr<const Read>>& objects,
                                                 const Convert<Read, T>& convert) {
  std::vector<std::shared_ptr<const T>> converted(objects.size());
  std::ranges::transform(objects, converted.begin(), convert);
  return converted;
}

}  // namespace ebb::controller
