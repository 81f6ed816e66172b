#pragma once

#include <map>
#include <string>

#include "controller/state/store.h"
#include "controller/workloads/owner.h"
#include "k8s/objects.h"

namespace ebb::controller {

using PodPointer = std::shared_ptr<const k8s::Pod>;
using OwnerPointer = std::shared_ptr<const Owner>;

/// Everything that ebb knows of the cluster's objects. The cycle's thread owns it.
struct ClusterState {
  Store<k8s::Pod> pods;
  Store<k8s::Node> nodes;
  /// By kind, for every kind that is watched.
  std::map<std::string, Store<Owner>, std::less<>> owners;
  Store<k8s::PodDisruptionBudget> budgets;
  Store<k8s::HorizontalPodAutoscaler> autoscalers;
  Store<k8s::PriorityClass> priorityClasses;
  Store<k8s::Namespace> namespaces;
  Store<k8s::PersistentVolumeClaim> claims;
  Store<k8s::PersistentVolume> volumes;
  Store<k8s::StorageClass> storageClasses;

  /// Calls `visit` with the resource and the store of every kind but the owners.
  template <typename Visit>
  void forEachStore(const Visit& visit) {
    namespace kinds = k8s::resources;
    visit(kinds::pods, pods);
    visit(kinds::nodes, nodes);
    visit(kinds::podDisruptionBudgets, budgets);
    visit(kinds::horizontalPodAutoscalers, autoscalers);
    visit(kinds::priorityClasses, priorityClasses);
    visit(kinds::namespaces, namespaces);
    visit(kinds::persistentVolumeClaims, claims);
    visit(kinds::persistentVolumes, volumes);
    visit(kinds::storageClasses, storageClasses);
  }
};

}  // namespace ebb::controller
