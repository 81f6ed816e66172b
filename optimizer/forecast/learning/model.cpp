#include "optimizer/forecast/learning/model.h"

#include <set>
#include <utility>

#include "optimizer/forecast/learning/claims.h"
#include "optimizer/forecast/learning/job_forecast.h"

namespace ebb::optimizer {

Model fit(const Profile& profile, const Model& previous) {
  Model model{std::make_shared<Profile>(profile), previous.speeds};
  if (!profile.silentRuns.empty()) model.runs = std::make_shared<RunModel>(profile.silentRuns);
  if (previous.profile && previous.profile->speedRevision == profile.speedRevision) return model;
  for (const SyncMode mode : {SyncMode::allreduce, SyncMode::psSync, SyncMode::psAsync}) {
    std::vector<SpeedSample> samples;
    for (const SpeedPoint& point : profile.points) {
      if (point.mode == mode) samples.push_back(point.sample);
    }
    model.speeds.at(static_cast<std::size_t>(mode)) =
        samples.empty() ? nullptr : std::make_shared<SpeedModel>(mode, samples);
  }
  return model;
}

bool isNews(const Profile* before, const Profile& now) {
  if (before == nullptr) return true;
  const auto layouts = [](const Profile& profile) {
    std::set<std::array<int, 3>> all;
    for (const auto& point : profile.points) {
      all.insert({point.sample.layout.workers, point.sample.layout.ps, point.sample.layout.nodes});
    }
    return all;
  };
  return layouts(*before) != layouts(now) || before->datasetSize.has_value() != now.datasetSize.has_value() ||
         before->noiseScales.empty() != now.noiseScales.empty() ||
         before->silentRuns.empty() != now.silentRuns.empty();
}

std::optional<OwnModel::Refit> OwnModel::takeRefit(const Profile& workload, std::uint64_t generation) {
  unlike = contradicts(profile, workload);
  if (!unlike && speaksFor(workload, profile)) {
    model = {};
    return std::nullopt;
  }
  // The prior is scaled to the job's pace, so a mere drift in it is not worth a fit for every job.
  const std::pair present{generation, workload.points.size()};
  const bool samePrior = std::exchange(prior, present) == present;
  if (samePrior && !model.stale(profile)) return std::nullopt;
  return Refit{withPrior(profile, workload), samePrior ? model : Model{}};
}

Forecast forecast(const TrainingSpec& spec, const Tracker& tracker, const Model& model,
                  const SizeRange& range, const OwnModel& own) {
  Forecast result =
      forecastOnType(credibleClaims(spec, tracker, own.profile), tracker, {model, own}, range).forecast;
  // People are shown the target that they gave.
  if (spec.targetEpochs) result.targetEpochs = spec.targetEpochs;
  return result;
}

}  // namespace ebb::optimizer
