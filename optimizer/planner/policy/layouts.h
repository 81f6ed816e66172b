#pragma once

#include <boost/container/small_vector.hpp>

#include "optimizer/planner/board/board.h"
#include "optimizer/planner/policy/value.h"

namespace ebb::optimizer {

/// A way to lay a job out. It names no node.
struct JobLayout {
  Size size;
  /// Running pods change nodes.
  bool moves = false;
};

/// The few good ways to lay a job out on its type, at each size. The only estimate of the nodes that workers
/// span.
class Layouts {
 public:
  Layouts(const Board& board, JobId job);

  GpuTypeId type() const { return type_; }
  /// First with its running workers where they are. Then, if they can be gathered on one node, so.
  boost::container::small_vector<JobLayout, 2> at(int workers, int ps) const;

 private:
  /// How many nodes the first workers that stay are on, by their number less one.
  boost::container::small_vector<int, 8> nodesKept_;
  /// How many more workers those nodes take, and how many an empty node takes.
  std::int64_t roomAtHome_ = 0;
  GpuTypeId type_;
  int perNode_ = 1;
  bool movable_ = false;
};

/// The size, on as few of the nodes of its type that the job may use as would hold it if they were empty.
Size tightest(const Seating& seating, JobId job, Size size);

/// The size of the seats that `seating` has granted the job, on the type that `board` has chosen.
Size sizeOn(const Board& board, const Seating& seating, JobId job);

Valuation valuationOf(const Board& board, JobId job);

/// Whether the job's running pods may change nodes for the sake of speed: it is elastic and preemptible, has
/// only workers, and nothing but room ties it to its nodes.
bool isMovable(const Board& board, JobId job);

/// Whether it is long enough since the job's last change for its pods to be moved.
bool hasRested(const Snapshot& snapshot, const Job& job);

}  // namespace ebb::optimizer
