#pragma once

#include <deque>

#include "simulator/trace/job.h"

namespace ebb::simulator {

/// A HorizontalPodAutoscaler with Kubernetes' default tolerance and behaviour, on an average value.
class Autoscaler {
 public:
  Autoscaler(int count, int most, Seconds now) : most_{most}, advice_{{now, count}} {}

  /// The count that it sets, when the metric over its target is `need`.
  int sync(int count, double need, Seconds now);

 private:
  int most_;
  /// The counts that the metric has asked for lately.
  std::deque<std::pair<Seconds, int>> advice_;
};

}  // namespace ebb::simulator
