#include "optimizer/planner/policy/pausing.h"

#include <algorithm>

#include "optimizer/model/sizes.h"
#include "optimizer/planner/policy/layouts.h"

namespace ebb::optimizer {
namespace {

/// The cluster is overloaded when the minimums of elastic jobs take more than this share of its GPUs.
constexpr double overload = 1.0 / 3;
/// Stopping a job takes this much more gain than keeping it stopped, so that it does not come straight back.
constexpr double margin = 1.2;
/// A job first runs for this many restart times, as well as for `minRunTime`.
constexpr double restartsToRun = 20;

bool mayBePaused(const Board& board, JobId id) {
  const Job& job = board.snapshot().jobs[id];
  const Task& task = job.tasks.front();
  if (board.state(id).still) return false;
  if (!job.preemptible || !job.forecast.timeKnown || task.stop != Stop::suspend || !job.blocked.empty())
    return false;
  return isRunning(job) ? board.snapshot().now - job.changed >=
                              std::max(board.options().minRunTime, restartsToRun * job.forecast.restart)
                        : task.suspended;
}

}  // namespace

Pausing::Pausing(const Board& board, const Entitlement& entitlement, std::span<const JobId> jobs)
    : board_{board}, entitlement_{entitlement} {
  const Snapshot& snapshot = board.snapshot();
  std::int64_t minimums = 0;
  std::vector<JobId> elastic;
  for (const JobId id : jobs) {
    const auto& tasks = snapshot.jobs[id].tasks;
    if (tasks.size() != 1 || tasks.front().control != Control::count) continue;
    minimums += gpusAtMinimum(snapshot, snapshot.jobs[id]);
    elastic.push_back(id);
  }
  if (static_cast<double>(minimums) <= overload * static_cast<double>(board.ledger().total().gpus)) return;

  for (const JobId id : elastic) {
    const Job& job = snapshot.jobs[id];
    const std::int64_t gpus = gpusAtMinimum(snapshot, job);
    if (gpus == 0 || !board.hasMinimum(id) || !mayBePaused(board, id)) continue;
    const Valuation valuation = valuationOf(board, id);
    const double value = valuation.at(smallestSize(job, board.typeOf(id))) - valuation.stopped();
    candidates_.push_back({id, gpus, (isRunning(job) ? margin : 1) * value / static_cast<double>(gpus)});
  }
  std::ranges::stable_sort(candidates_, {}, &Candidate::price);
}

std::vector<Victim> Pausing::victimsFor(JobId claimant, double gain, std::int64_t gpus) const {
  const Job& job = board_.snapshot().jobs[claimant];
  if (!job.mayPreempt || job.failedToStart || !job.forecast.timeKnown) return {};
  std::vector<Victim> victims;
  for (const Candidate& candidate : candidates_) {
    if (gpus <= 0 || candidate.price >= gain) break;
    const TaskRef task{candidate.job, 0};
    if (candidate.job == claimant || board_.size(task) != board_.minimum(task)) continue;
    const auto kept = entitlement_.keptFromEqual(candidate.job, claimant);
    if (!kept || !board_.canStop(candidate.job)) continue;
    victims.push_back({.replica = {task},
                       .why = {Displacement::Cause::pause, claimant},
                       .cost = candidate.price * static_cast<double>(candidate.gpus),
                       .teamKeeps = *kept});
    gpus -= candidate.gpus;
  }
  if (gpus > 0) victims.clear();
  return victims;
}

}  // namespace ebb::optimizer
