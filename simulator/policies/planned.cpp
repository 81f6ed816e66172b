#include "simulator/policies/planned.h"

#include <algorithm>

#include <fmt/core.h>

#include "optimizer/planner.h"

namespace ebb::simulator {
namespace {

using optimizer::NodeId;
using optimizer::Time;

class Planned : public Policy {
 public:
  Planned(const Cluster& cluster, bool tuneBatch, std::unique_ptr<Forecasts> forecasts)
      : tuneBatch_{tuneBatch}, forecasts_{std::move(forecasts)} {
    for (int node = 0; node < cluster.nodes; ++node) {
      snapshot_.nodes.add({.name = fmt::format("node-{:05}", node),
                           .allocatable = {.gpus = cluster.gpusPerNode, .pods = cluster.gpusPerNode}});
    }
    worker_ = snapshot_.shapes.add({.request = {.gpus = 1, .pods = 1}});
  }

  std::vector<Assignment> decide(Seconds now, std::span<const JobView> jobs) override {
    snapshot_.now = Time{now};
    snapshot_.jobs = {};
    for (const auto& job : jobs) snapshot_.jobs.add(describe(job));
    const optimizer::Plan plan = makePlan(snapshot_, {});

    std::vector<Assignment> assignments;
    for (const auto id : plan.jobs.ids()) {
      const JobView& job = jobs[id.value];
      const optimizer::JobPlan& target = plan.jobs[id];
      Assignment& assignment = assignments.emplace_back();
      for (const auto node : target.tasks.front().nodes) {
        if (node) assignment.placement.push_back(static_cast<int>(node->value));
      }
      // The planner's batch is rounded to divide evenly, which the job does again by its own rules.
      assignment.batch = std::clamp(target.batch.global, job.spec->annotatedBatch(tuneBatch_),
                                    job.spec->largestBatch(tuneBatch_));
      if (assignment.placement != job.placement) {
        forecasts_->resized(job.id, snapshot_.now, target.size, target.batch);
      }
    }
    return assignments;
  }

  void reported(JobId job, const optimizer::Report& report) override { forecasts_->reported(job, report); }
  void finished(JobId job) override { forecasts_->finished(job); }

 private:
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
                            .max = spec.limits.gpusFor(spec.largestBatch(tuneBatch_))};
    workers.replicas.reserve(job.placement.size());
    for (const int node : job.placement) {
      workers.replicas.push_back(
          {.pod = "pod", .shape = worker_, .node = NodeId{static_cast<std::uint32_t>(node)}});
    }
    if (job.placement.empty()) workers.replicas.push_back({.pod = "pod", .shape = worker_});

    // Names in a trace need not be unique.
    optimizer::Job described{
        .name = fmt::format("{:06}", job.id.value),
        .preemptible = true,
        .submitted = Time{spec.submitted},
        .changed = Time{job.changed},
        .forecast = forecasts_->of(job, annotations(spec), {.maxWorkers = workers.max}, snapshot_.now)};
    described.tasks.push_back(std::move(workers));
    return described;
  }

  bool tuneBatch_;
  std::unique_ptr<Forecasts> forecasts_;
  optimizer::Snapshot snapshot_;
  optimizer::ShapeId worker_;
};

}  // namespace

std::unique_ptr<Policy> makePlanned(const Cluster& cluster, bool tuneBatch,
                                    std::unique_ptr<Forecasts> forecasts) {
  return std::make_unique<Planned>(cluster, tuneBatch, std::move(forecasts));
}

}  // namespace ebb::simulator
