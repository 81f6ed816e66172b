#pragma once

#include <array>
#include <memory>

#include "optimizer/forecast/learning/profile.h"
#include "optimizer/forecast/learning/tracker.h"

// Learning, as its callers see it. Keep a Tracker for each job, and a Profile and a Model for each workload:
//
//   tracker.resized(...), tracker.report(...), tracker.observe(...)        as things happen
//   if (model.stale(profile)) model = fit(profile, model);                 on any thread, given copies
//   tracker.setLossCurve(fitLoss(tracker.losses()), rule);                 likewise, with `auto` epochs
//   job.forecast = forecast(spec, tracker, model, range);                  each cycle
namespace ebb::optimizer {

/// `Forecast::margin` for a curve from reports.
constexpr double measuredMargin = 0.2;

/// What has been made of a profile. Cheap to copy, and what it points to never changes. A default one
/// knows nothing.
struct Model {
  /// The profile as it was fitted.
  std::shared_ptr<const Profile> profile;
  /// By `SyncMode`. Null for a mode that has not been measured.
  std::array<std::shared_ptr<const SpeedModel>, 3> speeds;
  /// Null until a job has finished without a report.
  std::shared_ptr<const RunModel> runs;

  bool stale(const Profile& current) const { return current.revision != (profile ? profile->revision : 0); }
};

/// Deterministic. Takes the speed models from `previous`, a model of the same profile, if they still hold.
Model fit(const Profile& profile, const Model& previous = {});

/// Whether a model of `now` could change a plan by enough to be worth a cycle. `before` may be null.
bool isNews(const Profile* before, const Profile& now);

/// The sizes that a job can run at, among which a probe is chosen.
struct SizeRange {
  int minWorkers = 1;
  int maxWorkers = std::numeric_limits<int>::max();
  /// If not empty, the only counts of workers, ascending.
  std::vector<int> allowedWorkers;
  int minPs = 0;
  int maxPs = 0;
  bool operator==(const SizeRange&) const = default;
};

/// What one job has measured itself.
struct OwnModel {
  Profile profile;
  /// Of `withPrior`. Empty while the workload's profile `speaksFor` the job's.
  Model model;
  /// The prior of `model`: the workload's generation, and how many points it had.
  std::pair<std::uint64_t, std::size_t> prior;
  /// Its times contradicted the workload's when `takeRefit` last looked.
  bool unlike = false;

  struct Refit {
    Profile profile;
    Model previous;
  };
  /// The arguments of the `fit` that `model` is due for, if any. `generation` changes when the workload's
  /// profile is replaced.
  std::optional<Refit> takeRefit(const Profile& workload, std::uint64_t generation);
};

/// `model` is the workload's, and counts only where `own` says nothing.
Forecast forecast(const TrainingSpec& spec, const Tracker& tracker, const Model& model,
                  const SizeRange& range = {}, const OwnModel& own = {});

}  // namespace ebb::optimizer
