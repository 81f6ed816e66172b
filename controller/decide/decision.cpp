#include "controller/decide/decision.h"

#include "controller/cluster/survey/elasticity.h"
#include "optimizer/forecast/speed/batching.h"
#include "optimizer/model/sizes.h"

namespace ebb::controller {

using namespace optimizer;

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
  shape.batch =
      batchToTell(decision.survey.jobs[id], shape.size.workers, job.forecast.curve->at(shape.size).batch);
  return shape;
}

AnnotationChanges shapeAnnotations(const JobSource& source, const JobShape& shape) {
  AnnotationChanges annotations;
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
