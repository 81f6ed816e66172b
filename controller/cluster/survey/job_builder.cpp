#include "controller/cluster/survey/job_builder.h"

#include <algorithm>

#include "controller/cluster/survey/admission.h"
#include "controller/cluster/survey/classification.h"
#include "controller/cluster/survey/group_minimum.h"
#include "controller/cluster/survey/size_range.h"
#include "controller/cluster/survey/size_rules.h"
#include "controller/cluster/survey/type_rules.h"
#include "optimizer/forecast/speed/forecaster.h"
#include "optimizer/model/sizes.h"

namespace ebb::controller {
namespace {

using namespace optimizer;

/// How long a pod waits for its owner to come through the watch.
constexpr Seconds ownerGrace{30};

class JobBuilder {
 public:
  JobBuilder(FoundJob found, SurveyContext& context, Survey& survey)
      : found_{std::move(found)},
        context_{context},
        input_{context.input},
        survey_{survey},
        id_{static_cast<std::uint32_t>(survey.snapshot.jobs.size())},
        job_{.space = found_.space, .name = found_.name},
        source_{.tasks = std::move(found_.tasks)} {}

  void build() {
    identify();
    ending_ = classify(found_.grouped, context_, job_, source_);
    for (std::size_t i = 0; i < source_.tasks.size(); ++i) addTask(i);
    if (retire()) return;
    describeWork();
    for (std::size_t i = 0; i < source_.tasks.size(); ++i) {
      applySizeRules({job_, source_, i, sorted_[i], slotted_[i], ending_, id_}, context_);
    }
    checkGroup();
    describe();
    job_.team = context_.teamOf(job_.space).value_or(TeamId{});
    survey_.snapshot.jobs.add(std::move(job_));
    survey_.jobs.add(std::move(source_));
  }

 private:
  void identify() {
    const TaskSource& first = source_.tasks.front();
    const k8s::ObjectMeta& meta = first.owner ? first.owner->meta : first.all.front()->meta;
    source_.subject = first.owner ? first.owner->reference()
                                  : k8s::ObjectReference{"v1", "Pod", meta.ns, meta.name, meta.uid};
    // A group of bare pods keeps its first pod longest.
    const std::string& uid = !first.owner && meta.controller ? meta.controller->uid : meta.uid;
    source_.key = uid.empty() ? source_.subject.kind + '/' + meta.key() : uid;
    // One controller may have several groups.
    if (!first.owner && meta.controller && found_.grouped) source_.key += '/' + job_.name;

    k8s::StringMap merged;
    for (TaskSource& task : source_.tasks) {
      if (source_.tasks.size() > 1) merged = overlay(task.userAnnotations, merged);
      if (task.owner) task.record = Record::of(*task.owner);
      admitManifestPods(task, input_.state);
    }
    source_.annotations = source_.tasks.size() > 1
                              ? std::make_shared<const Annotations>(readAnnotations(merged))
                              : first.annotations;
  }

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

