#pragma once

#include "controller/cluster/survey/grouping.h"

namespace ebb::controller {

/// Counts the pods of other schedulers as present in their groups. As an extender or a shadow, also hands
/// back to `foreign` the jobs that `protectUnannotated: false` leaves alone.
void adjustAdopted(const ClusterState& state, const Settings& settings, std::vector<FoundJob>& jobs,
                   std::vector<PodPointer>& foreign);

}  // namespace ebb::controller
