#include "optimizer/forecast/learning/learned_curve.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace ebb::optimizer {

LearnedCurve::LearnedCurve(const Batching& batching, std::shared_ptr<const SpeedModel> model,
                           std::optional<double> noiseScale, double slowdown)
    : batching_{batching}, model_{std::move(model)}, noiseScale_{noiseScale}, slowdown_{slowdown} {}

Step LearnedCurve::at(Size size) const {
  return noiseScale_ ? tuned(size) : stepAt(size, batching_.split(size.workers));
}

double LearnedCurve::worth(Batch batch) const {
  return noiseScale_ ? stepWorth(batch.global, batching_.base(), *noiseScale_) : 1;
}

Step LearnedCurve::stepAt(Size size, Batch batch) const {
  const Seconds time = model_->predict(batching_.layout(size, batch)) / batching_.stepsAtOnce(size.workers);
  return {time * slowdown_, worth(batch), batch};
}

Step LearnedCurve::tuned(Size size) const {
  // Batches a factor of √2 apart lose under 1% at the optimum, and being few they seldom change and get
  // measured. The cheap formula finds the best, and the measured points choose among it and its neighbours.
  std::array<Batch, 64> batches;
  std::size_t count = 0;
  std::size_t best = 0;
  double fastest = 0;
  const double largest = batching_.largest();
  const double base = batching_.base();
  // From the largest down, since most of the sizes that are weighed are large, and want a large batch.
  for (double steps = std::ceil(2 * std::log2(largest / base) - 1e-6); steps >= 0; --steps) {
    const double wanted = std::min(base * std::exp2(steps / 2) + 1e-3, largest);
    const Batch batch = batching_.splitNear(static_cast<int>(wanted), size.workers);
    if (count > 0 && batch == batches[count - 1]) continue;
    const double speed = worth(batch) / model_->fitted(batching_.layout(size, batch)).count();
    if (speed > fastest) std::tie(fastest, best) = std::pair{speed, count};
    batches[count++] = batch;
    if (speed < 0.9 * fastest) break;
  }
  Step result = stepAt(size, batches[best]);
  for (const std::size_t neighbour : {best - 1, best + 1}) {
    if (neighbour >= count) continue;
    if (const Step step = stepAt(size, batches[neighbour]); step.speed() > result.speed()) result = step;
  }
  return result;
}

}  // namespace ebb::optimizer
