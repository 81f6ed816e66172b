#pragma once

#include "optimizer/forecast/speed/batching.h"

namespace ebb::optimizer {

/// One job's speed, from its workload's model.
class LearnedCurve final : public SpeedCurve {
 public:
  /// With a `noiseScale`, each size gets the batch that maximises speed times efficiency. `slowdown`
  /// multiplies the model's times, if that is of another type of GPU.
  LearnedCurve(const Batching& batching, std::shared_ptr<const SpeedModel> model,
               std::optional<double> noiseScale, double slowdown = 1);

  Step at(Size size) const override;

 private:
  Step stepAt(Size size, Batch batch) const;
  double worth(Batch batch) const;
  Step tuned(Size size) const;

  Batching batching_;
  std::shared_ptr<const SpeedModel> model_;
  std::optional<double> noiseScale_;
  double slowdown_;
};

}  // namespace ebb::optimizer
