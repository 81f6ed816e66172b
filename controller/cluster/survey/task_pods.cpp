#include "controller/cluster/survey/task_pods.h"

#include <algorithm>
#include <span>

#include "text/numbers.h"

namespace ebb::controller {
namespace {

bool succeededAlone(const PodPointer& pod) {
  return pod->status.phase == k8s::PodPhase::succeeded && !pod->terminating();
}

/// The order of the ReplicaSet and Job controllers, as far as it matters here. Shorter names go first, so
/// that worker-2 is before worker-10.
bool keptLonger(const PodPointer& a, const PodPointer& b) {
  const auto rank = [](const k8s::Pod& pod) {
    const auto cost = text::parseInteger(pod.meta.annotations[deletionCostAnnotation]).value_or(0);
    const bool owned{pod.meta.controller};
    return std::tuple{pod.nodeName.empty(),       owned && !pod.status.ready,
                      -static_cast<double>(cost), owned ? pod.meta.creationTime : k8s::Time{},
                      pod.meta.name.size(),       std::string_view{pod.meta.name}};
  };
  return rank(*a) < rank(*b);
}

void fillByIndex(const TaskSource& task, const std::vector<PodPointer>& live, TaskPods& sorted) {
  const OwnerPart& part = *task.ownerPart();
  sorted.members.resize(part.count);
  sorted.done = listedIndexes(task.owner->completedIndexes + ',' + task.owner->failedIndexes, part.count);
  const auto slotOf = [&](const PodPointer& pod) { return indexOf(*pod).value_or(-1) - part.firstIndex; };
  for (const PodPointer& pod : sorted.succeeded) {
    if (slotOf(pod) >= 0 && slotOf(pod) < part.count) sorted.done[slotOf(pod)] = true;
  }
  for (const PodPointer& pod : live) {
    // A pod that was written by hand may not say.
    const int slot =
        indexOf(*pod) || !part.immutable
            ? slotOf(pod)
            : static_cast<int>(std::ranges::find(sorted.members, nullptr) - sorted.members.begin());
    if (slot < 0 || slot >= part.count || sorted.members[slot]) {
      sorted.leaving.push_back(pod);
      continue;
    }
    sorted.members[slot] = pod;
    sorted.done[slot] = false;
  }
}

}  // namespace

TaskPods sortPods(const TaskSource& task, bool slotted) {
  TaskPods sorted;
  std::vector<PodPointer> live;
  const bool stopped = task.owner && task.owner->suspended;
  const OwnerPart* part = task.ownerPart();
  for (const PodPointer& pod : task.all) {
    if (succeededAlone(pod)) sorted.succeeded.push_back(pod);
    if (pod->finished() && pod->terminating()) sorted.lingering.push_back(pod);
    const bool named = part != nullptr && std::ranges::count(part->podsToDelete, pod->meta.name) > 0;
    if (!pod->finished()) (pod->terminating() || stopped || named ? sorted.leaving : live).push_back(pod);
  }
  std::ranges::sort(live, keptLonger);
  if (slotted && part->indexed) {
    fillByIndex(task, live, sorted);
    return sorted;
  }
  sorted.members = std::move(live);
  if (slotted) {
    // A gang's owner does not replace a pod that has succeeded, unless it has more completions to run.
    const int doneOfGang = task.owner->gang ? static_cast<int>(sorted.succeeded.size()) : 0;
    const int atLeast = task.record.resized ? 0 : static_cast<int>(sorted.members.size());
    const auto count = static_cast<std::size_t>(
        std::max(std::min(part->count - doneOfGang, part->most - task.owner->succeeded), atLeast));
    if (sorted.members.size() > count)
      sorted.leaving.insert(sorted.leaving.end(), sorted.members.begin() + static_cast<long>(count),
                            sorted.members.end());
    sorted.members.resize(count);
  }
  sorted.done.resize(sorted.members.size());
  return sorted;
}

std::vector<std::string> podsBeyond(const TaskSource& task, int size) {
  const std::span kept = std::span{task.pods}.first(std::min<std::size_t>(size, task.pods.size()));
  std::vector<std::string> names;
  for (const PodPointer& pod : task.all) {
    if (!pod->finished() && !pod->terminating() && std::ranges::count(kept, pod) == 0)
      names.push_back(pod->meta.name);
  }
  return names;
}

bool hasCrashed(const k8s::Pod& pod) {
  return pod.status.phase == k8s::PodPhase::failed && !pod.terminating() && !pod.status.disrupted &&
         pod.status.reason.empty();
}

std::optional<int> firstFailedIndex(const Owner& owner) {
  const std::string_view list = owner.failedIndexes;
  return text::parseInteger(list.substr(0, list.find_first_of(",-")));
}

bool hasCompleted(const TaskSource& task) {
  const OwnerPart* part = task.ownerPart();
  return part != nullptr &&
         (part->completed ||
          (part->prepares && std::ranges::count_if(task.all, succeededAlone) >= part->count));
}

bool hasSucceeded(const TaskSource& task) {
  if (hasCompleted(task)) return !task.ownerPart()->prepares;
  return (task.owner && task.owner->succeeded > 0) || std::ranges::any_of(task.all, succeededAlone);
}

}  // namespace ebb::controller
