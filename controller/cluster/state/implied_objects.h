#pragma once

#include <map>
#include <string>
#include <vector>

#include "controller/cluster/state/cluster_state.h"
#include "k8s/manifest.h"

namespace ebb::controller {

/// What controllers would make of manifests that have no pods of their own: the Job of a CronJob, the
/// RayCluster of a RayJob or a RayService, and the JobSet of a TrainJob and its runtime.
class ImpliedObjects {
 public:
  /// `space` is for objects that name no namespace.
  explicit ImpliedObjects(std::string space) : space_{std::move(space)} {}

  /// Whether the object is of one of those kinds.
  static bool reads(const k8s::RawObject& object);
  Result<> add(const k8s::Manifest& manifest, std::vector<std::string>& warnings);

  /// Visits the child of each that has none in the state. A TrainJob itself is added to the state.
  Result<> make(ClusterState& state, std::vector<std::string>& warnings,
                const k8s::ManifestVisitor& visit) const;

 private:
  std::string space_;
  /// By "KIND/NAMESPACE/NAME". A ClusterTrainingRuntime has an empty namespace.
  std::map<std::string, k8s::Manifest> manifests_;
};

/// The warning for an owner of a version that ebb does not know.
std::string describeUnknownVersion(const k8s::Manifest& manifest, std::string_view known);

}  // namespace ebb::controller
