#pragma once

#include <map>
#include <string>
#include <vector>

#include "controller/cluster/state/inbox.h"
#include "controller/cluster/state/loading.h"
#include "controller/settings/settings.h"
#include "k8s/informer.h"

namespace ebb::controller {

/// Keeps a ClusterState in step with the API server. Changes reach it through the inbox, so the state and
/// this object belong to the thread that runs the inbox. All four arguments must outlive it.
class Watches {
 public:
  Watches(const k8s::Client& client, const Settings& settings, ClusterState& state, Inbox& inbox);

  /// Why the state cannot be trusted, a line for each cause with the kinds that it affects. Empty when every
  /// kind is in step.
  std::string problem() const;

  /// Calls `done` on the inbox's thread once the state has every change that was made before this call.
  void catchUp(std::function<void()> done);
  void catchUpOnPodsAndClaims(std::function<void()> done);

 private:
  struct Kind {
    std::string plural;
    /// As far as the inbox has got.
    k8s::InformerHealth health;
    std::optional<k8s::Informer> informer;
  };

  void catchUpOn(const std::vector<Kind*>& kinds, std::function<void()> done);
  template <typename Read, typename T>
  void watch(const k8s::Resource& resource, Store<T>& store, const Convert<Read, T>& convert);

  const k8s::Client& client_;
  const Settings& settings_;
  Inbox& inbox_;
  /// By the resource's path.
  std::map<std::string, Kind> kinds_;
};

}  // namespace ebb::controller
