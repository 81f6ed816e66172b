#include "optimizer/forecast/learning/by_type.h"

#include <algorithm>
#include <utility>

#include "optimizer/forecast/learning/claims.h"
#include "optimizer/forecast/learning/job_forecast.h"
#include "optimizer/forecast/learning/learned_curve.h"
#include "optimizer/forecast/speed/declared_types.h"
#include "optimizer/forecast/speed/forecaster.h"
#include "optimizer/forecast/speed/scaled_curve.h"

namespace ebb::optimizer {
namespace {

const Model noModel;
const OwnModel nothingOwn;

bool isUnlikeElsewhere(const OwnModels& own) {
  return std::ranges::any_of(own.earlier, [](const auto& entry) { return entry.second.unlike; });
}

/// All that has been learned on one type, and holds for one job.
struct OnType {
  const std::string* name = nullptr;
  /// Unset if the cluster no longer has it.
  std::optional<GpuTypeId> id;
  const Model* workload = &noModel;
  const OwnModel* own = &nothingOwn;

  const Model& model() const { return own->model.profile ? own->model : *workload; }
  const RunModel* runs() const {
    return workload->runs && workload->runs->spread() <= widestSpread ? workload->runs.get() : nullptr;
  }
};

/// Forecasts the job on its present type, from the best that is known on any, and then on the others.
class TypeForecaster {
 public:
  TypeForecaster(const TrainingSpec& spec, const Tracker& tracker, const OwnModels& own,
                 const Background& background)
      : spec_{spec}, tracker_{tracker}, background_{background}, spans_{!own.type} {
    static const std::string several = "\n";
    const std::vector<std::string>& names = background.ratios.types();
    types_.reserve(names.size() + 1);
    for (GpuTypeId id; id.value < names.size(); ++id.value) types_.push_back({&names[id.value], id});
    for (const auto& [type, model] : background.workload) entry(*type).workload = model;
    for (const auto& [type, model] : own.earlier) entry(type).own = &model;
    const std::string& present = own.type ? *own.type : several;
    entry(present).own = &own.present;
    // A job that is unlike its workload on one type is so on all.
    if (own.present.unlike || isUnlikeElsewhere(own)) {
      for (OnType& type : types_) {
        if (type.own->profile.points.empty()) type.workload = &noModel;
      }
    }
    here_ = &entry(present);
    if (!here_->id && !spans_ && !names.empty()) here_ = &types_.front();
    dropFalseTimes();
    source_ = bestKnown();
  }

  Forecast forecast(const SizeRange& range) {
    TrainingSpec here = spans_ ? onEveryType(spec_) : spec_.on(*here_->name);
    const bool declared = !here.stepSeconds.empty();
    if (!declared && !speedOn(*here_)) here.stepSeconds = borrowedTimes();
    const bool timed = !here.stepSeconds.empty();
    here = credibleClaims(std::move(here), tracker_, here_->own->profile);
    if (timed && here.stepSeconds.empty()) dropTimes();

    const std::vector<const Profile*> others = elsewhere();
    const auto scale = source_ == here_ ? std::nullopt : std::optional{slowdown(*source_, *here_)};
    JobForecast made =
        forecastOnType(here, tracker_, {*source_->workload, *source_->own, others, scale}, range);
    if (background_.ratios.types().size() > 1 && !spans_) {
      const bool known =
          made.learned || made.byRuns ? source_ == here_ : declared && !here.stepSeconds.empty();
      Table<GpuTypeId, TypeForecast> byType;
      byType.reserve(types_.size());
      for (const OnType& type : types_) {
        if (type.id)
          byType.add(&type == here_ ? TypeForecast{made.forecast.curve, known} : carriedTo(type, made));
      }
      made.forecast.byType = std::move(byType);
    }
    return std::move(made.forecast);
  }

 private:
  OnType& entry(const std::string& name) {
    const auto found = std::ranges::find_if(types_, [&](const OnType& type) { return *type.name == name; });
    return found != types_.end() ? *found : types_.emplace_back(OnType{&name});
  }

  const std::shared_ptr<const SpeedModel>& speedOn(const OnType& type) const {
    return type.model().speeds.at(static_cast<std::size_t>(spec_.syncMode));
  }

  bool declares(const OnType& type) const { return spec_.stepSecondsByType.contains(*type.name); }

  void dropTimes() {
    spec_.stepSeconds.clear();
    spec_.stepSecondsByType.clear();
  }

  /// Times that were false on one type are not believed on another.
  void dropFalseTimes() {
    const auto wasFalse = [&](const OnType& type) {
      return &type != here_ && declares(type) && !type.own->profile.points.empty() &&
             contradictsStepSeconds(spec_.on(*type.name), type.own->profile);
    };
    if (!tracker_.timedByProgress() && std::ranges::any_of(types_, wasFalse)) dropTimes();
  }

