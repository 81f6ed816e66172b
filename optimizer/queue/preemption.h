#pragma once

#include <optional>
#include <span>

#include "optimizer/queue/minimum.h"

namespace ebb::optimizer {

/// Seats the unit by stopping training among `jobs`: lowest priority first, then what wastes least. A job of
/// equal priority is a victim only if it is preemptible, has had its minimum run time, and is far less
/// urgent. Nothing is stopped unless the unit then fits, and a victim that can stay after all does. Returns
/// the victims' jobs, or nothing if the unit cannot be seated.
std::optional<std::vector<JobId>> preemptFor(Round& round, const Unit& unit, std::span<const JobId> jobs);

}  // namespace ebb::optimizer
