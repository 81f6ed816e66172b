#include "simulator/policies/forecasts.h"

#include <map>

#include "optimizer/forecast/learning/by_type.h"

namespace ebb::simulator {
namespace {

using namespace optimizer;

class LearnedForecasts : public Forecasts {
 public:
  LearnedForecasts(std::vector<std::string> types, bool shared)
      : ratios_{std::move(types)}, shared_{shared} {}

  Forecast of(const JobView& job, const TrainingSpec& spec, const SizeRange& range, Time now) override {
    Followed& followed = jobs_[job.id];
    followed.spec = spec;
    if (followed.workload == nullptr) {
      followed.workload = &workloadOf(job);
      followed.own.type = ratios_.types().front();
    }
    followed.tracker.runUntil(now, spec);
    followed.tracker.observe(now, followed.specHere(), followed.profile());
    refit(*followed.workload);
    if (const auto own = followed.own.takeRefit(followed.here().profile, 0))
      followed.own.present.model = fit(own->profile, own->previous);
    return forecast(spec, followed.tracker, followed.own, backgroundOf(followed), range);
  }

  void resized(JobId job, Time now, Size size, Batch batch, std::span<const GpuTypeId> types) override {
    Followed& followed = jobs_.at(job);
    followed.tracker.resized(now, {size.workers, size.ps, size.nodes}, batch);
    if (types.empty()) return;
    followed.type = types.front();
    moveToType(types.size() == 1 ? std::optional{ratios_.types()[followed.type.value]} : std::nullopt,
               followed.spec, backgroundOf(followed), followed.tracker, followed.own);
  }

  bool reported(JobId job, const Report& report) override {
    Followed& followed = jobs_.at(job);
    const auto& [profile, model] = followed.here();
    const std::uint64_t revision = profile.revision;
    followed.tracker.report(report, followed.specHere(), followed.profile());
    return profile.revision != revision && isNews(model.profile.get(), profile);
  }

  void finished(JobId job, Time at) override {
    Followed& followed = jobs_.at(job);
    followed.tracker.runUntil(at, followed.spec);
    followed.tracker.finished(followed.specHere(), followed.profile());
    jobs_.erase(job);
  }

 private:
  struct Learned {
    optimizer::Profile profile;
    Model model;
  };
  struct Workload {
    std::string space;
    std::string name;
    Table<GpuTypeId, Learned> byType;
    std::vector<TypeModel> models;
  };
  struct Followed {
    TrainingSpec spec;
    Tracker tracker;
    OwnModels own;
    Workload* workload = nullptr;
    GpuTypeId type;

    Learned& here() const { return workload->byType[type]; }
    TrainingSpec specHere() const { return spec.on(own.type.value_or("")); }
    JobProfile profile() { return own.profile(here().profile); }
  };

  Workload& workloadOf(const JobView& job) {
    const std::string name = shared_ ? job.spec->application : std::to_string(job.id.value);
    const auto [entry, added] = workloads_.try_emplace({job.spec->team, name});
    Workload& workload = entry->second;
    if (!added) return workload;
    workload = {job.spec->team, name, Table<GpuTypeId, Learned>{ratios_.types().size()}};
    for (const GpuTypeId type : workload.byType.ids())
      workload.models.push_back({&ratios_.types()[type.value], &workload.byType[type].model});
    return workload;
  }

  void refit(Workload& workload) {
    bool changed = false;
    for (auto& [profile, model] : workload.byType) {
      if (!model.stale(profile)) continue;
      model = fit(profile, model);
      changed = true;
    }
    if (changed) ratios_.set(workload.space, workload.name, workload.models);
  }

  Background backgroundOf(const Followed& job) const {
    return {ratios_, job.workload->space, job.workload->models};
  }

  TypeRatios ratios_;
  bool shared_;
  /// By namespace and name.
  std::map<std::pair<std::string, std::string>, Workload> workloads_;
  std::map<JobId, Followed> jobs_;
};

}  // namespace

std::unique_ptr<Forecasts> makeLearnedForecasts(const Settings& settings) {
  std::vector<std::string> types = settings.seenCluster().types;
  if (types.empty()) types.emplace_back();
  return std::make_unique<LearnedForecasts>(std::move(types), settings.sharedWorkloads);
}

}  // namespace ebb::simulator
