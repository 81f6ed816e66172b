#include "controller/survey/size_rules.h"

#include <algorithm>

#include "controller/survey/probation.h"
#include "controller/survey/size_range.h"
#include "optimizer/sizing/sizes.h"
#include "optimizer/speed/forecaster.h"
#include "text/strings.h"

namespace ebb::controller {
namespace {

using namespace optimizer;

/// How long a job stays at the size that its owner could make pods for.
constexpr Seconds shortfallCapTime{600};

class SizeRules {
 public:
  SizeRules(const RigidTask& rigid, Surroundings& surroundings)
      : surroundings_{surroundings},
        input_{surroundings.input},
        job_{rigid.job},
        source_{rigid.source},
        task_{job_.tasks[rigid.index]},
        from_{source_.tasks[rigid.index]},
        roll_{rigid.roll},
        id_{rigid.id},
        index_{static_cast<int>(rigid.index)},
        slotted_{rigid.slotted},
        ending_{rigid.ending} {}

  void apply() {
    if (source_.elastic) makeResizable();
    if (job_.role == Role::inference && from_.owner) backOffAfterRevert();
    holdRoomForMissingPods();
    heedSetbacks();
  }

 private:
  void makeResizable() {
    if (task_.kind == TaskKind::other || !from_.fixed.empty() || (from_.owner && !slotted_)) return;
    if (!from_.owner) {
      makeBarePodsResizable();
      return;
    }
    const Seconds restart = source_.annotations->spec.restart.value_or(defaultRestart);
    const Probation probation{
        from_,      roll_,
        input_.now, input_.settings.stallTimeout,
        restart,    input_.lastProgress ? input_.lastProgress(source_.key) : std::nullopt};
    surroundings_.lookAgainAt(probation.nextLook());
    if (ending_) {
      job_.limit = "one of its workers has succeeded";
      if (probation.grewTooLate()) undoGrowth(*probation.lastGood());
      return;
    }
    // Only a job that may be stopped can have such a part resized.
    if (from_.ownerPart()->restartsToResize &&
        (!job_.preemptible || task_.stop != Stop::suspend || !task_.budgets.empty()))
      return;
    if (!setElasticRange(from_, task_)) {
      addNote(source_, true, "NotResized",
              "ebb does not resize this job: its owner accepts none of the sizes that its annotations allow");
      return;
    }
    if (const int most = from_.ownerPart()->most; most < from_.annotations->maxReplicas) {
      addNote(source_, false, "RangeLimited",
              fmt::format("ebb.dev/max-replicas is {}, but the owner runs at most {}; raise its completions "
                          "or its elasticPolicy, or make the Job Indexed",
                          *from_.annotations->maxReplicas, most));
    }
    task_.control = Control::count;
    if (from_.owner->stop == Stop::scaleToZero && task_.stop == Stop::evict) task_.stop = Stop::scaleToZero;
    pinAfterTrouble(probation);
    backOffAfterRevert();
  }

  void makeBarePodsResizable() {
    if (!ending_ && setElasticRange(from_, task_)) {
      task_.control = Control::subset;
    } else if (!ending_) {
      const int min = std::max(
          from_.annotations->minReplicas.value_or(1),
          from_.annotations->allowedReplicas.empty() ? 1 : from_.annotations->allowedReplicas.front());
      job_.blocked = fmt::format("the group has {} of the {} pods of its minimum", task_.count(), min);
    } else {
      job_.blocked = job_.limit = "one of the group's pods has succeeded, so no more are started";
    }
  }

  void undoGrowth(int size) {
    source_.undoesGrowth = true;
    task_.control = Control::count;
    task_.min = task_.max = size;
    task_.budgets.clear();
    job_.limit = "it was ending as it grew, so the added replicas are removed";
  }

  void pinAfterTrouble(const Probation& probation) {
    const ResizeHistory history = afterEdit(from_.record, input_.now);
    const std::string why = history.pinnedBecause.empty() ? probation.trouble() : history.pinnedBecause;
    if (why.empty() || history.lastGood.empty()) return;
    const int size = history.lastGood[from_.part];
    // A user who has since ruled that size out has the last word.
    if (size < task_.min || size > task_.max || !narrow(task_, size, size)) return;
    source_.pinBecause = why;
    job_.limit = fmt::format("{} after a resize, so it stays at its last good size", why);
    addNote(source_, true, "ResizeFailed",
            fmt::format(
                "{} after a resize, so it stays at {}; remove the annotation {} to let ebb resize it again",
                why, text::counted(size, "replica"), written::history));
  }

