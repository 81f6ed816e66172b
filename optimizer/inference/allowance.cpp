#include "optimizer/inference/allowance.h"

#include <algorithm>
#include <utility>

namespace ebb::optimizer {
namespace {

using Services = std::span<const std::pair<RegularUse, Lending*>>;

/// The mean wait that is allowed, times `coldStartWeight`, for a GPU that would double a job's speed.
constexpr Seconds weightedAllowance{18};
/// A long queue of training does not raise the allowance beyond this gain's.
constexpr double mostGain = 0.4;
/// Of a replica that is missed once a day.
constexpr double coldRate = 1.0 / 86'400;

/// The share by which one more GPU would speed up a borrower of the mean size, if it scaled perfectly. What
/// the planner finds for single jobs jumps too much from plan to plan.
double gainOfGpu(const Snapshot& snapshot) {
  double jobs = 0;
  std::int64_t gpus = 0;
  for (const Job& job : snapshot.jobs) {
    if (job.role != Role::training || !job.preemptible || !job.blocked.empty()) continue;
    ++jobs;
    for (const Task& task : job.tasks) {
      for (const Replica& replica : task.replicas)
        gpus += replica.node ? snapshot.shapes[replica.shape].request.gpus : 0;
    }
  }
  return std::min(jobs / std::max(static_cast<double>(gpus), 1.0), mostGain);
}

/// How many more may be lent. Those that are out are taken to be the cheapest, as swaps soon make them.
int room(Services services, Seconds allowance, const SharingRules& rules) {
  // In weighted seconds of waiting each second.
  std::vector<Seconds> waits;
  Seconds left{0};
  int room = 0;
  for (const auto& [use, lending] : services) {
    room -= use.lent;
    for (const double rate : use.rates) {
      waits.push_back(rate * rules.coldStartWeight * use.coldStart);
      left += rate * allowance;
    }
  }
  std::ranges::sort(waits);
  for (const Seconds wait : waits) room += (left -= wait) >= Seconds{0} ? 1 : 0;
  return room;
}

}  // namespace

void spendAllowance(Services services, const Snapshot& snapshot, const SharingRules& rules) {
  std::vector<std::pair<Seconds, double*>> sleepers;
  for (const auto& [use, lending] : services) {
    for (const auto& [rate, position] : use.sleepers)
      sleepers.emplace_back(rate * use.coldStart, &lending->wakeRates[position]);
  }
  if (sleepers.empty()) return;
  std::ranges::stable_sort(sleepers, {}, [](const auto& sleeper) { return sleeper.first; });
  // One is enough for a replica that wakes to take its place, and a node is given up only for several. Were
  // that to use all the room, the next wake-up would take the node back.
  const int cold = (room(services, weightedAllowance * gainOfGpu(snapshot), rules) + 1) / 2;
  for (int i = 0; i < cold && i < std::ssize(sleepers); ++i) *sleepers[i].second = coldRate;
}

}  // namespace ebb::optimizer
