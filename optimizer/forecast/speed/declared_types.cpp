#include "optimizer/forecast/speed/declared_types.h"

#include <algorithm>

#include "optimizer/forecast/speed/forecaster.h"

namespace ebb::optimizer {

Forecast declaredForecast(const TrainingSpec& spec, const std::string& type,
                          std::span<const std::string> types) {
  const auto forecastOn = [&](const std::string& name) {
    TrainingSpec there = spec.on(name);
    if (there.stepSeconds.empty() && !spec.stepSecondsByType.empty())
      there.stepSeconds = spec.stepSecondsByType.begin()->second;
    return forecast(there);
  };
  Forecast result = forecastOn(types.size() == 1 ? types.front() : type);
  if (types.size() == 1) return result;
  for (const std::string& name : types)
    result.byType.add({forecastOn(name).curve, spec.stepSecondsByType.contains(name)});
  return result;
}

double declaredSlowdown(const TrainingSpec& spec, const std::string& from, const std::string& to) {
  const Size size{.workers = spec.stepSecondsByType.at(to).begin()->first};
  return forecast(spec.on(to)).curve->at(size).time / forecast(spec.on(from)).curve->at(size).time;
}

TrainingSpec onEveryType(TrainingSpec spec) {
  for (const auto& [type, largest] : spec.maxLocalBatchSizeByType)
    spec.maxLocalBatchSize = std::min(spec.maxLocalBatchSize.value_or(largest), largest);
  spec.maxLocalBatchSizeByType.clear();
  if (spec.stepSecondsByType.empty()) return spec;
  std::string slowest = spec.stepSecondsByType.begin()->first;
  for (const auto& [type, times] : spec.stepSecondsByType) {
    if (declaredSlowdown(spec, slowest, type) > 1) slowest = type;
  }
  return spec.on(slowest);
}

}  // namespace ebb::optimizer
