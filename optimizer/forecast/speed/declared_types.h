#pragma once

#include <span>

#include "optimizer/forecast/speed/training_spec.h"
#include "optimizer/model/forecast.h"

// What follows from a job's annotations by type of GPU, with nothing learned.
namespace ebb::optimizer {

/// The forecast on `type`, and on each of `types` if they are several. A type that has no declared times is
/// taken to be like the first that has.
Forecast declaredForecast(const TrainingSpec& spec, const std::string& type,
                          std::span<const std::string> types);

/// How many times as long a step is said to take on `to` as on `from`. Both must have declared times.
double declaredSlowdown(const TrainingSpec& spec, const std::string& from, const std::string& to);

/// For a job whose workers are on several types: the smallest local batch, and the slowest times.
TrainingSpec onEveryType(TrainingSpec spec);

}  // namespace ebb::optimizer
