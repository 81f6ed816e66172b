#pragma once

#include <memory>

#include "optimizer/learning/model.h"
#include "simulator/policies/policy.h"

namespace ebb::simulator {

/// Where the planner's forecasts come from.
class Forecasts {
 public:
  virtual ~Forecasts() = default;

  /// Called for each job in each round, with its annotations.
  virtual optimizer::Forecast of(const JobView& job, const optimizer::TrainingSpec& spec,
                                 const optimizer::SizeRange& range, optimizer::Time now) = 0;
  virtual void resized(JobId /*job*/, optimizer::Time /*now*/, optimizer::Size /*size*/, Batch /*batch*/) {}
  virtual void reported(JobId /*job*/, const optimizer::Report& /*report*/) {}
  virtual void finished(JobId /*job*/) {}
};

/// Learns from reports, as the live scheduler does. Jobs of one application are one workload.
std::unique_ptr<Forecasts> makeLearnedForecasts();

}  // namespace ebb::simulator
