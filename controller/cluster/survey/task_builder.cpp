#include "controller/cluster/survey/task_builder.h"

#include <algorithm>

#include "controller/cluster/state/ownership.h"
#include "controller/cluster/survey/admission.h"
#include "controller/cluster/survey/group_minimum.h"
#include "controller/cluster/survey/later_parts.h"
#include "controller/cluster/survey/leader_worker_sets.h"
#include "controller/cluster/survey/size_range.h"
#include "controller/cluster/survey/size_rules.h"

namespace ebb::controller {
namespace {

using namespace optimizer;

/// It is suspended, and not ebb's to resume.
bool isHeld(const TaskSource& task) {
  return task.owner->suspended && (!task.record.suspendedByEbb || task.annotations->hold);
}

class TaskBuilder {
 public:
  TaskBuilder(const FoundJob& found, bool ending, SurveyContext& context, Job& job, JobSource& source)
      : found_{found},
        context_{context},
        input_{context.input},
        job_{job},
        source_{source},
        ending_{ending} {}

  BuiltTask build() {
    TaskSource& from = source_.tasks[job_.tasks.size()];
    const bool grouped = from.owner && from.ownerPart()->groupSize > 0;
    BuiltTask built{.slotted = grouped || isSlotted(from)};
    built.sorted = grouped ? sortGroups(from, input_.settings) : sortPods(from, built.slotted);
    if (built.slotted && from.ownerPart()->immutable) addCompletedIndexes(from, built.sorted);
    addTask(from, built.sorted);
    return built;
  }

 private:
  /// Whether a new pod of the rollout fits nowhere, and the job has had the time to answer its last resize.
  bool isStuckInRollout(const TaskSource& task) {
    constexpr Seconds answerTime{5};
    const int count = task.ownerPart()->count;
    const auto waits = [&](const PodPointer& pod) {
      const auto& told = pod->status.scheduled;
      return pod->nodeName.empty() && (!input_.live || (told && told->reason == "Unschedulable"));
    };
    if (!source_.elastic || count < 2 || std::ranges::none_of(task.all, waits) ||
        std::ranges::any_of(task.all, &k8s::Pod::terminating) ||
        !context_.mayLose(task.all, std::max(count - task.record.declared[task.part], 1)))
      return false;
    Task range;
    TaskSource declared = task;
    declared.declared = task.record.declared[task.part];
    if (!setElasticRange(declared, range) || count <= range.min) return false;
    context_.lookAgainAt(task.record.history.resized + answerTime);
    return input_.now >= task.record.history.resized + answerTime;
  }

  /// Whether the task has a replica for each of the owner's count, and not just for each pod.
  bool isSlotted(const TaskSource& task) {
    if (!task.owner || task.ownerPart()->count > maxReplicas) return false;
    if (task.owner->rollingOut) return isStuckInRollout(task);
    if (task.owner->finished || found_.lacksTooMany) return false;
    if (isHeld(task)) return false;
    if (task.ownerPart()->indexed)
      return job_.gang || task.owner->suspended || (task.record.resized && !task.owner->gang) ||
             job_.role == Role::inference;
    // Pods beyond the count are known to be going only if it was ebb that lowered it.
    const auto live = std::ranges::count_if(
        task.all, [](const PodPointer& pod) { return !pod->finished() && !pod->terminating(); });
    if (live > task.ownerPart()->count && (!task.record.resized || task.record.edit != Record::Edit::none))
      return false;
    return job_.gang || task.owner->suspended || job_.role == Role::inference;
  }

  bool borrows(const TaskSource& task) const {
    return job_.role == Role::training && job_.preemptible &&
           std::ranges::any_of(task.all, [&](const PodPointer& pod) { return context_.isInPool(*pod); });
  }

  /// A job is about to end once a pod has succeeded. One that does not may not keep what it has borrowed.
  bool overstays(const TaskSource& task) {
    if (task.stop.way != Stop::suspend || !borrows(task)) return false;
    std::optional<Time> first;
    for (const PodPointer& pod : task.all) {
      const auto ended = pod->status.containersFinished;
      if (pod->status.phase == k8s::PodPhase::succeeded && ended)
        first = std::min<Time>(first.value_or(*ended), *ended);
    }
    const Time end = first.value_or(Time{}) + input_.settings.planner.finishGrace;
    context_.lookAgainAt(end);
    return input_.now >= end;
  }

