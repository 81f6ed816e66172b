#include "controller/cluster/survey/later_parts.h"

#include <algorithm>

#include "controller/cluster/survey/task_pods.h"

namespace ebb::controller {
namespace {

bool isLive(const PodPointer& pod) { return pod && !pod->finished() && !pod->terminating(); }
bool isStarting(const PodPointer& pod) { return isLive(pod) && !pod->status.ready; }

/// The tasks of the same owner's that come before the task and have not completed.
std::vector<const TaskSource*> earlierTasks(const TaskSource& task, const JobSource& job) {
  std::vector<const TaskSource*> earlier;
  if (!task.owner || !task.ownerPart()->deferred) return earlier;
  for (const TaskSource& other : job.tasks) {
    const bool before = other.owner == task.owner && (other.part < task.part || !other.ownerPart()->deferred);
    if (before && !hasCompleted(other)) earlier.push_back(&other);
  }
  return earlier;
}

}  // namespace

void markLaterReplicas(const TaskSource& from, const JobSource& job, optimizer::Task& task) {
  const OwnerPart* part = from.ownerPart();
  if (part == nullptr || (!part->deferred && !part->firstPodFirst)) return;
  const auto pending = [](const PodPointer& pod) { return pod && pod->nodeName.empty(); };
  const bool later = (std::ranges::none_of(from.pods, isLive) && !earlierTasks(from, job).empty()) ||
                     (part->firstPodFirst && std::ranges::any_of(from.pods, pending));
  for (int slot = 0; slot < task.count(); ++slot)
    task.replicas[slot].later = later && !from.pods[slot] && !task.replicas[slot].done;
}

bool awaitsOtherPods(const TaskSource& task, const JobSource& job) {
  if (!task.ownerPart()->deferred) return false;
  return std::ranges::any_of(task.leaders, isStarting) ||
         std::ranges::any_of(earlierTasks(task, job), [](const TaskSource* other) {
           return std::ranges::any_of(other->all, other->ownerPart()->prepares ? isLive : isStarting);
         });
}

k8s::Shared<k8s::PodSpec> besidePreparers(const TaskSource& task, const JobSource& job) {
  std::optional<k8s::PodSpec> spec;
  for (const TaskSource* other : earlierTasks(task, job)) {
    if (!other->ownerPart()->prepares) continue;
    if (!spec) spec = *task.nextSpec;
    for (auto& [name, amount] : spec->requests)
      amount = std::max<std::int64_t>(amount - k8s::amountIn(other->spec().requests, name), 0);
  }
  if (!spec) return task.nextSpec;
  return {std::move(*spec), std::hash<const k8s::PodSpec*>{}(task.nextSpec.get())};
}

}  // namespace ebb::controller
