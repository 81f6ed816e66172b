#pragma once

#include <map>
#include <string>
#include <vector>

#include "controller/settings.h"
#include "controller/state/inbox.h"
#include "controller/state/loading.h"
#include "k8s/informer.h"

namespace ebb::controller {

/// Keeps a ClusterState in step with the API server. Changes reach it through the inbox, so the state and
/// this object belong to the thread that runs the inbox. All four arguments must outlive it.
class Watches {
 public:
  Watches(const k8s::Client& client, const Settings& settings, ClusterState& state, Inbox& inbox);

  /// Why the state cannot be trusted. Empty when every kind is in step.
  std::string problem() const;

 private:
  template <typename Read, typename T>
  void watch(const k8s::Resource& resource, Store<T>& store, const Convert<Read, T>& convert);

  const k8s::Client& client_;
  const Settings& settings_;
  Inbox& inbox_;
  std::map<std::string, k8s::InformerHealth> health_;
  std::vector<k8s::Informer> informers_;
};

/// The cluster as it is now, for a command that looks once.
Result<ClusterState> fetchClusterState(const k8s::Client& client, const Settings& settings);

/// Only the pods and owners, of one namespace or with an empty one of all.
Result<ClusterState> fetchWorkloads(const k8s::Client& client, const Settings& settings,
                                    const std::string& space);

}  // namespace ebb::controller
