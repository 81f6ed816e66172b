#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "simulator/trace/trace.h"

namespace ebb::simulator {

/// A stretch for which a job held one placement.
struct Stint {
  Seconds from{0};
  Seconds to{0};
  int gpus = 0;
  /// "a100", or "a100+t4" if it spanned types. Empty if the cluster names none.
  std::string gpuType;
};

struct JobOutcome {
  Seconds submitted{0};
  Seconds finished{0};
  /// At least one.
  std::vector<Stint> stints;
  /// The GPU time of pods that were on their way out.
  Seconds terminating{0};
  /// See fairness.h.
  Seconds fairTime{1};

  Seconds completionTime() const { return finished - submitted; }
  /// Time without a GPU.
  Seconds waited() const;
  double gpuHours() const;
  /// The first start does not count.
  int restarts() const { return static_cast<int>(stints.size()) - 1; }
  /// How often it lost all its GPUs.
  int preemptions() const;
  /// The most times that it started, stopped or changed its placement within any one `window`.
  int mostChangesIn(Seconds window) const;
  double slowdown() const { return completionTime() / fairTime; }
};

struct RequestOutcome {
  Seconds at{0};
  Seconds wait{0};
  /// It found a ready replica idle.
  bool warm = false;
};

/// One minute of the services whose demand is a rate.
struct DemandMinute {
  double requests = 0;
  /// Those beyond what the ready replicas can serve.
  double overload = 0;
  /// All those to a service that had any such.
  double crowded = 0;
  /// Of the declared replicas' GPUs, those that training had, and those that a perfect forecast would free.
  double freedGpus = 0;
  double spareGpus = 0;
};

struct InferenceOutcome {
  std::vector<RequestOutcome> requests;
  /// How often a job was shrunk or stopped for inference.
  int trainingDisturbed = 0;
  std::vector<DemandMinute> minutes;
};

/// What one policy made of a trace.
struct Outcome {
  std::string policy;
  optimizer::Table<JobId, JobOutcome> jobs;
  /// Only for a trace with services.
  std::optional<InferenceOutcome> inference;

  /// Ascending.
  std::vector<Seconds> completionTimes() const;
};

struct Summary {
  int finished = 0;
  Seconds meanJct{0};
  Seconds medianJct{0};
  Seconds p99Jct{0};
  /// From the first submission to the last completion.
  Seconds makespan{0};
  double gpuHours = 0;
  double restartsPerJob = 0;
  double preemptionsPerJob = 0;
  /// Of any one job, in five minutes.
  int mostChanges = 0;
  double worstSlowdown = 0;
  /// The share of jobs whose slowdown is above 1.2.
  double unfairShare = 0;
};

Summary summarise(const Outcome& outcome);

struct TeamSummary {
  std::string name;
  int finished = 0;
  /// 0 for a team without jobs.
  Seconds meanJct{0};
  double gpuHours = 0;
};

/// Those with a guarantee in their order, or else those that jobs name in order of their first job.
std::vector<TeamSummary> summariseTeams(const Trace& trace, const Teams& guaranteed, const Outcome& outcome);

struct InferenceSummary {
  Seconds meanWait{0};
  Seconds p99Wait{0};
  double warmShare = 0;
};

InferenceSummary summarise(const InferenceOutcome& outcome);

struct DemandSummary {
  double requests = 0;
  double overloadShare = 0;
  double crowdedShare = 0;
  /// Of the GPU-hours that a perfect forecast would free.
  double freedShare = 0;
};

DemandSummary summarise(std::span<const DemandMinute> minutes);

/// The value that `share` of the ascending values lie below, interpolated between the nearest two.
Seconds quantile(const std::vector<Seconds>& ascending, double share);

}  // namespace ebb::simulator
