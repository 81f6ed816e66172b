#pragma once

#include <unordered_map>

#include "controller/constraints/node_matcher.h"
#include "controller/constraints/shapes.h"

namespace ebb::controller {

/// What a pod's claims mean for its place.
struct VolumeNeeds {
  std::string blocked;
  std::vector<VolumeReach> reach;
  /// The ReadWriteOncePod claims, as NAMESPACE/NAME.
  std::vector<std::string> exclusiveClaims;

  auto operator<=>(const VolumeNeeds&) const = default;
};

/// One cycle's claims, volumes and storage classes.
class Volumes {
 public:
  Volumes() = default;
  explicit Volumes(const PlacementObjects& objects);

  VolumeNeeds needsOfPod(const k8s::Pod& pod) const;
  /// A claim that does not exist is no obstacle yet: the owner may make it with the pod.
  VolumeNeeds needsOfTemplate(const std::string& ns, const k8s::PodSpec& spec) const;
  /// Only the exclusive claims.
  VolumeNeeds needsOfResident(const k8s::Pod& pod) const;

  std::vector<std::shared_ptr<const k8s::PersistentVolumeClaim>> claimsToProvision(const k8s::Pod& pod) const;

 private:
  template <typename T>
  using ByKey = std::unordered_map<std::string, std::shared_ptr<const T>>;

  /// The claim's class, if the claim is unbound and that waits for a consumer.
  const k8s::StorageClass* waitingClass(const k8s::PersistentVolumeClaim& claim) const;
  /// Adds the claim's limits to `needs`, or says why it cannot be used at all.
  std::string require(const k8s::PersistentVolumeClaim& claim, VolumeNeeds& needs) const;

  ByKey<k8s::PersistentVolumeClaim> claims_;
  ByKey<k8s::PersistentVolume> volumes_;
  ByKey<k8s::StorageClass> classes_;
  bool anyExclusive_ = false;
};

}  // namespace ebb::controller
