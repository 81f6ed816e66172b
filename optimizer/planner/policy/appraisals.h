#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "optimizer/planner/policy/value.h"

namespace ebb::optimizer {

/// Remembers, across the attempts at one plan, what is slow to work out about a job.
class Appraisals {
 public:
  /// All that the value of a size depends on, for one job.
  struct Weighing {
    int workers = 0;
    int nodes = 0;
    bool movable = false;
    GpuTypeId type;

    bool operator==(const Weighing&) const = default;
  };

  /// The snapshot must outlive it.
  Appraisals(const Snapshot& snapshot, Policy policy)
      : snapshot_{snapshot}, policy_{policy}, urgencies_{snapshot.jobs.size()}, runs_{snapshot.jobs.size()} {}

  double urgency(JobId job) {
    std::optional<double>& known = urgencies_[job];
    if (!known) known = optimizer::urgency(snapshot_, snapshot_.jobs[job], policy_);
    return *known;
  }

  /// What `weigh` returns, unless the last attempt weighed the same at this `place` among the job's sizes.
  template <typename Weigh>
  double value(JobId job, std::size_t place, Weighing weighing, const Weigh& weigh) {
    Run& run = runs_[job];
    if (place >= run.size) {
      const Run larger{values_.size(), 2 * place + usualSizes};
      values_.resize(larger.first + larger.size);
      for (std::size_t i = 0; i < run.size; ++i) values_[larger.first + i] = values_[run.first + i];
      run = larger;
    }
    auto& known = values_[run.first + place];
    if (known.first != weighing) known = {weighing, weigh()};
    return known.second;
  }

 private:
  static constexpr std::size_t usualSizes = 8;

  /// One job's part of the values.
  struct Run {
    std::size_t first = 0;
    std::size_t size = 0;
  };

  const Snapshot& snapshot_;
  Policy policy_;
  Table<JobId, std::optional<double>> urgencies_;

  Table<JobId, Run> runs_;
  std::vector<std::pair<Weighing, double>> values_;
};

}  // namespace ebb::optimizer
