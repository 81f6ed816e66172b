#include "optimizer/forecast/learning/job_forecast.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "optimizer/forecast/learning/claims.h"
#include "optimizer/forecast/learning/learned_curve.h"
#include "optimizer/forecast/speed/forecaster.h"
#include "optimizer/forecast/speed/least_squares.h"
#include "optimizer/forecast/speed/scaled_curve.h"

namespace ebb::optimizer {
namespace {

constexpr int maxProfiledSizes = 8;
/// A size is worth trying while its speed relative to the present one is in doubt by more than this.
constexpr double doubtWorthAProbe = 0.15;
/// A probe costs two restarts, which a job must have time to earn back.
constexpr double restartsLeftToProbe = 20;
/// `Forecast::margin` for a curve from finished runs, or from nothing.
constexpr double guessedMargin = 0.6;
/// The parts in which the rest of a run is looked at, for how its gradients will change.
constexpr int stages = 4;
/// A size and a batch are chosen for the gradients this many restart times ahead, when they will be in use.
constexpr double lookAhead = 2;
/// As a share of the run, so that a short one does not start with the batch that suits its end.
constexpr double longestLookAhead = 0.05;

using NoiseEntry = std::pair<const int, double>;

/// Of `best` and the profile's entries, the last that begins by `epoch`, or else the first.
const NoiseEntry* nearer(const NoiseEntry* best, const Profile& profile, int epoch) {
  if (profile.noiseScales.empty()) return best;
  auto entry = profile.noiseScales.upper_bound(epoch);
  if (entry != profile.noiseScales.begin()) --entry;
  const auto distance = [&](int from) { return std::pair{from > epoch, std::abs(from - epoch)}; };
  return best == nullptr || distance(entry->first) < distance(best->first) ? &*entry : best;
}

/// Puts one job's forecast together.
class Forecaster {
 public:
  Forecaster(const TrainingSpec& spec, const Tracker& tracker, const Evidence& evidence)
      : spec_{spec},
        tracker_{tracker},
        evidence_{evidence},
        batching_{spec},
        workload_{evidence.model.profile ? *evidence.model.profile : nothing()},
        profile_{evidence.own.model.profile ? *evidence.own.model.profile : workload_},
        speed_{(evidence.own.model.profile ? evidence.own.model : evidence.model)
                   .speeds.at(static_cast<std::size_t>(spec.syncMode))},
        runs_{evidence.model.runs},
        done_{tracker.epochsDone(spec)} {}

  JobForecast forecast(const SizeRange& range) const {
    Forecast result = optimizer::forecast(spec_);
    const std::optional<double> noiseScale = comingNoiseScale();
    // The user's own times stand, except that they say nothing of other batches.
    const bool learned = speed_ && (spec_.stepSeconds.empty() || noiseScale);
    if (learned) result.curve = std::make_shared<LearnedCurve>(curveAt(noiseScale));
    if (learned && noiseScale) result.maxWorkers = batching_.maxWorkers(batching_.largest());
    if (spec_.stepSeconds.empty()) result.maxWorkers = std::min(result.maxWorkers, trustedWorkers(range));
    if (spec_.stepSeconds.empty()) result.margin = learned ? measuredMargin : guessedMargin;
    result.restart = restart();
    result.scalingKnown = result.scalingKnown || learned;
    result.ran = timeRun(tracker_);

    const std::optional<double> target = result.targetEpochs = targetEpochs();
    result.epochsDone = done_;
    if (const std::optional<double> total = targetSteps()) {
      // A tuned batch makes fewer steps than its epochs are worth.
      const double done = std::max(tracker_.stepsDone(), done_ * stepsPerEpoch().value_or(0));
      result.remainingSteps = epochsLeft(*total, done);
      if (learned && noiseScale && target)
        result.remainingSteps *= futureSlowdown(*result.curve, epochsLeft(*target, done_));
      result.timeKnown = learned || !spec_.stepSeconds.empty();
    } else if (!target && !spec_.autoEpochs) {
      forgetLength(result);
    } else {
      const double epochs = target ? epochsLeft(*target, done_) : defaultEpochsLeft;
      const std::optional<double> steps = stepsPerEpoch();
      result.remainingSteps = epochs * steps.value_or(defaultStepsPerEpoch);
      if (learned && noiseScale) result.remainingSteps *= futureSlowdown(*result.curve, epochs);
      result.timeKnown = target && (learned || !spec_.stepSeconds.empty()) &&
                         (steps || (learned && tracker_.timedByProgress()));
    }
    const bool silent = !learned && !tracker_.reportedEpoch() && !tracker_.reports() && statesItsWork(spec_);
    const bool byRuns = silent && runs_ && runs_->spread() <= widestSpread;
    if (byRuns) {
      goByRuns(result);
    } else if (silent || ((target || targetSteps()) &&
                          outlives(result.remainingSteps, spec_, tracker_, *result.curve))) {
      forgetLength(result);
    }
    if (spec_.stepSeconds.empty()) result.probe = probe(result, range);
    return {std::move(result), learned, byRuns, learned ? noiseScale : std::nullopt};
  }

