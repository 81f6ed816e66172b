#include "simulator/policies/planned.h"

#include <algorithm>

#include <fmt/core.h>

#include "optimizer/planner.h"
#include "simulator/inference/services.h"

namespace ebb::simulator {
namespace {

using optimizer::NodeId;
using optimizer::Time;

Placement placementOf(const optimizer::JobPlan& target) {
  Placement placement;
  for (const auto node : target.tasks.front().nodes) {
    if (node) placement.push_back(static_cast<int>(node->value));
  }
  return placement;
}

class Planned : public Policy {
 public:
  Planned(const Settings& settings, std::unique_ptr<Forecasts> forecasts)
      : tuneBatch_{settings.tuneBatch},
        options_{settings.planner},
        forecasts_{std::move(forecasts)},
        snapshot_{emptyCluster(settings.cluster)} {}

  std::vector<Assignment> decide(Seconds now, std::span<const JobView> jobs) override {
    latest_.clear();
    const optimizer::Plan plan = planWith(optimizer::makePlan, now, jobs);
    std::vector<Assignment> assignments;
    for (auto next = plan.jobs.begin(); const JobView& job : jobs) {
      const optimizer::JobPlan& target = *next++;
      Assignment& assignment = assignments.emplace_back(Assignment{placementOf(target)});
      // The planner's batch is rounded to divide evenly, which the job does again by its own rules.
      assignment.batch = std::clamp(target.batch.global, job.spec->annotatedBatch(tuneBatch_),
                                    job.spec->largestBatch(tuneBatch_));
      if (assignment.placement != job.placement) {
        forecasts_->resized(job.id, snapshot_.now, target.size, target.batch);
      }
    }
    return assignments;
  }

  bool shareWith(Services& services) override {
    services_ = &services;
    return true;
  }

  std::vector<Placement> makeWay(Seconds now, std::span<const JobView> jobs) override {
    const optimizer::Plan plan = planWith(optimizer::planInference, now, jobs);
    std::vector<Placement> placements;
    for (auto next = plan.jobs.begin(); const JobView& job : jobs) {
      const optimizer::JobPlan& target = *next++;
      if (placements.emplace_back(placementOf(target)) != job.placement) {
        forecasts_->resized(job.id, snapshot_.now, target.size, target.batch);
      }
    }
    return placements;
  }

  void reported(JobId job, const optimizer::Report& report) override { forecasts_->reported(job, report); }
  void finished(JobId job) override { forecasts_->finished(job); }

 private:
  using Planner = optimizer::Plan (*)(const optimizer::Snapshot&, const optimizer::PlannerOptions&);

  optimizer::Plan planWith(Planner planner, Seconds now, std::span<const JobView> jobs) {
    snapshot_.now = Time{now};
    snapshot_.jobs = {};
    snapshot_.shapes = {};
    worker_ = snapshot_.shapes.add({.request = {.gpus = 1, .pods = 1}});
    for (const auto& job : jobs) snapshot_.jobs.add(describe(job));
    if (services_ != nullptr) services_->describe(snapshot_);
    optimizer::Plan plan = planner(snapshot_, options_);
    if (services_ != nullptr) services_->carryOut(snapshot_, plan);
    return plan;
  }

  optimizer::TrainingSpec annotations(const JobSpec& job) const {
    optimizer::TrainingSpec spec{.batchSize = job.annotatedBatch(tuneBatch_),
                                 .minLocalBatchSize = job.limits.minLocalBatch,
                                 .maxLocalBatchSize = job.limits.maxLocalBatch,
                                 .targetEpochs = job.limits.epochs};
    if (job.largestBatch(tuneBatch_) > spec.batchSize) spec.maxBatchSize = job.largestBatch(tuneBatch_);
    return spec;
  }

  optimizer::Job describe(const JobView& job) {
    const JobSpec& spec = *job.spec;
    optimizer::Task workers{.control = optimizer::Control::count,
                            .stop = optimizer::Stop::suspend,
                            .ownerKind = "Job",
                            .shape = worker_,
                            .max = spec.limits.gpusFor(spec.largestBatch(tuneBatch_)),
                            .suspended = job.placement.empty() && job.service > Seconds{0}};
    workers.replicas.reserve(job.placement.size());
    for (const int node : job.placement) {
      workers.replicas.push_back(
          {.pod = "pod", .shape = worker_, .node = NodeId{static_cast<std::uint32_t>(node)}});
    }
    if (job.placement.empty()) workers.replicas.push_back({.pod = "pod", .shape = worker_});

    const auto [forecast, first] = latest_.try_emplace(job.id);
    if (first)
      forecast->second = forecasts_->of(job, annotations(spec), {.maxWorkers = workers.max}, snapshot_.now);

    // Names in a trace need not be unique.
    optimizer::Job described{.name = fmt::format("{:06}", job.id.value),
                             .preemptible = true,
                             .submitted = Time{spec.submitted},
                             .changed = Time{job.changed},
                             .forecast = forecast->second};
    described.tasks.push_back(std::move(workers));
    return described;
  }

  bool tuneBatch_;
  optimizer::PlannerOptions options_;
  std::unique_ptr<Forecasts> forecasts_;
  /// The forecasts of the last round, which serve until the next.
  std::map<JobId, optimizer::Forecast> latest_;
  Services* services_ = nullptr;
  optimizer::Snapshot snapshot_;
  optimizer::ShapeId worker_;
};

}  // namespace

std::unique_ptr<Policy> makePlanned(const Settings& settings, std::unique_ptr<Forecasts> forecasts) {
  return std::make_unique<Planned>(settings, std::move(forecasts));
}

}  // namespace ebb::simulator
