#pragma once

#include <string>
#include <vector>

#include "controller/settings.h"
#include "controller/state/cluster_state.h"
#include "k8s/manifest.h"

namespace ebb::controller {

/// The cluster that some manifests describe. Objects that name no namespace are in `space`, an owner with no
/// pods gets its template's, and kinds that play no part in a plan are passed over. Of two objects with the
/// same name the later wins, as with `kubectl apply`. What may surprise the user is added to `warnings`.
Result<ClusterState> stateOfManifests(const std::vector<k8s::Manifest>& manifests, const std::string& space,
                                      const Settings& settings, std::vector<std::string>& warnings);

/// The same for files, standard input ("-"), and the .yaml, .yml and .json files of folders.
Result<ClusterState> readClusterState(const std::vector<std::string>& paths, const std::string& space,
                                      const Settings& settings, std::vector<std::string>& warnings);

}  // namespace ebb::controller