 private:
  static const Profile& nothing() {
    static const Profile empty;
    return empty;
  }

  LearnedCurve curveAt(std::optional<double> noiseScale) const {
    return {batching_, speed_, noiseScale, evidence_.slowdown.value_or(1)};
  }

  /// The workload's profile if it `has` what is wanted, else one of another type that has.
  template <typename Has>
  const Profile& profileThat(Has has) const {
    if (has(workload_)) return workload_;
    const auto other = std::ranges::find_if(evidence_.elsewhere, [&](const Profile* p) { return has(*p); });
    return other == evidence_.elsewhere.end() ? workload_ : **other;
  }

  Seconds restart() const {
    if (spec_.restart) return *spec_.restart;
    const auto restarted = [](const Profile& profile) { return !profile.restartSeconds.empty(); };
    const Profile& profile =
        restarted(evidence_.own.profile) ? evidence_.own.profile : profileThat(restarted);
    return restarted(profile) ? Seconds{median(profile.restartSeconds)} : defaultRestart;
  }

  /// It is expected to need the default, and as much again as it has done.
  void forgetLength(Forecast& result) const {
    result.remainingSteps = defaultWork.count() * result.curve->at({.workers = 1, .ps = 1}).speed() +
                            stepsRun(spec_, tracker_, *result.curve);
    result.timeKnown = false;
  }

  /// For a job of which nothing is known but how long it has run, and what those before it took.
  void goByRuns(Forecast& result) const {
    result.curve = runs_->curve(batching_);
    if (evidence_.slowdown)
      result.curve = std::make_shared<ScaledCurve>(result.curve, *evidence_.slowdown, batching_);
    const double target = statedEpochs(spec_);
    if (outlives(target, spec_, tracker_, *result.curve)) return forgetLength(result);
    const double done = stepsRun(spec_, tracker_, *result.curve);
    // The further it is from the end that was expected, on either side, the more is left.
    result.remainingSteps = std::max(std::abs(target - done), done / 10);
    result.overrun = 1 + (std::pow(runs_->spread(), 2) - 1) * target / result.remainingSteps;
    result.timeKnown = runs_->tested() && done < target;
  }

  /// A job that stops at convergence reports only the most that it would make.
  std::optional<double> targetSteps() const {
    return spec_.autoEpochs ? std::nullopt : tracker_.targetSteps(spec_);
  }

  std::optional<double> targetEpochs() const {
    if (spec_.targetEpochs) return spec_.targetEpochs;
    if (const std::optional<double> total = targetSteps()) {
      const std::optional<double> steps = stepsPerEpoch();
      return steps ? std::optional{*total / *steps} : std::nullopt;
    }
    if (spec_.autoEpochs && tracker_.convergenceEpoch()) return tracker_.convergenceEpoch();
    const std::vector<double>& finished =
        profileThat([](const Profile& profile) { return !profile.finishedEpochs.empty(); }).finishedEpochs;
    if (finished.empty()) return std::nullopt;
    return std::accumulate(finished.begin(), finished.end(), 0.0) / static_cast<double>(finished.size());
  }

