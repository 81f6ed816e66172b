#pragma once

#include <span>

#include "optimizer/forecast/learning/model.h"

// One job's forecast on one type of GPU.
namespace ebb::optimizer {

/// Finished runs that differ by more than this factor are of different programs.
constexpr double widestSpread = 1.5;

struct Evidence {
  /// The workload's, which counts only where `own` says nothing.
  const Model& model;
  const OwnModel& own;
  /// Of other types. They tell what does not depend on the GPU, such as the size of the data set.
  std::span<const Profile* const> elsewhere;
  /// Set if `model` and `own` are of another type too: how many times as long a step takes on this one.
  std::optional<double> slowdown;
};

struct JobForecast {
  Forecast forecast;
  /// Its curve is from reports, or from runs that finished without any. Otherwise it is given or guessed.
  bool learned = false;
  bool byRuns = false;
  /// Set if its curve tunes the batch.
  std::optional<double> noiseScale;
};

/// `spec` has only credible claims, and nothing by type.
JobForecast forecastOnType(const TrainingSpec& spec, const Tracker& tracker, const Evidence& evidence,
                           const SizeRange& range);

}  // namespace ebb::optimizer
