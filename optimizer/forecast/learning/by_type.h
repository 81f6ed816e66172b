#pragma once

#include <map>
#include <span>
#include <string>

#include "optimizer/forecast/learning/type_ratios.h"

// Learning in a cluster that has several types of GPU. A workload has a profile and a model on each type that
// it has run on, and so has a job. What is known on one type is the prior for the others.
namespace ebb::optimizer {

/// What one job has measured itself, on each type.
struct OwnModels {
  /// That which it runs on, or last ran on. Unset while its workers are on several.
  std::optional<std::string> type{std::in_place};
  OwnModel present;
  std::map<std::string, OwnModel> earlier;

  /// Where its measurements go. `workload` is the profile on its present type.
  JobProfile profile(Profile& workload);
  std::optional<OwnModel::Refit> takeRefit(const Profile& workload, std::uint64_t generation);
};

/// What is known beyond one job.
struct Background {
  const TypeRatios& ratios;
  /// The job's namespace.
  const std::string& space;
  /// Its workload's models. That on the job's present type is among them, even if it knows nothing.
  std::span<const TypeModel> workload;
};

/// With `Forecast::byType`, if `background.ratios` has several types.
Forecast forecast(const TrainingSpec& spec, const Tracker& tracker, const OwnModels& own,
                  const Background& background, const SizeRange& range);

/// The job's workers are now on `type`, or if that is unset, on several. It keeps all that it has learned.
void moveToType(std::optional<std::string> type, const TrainingSpec& spec, const Background& background,
                Tracker& tracker, OwnModels& own);

}  // namespace ebb::optimizer