  Stop stopOf(const TaskSource& task) {
    if (ending_ && !overstays(task) &&
        (job_.gang || source_.elastic || (task.owner && task.owner->stop != Stop::suspend)))
      return Stop::never;
    // Under a budget, a suspension is the only way that cannot be refused when inference needs the room.
    if (task.stop.singly && !job_.gang && !task.owner->suspended && context_.budgetsOf(task.all).empty())
      return Stop::evict;
    return task.stop.way == Stop::scaleToZero ? Stop::evict : task.stop.way;
  }

  /// Of the pod that the owner would make for this slot, or with none for any slot that has no claims yet.
  ShapeId shapeOfNewPod(const TaskSource& task, const k8s::Pod* sibling, std::optional<int> slot) {
    const OwnerPart& part = *task.ownerPart();
    std::vector<std::string> claims;
    for (const std::string& name : part.claimTemplates) {
      if (slot)
        claims.push_back(fmt::format("{}-{}-{}", name, task.owner->meta.name, part.firstIndex + *slot));
    }
    return input_.shapes.shapeOfTemplate(job_.space,
                                         {.meta = {.labels = part.podTemplate.meta.labels},
                                          .spec = sibling != nullptr ? part.podTemplate.spec : task.nextSpec},
                                         sibling, claims);
  }

  /// A StatefulSet keeps the claims of the pods that it has removed, and so their zones.
  void addKeptClaims(const TaskSource& from, const k8s::Pod* sibling, Task& task) {
    const OwnerPart& part = *from.ownerPart();
    const auto hasClaim = [&](int slot) {
      return input_.state.claims.find(fmt::format("{}/{}-{}-{}", job_.space, part.claimTemplates.front(),
                                                  from.owner->meta.name, part.firstIndex + slot));
    };
    for (int slot = 0; slot < task.count(); ++slot) {
      if (!from.pods[slot]) task.replicas[slot].shape = shapeOfNewPod(from, sibling, slot);
    }
    for (int slot = task.count(); hasClaim(slot); ++slot)
      task.nextShapes.push_back(shapeOfNewPod(from, sibling, slot));
  }

  Replica replicaOf(const PodPointer& pod, const TaskSource& task, ShapeId templateShape) {
    if (!pod)
      return {.shape = templateShape,
              .state = task.annotations->inferenceState.value_or(InferenceState::running)};
    Replica replica{
        .pod = pod->meta.name, .shape = input_.shapes.shapeOfPod(*pod), .node = context_.nodeOf(*pod)};
    replica.outsideBudget = replica.node && context_.isOutsideBudget(*pod);
    // Its node was deleted, and the pod soon will be.
    if (!replica.node && !pod->nodeName.empty()) replica.pod.clear();
    if (job_.role == Role::inference || (!task.owner && task.all.size() > 1)) {
      const Annotations own = readAnnotations(pod->meta.annotations);
      replica.state = own.inferenceState.value_or(InferenceState::running);
      for (const std::string& problem : own.problems) {
        if (std::ranges::find(task.annotations->problems, problem) == task.annotations->problems.end())
          addNote(source_, true, "BadAnnotation", problem);
      }
    }
    return replica;
  }

  /// Of a group with more pods than its minimum, that many start together, and then the rest one by one.
  void keepToGroupMinimum(TaskPods& sorted) {
    const TaskSource& task = source_.tasks.front();
    if (source_.elastic || source_.tasks.size() > 1 || task.owner || !found_.podGroup ||
        task.annotations->groupSize)
      return;
    std::vector<PodPointer> minimum = groupMinimum(*found_.podGroup, sorted.members);
    if (minimum.size() == sorted.members.size()) return;
    if (!minimum.back()->nodeName.empty()) {
      job_.gang = false;
    } else {
      sorted.members = std::move(minimum);
    }
  }

  /// A pod that has succeeded may be gone with its node, and only the JobSet's Job remembers it.
  void addCompletedIndexes(const TaskSource& task, TaskPods& sorted) const {
    const OwnerPart& part = *task.ownerPart();
    const OwnerPointer child =
        input_.state.owners.at("Job").find(fmt::format("{}-{}-0", task.owner->meta.key(), part.name));
    if (!child || ownerOf(input_.state, child->meta).unseen || !child->meta.controller ||
        child->meta.controller->name != task.owner->meta.name)
      return;
    const std::vector<bool> completed = listedIndexes(child->completedIndexes, part.count);
    for (int slot = 0; slot < part.count; ++slot)
      sorted.done[slot] = sorted.done[slot] || (completed[slot] && !sorted.members[slot]);
  }

