#pragma once

#include <map>

#include "optimizer/model/snapshot.h"

namespace ebb::controller {

/// A training job's speedup by its count of workers, for people. The snapshot must outlive it.
class Speedups {
 public:
  /// Without a `type`, on the one that it runs on, or else on the one that is fastest for it.
  Speedups(const optimizer::Snapshot& snapshot, optimizer::JobId job,
           std::optional<optimizer::GpuTypeId> type = {});

  optimizer::GpuTypeId type() const { return type_; }
  /// How many of its workers the largest node of that type takes.
  int perNode() const { return workersPerNode_; }

  /// The job as it is, if it has that many workers, and otherwise on as few nodes as it could be.
  optimizer::Size sizeWith(int workers) const;
  double at(optimizer::Size size) const;
  double at(int workers) const { return at(sizeWith(workers)); }
  /// That at its smallest size on this type, which its speedups are relative to.
  double baseSpeed() const;
  /// At every size in its range if they are few, and otherwise at the powers of two. Always at its present
  /// size, and with one more.
  std::map<int, double> curve() const;

 private:
  const optimizer::Job& job_;
  optimizer::Size now_;
  optimizer::GpuTypeId type_;
  int workersPerNode_ = 1;
};

}  // namespace ebb::controller
