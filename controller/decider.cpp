#include "controller/decider.h"

#include <prometheus/registry.h>

#include "optimizer/sizing/sizes.h"
#include "text/numbers.h"

namespace ebb::controller {
namespace {

using namespace optimizer;

constexpr Seconds loadTimeout{10};

/// The batch that the job's pods were last told.
Batch toldBatch(const JobSource& source, int workers) {
  for (const PodPointer& pod : source.tasks.front().pods) {
    if (!pod || pod->nodeName.empty()) continue;
    const auto told = [&](std::string_view key) {
      return std::clamp<std::int64_t>(text::parseInteger(pod->meta.annotations[key]).value_or(0), 0, 1 << 30);
    };
    const std::int64_t local = told(written::localBatchSize);
    const std::int64_t passes = told(written::accumulationSteps);
    const double global = static_cast<double>(local * passes) * workers * source.spec.gpusPerWorker;
    if (global <= 0 || global > std::numeric_limits<int>::max()) break;
    return {static_cast<int>(global), static_cast<int>(local), static_cast<int>(passes)};
  }
  return {};
}

TrainingJob trainingJob(const Job& job, const JobSource& source) {
  TrainingJob facts{source.key, job.space, job.name, source.workload, source.gpuType, source.spec};
  facts.size.nodes = currentSize(job).nodes;
  facts.changed = job.changed;
  for (std::size_t i = 0; i < job.tasks.size(); ++i) {
    const Task& task = job.tasks[i];
    if (task.kind == TaskKind::worker) {
      facts.size.workers += boundReplicas(task);
      facts.range.minWorkers = std::max(task.min, 1);
      facts.range.maxWorkers = std::max(task.max, 1);
      facts.range.allowedWorkers = task.allowed;
    } else if (task.kind == TaskKind::ps) {
      facts.size.ps += boundReplicas(task);
      facts.range.minPs = task.min;
      facts.range.maxPs = task.max;
    }
    for (const PodPointer& pod : source.tasks[i].pods) {
      if (pod) facts.pods.push_back({pod->meta.name, pod->meta.uid});
    }
  }
  facts.batch = toldBatch(source, facts.size.workers);
  return facts;
}

}  // namespace

Decider::Decider(const Settings& settings, prometheus::Registry& /*registry*/, Live live)
    : settings_{settings}, watching_{live.wake != nullptr}, shapes_{settings.gpuResource} {
  if (live.client == nullptr) return;
  LearningSettings learning = settings.learning;
  learning.readOnly = settings.dryRun || !watching_;
  learner_ = std::make_unique<Learner>(*live.client, learning, live.wake);
}

Decider::~Decider() = default;

void Decider::load() {
  if (learner_) learner_->waitUntilLoaded(loadTimeout);
}

void Decider::addForecasts(Survey& survey) {
  for (const EndedJob& ended : survey.ended) {
    if (ended.succeeded) learner_->succeeded(ended.source.key);
  }
  std::vector<JobId> ids;
  std::vector<TrainingJob> jobs;
  for (const JobId id : survey.snapshot.jobs.ids()) {
    if (survey.snapshot.jobs[id].role != Role::training) continue;
    ids.push_back(id);
    jobs.push_back(trainingJob(survey.snapshot.jobs[id], survey.jobs[id]));
  }
  std::vector<Forecast> forecasts = learner_->forecasts(survey.snapshot.now, jobs);
  for (std::size_t i = 0; i < ids.size(); ++i)
    survey.snapshot.jobs[ids[i]].forecast = std::move(forecasts[i]);
}

Decision Decider::decide(const ClusterState& state, Memory& memory, Time now) {
  // 1. Read the objects.
  LastProgress lastProgress;
  if (learner_) lastProgress = [this](const std::string& key) { return learner_->lastProgress(key); };
  Decision decision{takeSurvey({state, settings_, shapes_, memory, now, watching_, lastProgress})};
  Survey& survey = decision.survey;

  // 2. Add what has been measured.
  if (learner_) addForecasts(survey);
  for (const JobId id : survey.jobs.ids()) {
    // A job that is about to finish is left alone, and this one must not be.
    if (survey.jobs[id].undoesGrowth) survey.snapshot.jobs[id].forecast.timeKnown = false;
  }

  // 3. Plan, and check the plan.
  decision.plan = makePlan(survey.snapshot, settings_.planner);
  decision.violations = dropUnsafeActions(survey.snapshot, settings_.planner, decision.plan);

  // 4. Collect what users should hear.
  for (const Notice& notice : decision.plan.notices)
    survey.jobs[notice.job].notes.push_back({true, notice.reason, notice.message});
  for (const JobId id : survey.jobs.ids()) {
    JobSource& source = survey.jobs[id];
    if (!decision.plan.jobs[id].wantsMore || source.annotations.maxReplicas) continue;
    source.notes.push_back({false, "CouldGrow",
                            "it is at its declared count, and free GPUs would make it faster; set "
                            "ebb.dev/max-replicas to let it grow"});
  }
  return decision;
}

Decision decideOnce(const ClusterState& state, const Settings& settings, const k8s::Client* client) {
  prometheus::Registry registry;
  Decider decider{settings, registry, {client}};
  decider.load();
  Memory memory;
  return decider.decide(state, memory, std::chrono::system_clock::now());
}

}  // namespace ebb::controller
