#include "optimizer/placement/seating.h"

#include <algorithm>
#include <limits>

#include "optimizer/placement/node_choice.h"

namespace ebb::optimizer {

Seating::Seating(const Snapshot& snapshot, Ledger ledger)
    : snapshot_{&snapshot},
      ledger_{std::move(ledger)},
      jobs_{snapshot.jobs.size()},
      occupants_{snapshot.nodes.size()},
      budgets_{snapshot.budgets} {
  for (const JobId job : snapshot.jobs.ids()) {
    jobs_[job].tasks.resize(snapshot.jobs[job].tasks.size());
    forEachTask(snapshot, job,
                [&](TaskRef ref) { jobs_[job].tasks[ref.task].seats.resize(task(ref).count()); });
    forEachReplica(snapshot, job, [&](ReplicaRef ref, const Replica& replica) {
      if (replica.done) replace(ref, {Seat::State::done});
      if (!replica.node) return;
      for (const BudgetId budget : task(ref).budgets) --budgets_[budget];
    });
  }
}

ShapeId Seating::shapeOf(ReplicaRef ref) const {
  const Task& owner = task(ref);
  return ref.index < owner.count() ? owner.replicas[ref.index].shape : owner.shape;
}

std::optional<NodeId> Seating::boundNode(ReplicaRef ref) const {
  const Task& owner = task(ref);
  return ref.index < owner.count() ? owner.replicas[ref.index].node : std::nullopt;
}

Request Seating::requestOf(ReplicaRef ref) const {
  const Job& job = snapshot_->jobs[ref.job];
  return {.shape = shapeOf(ref), .role = job.role, .preemptible = job.preemptible};
}

Seat Seating::at(ReplicaRef ref) const {
  return ref.index < extent(ref) ? jobs_[ref.job].tasks[ref.task].seats[ref.index] : Seat{};
}

bool Seating::stays(ReplicaRef ref) const {
  const Seat seat = at(ref);
  return (seat.granted() || seat.held()) && !seat.ousted && boundNode(ref) == seat.node;
}

int Seating::disruptionsLeft(TaskRef ref) const {
  int left = std::numeric_limits<int>::max();
  for (const BudgetId budget : task(ref).budgets) left = std::min(left, std::max(budgets_[budget], 0));
  return left;
}

bool Seating::spendDisruptions(TaskRef ref, int pods) {
  if (pods > disruptionsLeft(ref)) return false;
  for (const BudgetId budget : task(ref).budgets) budgets_[budget] -= pods;
  return true;
}

std::vector<ReplicaRef> Seating::on(NodeId node) const {
  std::vector<ReplicaRef> refs = occupants_[node];
  // By name, since the order of arrival depends on what was rolled back.
  std::ranges::sort(refs, {}, [&](const ReplicaRef& ref) {
    const Job& job = snapshot_->jobs[ref.job];
    return std::tie(job.space, job.name, job.submitted, ref.task, ref.index);
  });
  return refs;
}

void Seating::account(ReplicaRef ref, int sign) {
  const Seat seat = at(ref);
  if (seat.granted() || seat.state == Seat::State::done) jobs_[ref.job].tasks[ref.task].size += sign;
  if (!seat.granted() && !seat.held()) return;
  if (seat.granted()) ledger_.commit(shapeOf(ref), seat.node, sign);
  if (seat.held()) ledger_.hold(shapeOf(ref), seat.node, sign);
  if (sign > 0) occupants_[seat.node].push_back(ref);
  if (sign < 0) std::erase(occupants_[seat.node], ref);
  if (!task(ref).budgets.empty() && stays(ref)) {
    for (const BudgetId budget : task(ref).budgets) budgets_[budget] += sign;
  }
}

void Seating::replace(ReplicaRef ref, Seat seat) {
  account(ref, -1);
  auto& seats = jobs_[ref.job].tasks[ref.task].seats;
  if (ref.index >= std::ssize(seats)) seats.resize(ref.index + 1);
  seats[ref.index] = seat;
  account(ref, 1);
}

void Seating::set(ReplicaRef ref, Seat seat) {
  auto& homes = jobs_[ref.job].homes;
  log_.push_back({ref, at(ref), homes.size()});
  replace(ref, seat);
  if (seat.granted() && (homes.empty() || homes.back() != seat.node)) homes.push_back(seat.node);
}

void Seating::rollBack(Mark mark) {
  for (; log_.size() > mark; log_.pop_back()) {
    replace(log_.back().ref, log_.back().before);
    jobs_[log_.back().ref.job].homes.resize(log_.back().homes);
  }
}

bool Seating::place(ReplicaRef ref, const Request& request, int replicas, bool packOverHeld) {
  const auto& homes = jobs_[ref.job].homes;
  // Servers take turns among the job's nodes, so that each group of workers has some beside it.
  const std::size_t first =
      task(ref).kind == TaskKind::ps ? static_cast<std::size_t>(ref.index) : homes.size() - 1;
  const auto node = chooseNode(*snapshot_, ledger_, request, {replicas, homes, first, packOverHeld});
  if (node) grant(ref, *node);
  return node.has_value();
}

std::vector<TaskRef> placingOrder(const Snapshot& snapshot, JobId job) {
  std::vector<TaskRef> order;
  for (const bool needsNeighbours : {false, true}) {
    forEachTask(snapshot, job, [&](TaskRef ref) {
      const Shape& shape = snapshot.shapes[snapshot.jobs[job].tasks[ref.task].shape];
      if (shape.affinity.empty() != needsNeighbours) order.push_back(ref);
    });
  }
  return order;
}

}  // namespace ebb::optimizer
