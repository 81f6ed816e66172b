#pragma once

#include <string>
#include <vector>

#include "controller/cluster/state/cluster_state.h"
#include "controller/cluster/state/implied_objects.h"
#include "controller/cluster/state/unplanned_objects.h"
#include "controller/settings/settings.h"
#include "k8s/manifest.h"

namespace ebb::controller {

/// Visits the objects in files, standard input ("-"), and the .yaml, .yml and .json files of folders, other
/// than hidden ones and kustomizations.
Result<> forEachManifest(const std::vector<std::string>& paths, std::vector<std::string>& warnings,
                         const k8s::ManifestVisitor& visit);

/// Builds the cluster that some manifests describe. Objects that name no namespace are in `space`. Of two
/// objects with the same name the later wins, as with `kubectl apply`. What may surprise the user is added to
/// `warnings`. The references must outlive it.
class ManifestLoader {
 public:
  ManifestLoader(ClusterState& state, const std::string& space, const Settings& settings,
                 std::vector<std::string>& warnings);

  Result<> add(const k8s::Manifest& manifest);
  /// Fails if there were objects that Kubernetes would refuse for their kind. Adds what controllers
  /// would make: the children and the pods of owners that have none.
  Result<> finish();

 private:
  ClusterState& state_;
  std::string space_;
  const Settings& settings_;
  std::vector<std::string>& warnings_;
  std::vector<k8s::Resource> kinds_;
  /// One for each kind.
  std::vector<std::function<Result<>(const k8s::Manifest&)>> stores_;
  UnplannedObjects unplanned_;
  ImpliedObjects implied_;
  /// They are no part of the state, and only their pods are planned.
  std::vector<Owner> ofUnknownVersions_;
};

Result<ClusterState> readClusterState(const std::vector<std::string>& paths, const std::string& space,
                                      const Settings& settings, std::vector<std::string>& warnings);

}  // namespace ebb::controller
