#pragma once

#include "controller/cluster/state/cluster_state.h"

namespace ebb::controller {

struct Ownership {
  /// The highest controller that holds the object's count, if ebb knows one.
  OwnerPointer owner;
  /// A controller on the way up is of a kind that is watched, and has not been seen.
  bool unseen = false;
  /// A controller on the way up that is of a kind that ebb knows, but of another version.
  k8s::Shared<k8s::OwnerReference> unknownVersion;
};

/// Follows controller references whose UIDs match. A CronJob holds no count, so the way ends at its Job.
Ownership ownerOf(const ClusterState& state, const k8s::ObjectMeta& meta);

}  // namespace ebb::controller
