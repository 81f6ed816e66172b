#include "optimizer/forecast/learning/claims.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "optimizer/forecast/speed/batching.h"
#include "optimizer/forecast/speed/forecaster.h"

namespace ebb::optimizer {
namespace {

/// A figure that was measured once, and on other nodes, may be off by this factor in good faith.
constexpr double honestError = 1.5;
/// A whole run also evaluates and saves, so it may take this many times as long as its steps.
constexpr double honestOverrun = 2;
/// A job's time counts from its binding, so it includes the pull of an image and the program's start.
constexpr Seconds startUp{300};

Size sizeOf(int gpus, int ps, int nodes, const TrainingSpec& spec) {
  return {std::max((gpus - spec.leaderGpus) / std::max(spec.gpusPerWorker, 1), 1), ps, nodes};
}

}  // namespace

bool contradictsStepSeconds(const TrainingSpec& spec, const Profile& own) {
  const Batching batching{spec};
  const auto claimed = forecast(spec).curve;
  return std::ranges::any_of(own.points, [&](const SpeedPoint& point) {
    const Layout& layout = point.sample.layout;
    const Size size = spec.syncMode == SyncMode::allreduce ? sizeOf(layout.workers, 0, layout.nodes, spec)
                                                           : Size{layout.workers, layout.ps};
    // The claim is of the user's batch.
    if (point.mode != spec.syncMode || layout != batching.layout(size, {})) return false;
    const Seconds measured = point.sample.step / batching.stepsAtOnce(size.workers);
    return std::abs(std::log(measured / claimed->at(size).time)) > std::log(honestError);
  });
}

TrainingSpec credibleClaims(TrainingSpec spec, const Tracker& tracker, const Profile& own) {
  // Some programs number their epochs from 1.
  if (const auto target = spec.targetEpochs;
      target && tracker.epochsDone(spec) > *target + std::max(*target / 10, 1.0))
    spec.targetEpochs.reset();
  if (spec.targetSteps && tracker.stepsDone() > 1.1 * *spec.targetSteps + 1) spec.targetSteps.reset();

  const std::optional<double> epochSteps = tracker.stepsPerEpoch(spec);
  if (const auto samples = std::exchange(spec.datasetSize, std::nullopt); samples) {
    const std::optional<double> seen = tracker.stepsPerEpoch(spec);
    if (!seen || *seen <= honestError * *epochSteps) spec.datasetSize = samples;
  }

  if (spec.stepSeconds.empty()) return spec;
  // Progress times an epoch, which says nothing of a step while their ratio is unknown.
  if ((epochSteps || !tracker.timedByProgress()) && contradictsStepSeconds(spec, own))
    spec.stepSeconds.clear();
  const Forecast claimed = forecast(spec);
  if (claimed.timeKnown && outlives(claimed.remainingSteps, spec, tracker, *claimed.curve)) {
    // There is no telling which of them was false.
    spec.stepSeconds.clear();
    spec.targetEpochs.reset();
    spec.targetSteps.reset();
    spec.datasetSize.reset();
  }
  return spec;
}

Seconds timeRun(const Tracker& tracker) {
  Seconds time{0};
  for (const Stint& stint : tracker.stints()) time += stint.time;
  return time;
}

double stepsRun(const TrainingSpec& spec, const Tracker& tracker, const SpeedCurve& curve) {
  double steps = 0;
  for (const Stint& stint : tracker.stints())
    steps += stint.time.count() * stint.pace *
             curve.at(sizeOf(stint.gpus, tracker.size().ps, stint.spansNodes ? 2 : 1, spec)).speed();
  return steps;
}

bool outlives(double steps, const TrainingSpec& spec, const Tracker& tracker, const SpeedCurve& curve) {
  const Seconds ran = timeRun(tracker);
  if (tracker.reports() || tracker.reportedEpoch() || ran <= startUp) return false;
  // Its time may then have gone into the progress that it states.
  if (!tracker.sawStart() && spec.targetEpochs)
    steps *= 1 + spec.progress / epochsLeft(*spec.targetEpochs, spec.progress);
  return stepsRun(spec, tracker, curve) * (1 - startUp / ran) > honestOverrun * steps;
}

}  // namespace ebb::optimizer
