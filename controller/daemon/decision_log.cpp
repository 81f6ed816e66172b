#include "controller/daemon/decision_log.h"

#include <cmath>

#include "controller/decide/job_site.h"
#include "controller/logging/log.h"
#include "optimizer/model/sizes.h"
#include "text/strings.h"

namespace ebb::controller {
namespace {

using namespace optimizer;

std::string nodesOf(const Decision& decision, JobId id) {
  constexpr std::size_t most = 16;
  const auto nodes = replicasByNode(decision, id);
  std::vector<std::string> entries;
  for (const auto& [node, replicas] : nodes) {
    if (entries.size() < most) entries.push_back(fmt::format("{}:{}", node, replicas));
  }
  return text::join(entries, ",") + (nodes.size() > most ? ",..." : "");
}

void logDecision(const Decision& decision, JobId id) {
  const Job& job = decision.survey.snapshot.jobs[id];
  const JobPlan& plan = decision.plan.jobs[id];
  std::vector<LogField> fields{{"namespace", job.space},
                               {"job", job.name},
                               {"kind", decision.survey.jobs[id].subject.kind},
                               {"from", std::int64_t{currentSize(decision.survey.snapshot, job).workers}},
                               {"workers", std::int64_t{plan.size.workers}},
                               {"nodes", nodesOf(decision, id)}};
  if (plan.size.ps > 0) fields.push_back({"ps", std::int64_t{plan.size.ps}});
  const SiteNames site = plannedSite(decision.survey.snapshot, plan);
  if (site.gpuType) fields.push_back({"gpuType", *site.gpuType});
  if (!site.level.empty()) fields.push_back({"domain", site.level + '=' + site.domain});
  if (plan.speedup > 0) {
    fields.push_back({"speedup", plan.speedup});
    fields.push_back({"marginalSpeedup", plan.marginalSpeedup});
  }
  if (plan.remaining)
    fields.push_back(
        {"remainingSeconds", std::int64_t{std::llround(std::min(plan.remaining->count(), 1e15))}});
  fields.push_back({"reason", plan.reason});
  logFields(spdlog::level::info, "decision", fields);
}

}  // namespace

void DecisionLog::record(const Decision& decision) {
  ++cycle_;
  Table<JobId, char> refused{decision.survey.jobs.size()};
  for (const WaitingPod& pod : decision.plan.waiting) {
    const WaitKind kind = pod.wait.kind;
    if (kind == WaitKind::capacity || kind == WaitKind::queued || kind == WaitKind::overQuota ||
        kind == WaitKind::blocked)
      refused[pod.job] = 1;
  }
  for (const JobId id : decision.survey.jobs.ids()) {
    const Size size = decision.plan.jobs[id].size;
    const bool waiting = refused[id] != 0 || size.workers == 0;
    Told& told = told_[decision.survey.jobs[id].key];
    if (told.cycle == 0 || told.workers != size.workers || told.ps != size.ps || told.waiting != waiting ||
        told.type != size.type)
      logDecision(decision, id);
    told = {size.workers, size.ps, waiting, cycle_, size.type};
  }
  std::erase_if(told_, [&](const auto& entry) { return entry.second.cycle != cycle_; });
}

}  // namespace ebb::controller
