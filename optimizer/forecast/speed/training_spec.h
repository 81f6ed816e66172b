#pragma once

#include <map>
#include <optional>
#include <string>

#include "optimizer/model/units.h"

namespace ebb::optimizer {

enum class SyncMode { allreduce, psSync, psAsync };

/// What a user says of a training job.
struct TrainingSpec {
  std::optional<int> batchSize;
  std::optional<int> maxBatchSize;
  std::optional<int> minLocalBatchSize;
  std::optional<int> maxLocalBatchSize;
  std::optional<double> targetEpochs;
  /// The target is to be estimated from the loss curve.
  bool autoEpochs = false;
  /// Stands in for `targetEpochs`.
  std::optional<double> targetSteps;
  std::optional<double> datasetSize;
  /// Epochs done.
  double progress = 0;
  /// Times of a whole step, by worker count.
  std::map<int, Seconds> stepSeconds;
  std::optional<Seconds> restart;
  SyncMode syncMode = SyncMode::allreduce;
  int declaredWorkers = 1;
  /// A worker that asks for no GPU counts as one.
  int gpusPerWorker = 1;
  /// Those of a master or chief, which takes its share of the batch and is not counted among the workers.
  int leaderGpus = 0;
  /// By `GpuType::name`, exactly. On that type they replace `stepSeconds` and `maxLocalBatchSize`.
  std::map<std::string, std::map<int, Seconds>> stepSecondsByType;
  std::map<std::string, int> maxLocalBatchSizeByType;

  bool differsByType() const { return !stepSecondsByType.empty() || !maxLocalBatchSizeByType.empty(); }
  /// What holds on one type, with nothing left by type.
  TrainingSpec on(const std::string& type) const;
  bool operator==(const TrainingSpec&) const = default;
};

}  // namespace ebb::optimizer
