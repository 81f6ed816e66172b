#include "simulator/policies/forecasts.h"

#include <map>

namespace ebb::simulator {
namespace {

using namespace optimizer;

class LearnedForecasts : public Forecasts {
 public:
  Forecast of(const JobView& job, const TrainingSpec& spec, const SizeRange& range, Time now) override {
    Followed& followed = jobs_[job.id];
    followed.spec = spec;
    if (followed.workload == nullptr) followed.workload = &workloads_[job.spec->application];
    auto& [profile, model] = *followed.workload;
    followed.tracker.observe(now, spec, profile);
    if (model.stale(profile)) model = fit(profile, model);
    return forecast(spec, followed.tracker, model, range);
  }

  void resized(JobId job, Time now, Size size, Batch batch) override {
    jobs_.at(job).tracker.resized(now, size, batch);
  }

  void reported(JobId job, const Report& report) override {
    Followed& followed = jobs_.at(job);
    followed.tracker.report(report, followed.spec, followed.workload->profile);
  }

  void finished(JobId job) override {
    Followed& followed = jobs_.at(job);
    followed.tracker.finished(followed.spec, followed.workload->profile);
    jobs_.erase(job);
  }

 private:
  struct Workload {
    optimizer::Profile profile;
    Model model;
  };
  struct Followed {
    TrainingSpec spec;
    Tracker tracker;
    Workload* workload = nullptr;
  };

  std::map<std::string, Workload> workloads_;
  std::map<JobId, Followed> jobs_;
};

}  // namespace

std::unique_ptr<Forecasts> makeLearnedForecasts() { return std::make_unique<LearnedForecasts>(); }

}  // namespace ebb::simulator
