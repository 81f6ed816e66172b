#include "controller/survey/size_range.h"

#include <algorithm>
#include <cmath>

namespace ebb::controller {

using namespace optimizer;

bool isQueuedElsewhere(const Owner& owner) {
  constexpr std::string_view queue = "kueue.x-k8s.io/queue-name";
  return owner.meta.labels.contains(queue) || owner.meta.annotations.contains(queue);
}

std::string whyFixed(const TaskSource& source, const Surroundings& surroundings) {
  if (!source.owner) {
    const auto& controller = source.all.front()->meta.controller;
    return controller ? fmt::format("ebb may not resize its owner, {} {}", controller->kind, controller->name)
                      : "";
  }
  const OwnerPart& part = *source.ownerPart();
  if (!part.fixed.empty()) return part.fixed;
  if (surroundings.hasAutoscaler(*source.owner))
    return "an autoscaler (a HorizontalPodAutoscaler) sets its count";
  if (isQueuedElsewhere(*source.owner)) return "Kueue has admitted it at this size";
  if (part.count > maxReplicas) return fmt::format("it has more than {} replicas", maxReplicas);
  const Annotations& annotations = *source.annotations;
  const int min = std::max(annotations.minReplicas.value_or(1),
                           annotations.allowedReplicas.empty() ? 1 : annotations.allowedReplicas.front());
  if (source.owner->startsInOrder && min > 1) {
    return "its pods start one after another, so a minimum cannot start together; set podManagementPolicy: "
           "Parallel";
  }
  return "";
}

bool narrow(Task& task, int min, int max) {
  std::vector<int> allowed = task.allowed;
  std::erase_if(allowed, [&](int size) { return size < min || size > max; });
  if (min > max || allowed.empty() != task.allowed.empty()) return false;
  task.min = allowed.empty() ? min : allowed.front();
  task.max = allowed.empty() ? max : allowed.back();
  task.allowed = std::move(allowed);
  return true;
}

bool setElasticRange(const TaskSource& source, Task& task) {
  const Annotations& annotations = *source.annotations;
  int min = annotations.minReplicas.value_or(1);
  task.allowed = annotations.allowedReplicas;
  if (const auto first = std::ranges::lower_bound(task.allowed, min); first != task.allowed.end())
    min = *first;
  int max = annotations.maxReplicas.value_or(std::max(source.declared, min));
  if (const OwnerPart* part = source.ownerPart()) {
    min = std::max(min, part->least);
    max = std::min(max, part->most);
  } else {
    max = std::min(max, task.count());
  }
  if (narrow(task, min, max)) return true;
  task.allowed.clear();
  return false;
}

void sizeByBindingOnly(Task& task) {
  int running = task.count();
  while (running > 0 && !task.replicas[running - 1].node) --running;
  task.control = Control::subset;
  if (task.stop == Stop::scaleToZero) task.stop = Stop::never;
  const int max = std::max(std::min(task.max, task.count()), running);
  if (narrow(task, std::max(task.min, running), max)) return;
  task.allowed.clear();
  task.min = task.max = running > 0 ? running : task.count();
}

ResizeHistory afterEdit(const Record& record, Time now) {
  constexpr Seconds forgottenAfter{86'400};
  ResizeHistory history = record.history;
  if (record.edit == Record::Edit::none) return history;
  history.resized = now;
  if (record.edit == Record::Edit::redeclared) {
    return {.resized = now, .stopped = history.stopped, .suspendedGeneration = history.suspendedGeneration};
  }
  // A job that is pinned stays so. For any other, what happens next is not ebb's doing.
  if (history.pinnedBecause.empty()) history.lastGood.clear();
  history.reverts = now - history.reverted > forgottenAfter ? 1 : history.reverts + 1;
  history.reverted = now;
  return history;
}

Time revertBackoffEnd(const Record& record, const Settings& settings, Time now) {
  constexpr int mostDoublings = 8;
  const ResizeHistory history = afterEdit(record, now);
  if (history.reverts == 0) return Time{};
  return history.reverted +
         settings.revertBackoff * std::ldexp(1.0, std::min(history.reverts - 1, mostDoublings));
}

}  // namespace ebb::controller
