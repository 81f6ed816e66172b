#pragma once

#include <span>

#include "optimizer/inference/daily_pattern.h"
#include "optimizer/inference/lifecycle.h"

namespace ebb::optimizer {

/// The load of all a service's replicas together, and where it is going: by its trend (Brown's double
/// exponential smoothing) or by its daily pattern, whichever is higher.
class LoadForecast {
 public:
  LoadForecast(const SharingRules& rules, DailyPattern pattern)
      : rules_{&rules}, pattern_{std::move(pattern)} {}

  /// Takes the replicas' latest measurements, unless one is missing. A null replica has no pod yet.
  void record(std::span<const Lifecycle* const> replicas, double targetLoad, Time now);

  /// Otherwise the next two mean nothing.
  bool known(Time now) const;
  double load() const { return smooth_; }
  double peakWithin(Seconds ahead, Time now) const;
  const DailyPattern& pattern() const { return pattern_; }

 private:
  Seconds smoothing() const;
  void take(double load, Time now);

  const SharingRules* rules_;
  DailyPattern pattern_;
  std::optional<Time> sampled_;
  double smooth_ = 0;
  double smoother_ = 0;
  /// How many replicas share the load, and since when.
  int sharers_ = 0;
  Time sharedSince_;
};

}  // namespace ebb::optimizer
