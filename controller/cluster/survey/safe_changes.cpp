#include "controller/cluster/survey/safe_changes.h"

#include <algorithm>
#include <limits>

#include "controller/cluster/survey/grouping.h"
#include "controller/cluster/survey/task_pods.h"
#include "text/strings.h"

namespace ebb::controller {
namespace {

using optimizer::Stop;

constexpr std::string_view failJobRule =
    "a FailJob rule of its podFailurePolicy matches a pod that is told to stop; put the rule "
    "{action: Ignore, onPodConditions: [{type: DisruptionTarget}]} first";

bool hasKueuesMark(const k8s::ObjectMeta& meta) {
  constexpr std::string_view queue = "kueue.x-k8s.io/queue-name";
  return meta.labels.contains(queue) || meta.annotations.contains(queue) ||
         meta.labels.contains("kueue.x-k8s.io/podset") || meta.labels["kueue.x-k8s.io/managed"] == "true" ||
         meta.annotations.contains("kueue.x-k8s.io/workload");
}

/// Who else starts, stops and sizes the task, so that ebb must do none of these.
std::string otherManager(const TaskSource& task) {
  const bool kueues = (task.owner && (hasKueuesMark(task.owner->meta) ||
                                      hasKueuesMark(task.ownerPart()->podTemplate.meta))) ||
                      (!task.all.empty() && hasKueuesMark(task.all.front()->meta));
  if (kueues) return "Kueue has admitted it at this size";
  return task.owner ? task.owner->managed : "";
}

/// Its user may vouch for a job whose work only seems to end with its pods.
std::string lostWork(const TaskSource& task, bool checkpoints) {
  const auto& scratch = task.ownerPart()->scratch;
  if (!scratch || task.annotations->preemptible == true || !(checkpoints || scratch->holdsCheckpoints))
    return "";
  return fmt::format(
      "what it saves in the volume {} would go with its pod; mount a persistent volume, or set "
      "ebb.dev/preemptible: \"true\" if it keeps its checkpoints elsewhere",
      text::quote(scratch->name));
}

/// With retries by index, a shrink would erase a failure that the user's own index has had.
bool awaitsRetry(const TaskSource& task) {
  return task.owner->retriesByIndex && std::ranges::any_of(task.all, [&](const PodPointer& failed) {
           const auto replaces = [&](const PodPointer& pod) {
             return !pod->finished() && indexOf(*pod) == indexOf(*failed);
           };
           return hasCrashed(*failed) &&
                  indexOf(*failed) < std::min(task.ownerPart()->count, task.record.declared[task.part]) &&
                  std::ranges::none_of(task.all, replaces);
         });
}

/// Pods that are fewer than the pieces of work cannot all be waiting for each other.
bool isSweep(const TaskSource& task) {
  const OwnerPart& part = *task.ownerPart();
  const bool hasMorePieces = part.most > part.count && part.most < std::numeric_limits<int>::max();
  return task.owner->resource == k8s::resources::jobs && (hasMorePieces || part.launcher.sweep);
}

/// Spare pods start only once the rest have ended, and must then end at once, or the job would hang or fail.
std::string whyNoSparePods(const TaskSource& task) {
  const Launcher& launcher = task.ownerPart()->launcher;
  const auto runsBeside = [&](const OwnerPart& other) {
    return &other != task.ownerPart() && !other.prepares && !other.kind;
  };
  const bool showsAnotherLauncher = launcher.regroups || !launcher.fixedSize.empty() || launcher.readsIndex ||
                                    std::ranges::any_of(task.owner->parts, runsBeside);
  if (launcher.runsEbbrun || task.annotations->statedElastic == true ||
      (task.annotations->promisesElastic() && !showsAnotherLauncher))
    return "";
  return "its count cannot change, so some of its pods would start only when the rest are done; start its "
         "script with ebbrun, which then ends them at once";
}

std::string whyFixed(const TaskSource& task, const ResizeContext& context) {
  if (std::string manager = otherManager(task); !manager.empty()) return manager;
  if (!task.owner) {
    const auto& controller = task.all.front()->meta.controller;
    return controller ? fmt::format("ebb may not resize its owner, {} {}", controller->kind, controller->name)
                      : "";
  }
  const OwnerPart& part = *task.ownerPart();
  if (!part.fixed.empty()) return part.fixed;
  if (std::string why = part.immutable ? whyNoSparePods(task) : ""; !why.empty()) return why;
  if (!part.scaleStrategyField.empty() && !task.annotations->promisesElastic()) {
    return "nothing shows whether its Ray program survives the loss of a worker; if it does, put "
           "ebb.dev/min-replicas on the worker group's template";
  }
  // A service must still get back what it has lent.
  if (task.owner->lacksAnnotationRoom() && (context.training || !task.record.resized))
    return std::string{noAnnotationRoom};
  if (context.autoscaled) return "an autoscaler (a HorizontalPodAutoscaler) sets its count";
  if (part.count > maxReplicas) return fmt::format("it has more than {} replicas", maxReplicas);
  if (part.removal == Removal::fatal) return std::string{failJobRule};
  if (awaitsRetry(task)) return "one of its indexes has failed, and is not running again";
  const Annotations& annotations = *task.annotations;
  const int min = std::max(annotations.minReplicas.value_or(1),
                           annotations.allowedReplicas.empty() ? 1 : annotations.allowedReplicas.front());
  if (task.owner->startsInOrder && min > 1) {
    return "its pods start one after another, so a minimum cannot start together; set podManagementPolicy: "
           "Parallel";
  }
  // Only an owner with indexes is sure to keep the pod that has the checkpoint.
  return context.training && !part.indexed ? lostWork(task, true) : "";
}

/// A program may take a resize by exiting once in every pod. Half of the limit is left for its own crashes.
bool hasRestartsToSpare(const TaskSource& task, const ResizeContext& context) {
  const OwnerPart& part = *task.ownerPart();
  if (!part.restartLimit) return true;
  std::int64_t running = 0;
  std::int64_t restarts = 0;
  for (const PodPointer& pod : task.all) {
    if (pod->finished() || pod->nodeName.empty()) continue;
    ++running;
    restarts += pod->status.restarts;
  }
  if (running == 0) running = context.suspendable ? context.largest : part.count;
  return 2 * (restarts + running) < *part.restartLimit;
}

}  // namespace

SafeStop safeStop(const TaskSource& task, bool checkpoints) {
  if (std::string manager = otherManager(task); !manager.empty()) return {Stop::never, manager};
  if (!task.owner) {
    const k8s::ObjectMeta& pod = task.all.front()->meta;
    if (!pod.controller || (isOfLeaderWorkerSet(pod) && pod.controller->kind == "StatefulSet"))
      return {Stop::evict};
    return {Stop::never,
            fmt::format("ebb does not know whether its owner, {} {}, would replace an evicted pod",
                        pod.controller->kind, pod.controller->name)};
  }
  if (!task.owner->whyNotStopped.empty()) return {Stop::never, task.owner->whyNotStopped};
  if (task.ownerPart()->removal == Removal::fatal) return {Stop::never, std::string{failJobRule}};
  if (std::string lost = lostWork(task, checkpoints); !lost.empty()) return {Stop::never, lost};
  if (task.owner->lacksTemplate) return {Stop::never, "its owner has no template; set templateField"};
  return {.way = task.owner->stop, .singly = isSweep(task) && task.ownerPart()->removal == Removal::harmless};
}

SafeResizes safeResizes(const TaskSource& task, const ResizeContext& context) {
  SafeResizes safe{.fixed = whyFixed(task, context)};
  if (!safe.fixed.empty() || !task.owner || !context.training) return safe;
  const OwnerPart& part = *task.ownerPart();
  const Resize offline = context.suspendable ? Resize::suspended : Resize::never;
  const auto limit = [&](Resize& way, std::string_view why) {
    way = offline;
    if (way == Resize::never)
      safe.whyLimited = fmt::format(
          "{}; with ebb.dev/preemptible: \"true\" and no disruption budget, ebb would "
          "suspend it for the change",
          why);
  };
  if (part.removal == Removal::harmlessIfSuspended)
    limit(safe.shrink, "its operator may mark it complete or failed when a running worker is removed");
  if (part.immutable) limit(safe.shrink, "its count cannot change, so no single pod can be taken from it");
  const bool restarts = part.restartsToResize;
  if (restarts || !hasRestartsToSpare(task, context)) {
    for (Resize* way : {&safe.shrink, &safe.growth})
      limit(*way, restarts ? "its pods learn their peers only as they start"
                           : "the restarts of its containers could use up its backoffLimit");
  }
  // A program that has crashed at a resize is not put to that test again.
  if (context.suspendable && !task.record.history.pinnedBecause.empty())
    safe.shrink = safe.growth = Resize::suspended;

  // What it has beyond its declared count, it must be able to give back: to ebb, and with no warning to
  // whoever applies its manifest again.
  if (part.removal == Removal::harmlessIfMarked) {
    safe.beyondDeclared = false;
    safe.whyLimited =
        "applying its manifest again would remove the added pods, and a FailJob rule would match them; "
        "declare "
        "the largest count that it should have";
  } else if (part.restartLimit && 2 * task.record.declared[task.part] > *part.restartLimit) {
    safe.beyondDeclared = false;
    safe.whyLimited =
        "applying its manifest again would restart its containers, and could use up its backoffLimit; raise "
        "that, or declare the largest count that it should have";
  }
  if (safe.shrink == Resize::never) safe.beyondDeclared = false;
  return safe;
}

}  // namespace ebb::controller
