#pragma once

#include "optimizer/forecast/speed/batching.h"

namespace ebb::optimizer {

/// A curve at the user's batch, carried over to another type of GPU.
class ScaledCurve final : public SpeedCurve {
 public:
  ScaledCurve(std::shared_ptr<const SpeedCurve> curve, double slowdown, const Batching& batching)
      : curve_{std::move(curve)}, slowdown_{slowdown}, batching_{batching} {}

  Step at(Size size) const override {
    return {.time = curve_->at(size).time * slowdown_, .batch = batching_.split(size.workers)};
  }

 private:
  std::shared_ptr<const SpeedCurve> curve_;
  double slowdown_;
  Batching batching_;
};

}  // namespace ebb::optimizer
