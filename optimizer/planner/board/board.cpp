#include "optimizer/planner/board/board.h"

#include <algorithm>

#include "optimizer/model/sizes.h"

namespace ebb::optimizer {

Board::Board(Seating empty, const PlannerOptions& options)
    : Seating{std::move(empty)},
      options_{options},
      states_{snapshot().jobs.size()},
      leaving_{snapshot().nodes.size()},
      crowded_{snapshot().shapes.size()},
      spansTypes_{snapshot().jobs.size()} {
  for (const Resident& resident : snapshot().residents) {
    if (resident.terminating) leaving_[resident.node] += snapshot().shapes[resident.shape].request;
  }
  std::vector<JobId> later;
  for (const JobId id : snapshot().jobs.ids()) {
    const Job& job = snapshot().jobs[id];
    states_[id].finishing = !job.graceless && isAboutToFinish(snapshot(), job, options.finishGrace);
    // Most floors do not depend on any seat, which spares the replicas below them a turn at being held.
    const auto depends = [&](TaskRef ref) { return budgeted(ref) || task(ref).control == Control::subset; };
    if (states_[id].finishing || !job.blocked.empty() || anyTask(id, depends)) {
      later.push_back(id);
    } else {
      seatRunning(id);
    }
    forEachReplica(snapshot(), id, [&](ReplicaRef ref, const Replica& replica) {
      if (replica.node && !at(ref).granted()) set(ref, {Seat::State::held, false, *replica.node});
    });
  }
  // Floors depend on budgets, which are whole only once every running pod has a seat.
  for (const JobId job : later) seatRunning(job);
  lenders_ = Lenders{*this};
  updateLenders();
}

void Board::seatRunning(JobId job) {
  forEachTask(snapshot(), job, [&](TaskRef each) {
    const int floor = std::min(floorOf(each), task(each).count());
    for (ReplicaRef ref{each, 0}; ref.index < floor; ++ref.index) {
      if (const auto node = boundNode(ref)) grant(ref, *node);
    }
  });
}

Ledger& Board::vacant() {
  if (vacant_) return *vacant_;
  vacant_.emplace(snapshot(), Protection::gpu);
  for (const Resident& resident : snapshot().residents) {
    if (!resident.terminating && snapshot().shapes[resident.shape].usesGpu())
      vacant_->commit(resident.shape, resident.node, -1);
  }
  return *vacant_;
}

JobState& Board::edit(JobId job) {
  onUndo([job, before = states_[job], this] { states_[job] = before; });
  return states_[job];
}

void Board::noteClearing(NodeId node, JobId job) {
  edit(job).displaced = {Displacement::Cause::inference, {}, node};
  clearings_.push_back({node, job, ledger().canBeProtected(node)});
  onUndo([this] { clearings_.pop_back(); });
}

int Board::floorOf(TaskRef ref) const {
  const Job& job = snapshot().jobs[ref.job];
  const Task& whole = task(ref);
  if (whole.control == Control::none || job.role == Role::inference) return whole.count();
  const bool untouchable = state(ref.job).finishing || !job.blocked.empty() ||
                           (whole.control == Control::subset && !job.preemptible);
  int spared = untouchable ? 0 : disruptionsLeft(ref);
  if (spared >= whole.count()) return whole.min;
  const auto mayGo = [&](ReplicaRef last) {
    return !stays(last) || (!untouchable && !guarded(last)) || spared-- > 0;
  };
  int floor = whole.count();
  while (floor > 0 && mayGo({ref, floor - 1})) --floor;
  return sizeAtLeast(whole, floor).value_or(floor);
}

bool Board::hasMinimum(JobId job) const {
  return !anyTask(job, [&](TaskRef each) {
    for (ReplicaRef ref{each, 0}; ref.index < minimum(each); ++ref.index) {
      if (const Seat seat = at(ref); !seat.granted() && seat.state != Seat::State::done) return true;
    }
    return false;
  });
}

Request Board::queuedRequest(ReplicaRef ref) const {
  Request request = requestOf(ref);
  if (request.role == Role::inference) request = {.shape = request.shape, .confinement = request.confinement};
  // Replicas above the minimum can be taken back at any time, so they delay no reservation.
  if (ref.index < minimum(ref)) request.until = state(ref.job).backfillsUntil;
  return request;
}

Request Board::requestAgain(ReplicaRef ref) const {
  Request request = queuedRequest(ref);
  if (request.confinement && gpusOf(ref) > 0) {
    request.confinement->site.type = snapshot().nodes[at(ref).node].gpuType;
    request.confinement->accounts = nullptr;
  }
  return request;
}

std::optional<reason::TeamFull> Board::teamRefusal(std::span<const ReplicaRef> replicas) const {
  const ReplicaRef first = replicas.front();
  if (snapshot().teams.empty() && teams()[teams().of(first.job)].allowance == TeamAccounts::unlimited)
    return std::nullopt;
  std::int64_t gpus = 0;
  std::int64_t firm = 0;
  for (const ReplicaRef& ref : replicas) {
    gpus += chargeOf(ref);
    firm += isFirm(ref) ? chargeOf(ref) : 0;
  }
  auto refusal = teams().refusal(teams().of(first.job), gpus, firm);
  const Job& job = snapshot().jobs[first.job];
  if (refusal && job.gang && first.index < minimum(first) && !state(first.job).displaced &&
      anyReplica(first.job, [&](ReplicaRef ref) { return stays(ref); }))
    return std::nullopt;
  return refusal;
}

void Board::cut(ReplicaRef first, bool ousted) {
  for (ReplicaRef ref = first; ref.index < extent(ref); ++ref.index) {
    const Seat seat = at(ref);
    if (seat.held() || (ousted && seat.granted())) set(ref, {.ousted = ousted || seat.ousted});
  }
}

bool Board::canStop(JobId job) const {
  return !state(job).finishing && !anyTask(job, [&](TaskRef each) {
    int counted = 0;
    for (ReplicaRef ref{each, 0}; ref.index < task(each).count(); ++ref.index) {
      if (stays(ref) &&
          (task(each).stop == Stop::never || (guarded(ref) && ++counted > disruptionsLeft(each))))
        return true;
    }
    return false;
  });
}

void Board::stop(JobId job) {
  forEachTask(snapshot(), job, [&](TaskRef each) { cut({each, 0}, true); });
  confine(job, {});
}

bool Board::shrinkBelow(ReplicaRef ref) {
  const int size = sizeAtMost(task(ref), ref.index);
  if (!resizable(ref) || size < floorOf(ref)) return false;
  cut({ref, size}, true);
  return true;
}

bool Board::oust(ReplicaRef ref) {
  if (shrinkBelow(ref)) return true;
  if (stopsOneByOne(ref)) {
    if (state(ref.job).finishing || (guarded(ref) && disruptionsLeft(ref) == 0)) return false;
    set(ref, {.ousted = true});
    const auto seated = [&](ReplicaRef other) { return at(other).granted() || at(other).held(); };
    if (site(ref.job).domain && !anyReplica(ref.job, seated)) confine(ref.job, {});
    return true;
  }
  if (!canStop(ref.job)) return false;
  stop(ref.job);
  return true;
}

}  // namespace ebb::optimizer
