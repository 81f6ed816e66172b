#pragma once

#include <algorithm>

#include "simulator/cluster/policy.h"
#include "simulator/cluster/settings.h"
#include "simulator/trace/trace.h"

namespace ebb::simulator {

/// The training program of one job: it makes progress at its true speed, and reports as a real one would.
class Training {
 public:
  /// The trace and the settings must outlive it.
  Training(JobId id, const Trace& trace, const Settings& settings);

  /// Starts again on these GPUs, after the restart time. With none, it stops.
  void restart(Seconds now, const Placement& placement);
  void setBatch(int batch);
  /// Runs up to `end`, or to the end of training if that comes first, and reports to `listener`.
  void runUntil(Seconds end, Policy& listener);

  /// When it next reports or ends an epoch. The largest time, while it does not run.
  Seconds nextEvent() const { return std::min(epochEnd_, nextReport_); }
  const TraceJob& spec() const { return *spec_; }
  const Profile& profile() const { return *profile_; }
  std::optional<Seconds> finishedAt() const { return finishedAt_; }
  double epochsDone() const;
  /// What a policy that is told the job's speed at this size is told, over the truth. It never changes, so it
  /// cannot be averaged away.
  double speedError(int gpus, int nodes) const;

 private:
  void timeEpoch();
  /// A factor around 1, which is the same for the same job and `parts`.
  double scatter(double width, std::initializer_list<std::int64_t> parts) const;
  optimizer::Report report() const;

  JobId id_;
  const TraceJob* spec_;
  const Profile* profile_;
  const Settings* settings_;

  std::vector<int> gpusByNode_;
  std::vector<GpuTypeId> types_;
  /// With the largest local batch that all its GPUs take.
  Limits limits_;
  int gpus_ = 0;
  Batch batch_;
  Pass pass_;
  /// The time that it has run up to, or at which its restart ends.
  Seconds clock_{0};
  Seconds nextReport_ = Seconds::max();
  Seconds epochEnd_ = Seconds::max();
  /// The progress that a step makes in this epoch.
  double gain_ = 1;
  int epoch_ = 0;
  double progress_ = 0;
  double steps_ = 0;
  std::optional<Seconds> finishedAt_;
};

/// Every job's program, for the policies that are defined to know the truth.
using Oracle = optimizer::Table<JobId, Training>;

}  // namespace ebb::simulator
