#pragma once

#include <vector>

#include "controller/cluster/survey/survey.h"

namespace ebb::controller {

/// A task's pods, by what they are to the task.
struct TaskPods {
  /// In the order in which a shrink keeps them. With `slotted`, one for each of the owner's count, and null
  /// where the pod is missing or done.
  std::vector<PodPointer> members;
  std::vector<bool> done;
  /// Terminating, or about to be because the owner no longer counts them.
  std::vector<PodPointer> leaving;
  /// Those that succeeded by themselves. One that exits 0 on being removed is not among them.
  std::vector<PodPointer> succeeded;
  /// Those that have ended, but that their owner may still judge until they are gone.
  std::vector<PodPointer> lingering;
};

/// `slotted` leaves a place for every pod that the owner should have.
TaskPods sortPods(const TaskSource& task, bool slotted);

/// The names of the pods that must go for the task to have only the first `size` of its `pods`.
std::vector<std::string> podsBeyond(const TaskSource& task, int size);

/// It has failed by its own doing, and was not removed, evicted or refused by its node.
bool hasCrashed(const k8s::Pod& pod);

/// The lowest index that has failed for good.
std::optional<int> firstFailedIndex(const Owner& owner);

/// Whether all pods of one part of a JobSet have succeeded, and are not made again.
bool hasCompleted(const TaskSource& task);

/// Whether a pod of the task has succeeded, after which its job is never resized or stopped. A part that has
/// prepared for others, and is complete, does not count.
bool hasSucceeded(const TaskSource& task);

}  // namespace ebb::controller