  /// A group's leader has a template of its own.
  void shapeGroups(const TaskSource& from, Task& task) {
    const OwnerPart& part = *from.ownerPart();
    task.groupSize = podsPerGroup(from, input_.settings);
    task.declared *= task.groupSize;
    if (task.groupSize < part.groupSize || part.groupSize == 1) return;
    const ShapeId leader = input_.shapes.shapeOfTemplate(job_.space, *part.leaderTemplate, nullptr, {});
    for (int slot = 0; slot < std::max(task.count(), task.declared); ++slot) {
      const ShapeId shape = slot % task.groupSize == 0 ? leader : task.shape;
      if (slot >= task.count()) {
        task.nextShapes.push_back(shape);
      } else if (!from.pods[slot]) {
        task.replicas[slot].shape = shape;
      }
    }
  }

  /// A pod that shows what the task's next will be like. A group's leader does not.
  static const k8s::Pod* exampleOf(const TaskSource& task) {
    const bool hasLeaders = task.owner && task.ownerPart()->groupSize > 1;
    const auto found = std::ranges::find_if(task.pods, [&](const PodPointer& pod) {
      return pod && !(hasLeaders && pod->meta.labels["leaderworkerset.sigs.k8s.io/worker-index"] == "0");
    });
    return found == task.pods.end() ? nullptr : found->get();
  }

  void addTask(TaskSource& from, TaskPods& sorted) {
    keepToGroupMinimum(sorted);
    Task& task = job_.tasks.emplace_back(Task{.kind = from.kind, .stop = stopOf(from)});
    from.pods = sorted.members;
    from.declared = from.owner ? from.record.declared[from.part] : static_cast<int>(sorted.members.size());
    for (const PodPointer& pod : sorted.leaving) {
      context_.addLeaving(pod);
      const auto node = context_.nodeOf(*pod);
      task.settling = task.settling || (node ? !context_.isLost(*node) : pod->nodeName.empty());
    }
    for (const PodPointer& pod : sorted.lingering)
      task.settling = task.settling || !context_.isOnFailingNode(*pod);
    // An operator may leave the servers of a finished job running for good.
    if (from.owner && from.owner->finished) {
      for (const PodPointer& pod : sorted.members) context_.addForeign(pod);
    }
    if (isIdle(from)) return;

    const k8s::Pod* example = exampleOf(from);
    from.nextSpec = example != nullptr ? example->spec : expectedSpec(from, input_.state);
    if (from.owner) {
      if (example == nullptr) from.nextSpec = besidePreparers(from, source_);
      task.ownerKind = from.owner->resource.kind;
      task.ownerName = from.owner->ofOneGroup ? from.owner->meta.controller->name : from.owner->meta.name;
      task.suspended = from.owner->suspended;
      task.shape = shapeOfNewPod(from, example, std::nullopt);
    } else {
      task.ownerKind = example->meta.controller ? example->meta.controller->kind : "";
      task.ownerName = example->meta.controller ? example->meta.controller->name : "";
      task.shape = input_.shapes.shapeOfPod(*example);
    }
    for (std::size_t slot = 0; slot < sorted.members.size(); ++slot) {
      task.replicas.push_back(replicaOf(sorted.members[slot], from, task.shape));
      task.replicas.back().done = sorted.done[slot];
    }
    if (from.owner && !from.ownerPart()->claimTemplates.empty()) addKeptClaims(from, example, task);
    task.min = task.max = task.count();
    task.declared = from.declared;
    if (from.owner && from.ownerPart()->groupSize > 0) shapeGroups(from, task);
    markLaterReplicas(from, source_, task);
    if (std::ranges::any_of(task.replicas, &Replica::later))
      job_.limit = "room is held for its pods that start later";
    task.budgets = context_.budgetsOf(sorted.members);
    // A budget sends inference to other borrowers first, and then yields, unless the API server enforces it.
    if (!task.budgets.empty() && task.stop != Stop::evict && borrows(from) && context_.inferenceIsOverdue())
      task.budgets.clear();
  }

  const FoundJob& found_;
  SurveyContext& context_;
  const SurveyInput& input_;
  Job& job_;
  JobSource& source_;
  bool ending_;
};

}  // namespace

BuiltTask addTask(const FoundJob& found, bool ending, SurveyContext& context, Job& job, JobSource& source) {
  return TaskBuilder{found, ending, context, job, source}.build();
}

bool isIdle(const TaskSource& task) {
  const bool hasPods = std::ranges::any_of(task.pods, [](const PodPointer& pod) { return pod != nullptr; });
  if (!task.owner) return !hasPods;
  if (task.owner->finished || isHeld(task)) return true;
  return !hasPods && (task.declared == 0 || (task.ownerPart()->deferred && task.pods.empty()) ||
                      hasCompleted(task) || task.owner->meta.deletionTime);
}

}  // namespace ebb::controller
