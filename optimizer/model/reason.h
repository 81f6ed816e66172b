#pragma once

#include <optional>
#include <string>
#include <variant>

#include "optimizer/model/plan.h"

namespace ebb::optimizer {

/// What took pods from a job.
struct Displacement {
  enum class Cause {
    inference,
    drain,
    lostNode,
    /// The rest of its own gang cannot start.
    brokenGang,
    priority,
    urgency,
    /// It is paused, so that a shorter job can grow.
    pause,
    /// Its pods move together, so that larger ones fit.
    packing,
    /// Another team takes back its share.
    team,
    otherScheduler,
    /// Another job starts, or gains more from the GPUs.
    gain,
    /// It moves to GPUs of another type.
    otherType,
  };
  Cause cause = Cause::gain;
  std::optional<JobId> gainer;
  std::optional<NodeId> node;
};

/// Why a job has no more than it has.
namespace reason {
enum class Size {
  fixed,
  maximum,
  finishing,
  unmeasured,
  measuring,
  askedForCalm,
  resting,
  awaitsGpus,
  sharedGpus,
  stopped
};
/// `gain` is the share by which one more worker would make it faster.
struct NoGain {
  double gain = 0;
};
struct NoFreeGpu {
  double gain = 0;
  bool keptForShortJobs = false;
};
struct QuotaFull {
  QuotaId quota;
};
struct TeamFull {
  enum class Rule { share, limit, firmLimit };
  TeamId team;
  Rule rule = Rule::share;
  std::int64_t gpus = 0;
};
enum class Type { only, fastest, cheaper, notWorthMoving, cannotMove, alike, spread };
struct Lent {
  int replicas = 0;
  int declared = 0;
};
}  // namespace reason

/// A string is a `Wait::message`, or a limit that the snapshot gave in words.
using Reason = std::variant<reason::Size, reason::NoGain, reason::NoFreeGpu, reason::QuotaFull,
                            reason::TeamFull, reason::Lent, reason::Type, std::string>;

std::string describe(const Snapshot& snapshot, const Reason& reason);
/// For the job's owner, who hears the names of jobs in the same namespace only.
std::string describe(const Snapshot& snapshot, JobId job, const Displacement& displacement);

}  // namespace ebb::optimizer