  /// The present type if it has been measured. Otherwise the job's own times count for more than its
  /// workload's, and those for more than finished runs.
  const OnType* bestKnown() const {
    if (speedOn(*here_)) return here_;
    const auto merit = [&](const OnType& type) {
      const bool measured = speedOn(type) != nullptr;
      return std::tuple{measured && !type.own->profile.points.empty(),
                        measured ? type.model().profile->points.size() : 0, type.runs() != nullptr,
                        &type == here_};
    };
    return &*std::ranges::max_element(types_, {}, merit);
  }

  double slowdown(const OnType& from, const OnType& to) const {
    if (declares(from) && declares(to)) return declaredSlowdown(spec_, *from.name, *to.name);
    // A type that has gone stands for the first, so that the others keep their order.
    return background_.ratios.slowdown(background_.space, from.id.value_or(GpuTypeId{}),
                                       to.id.value_or(GpuTypeId{}));
  }

  /// From a type for which they are declared. Empty if there is none.
  std::map<int, Seconds> borrowedTimes() const {
    const auto from = std::ranges::find_if(types_, [&](const OnType& type) { return declares(type); });
    if (from == types_.end()) return {};
    std::map<int, Seconds> times = spec_.stepSecondsByType.at(*from->name);
    for (auto& [workers, time] : times) time *= slowdown(*from, *here_);
    return times;
  }

  /// The job's own come first.
  std::vector<const Profile*> elsewhere() const {
    std::vector<const Profile*> profiles;
    for (const OnType& type : types_) {
      if (&type != source_ && type.own != &nothingOwn) profiles.push_back(&type.own->profile);
    }
    for (const OnType& type : types_) {
      if (&type != source_ && type.workload->profile) profiles.push_back(type.workload->profile.get());
    }
    return profiles;
  }

  TypeForecast carriedTo(const OnType& type, const JobForecast& made) const {
    const TrainingSpec there = spec_.on(*type.name);
    const Batching batching{there};
    // Declared times say nothing of a tuned batch, but still tell how the types compare.
    if (declares(type) && !made.noiseScale) return {optimizer::forecast(there).curve, true};
    // Times that name no type are the job's own word, which outweighs what other jobs have measured.
    const bool heedsWorkload = made.learned || spec_.stepSeconds.empty();
    if (speedOn(type) && (heedsWorkload || !type.own->profile.points.empty()))
      return {std::make_shared<LearnedCurve>(batching, speedOn(type), made.noiseScale), true};
    if (made.byRuns && type.runs() != nullptr) return {type.runs()->curve(batching), true};
    if (made.learned) {
      return {std::make_shared<LearnedCurve>(batching, speedOn(*source_), made.noiseScale,
                                             slowdown(*source_, type)),
              declares(type) && declares(*source_)};
    }
    return {std::make_shared<ScaledCurve>(made.forecast.curve, slowdown(*here_, type), batching)};
  }

  /// Less the times that have proved false.
  TrainingSpec spec_;
  const Tracker& tracker_;
  const Background& background_;
  bool spans_;
  /// The cluster's come first, in order.
  std::vector<OnType> types_;
  const OnType* here_ = nullptr;
  /// Where the speed on the present type comes from.
  const OnType* source_ = nullptr;
};

}  // namespace

JobProfile OwnModels::profile(Profile& workload) {
  return {present.profile, type && !isUnlikeElsewhere(*this) ? workload : present.profile};
}

std::optional<OwnModel::Refit> OwnModels::takeRefit(const Profile& workload, std::uint64_t generation) {
  static const Profile none;
  return present.takeRefit(type && !isUnlikeElsewhere(*this) ? workload : none, generation);
}

Forecast forecast(const TrainingSpec& spec, const Tracker& tracker, const OwnModels& own,
                  const Background& background, const SizeRange& range) {
  const auto models = background.workload;
  if (background.ratios.types().size() <= 1 && !spec.differsByType() && own.earlier.empty() &&
      models.size() == 1 && own.type)
    return forecast(spec, tracker, *models.front().model, range, own.present);
  Forecast result = TypeForecaster{spec, tracker, own, background}.forecast(range);
  // People are shown the target that they gave.
  if (spec.targetEpochs) result.targetEpochs = spec.targetEpochs;
  return result;
}

void moveToType(std::optional<std::string> type, const TrainingSpec& spec, const Background& background,
                Tracker& tracker, OwnModels& own) {
  if (type == own.type) return;
  if (!tracker.stints().empty()) {
    const Forecast before = forecast(spec, tracker, own, background, {});
    const std::optional<GpuTypeId> id = type ? background.ratios.find(*type) : std::nullopt;
    const Size size{std::max(tracker.size().workers, 1), 1, 1, id.value_or(GpuTypeId{})};
    tracker.changedType(id ? before.at(size).speed() / before.curve->at(size).speed() : 1);
  }
  OwnModel left = std::exchange(own.present, {});
  if (own.type && left.profile.revision > 0) own.earlier[*own.type] = std::move(left);
  own.type = std::move(type);
  if (!own.type) return;
  if (auto known = own.earlier.extract(*own.type)) own.present = std::move(known.mapped());
}

}  // namespace ebb::optimizer
