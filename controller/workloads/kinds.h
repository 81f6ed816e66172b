#pragma once

#include <map>
#include <string>
#include <vector>

#include "controller/workloads/owner.h"

// One adapter for each kind of owner. docs/workloads.md says what each may do.
namespace ebb::controller {

/// A custom kind with a /scale subresource that the settings list. The fields are dotted paths.
struct ScalableKind {
  k8s::Resource resource;
  std::string replicasField = "spec.replicas";
  std::string templateField = "spec.template";
};

/// The kinds that ebb has an adapter for. A cluster need not have the custom ones.
const std::vector<k8s::Resource>& knownOwnerKinds();

Owner readScalable(k8s::JsonView object, const ScalableKind& kind);

/// A group's size, as the coscheduling plugin and Volcano declare it.
struct PodGroup {
  k8s::ObjectMeta meta;
  int minMember = 0;
  std::string priorityClass;
  k8s::ResourceList minResources;
  /// By the value of its pods' `volcanoTask`.
  std::map<std::string, int, std::less<>> minByTask;

  static PodGroup read(k8s::JsonView object);
};

extern const k8s::Resource coschedulingGroups, volcanoGroups, schedulingGroups;

}  // namespace ebb::controller
