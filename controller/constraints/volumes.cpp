#include "controller/constraints/volumes.h"

#include <algorithm>
#include <array>

#include "text/strings.h"

namespace ebb::controller {
namespace {

using Claim = k8s::PersistentVolumeClaim;
using Operator = k8s::Requirement::Operator;

template <typename Map>
typename Map::mapped_type find(const Map& map, const std::string& key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : found->second;
}

std::string claimName(const k8s::Pod& pod, const k8s::VolumeClaim& claim) {
  return claim.ephemeral ? pod.meta.name + '-' + claim.name : claim.name;
}

bool isExclusive(const Claim& claim) {
  return std::ranges::count(claim.storage.accessModes, "ReadWriteOncePod") > 0;
}

/// A volume in several zones lists them as "a__b".
std::vector<std::string> splitZones(std::string_view value) {
  std::vector<std::string> zones;
  for (std::size_t end = 0; end != std::string_view::npos;) {
    end = value.find("__");
    zones.emplace_back(value.substr(0, end));
    if (end != std::string_view::npos) value.remove_prefix(end + 2);
  }
  return zones;
}

/// A volume's zone and region labels bind it to nodes with the same, but not to a node that has none at all.
void requireZones(const k8s::PersistentVolume& volume, VolumeNeeds& needs) {
  // Each older name is two places after the current one, which stands in for it on a node.
  static const std::array<std::string, 4> labels{
      "topology.kubernetes.io/zone", "topology.kubernetes.io/region",
      "failure-domain.beta.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/region"};
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const std::string_view value = volume.meta.labels[labels[i]];
    if (value.empty()) continue;
    const std::vector<std::string> zones = splitZones(value);
    k8s::NodeSelector nodes{std::vector<k8s::NodeSelectorTerm>(3)};
    for (const std::string& label : labels) nodes.terms[0].labels.push_back({label, Operator::doesNotExist});
    nodes.terms[1].labels = {{labels[i], Operator::in, zones}};
    nodes.terms[2].labels = {{labels[i], Operator::doesNotExist}, {labels[i % 2], Operator::in, zones}};
    needs.reach.push_back({std::move(nodes), "outside the volume's zone"});
  }
}

}  // namespace

Volumes::Volumes(const PlacementObjects& objects) {
  for (const auto& claim : objects.claims) {
    claims_.emplace(claim->meta.key(), claim);
    anyExclusive_ = anyExclusive_ || isExclusive(*claim);
  }
  for (const auto& volume : objects.volumes) volumes_.emplace(volume->meta.name, volume);
  for (const auto& storageClass : objects.storageClasses)
    classes_.emplace(storageClass->meta.name, storageClass);
}

const k8s::StorageClass* Volumes::waitingClass(const Claim& claim) const {
  const auto storageClass = find(classes_, claim.storage.className.value_or(""));
  return claim.volumeName.empty() && storageClass && storageClass->waitsForConsumer ? storageClass.get()
                                                                                    : nullptr;
}

std::string Volumes::require(const Claim& claim, VolumeNeeds& needs) const {
  if (claim.meta.deletionTime) return "is being deleted";
  if (claim.phase == "Lost") return "has lost its volume";
  if (isExclusive(claim)) needs.exclusiveClaims.push_back(claim.meta.key());

  if (const k8s::StorageClass* storageClass = waitingClass(claim)) {
    if (storageClass->provisioner == "kubernetes.io/no-provisioner") {
      return "waits for a scheduler to pick one of the existing volumes, which ebb does not do; set its "
             "volumeName";
    }
    if (const auto node = claim.meta.annotations.find(selectedNodeAnnotation)) {
      const k8s::NodeSelectorTerm named{.fields = {{"metadata.name", Operator::in, {std::string{*node}}}}};
      needs.reach.push_back({{{named}}, "not the one that the volume is being made for"});
    }
    if (storageClass->allowedNodes)
      needs.reach.push_back({*storageClass->allowedNodes, "outside the storage class's topology"});
    return {};
  }

  // A claim in a manifest has no phase. What the cluster will make of it is not held against the pod.
  const bool inCluster = !claim.phase.empty();
  const bool bound =
      !claim.volumeName.empty() && claim.meta.annotations.contains("pv.kubernetes.io/bind-completed");
  if (inCluster && !bound) return "is not bound yet";
  const auto volume = find(volumes_, claim.volumeName);
  if (!volume)
    return inCluster
               ? fmt::format("is bound to the volume {}, which does not exist", text::quote(claim.volumeName))
               : "";
  if (volume->requiredNodes)
    needs.reach.push_back({*volume->requiredNodes, "not matching the volume's node affinity"});
  requireZones(*volume, needs);
  return {};
}

VolumeNeeds Volumes::needsOfPod(const k8s::Pod& pod) const {
  VolumeNeeds needs;
  for (const k8s::VolumeClaim& used : pod.spec->volumeClaims) {
    const std::string name = claimName(pod, used);
    const auto claim = find(claims_, pod.meta.ns + '/' + name);
    std::string obstacle;
    if (!claim) {
      obstacle = used.ephemeral ? "has not been created yet" : "does not exist";
    } else if (used.ephemeral && (!claim->meta.controller || claim->meta.controller->uid != pod.meta.uid)) {
      obstacle = "was not created for this pod";
    } else {
      obstacle = require(*claim, needs);
    }
    if (!obstacle.empty() && needs.blocked.empty())
      needs.blocked = fmt::format("the volume claim {} {}", text::quote(name), obstacle);
  }
  return needs;
}

VolumeNeeds Volumes::needsOfTemplate(const std::string& ns, const k8s::PodSpec& spec) const {
  VolumeNeeds needs;
  for (const k8s::VolumeClaim& used : spec.volumeClaims) {
    const auto claim = used.ephemeral ? nullptr : find(claims_, ns + '/' + used.name);
    const std::string obstacle = claim ? require(*claim, needs) : "";
    if (!obstacle.empty() && needs.blocked.empty())
      needs.blocked = fmt::format("the volume claim {} {}", text::quote(used.name), obstacle);
  }
  return needs;
}

VolumeNeeds Volumes::needsOfResident(const k8s::Pod& pod) const {
  VolumeNeeds needs;
  if (!anyExclusive_) return needs;
  for (const k8s::VolumeClaim& used : pod.spec->volumeClaims) {
    const auto claim = find(claims_, pod.meta.ns + '/' + claimName(pod, used));
    if (claim && isExclusive(*claim)) needs.exclusiveClaims.push_back(claim->meta.key());
  }
  return needs;
}

std::vector<std::shared_ptr<const Claim>> Volumes::claimsToProvision(const k8s::Pod& pod) const {
  std::vector<std::shared_ptr<const Claim>> waiting;
  for (const k8s::VolumeClaim& used : pod.spec->volumeClaims) {
    auto claim = find(claims_, pod.meta.ns + '/' + claimName(pod, used));
    if (claim && waitingClass(*claim) != nullptr && std::ranges::count(waiting, claim) == 0)
      waiting.push_back(std::move(claim));
  }
  return waiting;
}

}  // namespace ebb::controller
