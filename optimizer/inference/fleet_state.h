#pragma once

#include <map>
#include <optional>
#include <vector>

#include "optimizer/model/snapshot.h"

namespace ebb::optimizer {

/// What became of a service between two snapshots.
struct ServiceNews {
  /// Sleeping replicas that were used again.
  int warmStarts = 0;
  /// How long each new replica took to become ready.
  std::vector<Seconds> coldStarts;
  /// The replicas that ebb would keep, whoever sets the count.
  int wanted = 0;
};

/// What a snapshot is told of inference.
struct FleetState {
  struct Service {
    /// Of its replicas, task after task.
    std::vector<InferenceState> states;
    std::optional<Lending> lending;
    /// As in `Job`.
    int expectedReplicas = 0;
  };
  /// As in `Node`.
  struct Closure {
    bool justCleared = false;
    bool holdServed = false;
  };

  std::map<JobId, Service> services;
  /// By position in `Snapshot::residents`.
  std::map<std::size_t, bool> residentsAwake;
  std::map<NodeId, Closure> closedNodes;
  /// Of each service, in the order given to `Fleet::track`.
  std::vector<ServiceNews> news;

  void applyTo(Snapshot& snapshot) const;
};

}  // namespace ebb::optimizer