  std::optional<double> stepsPerEpoch() const {
    if (const std::optional<double> steps = tracker_.stepsPerEpoch(spec_)) return steps;
    const auto samples =
        profileThat([](const Profile& profile) { return profile.datasetSize.has_value(); }).datasetSize;
    if (samples && batching_.base() > 0) return *samples / batching_.base();
    return std::nullopt;
  }

  /// The job's own, until the workload has an entry for a later epoch. Nothing, if the batch is not tuned.
  std::optional<double> noiseScaleAt(double epoch) const {
    if (batching_.largest() == batching_.base() || tracker_.silent()) return std::nullopt;
    // A job that reports no gradients is not known to adapt its learning rate to the batch.
    if (tracker_.reports() && !tracker_.noiseScale()) return std::nullopt;
    const auto whole = static_cast<int>(std::min(epoch, 1e9));
    const NoiseEntry* entry = nearer(nullptr, profile_, whole);
    for (const Profile* other : evidence_.elsewhere) entry = nearer(entry, *other, whole);
    if (entry == nullptr) return tracker_.noiseScale();
    return tracker_.noiseScale() && (epoch <= done_ || entry->first <= done_) ? tracker_.noiseScale()
                                                                              : entry->second;
  }

  std::optional<double> comingNoiseScale() const {
    const std::optional<double> scale = noiseScaleAt(done_);
    const std::optional<double> steps = stepsPerEpoch();
    if (!scale || !speed_ || !steps) return scale;
    const double speed = curveAt(scale).at(sizeOrSmallest()).speed();
    const double furthest = targetEpochs().value_or(defaultEpochsLeft) * longestLookAhead;
    return noiseScaleAt(done_ + std::min(lookAhead * restart().count() * speed / *steps, furthest));
  }

  Size sizeOrSmallest() const {
    return tracker_.size().workers > 0 ? tracker_.size() : Size{.workers = 1, .ps = 1};
  }

  /// The mean time of a step's worth over the rest of the run, relative to now. Below 1 as a rule, since
  /// gradients get noisier and so larger batches waste less.
  double futureSlowdown(const SpeedCurve& now, double epochs) const {
    const Size size = sizeOrSmallest();
    double time = 0;
    for (int stage = 0; stage < stages; ++stage) {
      time += 1 / curveAt(noiseScaleAt(done_ + epochs * (stage + 0.5) / stages)).at(size).speed();
    }
    return time / stages * now.at(size).speed();
  }

  int mostWorkers(const Profile& profile) const {
    int most = 0;
    for (const SpeedPoint& point : profile.points) {
      if (point.mode == spec_.syncMode) most = std::max(most, point.sample.layout.workers);
    }
    return most;
  }

  /// Twice the largest size that there is evidence of: measured, or tried by a finished run, or with no
  /// reports to come, declared. Never less than the job has, nor than the next size after one that was
  /// measured.
  int trustedWorkers(const SizeRange& range) const {
    int largest = mostWorkers(profile_);
    for (const Profile* other : evidence_.elsewhere) largest = std::max(largest, mostWorkers(*other));
    if (spec_.syncMode == SyncMode::allreduce) largest /= batching_.gpus(1);
    const auto next = std::ranges::upper_bound(range.allowedWorkers, largest);
    if (tracker_.silent() || (!speed_ && !tracker_.reports())) {
      largest = std::max({largest, spec_.declaredWorkers, range.minWorkers,
                          runs_ ? runs_->largestSize() / batching_.gpus(1) : 0});
    }
    return std::max({2 * std::min(largest, std::numeric_limits<int>::max() / 2), tracker_.size().workers, 1,
                     next == range.allowedWorkers.end() ? 0 : *next});
  }

