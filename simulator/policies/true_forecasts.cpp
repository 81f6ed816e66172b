#include "simulator/policies/true_forecasts.h"

#include <algorithm>
#include <map>

namespace ebb::simulator {
namespace {

using optimizer::Size;
using optimizer::Step;

/// The steps that have been worked out for one epoch, by workers and nodes. Finding the best batch is slow.
using KnownSteps = std::map<std::pair<int, int>, Step>;

/// A job's true speed in the epoch that it is in, at its best batch if that may be tuned.
class TrueCurve : public optimizer::SpeedCurve {
 public:
  TrueCurve(const Training& program, GpuTypeId type, const Settings& settings, KnownSteps& known)
      : program_{program},
        profile_{program.spec().profileOn(type)},
        known_{known},
        gpusPerNode_{settings.cluster.gpusPerNodeOf(type)},
        epoch_{static_cast<int>(program.epochsDone())},
        base_{program.spec().annotatedBatch(settings.tuneBatch)},
        largest_{program.spec().largestBatch(settings.tuneBatch)} {}

  Step at(Size size) const override {
    const auto [entry, added] = known_.try_emplace({size.workers, size.nodes});
    if (added) entry->second = atBestBatch(size);
    Step step = entry->second;
    step.time /= program_.speedError(size.workers, size.nodes);
    return step;
  }

 private:
  Step atBestBatch(Size size) const {
    constexpr double batchRatio = 1.19;
    const Limits& limits = program_.spec().limits;
    const auto counts = spread(size);
    const double baseGain = profile_.gain(epoch_, base_);
    Step best{.progress = 0};
    for (double global = std::max(base_, size.workers * limits.minLocalBatch);; global *= batchRatio) {
      const Batch batch = profile_.split(static_cast<int>(std::min<double>(global, largest_)), counts);
      const Step step{profile_.step(counts, batch), profile_.gain(epoch_, batch.global) / baseGain, batch};
      if (step.speed() > best.speed()) best = step;
      if (global >= largest_) return best;
    }
  }

  /// Nodes are filled in turn, as far as leaves a GPU for each of the rest.
  std::vector<int> spread(Size size) const {
    std::vector<int> counts;
    for (int left = size.workers, nodes = std::min(size.nodes, left); left > 0; --nodes) {
      counts.push_back(std::min(gpusPerNode_, left - std::max(nodes - 1, 0)));
      left -= counts.back();
    }
    return counts;
  }

  const Training& program_;
  const Profile& profile_;
  KnownSteps& known_;
  int gpusPerNode_;
  int epoch_;
  int base_;
  int largest_;
};

class TrueForecasts : public Forecasts {
 public:
  TrueForecasts(const Settings& settings, const Oracle& oracle)
      : settings_{settings}, oracle_{oracle}, cluster_{settings.seenCluster()} {}

  optimizer::Forecast of(const JobView& job, const optimizer::TrainingSpec& spec,
                         const optimizer::SizeRange& /*range*/, optimizer::Time /*now*/) override {
    const Training& program = oracle_[job.id];
    const int batch = job.spec->annotatedBatch(settings_.tuneBatch);
    const auto curveOn = [&](GpuTypeId type) {
      KnownSteps& known =
          known_[{job.spec->application, type, batch, static_cast<int>(program.epochsDone())}];
      return std::make_shared<TrueCurve>(program, type, settings_, known);
    };
    optimizer::Table<GpuTypeId, optimizer::TypeForecast> byType;
    while (cluster_.types.size() > 1 && byType.size() < cluster_.types.size())
      byType.add({curveOn({static_cast<std::uint32_t>(byType.size())}), true});
    return {
        .curve = curveOn(job.placement.empty() ? GpuTypeId{} : cluster_.machine(job.placement.front()).type),
        .byType = std::move(byType),
        .remainingSteps = std::max(1e-9, program.profile().stepsLeft(program.epochsDone(), batch)),
        .timeKnown = true,
        .scalingKnown = true,
        .restart = settings_.restart.of(job.spec->application),
        .margin = optimizer::measuredMargin,
        .declaredWorkers = spec.declaredWorkers};
  }

 private:
  const Settings& settings_;
  const Oracle& oracle_;
  Cluster cluster_;
  /// By application, type, batch size and epoch.
  std::map<std::tuple<std::string, GpuTypeId, int, int>, KnownSteps> known_;
};

}  // namespace

std::unique_ptr<Forecasts> makeTrueForecasts(const Settings& settings, const Oracle& oracle) {
  return std::make_unique<TrueForecasts>(settings, oracle);
}

}  // namespace ebb::simulator