  void backOffAfterRevert() {
    const Time until = revertBackoffEnd(from_.record, input_.settings, input_.now);
    if (input_.now >= until) return;
    surroundings_.lookAgainAt(until);
    source_.backsOff = true;
    if (task_.control == Control::count) sizeByBindingOnly(task_);
    job_.limit = "someone put its count back, so ebb leaves the count alone for a while";
    const int reverts = afterEdit(from_.record, input_.now).reverts;
    if (reverts == 1) {
      addNote(source_, false, "ResizeReverted",
              "someone put the count back to the declared one, so ebb leaves it alone for a while");
    } else {
      addNote(source_, true, "ResizeReverted",
              fmt::format("the count has been reverted to the declared one {} times; if a GitOps tool does "
                          "that, tell it to ignore the count",
                          reverts));
    }
  }

  /// Room is held for the pods that an owner should be making, but not for ever.
  void holdRoomForMissingPods() {
    if (!slotted_ || task_.suspended) return;
    const auto isMissing = [](const Replica& replica) { return replica.pod.empty() && !replica.done; };
    const int pods = task_.count() - static_cast<int>(std::ranges::count_if(task_.replicas, isMissing));
    const std::pair key{from_.owner->meta.uid + from_.owner->key(), from_.part};
    auto& shortfalls = input_.memory.shortfalls;
    if (pods == task_.count() && !shortfalls.contains(key)) return;
    Shortfall& shortfall = shortfalls.try_emplace(key, Shortfall{input_.now, pods}).first->second;
    if (pods == task_.count() || pods != shortfall.pods || task_.settling) shortfall.since = input_.now;
    shortfall.pods = pods;
    const Time expiry = shortfall.since + input_.settings.reservationTimeout;
    const int firstMissing =
        static_cast<int>(std::ranges::find_if(task_.replicas, isMissing) - task_.replicas.begin());
    if (input_.now >= expiry && firstMissing == pods && task_.control == Control::count &&
        !from_.owner->startsInOrder && pods >= task_.min) {
      shortfall.cap = pods;
      shortfall.capUntil = input_.now + shortfallCapTime;
    }
    if (shortfall.cap && input_.now < shortfall.capUntil && task_.control == Control::count &&
        narrow(task_, task_.min, std::min(task_.max, *shortfall.cap))) {
      job_.limit = "its owner did not make more pods; a quota may be in the way";
      surroundings_.lookAgainAt(shortfall.capUntil);
    } else if (pods == task_.count()) {
      shortfalls.erase(key);
    } else if (input_.now < expiry) {
      surroundings_.lookAgainAt(expiry);
    } else if (job_.gang && firstMissing < task_.min && !isRunning(job_)) {
      job_.blocked = fmt::format("only {} of the {} pods that must start together exist", pods, task_.min);
    } else {
      for (Replica& replica : task_.replicas) replica.done = replica.done || isMissing(replica);
    }
  }

  /// Plans do without what the API server has refused, until it is time to try again.
  void heedSetbacks() {
    if (input_.memory.setbacks.empty()) return;
    const Setback* setback = from_.owner ? input_.memory.setback(from_.owner->key(), input_.now) : nullptr;
    if (setback != nullptr && setback->refused) {
      const bool stopped = task_.suspended || (task_.control == Control::count && task_.count() == 0);
      if (task_.control == Control::count && !source_.undoesGrowth) sizeByBindingOnly(task_);
      if (task_.stop == Stop::suspend) task_.stop = Stop::never;
      source_.backsOff = true;
      if (stopped) job_.blocked = setback->message;
      job_.limit = setback->message;
    }
    for (int slot = 0; slot < task_.count(); ++slot) {
      const PodPointer& pod = from_.pods[slot];
      setback = pod ? input_.memory.setback(Memory::podKey(pod->meta.uid), input_.now) : nullptr;
      if (setback == nullptr || !setback->refused) continue;
      if (pod->nodeName.empty()) {
        surroundings_.block(id_, index_, slot, setback->message);
      } else {
        task_.stop = Stop::never;
        if (task_.control == Control::subset) sizeByBindingOnly(task_);
      }
    }
  }

  Surroundings& surroundings_;
  const SurveyInput& input_;
  Job& job_;
  JobSource& source_;
  Task& task_;
  const TaskSource& from_;
  const RollCall& roll_;
  JobId id_;
  int index_;
  bool slotted_;
  bool ending_;
};

}  // namespace

void addNote(JobSource& job, bool warning, const char* reason, std::string message) {
  Note note{warning, reason, std::move(message)};
  if (std::ranges::find(job.notes, note) == job.notes.end()) job.notes.push_back(std::move(note));
}

void applySizeRules(const RigidTask& task, Surroundings& surroundings) {
  SizeRules{task, surroundings}.apply();
}

}  // namespace ebb::controller
