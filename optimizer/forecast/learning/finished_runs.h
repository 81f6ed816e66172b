#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "optimizer/forecast/speed/batching.h"

// All that can be learned of jobs that never report: how long they were at which sizes before they ended.
namespace ebb::optimizer {

struct Stint {
  int gpus = 1;
  bool spansNodes = false;
  Seconds time{0};
  /// The job's speed on the GPUs that it had then, over that on its present type.
  double pace = 1;
};

/// A job that was watched from its start to its success.
struct FinishedRun {
  int batch = 1;
  double epochs = 1;
  /// One for each size. Not empty.
  std::vector<Stint> stints;
};

/// Whether the job can be compared with other runs, and says nothing better of itself.
bool statesItsWork(const TrainingSpec& spec);
/// Its target, with steps counted as epochs of the default length. 0 if it has none.
double statedEpochs(const TrainingSpec& spec);

/// Each run's stints add up to its epochs, where an epoch at batch `B` on `k` GPUs takes
///
///   scale(B) × (1/k + (serial + crossing × [it spans nodes]) × reference / B)
///
/// since a larger batch has fewer steps, each with the same overhead. Immutable.
class RunModel {
 public:
  /// There must be a run.
  explicit RunModel(std::span<const FinishedRun> runs);

  /// Takes a step to be an epoch.
  std::shared_ptr<const SpeedCurve> curve(const Batching& batching) const;
  /// By what factor runs differ from the model, as a rule.
  double spread() const { return spread_; }
  /// Enough runs share a batch for the spread to say something.
  bool tested() const { return tested_; }
  /// The most GPUs that a run has done a good part of its work on.
  int largestSize() const { return largestSize_; }

 private:
  double serial_ = 0;
  double crossing_ = 0;
  double reference_ = 1;
  /// In seconds, by batch.
  std::map<int, double> scales_;
  double spread_ = 1;
  bool tested_ = false;
  int largestSize_ = 1;
};

}  // namespace ebb::optimizer
