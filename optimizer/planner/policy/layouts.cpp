#include "optimizer/planner/policy/layouts.h"

#include <algorithm>

#include "optimizer/model/layout.h"
#include "optimizer/model/sizes.h"

namespace ebb::optimizer {
namespace {

/// A move takes several cycles, and may end elsewhere than planned. So a job is not moved within this many
/// restart times of a change.
constexpr double restAfterChange = 4;

int perNodeOf(const Seating& seating, JobId id, GpuTypeId type) {
  const Job& job = seating.snapshot().jobs[id];
  const ShapeId shape = job.tasks[taskOf(job, TaskKind::worker).value_or(0)].shape;
  return workersPerNode(seating.snapshot().shapes[shape].request.gpus,
                        seating.ledger().outlook(shape, type).largestNodeGpus);
}

}  // namespace

Layouts::Layouts(const Board& board, JobId id)
    : type_{board.typeOf(id)}, perNode_{perNodeOf(board, id, type_)} {
  const Job& job = board.snapshot().jobs[id];
  movable_ = !board.state(id).cap && isMovable(board, id) && hasRested(board.snapshot(), job);
  const TaskRef workers{id, *taskOf(job, TaskKind::worker)};
  const std::int64_t gpus = board.snapshot().shapes[board.task(workers).shape].request.gpus;
  boost::container::small_vector<NodeId, 8> homes;
  for (ReplicaRef ref{workers, 0}; board.stays(ref); ++ref.index) {
    const NodeId node = board.at(ref).node;
    if (std::find(homes.rbegin(), homes.rend(), node) == homes.rend()) {
      homes.push_back(node);
      const std::int64_t room = gpus > 0 ? board.ledger().room(node, Room::spare).gpus / gpus : perNode_;
      if (room > 0 && !board.ledger().barrier(board.queuedRequest(ref), node)) roomAtHome_ += room;
    }
    nodesKept_.push_back(static_cast<int>(homes.size()));
  }
}

boost::container::small_vector<JobLayout, 2> Layouts::at(int workers, int ps) const {
  const int kept = std::min(workers, static_cast<int>(nodesKept_.size()));
  const auto elsewhere = static_cast<int>(std::max<std::int64_t>(workers - kept - roomAtHome_, 0));
  const int nodes = (kept > 0 ? nodesKept_[kept - 1] : 0) + fewestNodes(elsewhere, perNode_);
  boost::container::small_vector<JobLayout, 2> layouts{JobLayout{{workers, ps, nodes, type_}}};
  if (movable_ && nodes > 1 && workers <= perNode_) layouts.push_back({{workers, ps, 1, type_}, true});
  return layouts;
}

Size tightest(const Seating& seating, JobId job, Size size) {
  return {size.workers, size.ps, std::max(fewestNodes(size.workers, perNodeOf(seating, job, size.type)), 1),
          size.type};
}

Size sizeOn(const Board& board, const Seating& seating, JobId job) {
  Size size{.type = board.typeOf(job)};
  std::vector<std::optional<NodeId>> nodes;
  forEachTask(board.snapshot(), job, [&](TaskRef task) {
    const TaskKind kind = seating.task(task).kind;
    if (kind == TaskKind::ps) size.ps += seating.size(task);
    if (kind != TaskKind::worker) return;
    size.workers += seating.size(task);
    nodes.reserve(seating.extent(task));
    for (ReplicaRef ref{task, 0}; ref.index < seating.extent(task); ++ref.index) {
      if (seating.at(ref).granted()) nodes.emplace_back(seating.at(ref).node);
    }
  });
  size.nodes = countNodes(nodes);
  return size;
}

Valuation valuationOf(const Board& board, JobId job) {
  return {board.snapshot(), board.snapshot().jobs[job], board.options().policy,
          perNodeOf(board, job, board.typeOf(job))};
}

bool isMovable(const Board& board, JobId id) {
  const Job& job = board.snapshot().jobs[id];
  if (job.role != Role::training || !job.preemptible || !job.blocked.empty() || job.tasks.size() != 1)
    return false;
  const Task& task = job.tasks.front();
  const Shape& shape = board.snapshot().shapes[task.shape];
  const bool choosy = !shape.affinity.empty() || !shape.spread.empty() || !shape.attractions.empty() ||
                      (shape.nodes && !shape.nodes->preference.empty());
  return task.kind == TaskKind::worker && task.control == Control::count && task.stop != Stop::never &&
         task.budgets.empty() && shape.request.gpus > 0 && !choosy && !board.state(id).finishing;
}

bool hasRested(const Snapshot& snapshot, const Job& job) {
  if (!isRunning(job)) return true;
  return !job.recent.resting && snapshot.now - job.changed >=
                                    std::max(restAfterChange * job.forecast.restart, job.minResizeInterval);
}

}  // namespace ebb::optimizer
