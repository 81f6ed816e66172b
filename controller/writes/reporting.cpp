#include "controller/writes/reporting.h"

#include <algorithm>

namespace ebb::controller {
namespace {

using namespace optimizer;
using k8s::jsonString;

/// A new pod that only waits for its siblings, or for pods to leave, is usually bound before this.
constexpr Seconds briefWait{2};

}  // namespace

std::string_view conditionReason(WaitKind kind) {
  switch (kind) {
    case WaitKind::capacity:
      return "Unschedulable";
    case WaitKind::queued:
      return "Queued";
    case WaitKind::terminating:
      return "WaitingForRoom";
    case WaitKind::gang:
      return "WaitingForGang";
    case WaitKind::surplus:
      return "NotNeeded";
    case WaitKind::asleep:
      return "Asleep";
    case WaitKind::blocked:
      break;
  }
  return "Blocked";
}

void Reporter::annotate(const PodPointer& pod, const AnnotationChanges& wanted, Time now) {
  const auto has = [&](const auto& entry) { return pod->meta.annotations.find(entry.first) == entry.second; };
  if (!std::ranges::all_of(wanted, has) && writes_.mayReport(*pod, now)) send(writes_.annotate(pod, wanted));
}

void Reporter::writeStatus(const Decision& decision, JobId id) {
  std::string status;
  for (const TaskSource& task : decision.survey.jobs[id].tasks) {
    if (!task.owner) continue;
    if (status.empty()) status = statuses_.text(decision, id, task.owner->meta.annotations[written::status]);
    if (task.owner->meta.annotations[written::status] == status ||
        !writes_.mayReport(*task.owner, decision.survey.snapshot.now))
      continue;
    send(writes_.annotate(task.owner, {{std::string{written::status}, status}}));
  }
}

void Reporter::sendNotes(const Survey& survey) {
  std::set<std::pair<std::string, Note>> noted;
  for (const JobSource& job : survey.jobs) {
    const OwnerPointer& owner = job.tasks.front().owner;
    for (const Note& note : job.notes) {
      const auto& entry = *noted.emplace(job.key, note).first;
      // The status remembers across restarts what has been said.
      const bool stored = owner && owner->meta.annotations[written::status].find(jsonString(note.message)) !=
                                       std::string_view::npos;
      if (stored || noted_.contains(entry)) continue;
      writes_.events().record({job.subject,
                               note.warning ? k8s::Event::Type::warning : k8s::Event::Type::normal,
                               note.reason, note.message});
    }
  }
  noted_ = std::move(noted);
}

std::optional<Time> Reporter::explainWaits(const Decision& decision) {
  const Time now = decision.survey.snapshot.now;
  std::optional<Time> next;
  for (const WaitingPod& waiting : decision.plan.waiting) {
    const PodPointer& pod = decision.survey.jobs[waiting.job].tasks[waiting.task].pods[waiting.replica];
    // kube-scheduler writes the conditions of its own pods.
    if (settings_.extender.serves(pod->spec->schedulerName)) continue;
    const k8s::PodCondition condition{false, std::string{conditionReason(waiting.wait.kind)},
                                      waiting.wait.message};
    // The API server keeps the condition of a gated pod.
    if ((pod->status.scheduled && *pod->status.scheduled == condition) || !pod->spec->schedulingGates.empty() ||
        !writes_.mayReport(*pod, now))
      continue;
    const Time due = Time{pod->meta.creationTime} + briefWait;
    if (waiting.wait.kind != WaitKind::capacity && !pod->status.scheduled && now < due &&
        due <= now + briefWait) {
      next = std::min(next.value_or(due), due);
    } else {
      send(writes_.explainWait(pod, condition.reason, condition.message));
    }
  }
  return next;
}

std::optional<Time> Reporter::report(const Decision& decision) {
  const Survey& survey = decision.survey;
  const Time now = survey.snapshot.now;
  Table<JobId, char> changing{survey.jobs.size()};
  for (const Action& action : decision.plan.actions) changing[action.job] = 1;
  for (const JobId id : survey.jobs.ids()) {
    const JobSource& job = survey.jobs[id];
    const auto unconfirmed = [&](const TaskSource& task) {
      return task.owner && !writes_.mayAct(*task.owner, now);
    };
    // A size is told only once the API server has taken it.
    if (changing[id] != 0 || std::ranges::any_of(job.tasks, unconfirmed)) continue;
    if (survey.snapshot.jobs[id].role == Role::training && (job.elastic || job.spec.batchSize)) {
      const AnnotationChanges shape = shapeAnnotations(job, shapeAfter(decision, id, {}));
      for (const TaskSource& task : job.tasks) {
        for (const PodPointer& pod : task.pods) {
          if (pod && !pod->nodeName.empty()) annotate(pod, shape, now);
        }
      }
    }
    writeStatus(decision, id);
  }
  for (const PodAnnotation& mark : decision.annotations) {
    if (!mark.before) annotate(mark.pod, {{mark.key, mark.value}}, now);
  }
  for (const k8s::Event& event : decision.events) writes_.events().record(event);
  sendNotes(survey);
  return explainWaits(decision);
}

}  // namespace ebb::controller
