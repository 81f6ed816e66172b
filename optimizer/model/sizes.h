#pragma once

#include <optional>

#include "optimizer/model/snapshot.h"

// The sizes that a task can run at, and how fast a job is at them.
namespace ebb::optimizer {

/// The largest size that the task allows up to `size`, or 0 if there is none.
int sizeAtMost(const Task& task, int size);
/// The smallest size that it allows from `size` on.
std::optional<int> sizeAtLeast(const Task& task, int size);

int boundReplicas(const Task& task);
bool isRunning(const Job& job);
bool isResizable(const Job& job);
/// Whether it runs, and its user has asked that it be left as it is for now.
bool asksForCalm(const Snapshot& snapshot, const Job& job);
/// Whether the job is moved off a node before a drain can evict it. A bare pod would gain nothing by that.
bool leavesDrains(const Job& job);

/// Whether the replicas of a service may be evicted for another's.
bool yieldsToItsKind(const Job& service, const Job& claimant);

/// The position of the job's first task of this kind.
std::optional<int> taskOf(const Job& job, TaskKind kind);

std::int64_t gpusAtMinimum(const Snapshot& snapshot, const Job& job);
/// The size at which every task has its minimum, on one node of the type that is fastest for it.
Size smallestSize(const Job& job);
Size smallestSize(const Job& job, GpuTypeId type);
/// The size that the job runs at, or is being brought to, on the slowest of its types. No workers if it does
/// not run.
Size currentSize(const Snapshot& snapshot, const Job& job);
/// The first, if they are alike.
GpuTypeId slowerType(const Job& job, std::optional<GpuTypeId> one, GpuTypeId other);

Seconds remainingTime(const Job& job, Size size);
/// It runs whole, and ends before a restart could pay, and `within` this time.
bool isAboutToFinish(const Snapshot& snapshot, const Job& job, Seconds within);

/// The distinct nodes among `nodes`, and at least one.
int countNodes(const std::vector<std::optional<NodeId>>& nodes);

}  // namespace ebb::optimizer