  /// It is suspended, and not ebb's to resume.
  static bool isHeld(const TaskSource& task) {
    return task.owner->suspended && (!task.record.suspendedByEbb || task.annotations->hold);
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

  void addTask(std::size_t i) {
    TaskSource& from = source_.tasks[i];
    slotted_.push_back(isSlotted(from));
    TaskPods& sorted = sorted_.emplace_back(sortPods(from, slotted_.back()));
    keepToGroupMinimum(sorted);
    Task& task = job_.tasks.emplace_back(Task{.kind = source_.tasks[i].kind, .stop = stopOf(from)});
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

    const auto sibling =
        std::ranges::find_if(sorted.members, [](const PodPointer& pod) { return pod != nullptr; });
    const k8s::Pod* example = sibling == sorted.members.end() ? nullptr : sibling->get();
    from.nextSpec = example != nullptr ? example->spec : expectedSpec(from, input_.state);
    if (from.owner) {
      task.ownerKind = from.owner->resource.kind;
      task.ownerName = from.owner->meta.name;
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
    task.budgets = context_.budgetsOf(sorted.members);
    // A budget sends inference to other borrowers first, and then yields, unless the API server enforces it.
    if (!task.budgets.empty() && task.stop != Stop::evict && borrows(from) && context_.inferenceIsOverdue())
      task.budgets.clear();
  }

  /// The task wants no pods, or none that ebb may start.
  bool isIdle(const TaskSource& task) const {
    const bool hasPods = std::ranges::any_of(task.pods, [](const PodPointer& pod) { return pod != nullptr; });
    if (!task.owner) return !hasPods;
    if (task.owner->finished || isHeld(task)) return true;
    return !hasPods && (task.declared == 0 || task.ownerPart()->deferred || task.owner->meta.deletionTime);
  }

  /// Takes a job with nothing to run out of the snapshot, and idle tasks out of any other.
  bool retire() {
    for (const TaskSource& task : source_.tasks) {
      if (task.record.outdated() && isIdle(task) && !task.owner->finished)
        survey_.idleOwners.push_back(task.owner);
    }
    source_.workersEnded = hasEnded(source_.tasks.front());
    if (source_.workersEnded && job_.role == Role::training) {
      describeWork();
      const TaskSource& workers = source_.tasks.front();
      const auto succeeded = [](const PodPointer& pod) {
        return pod->status.phase == k8s::PodPhase::succeeded;
      };
      survey_.ended.push_back(
          {source_, job_.space, job_.name,
           workers.owner ? workers.owner->successful : std::ranges::all_of(workers.all, succeeded)});
    }
    for (auto i = std::ssize(source_.tasks) - 1; i >= 0; --i) {
      if (!isIdle(source_.tasks[i])) continue;
      for (const PodPointer& pod : source_.tasks[i].all)
        finishedPods_ += pod->status.phase == k8s::PodPhase::succeeded ? 1 : 0;
      if (source_.tasks[i].kind == TaskKind::worker) source_.elastic = false;
      source_.tasks.erase(source_.tasks.begin() + i);
      job_.tasks.erase(job_.tasks.begin() + i);
      sorted_.erase(sorted_.begin() + i);
      slotted_.erase(slotted_.begin() + i);
    }
    return source_.tasks.empty();
  }

  static bool hasEnded(const TaskSource& task) {
    return task.owner ? task.owner->finished
                      : std::ranges::all_of(task.all, [](const PodPointer& pod) { return pod->finished(); });
  }

  void checkGroup() {
    int pods = finishedPods_;
    bool pending = false;
    Time newest{};
    for (std::size_t i = 0; i < source_.tasks.size(); ++i) {
      const TaskSource& task = source_.tasks[i];
      pods += task.owner ? std::max(task.declared, job_.tasks[i].count())
                         : job_.tasks[i].count() + static_cast<int>(sorted_[i].succeeded.size());
      for (const PodPointer& pod : task.pods) {
        if (!pod || !pod->nodeName.empty()) continue;
        pending = true;
        newest = std::max(newest, Time{pod->meta.creationTime});
      }
    }
    if (pending && found_.podGroup && !isRunning(job_) && job_.blocked.empty())
      job_.blocked = whatGroupLacks(*found_.podGroup, source_, survey_);
    if (pending && found_.grouped && pods < found_.groupSize && !(source_.elastic && isRunning(job_))) {
      job_.blocked = fmt::format("the group has {} of its {} pods", pods, *found_.groupSize);
    }
    if (found_.lacksTooMany) {
      job_.blocked =
          fmt::format("the owners in its namespace want over {} pods that do not exist", maxMissingPods);
      addNote(source_, true, "TooManyMissingPods",
              job_.blocked + "; it is left as it is until they want fewer");
    }
    if (found_.ownerUnseen && input_.live && input_.now < newest + ownerGrace) {
      job_.blocked = "its owner has not been seen yet";
      source_.notes.clear();
      context_.lookAgainAt(newest + ownerGrace);
    }
  }

  void describeWork() {
    const TaskSource& workers = source_.tasks.front();
    const Annotations& annotations = *source_.annotations;
    TrainingSpec& spec = source_.spec = annotations.spec;
    const bool hasServers = std::ranges::count(source_.tasks, TaskKind::ps, &TaskSource::kind) > 0;
    spec.syncMode = annotations.syncMode.value_or(hasServers ? SyncMode::psSync : SyncMode::allreduce);
    spec.declaredWorkers = std::clamp(workers.declared, 1, maxReplicas);
    spec.gpusPerWorker = static_cast<int>(std::clamp<std::int64_t>(
        k8s::amountIn(workers.spec().requests, input_.settings.gpuResource), 1, 1024));
    spec.leaderGpus = 0;
    for (const TaskSource& task : source_.tasks) {
      if (!task.owner || !task.ownerPart()->leads) continue;
      spec.leaderGpus += static_cast<int>(
          std::min<std::int64_t>(k8s::amountIn(task.spec().requests, input_.settings.gpuResource), 1024));
    }
    describeTypes(survey_, source_);
    source_.workload = annotations.workload.empty() ? derivedWorkload(workers.spec()) : annotations.workload;
    constexpr std::string_view progress = "ebb.dev/progress";
    const bool ownerTells = workers.owner && workers.owner->meta.annotations.contains(progress);
    for (const PodPointer& pod : workers.all) {
      if (!ownerTells && pod->meta.annotations.contains(progress)) {
        spec.progress = std::max(spec.progress, readAnnotations(pod->meta.annotations).spec.progress);
      }
      if (const auto node = source_.gpuType.empty() ? context_.nodeOf(*pod) : std::nullopt)
        source_.gpuType = survey_.gpuTypeOf(*node).name;
    }
    if (workers.owner && workers.owner->progress && !ownerTells) {
      // A run whose epochs are not stated counts as one.
      spec.targetEpochs = spec.targetEpochs.value_or(1);
      spec.progress = *workers.owner->progress * *spec.targetEpochs;
    }
  }

  void describe() {
    job_.forecast = forecast(source_.spec);
    job_.priority = std::numeric_limits<int>::min();
    job_.submitted = Time::max();
    const bool running = isRunning(job_);
    for (const TaskSource& task : source_.tasks) {
      // The API server has resolved a pod's priority class, and not a template's.
      const k8s::PodSpec& spec = task.all.empty() ? task.spec() : *task.all.front()->spec;
      job_.priority = std::max(job_.priority,
                               task.all.empty() ? context_.priorityOfClass(spec) : context_.priorityOf(spec));
      // Admission may refuse its pods, for the very class that they name.
      const bool unproven = input_.live && job_.role == Role::training && task.all.empty() &&
                            !task.owner->suspended && task.ownerPart()->count > 0;
      job_.mayPreempt = job_.mayPreempt && context_.mayPreempt(spec) && !unproven;
      job_.endless = job_.endless ||
                     (task.owner ? task.owner->stop == Stop::scaleToZero : spec.restartPolicy == "Always");
      if (task.owner) job_.submitted = std::min(job_.submitted, Time{task.owner->meta.creationTime});
      job_.hasDeadline = job_.hasDeadline || (task.owner && task.owner->deadline);
      job_.changed =
          std::max(job_.changed, running ? task.record.history.resized : task.record.history.stopped);
      for (const PodPointer& pod : task.pods) {
        if (!pod) continue;
        job_.submitted = std::min(job_.submitted, Time{pod->meta.creationTime});
        if (running)
          job_.changed = std::max(job_.changed, Time{pod->status.startTime.value_or(pod->meta.creationTime)});
      }
    }
    // No quota limits the class of a group, so it may not name one of the system's.
    if (const auto& group = found_.podGroup;
        group && !group->priorityClass.empty() && !group->priorityClass.starts_with("system-"))
      job_.priority =
          std::max(job_.priority, context_.priorityOfClass({.priorityClassName = group->priorityClass}));
    // A manifest that was never applied has no times.
    if (job_.submitted == Time{}) job_.submitted = input_.now;
    job_.changed = std::max(job_.changed, job_.submitted);
    if (source_.elastic) grantCalm(source_.annotations->minResizeInterval.value_or(Seconds{0}));
  }

  void grantCalm(Seconds asked) {
    job_.minResizeInterval = std::min(asked, input_.settings.maxResizeInterval);
    if (asked == job_.minResizeInterval) return;
    addNote(
        source_, false, "IntervalLimited",
        fmt::format("ebb.dev/min-resize-interval is {:g} s, and the setting maxResizeInterval allows {:g} s",
                    asked.count(), job_.minResizeInterval.count()));
  }

  FoundJob found_;
  SurveyContext& context_;
  const SurveyInput& input_;
  Survey& survey_;
  JobId id_;
  Job job_;
  JobSource source_;
  /// By task.
  std::vector<TaskPods> sorted_;
  std::vector<bool> slotted_;
  /// One of its pods has succeeded, or one of its indexes has failed for good.
  bool ending_ = false;
  /// Of tasks that have ended.
  int finishedPods_ = 0;
};

}  // namespace

void addJob(FoundJob found, SurveyContext& context, Survey& survey) {
  JobBuilder{std::move(found), context, survey}.build();
}

}  // namespace ebb::controller
