#pragma once

#include <memory>

#include "optimizer/forecast/learning/model.h"
#include "simulator/cluster/policy.h"
#include "simulator/cluster/settings.h"

namespace ebb::simulator {

/// Where the planner's forecasts come from.
class Forecasts {
 public:
  virtual ~Forecasts() = default;

  /// Called for each job in each plan, with its annotations.
  virtual optimizer::Forecast of(const JobView& job, const optimizer::TrainingSpec& spec,
                                 const optimizer::SizeRange& range, optimizer::Time now) = 0;
  /// `types` are those of its GPUs, as the planner sees them.
  virtual void resized(JobId /*job*/, optimizer::Time /*now*/, optimizer::Size /*size*/, Batch /*batch*/,
                       std::span<const GpuTypeId> /*types*/) {}
  /// Returns whether the report has taught something that is worth a plan.
  virtual bool reported(JobId /*job*/, const optimizer::Report& /*report*/) { return false; }
  virtual void finished(JobId /*job*/, optimizer::Time /*at*/) {}
};

/// Learns from reports and finished runs, as the live scheduler does.
std::unique_ptr<Forecasts> makeLearnedForecasts(const Settings& settings);

}  // namespace ebb::simulator