  /// Half and twice the present counts, or the nearest that the job can run at.
  std::vector<Size> neighbours(const SizeRange& range, int maxWorkers) const {
    const Size now = tracker_.size();
    std::vector<Size> sizes;
    for (int workers : {now.workers / 2, now.workers + std::min(now.workers, maxWorkers - now.workers)}) {
      workers = std::max(std::min(workers, range.maxWorkers), range.minWorkers);
      if (const std::vector<int>& allowed = range.allowedWorkers; !allowed.empty()) {
        workers = *std::prev(std::upper_bound(allowed.begin() + 1, allowed.end(), workers));
      }
      const auto nodes = (std::int64_t{workers} * now.nodes + now.workers - 1) / now.workers;
      sizes.push_back({workers, now.ps, static_cast<int>(nodes)});
    }
    for (const int ps : {now.ps / 2, 2 * now.ps}) {
      if (range.maxPs > 0)
        sizes.push_back({now.workers, std::max({std::min(ps, range.maxPs), range.minPs, 1}), now.nodes});
    }
    return sizes;
  }

  bool measured(Size size) const {
    const Layout layout = batching_.layout(size, {});
    return std::ranges::any_of(profile_.points, [&](const SpeedPoint& point) {
      return point.mode == spec_.syncMode && point.sample.layout.workers == layout.workers &&
             point.sample.layout.ps == layout.ps;
    });
  }

  bool networkTimed() const {
    return spec_.syncMode == SyncMode::allreduce &&
           std::ranges::any_of(profile_.points, [](const SpeedPoint& point) {
             return point.sample.sync && point.sample.layout.workers > 1;
           });
  }

  std::optional<Size> probe(const Forecast& forecast, const SizeRange& range) const {
    const Size now = tracker_.size();
    if (!tracker_.profiling() || now.workers == 0) return std::nullopt;
    const int sizes = profile_.sizesMeasured(spec_.syncMode);
    if (sizes >= maxProfiledSizes) return std::nullopt;
    // The restart is paid for, so the job stays until it has taught what it can here.
    if (!speed_ || evidence_.slowdown || !measured(now)) return now;
    // A workload is profiled on one type. On the others it learns from the sizes that it is given anyway.
    const auto knowsMore = [&](const Profile* other) { return other->sizesMeasured(spec_.syncMode) > sizes; };
    if (std::ranges::any_of(evidence_.elsewhere, knowsMore)) return std::nullopt;
    const Step step = forecast.curve->at(now);
    if (forecast.remainingSteps / step.speed() < restartsLeftToProbe * forecast.restart.count())
      return std::nullopt;

    std::optional<Size> best;
    double most = doubtWorthAProbe;
    for (const Size size : neighbours(range, forecast.maxWorkers)) {
      if (measured(size)) continue;
      // One size gives no slope at all. A smaller one comes first, since there may never be room to grow.
      if (sizes == 1 && !networkTimed()) return size;
      const double doubt = speed_->doubt(batching_.layout(now, step.batch),
                                         batching_.layout(size, forecast.curve->at(size).batch));
      // To do with fewer servers is how a job in a full cluster can come by more workers.
      if (size.ps < now.ps && doubt > doubtWorthAProbe / 3) return size;
      if (doubt <= most) continue;
      std::tie(most, best) = std::pair{doubt, size};
    }
    return best;
  }

  const TrainingSpec& spec_;
  const Tracker& tracker_;
  const Evidence& evidence_;
  Batching batching_;
  const Profile& workload_;
  /// The speeds and gradients that hold for this job.
  const Profile& profile_;
  const std::shared_ptr<const SpeedModel>& speed_;
  const std::shared_ptr<const RunModel>& runs_;
  double done_;
};

}  // namespace

JobForecast forecastOnType(const TrainingSpec& spec, const Tracker& tracker, const Evidence& evidence,
                           const SizeRange& range) {
  return Forecaster{spec, tracker, evidence}.forecast(range);
}

}  // namespace ebb::optimizer
