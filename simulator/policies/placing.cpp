#include "simulator/policies/placing.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace ebb::simulator {
namespace {

/// GPUs by node.
using Free = std::vector<int>;

void add(Free& free, const Placement& pods, int gpusEach) {
  for (const int node : pods) free[static_cast<std::size_t>(node)] += gpusEach;
}

void takeFrom(Free& free, Free::iterator node, int size, Placement& placement) {
  const int taken = std::min(*node, size - static_cast<int>(placement.size()));
  placement.insert(placement.end(), static_cast<std::size_t>(taken), static_cast<int>(node - free.begin()));
  *node -= taken;
}

/// `pods` and as many more as make `size`, which must fit.
Placement extended(Placement pods, int size, Free free) {
  for (const int home : Placement{pods}) takeFrom(free, free.begin() + home, size, pods);
  while (std::ssize(pods) < size) {
    const int lacking = size - static_cast<int>(pods.size());
    const auto rank = [&](int gpus) { return std::pair{gpus < lacking, std::abs(gpus - lacking)}; };
    takeFrom(free, std::ranges::min_element(free, {}, rank), size, pods);
  }
  return pods;
}

template <typename Order>
std::vector<std::size_t> bySize(std::span<const int> sizes, Order order) {
  std::vector<std::size_t> positions(sizes.size());
  std::iota(positions.begin(), positions.end(), 0);
  std::ranges::stable_sort(positions, order, [&](std::size_t i) { return sizes[i]; });
  return positions;
}

}  // namespace

std::vector<Assignment> placeAsPublished(const Cluster& cluster, std::span<const JobView> jobs,
                                         std::span<const int> sizes) {
  std::vector<Assignment> assignments(jobs.size());
  Free free = cluster.gpusByNode();
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    if (sizes[i] == jobs[i].gpus()) add(free, assignments[i].placement = jobs[i].placement, -1);
  }
  for (const std::size_t i : bySize(sizes, std::less{})) {
    Placement& placement = assignments[i].placement;
    while (std::ssize(placement) < sizes[i])
      takeFrom(free, std::ranges::max_element(free), sizes[i], placement);
    if (!jobs[i].spec->canRunOn(placement, cluster.gpusPerNode)) add(free, std::exchange(placement, {}), 1);
  }
  return assignments;
}

std::vector<Assignment> placeBySteps(const Cluster& cluster, std::span<const JobView> jobs,
                                     std::span<const int> sizes) {
  std::vector<Assignment> assignments;
  Free soon = cluster.gpusByNode();
  Free now = soon;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    const Placement& pods = jobs[i].placement;
    assignments.push_back({{pods.begin(), pods.begin() + std::min(sizes[i], jobs[i].gpus())}});
    add(soon, assignments.back().placement, -1);
    add(now, pods, -1);
    add(now, jobs[i].leaving, -1);
  }
  for (const std::size_t i : bySize(sizes, std::greater{})) {
    Placement& kept = assignments[i].placement;
    const bool resized = sizes[i] != jobs[i].gpus();
    if (!resized && (sizes[i] > cluster.gpusPerNode || gpusByNode(kept).size() <= 1)) continue;
    Placement target = extended(kept, sizes[i], soon);
    add(soon, kept, 1);
    if (Placement anew = extended({}, sizes[i], soon);
        gpusByNode(anew).size() < (resized ? gpusByNode(target).size() : 2)) {
      kept.erase(std::ranges::mismatch(kept, anew).in1, kept.end());
      target = std::move(anew);
    }
    if (!jobs[i].spec->canRunOn(target, cluster.gpusPerNode)) continue;
    add(soon, target, -1);
    if (std::ssize(kept) < jobs[i].gpus() || !jobs[i].leaving.empty()) {
      // A rigid job cannot train on a part of its pods.
      if (!resized) kept.clear();
      continue;
    }
    Free after = now;
    add(after, {target.begin() + std::ssize(kept), target.end()}, -1);
    if (std::ranges::min(after) < 0) continue;
    now = std::move(after);
    kept = std::move(target);
  }
  return assignments;
}

}  // namespace ebb::simulator
