#pragma once

#include <vector>

#include "optimizer/placement/ledger.h"

namespace ebb::optimizer {

struct TaskRef {
  JobId job;
  int task = 0;
  bool operator==(const TaskRef&) const = default;
};

/// `index` may be past the task's replicas, for one that growth would add.
struct ReplicaRef : TaskRef {
  int index = 0;
  bool operator==(const ReplicaRef&) const = default;
};

///              ┌────── sizing grants it where it runs ──────┐
///              │                                            ▼
///  running ─► held ── displaced or ousted ──► none ◄──► granted
struct Seat {
  enum class State : char { none, held, granted, done };
  State state = State::none;
  /// The running pod must go, whatever becomes of the seat.
  bool ousted = false;
  NodeId node;

  bool granted() const { return state == State::granted; }
  bool held() const { return state == State::held; }
};

/// Which replica has which node, kept in step with a ledger. Any run of changes can be rolled back.
class Seating {
 public:
  using Mark = std::size_t;

  /// Starts with no replica seated.
  Seating(const Snapshot& snapshot, Ledger ledger);

  const Snapshot& snapshot() const { return *snapshot_; }
  Ledger& ledger() { return ledger_; }
  const Ledger& ledger() const { return ledger_; }

  const Task& task(TaskRef ref) const { return snapshot_->jobs[ref.job].tasks[ref.task]; }
  ShapeId shapeOf(ReplicaRef ref) const;
  /// Where the replica's pod is bound now.
  std::optional<NodeId> boundNode(ReplicaRef ref) const;
  Request requestOf(ReplicaRef ref) const;

  Seat at(ReplicaRef ref) const;
  /// One more than the highest index that ever had a seat.
  int extent(TaskRef ref) const { return static_cast<int>(jobs_[ref.job].tasks[ref.task].seats.size()); }
  /// How many replicas are granted or done.
  int size(TaskRef ref) const { return jobs_[ref.job].tasks[ref.task].size; }
  /// Held or granted where its pod runs, so that the pod stays.
  bool stays(ReplicaRef ref) const;
  /// How many more of the task's running pods its disruption budgets let go.
  int disruptionsLeft(TaskRef ref) const;
  /// Uses up that many, if there are. Not rolled back.
  bool spendDisruptions(TaskRef ref, int pods);
  /// The replicas that are held or granted on the node.
  std::vector<ReplicaRef> on(NodeId node) const;

  void set(ReplicaRef ref, Seat seat);
  void grant(ReplicaRef ref, NodeId node) { set(ref, {Seat::State::granted, at(ref).ousted, node}); }
  /// Grants the best node for a training replica, the first of `replicas` that the task is about to place.
  bool place(ReplicaRef ref, const Request& request, int replicas, bool packOverHeld);

  Mark mark() const { return log_.size(); }
  void rollBack(Mark mark);

 private:
  struct TaskSeats {
    std::vector<Seat> seats;
    int size = 0;
  };
  struct JobSeats {
    std::vector<TaskSeats> tasks;
    std::vector<NodeId> homes;
  };
  struct Change {
    ReplicaRef ref;
    Seat before;
    std::size_t homes;
  };

  void replace(ReplicaRef ref, Seat seat);
  void account(ReplicaRef ref, int sign);

  const Snapshot* snapshot_;
  Ledger ledger_;
  Table<JobId, JobSeats> jobs_;
  Table<NodeId, std::vector<ReplicaRef>> occupants_;
  /// What each budget would allow if only the seated pods stayed.
  Table<BudgetId, int> budgets_;
  std::vector<Change> log_;
};

/// Calls `visit` with each of the job's tasks, or with each replica that it has now.
template <typename Visit>
void forEachTask(const Snapshot& snapshot, JobId job, const Visit& visit) {
  for (int task = 0; task < std::ssize(snapshot.jobs[job].tasks); ++task) visit(TaskRef{job, task});
}

template <typename Visit>
void forEachReplica(const Snapshot& snapshot, JobId job, const Visit& visit) {
  forEachTask(snapshot, job, [&](TaskRef task) {
    const auto& replicas = snapshot.jobs[job].tasks[task.task].replicas;
    for (int index = 0; index < std::ssize(replicas); ++index)
      visit(ReplicaRef{task, index}, replicas[index]);
  });
}

/// The job's tasks, with those that need neighbours after those that may be the neighbours.
std::vector<TaskRef> placingOrder(const Snapshot& snapshot, JobId job);

}  // namespace ebb::optimizer
