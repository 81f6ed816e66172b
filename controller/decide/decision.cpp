#include "controller/decide/decision.h"

#include <algorithm>
#include <set>

#include "controller/cluster/survey/elasticity.h"
#include "optimizer/forecast/speed/batching.h"
#include "optimizer/model/sizes.h"

namespace ebb::controller {

using namespace optimizer;

namespace {

/// Those of the job's workers once the actions are done. If none will be bound, those that it is going to.
std::set<GpuTypeId> typesAfter(const Decision& decision, JobId id, std::span<const Action> actions) {
  const Snapshot& snapshot = decision.survey.snapshot;
  const Job& job = snapshot.jobs[id];
  std::set<GpuTypeId> types;
  if (job.forecast.byType.empty()) return types;
  const auto add = [&](std::size_t task, std::optional<NodeId> node) {
    if (node && job.tasks[task].kind == TaskKind::worker) types.insert(snapshot.nodes[*node].gpuType);
  };
  for (std::size_t task = 0; task < job.tasks.size(); ++task) {
    for (const Replica& replica : job.tasks[task].replicas) add(task, replica.node);
  }
  const bool binds = std::ranges::count(actions, ActionType::bind, &Action::type) > 0;
  if (!types.empty() && !binds) return types;
  const std::vector<TaskPlan>& targets = decision.plan.jobs[id].tasks;
  for (std::size_t task = 0; task < targets.size(); ++task) {
    for (const auto node : targets[task].nodes) add(task, node);
  }
  return types;
}

/// The one that fits every type.
Batch batchOn(const std::set<GpuTypeId>& types, const Job& job, Size size) {
  std::optional<Batch> smallest;
  for (const GpuTypeId type : types) {
    size.type = type;
    const Batch batch = job.forecast.at(size).batch;
    if (!smallest || batch.local < smallest->local) smallest = batch;
  }
  return smallest ? *smallest : job.forecast.curve->at(size).batch;
}

}  // namespace

const char* nameOf(ActionType type) {
  constexpr const char* names[] = {"bind", "evict", "resize", "suspend", "resume"};
  return names[static_cast<int>(type)];
}

Batch batchToTell(const JobSource& source, int workers, Batch batch) {
  // Each trial of a sweep has the whole batch.
  const bool shared = source.elastic || !launcherOf(source.tasks.front()).sweep;
  return shared && Batching{source.spec}.isEven(batch, workers) ? batch : Batch{};
}

JobShape shapeAfter(const Decision& decision, JobId id, std::span<const Action> actions) {
  const Job& job = decision.survey.snapshot.jobs[id];
  std::vector<int> sizes;
  for (const Task& task : job.tasks)
    sizes.push_back(task.control == Control::subset ? boundReplicas(task) : task.count());
  for (const Action& action : actions) {
    if (action.type == ActionType::resize) sizes[action.task] = action.to;
    if (job.tasks[action.task].control != Control::subset) continue;
    sizes[action.task] += action.type == ActionType::bind ? 1 : action.type == ActionType::evict ? -1 : 0;
  }
  JobShape shape;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (job.tasks[i].kind == TaskKind::worker) shape.size.workers += sizes[i];
    if (job.tasks[i].kind == TaskKind::ps) shape.size.ps += sizes[i];
  }
  if (job.role != Role::training || shape.size.workers == 0) return shape;
  const Size target = decision.plan.jobs[id].size;
  shape.size.nodes =
      target.workers == shape.size.workers ? target.nodes : currentSize(decision.survey.snapshot, job).nodes;
  shape.batch = batchToTell(decision.survey.jobs[id], shape.size.workers,
                            batchOn(typesAfter(decision, id, actions), job, shape.size));
  return shape;
}

AnnotationChanges shapeAnnotations(const JobSource& source, const JobShape& shape) {
  AnnotationChanges annotations;
  if (source.endsSparePods) return {{std::string{written::finished}, "true"}};
  if (shape.size.workers == 0 ||
      (!source.elastic && !source.annotations->elastic() && !source.spec.batchSize))
    return annotations;
  const auto set = [&](std::string_view key, int value) {
    annotations.emplace(key, value > 0 ? std::optional{std::to_string(value)} : std::nullopt);
  };
  set(written::replicas, shape.size.workers);
  set(written::servers, shape.size.ps);
  set(written::localBatchSize, shape.batch.local);
  set(written::accumulationSteps, shape.batch.passes);
  // An operator's pods have no other way to learn which job of their name they belong to.
  if (launcherOf(source.tasks.front()).ebbs && !source.subject.uid.empty())
    annotations.emplace(written::runId, source.subject.uid);
  return annotations;
}

std::map<std::string_view, int> replicasByNode(const Decision& decision, JobId job) {
  std::map<std::string_view, int> counts;
  for (const TaskPlan& task : decision.plan.jobs[job].tasks) {
    for (const auto& node : task.nodes) {
      if (node) ++counts[decision.survey.snapshot.nodes[*node].name];
    }
  }
  return counts;
}

}  // namespace ebb::controller
