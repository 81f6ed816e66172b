#include "simulator/output/tables.h"

#include <algorithm>

#include "text/strings.h"

namespace ebb::simulator {
namespace {

std::string typesInTurn(const JobOutcome& job) {
  std::vector<std::string> types;
  for (const Stint& stint : job.stints) {
    if (types.empty() || types.back() != stint.gpuType) types.push_back(stint.gpuType);
  }
  return text::join(types, " ");
}

}  // namespace

std::vector<text::Row> comparisonRows(std::span<const Outcome> outcomes) {
  const auto seconds = [](Seconds time) { return fmt::format("{:.0f}s", time.count()); };
  std::vector<text::Row> rows{{"POLICY", "FINISHED", "MEAN JCT", "MEDIAN JCT", "P99 JCT", "MAKESPAN",
                               "GPU-HOURS", "RESTARTS/JOB", "WORST SLOWDOWN"}};
  if (outcomes.size() > 1) rows.front().emplace_back("RELATIVE JCT");
  const auto& inference = outcomes.front().inference;
  const bool rates = inference && !inference->minutes.empty();
  if (rates) rows.front().insert(rows.front().end(), {"OVERLOAD", "FREED"});
  if (inference && !rates) rows.front().insert(rows.front().end(), {"MEAN WAIT", "P99 WAIT", "WARM"});
  for (const auto& outcome : outcomes) {
    const Summary summary = summarise(outcome);
    rows.push_back({outcome.policy, std::to_string(summary.finished), seconds(summary.meanJct),
                    seconds(summary.medianJct), seconds(summary.p99Jct), seconds(summary.makespan),
                    fmt::format("{:.1f}", summary.gpuHours), fmt::format("{:.2f}", summary.restartsPerJob),
                    fmt::format("{:.2f}", summary.worstSlowdown)});
    if (outcomes.size() > 1) {
      rows.back().push_back(fmt::format("{:.2f}", summary.meanJct / summarise(outcomes.front()).meanJct));
    }
    if (rates) {
      const DemandSummary demand = summarise(outcome.inference->minutes);
      rows.back().insert(rows.back().end(), {fmt::format("{:.3f}%", 100 * demand.overloadShare),
                                             fmt::format("{:.1f}%", 100 * demand.freedShare)});
    }
    if (!inference || rates) continue;
    const InferenceSummary requests = summarise(*outcome.inference);
    rows.back().insert(rows.back().end(), {fmt::format("{:.2f}s", requests.meanWait.count()),
                                           fmt::format("{:.2f}s", requests.p99Wait.count()),
                                           fmt::format("{:.1f}%", 100 * requests.warmShare)});
  }
  return rows;
}

std::vector<text::Row> teamRows(const Trace& trace, const Teams& guaranteed,
                                std::span<const Outcome> outcomes) {
  std::vector<text::Row> rows;
  for (const auto& outcome : outcomes) {
    for (const TeamSummary& team : summariseTeams(trace, guaranteed, outcome)) {
      rows.push_back({outcome.policy, team.name, std::to_string(team.finished),
                      fmt::format("{:.0f}s", team.meanJct.count()), fmt::format("{:.1f}", team.gpuHours)});
    }
  }
  if (!rows.empty()) rows.insert(rows.begin(), {"POLICY", "TEAM", "FINISHED", "MEAN JCT", "GPU-HOURS"});
  return rows;
}

std::string formatJobsCsv(const Trace& trace, std::span<const Outcome> outcomes) {
  const auto seconds = [](Seconds time) { return fmt::format("{:.2f}", time.count()); };
  std::vector<text::Row> rows{{"policy", "name", "application", "submitted", "started", "finished",
                               "jct_seconds", "waited_seconds", "gpu_hours", "max_gpus", "restarts",
                               "slowdown"}};
  const bool teams = trace.hasTeams();
  const bool types = !outcomes.empty() && !outcomes.front().jobs.begin()->stints.front().gpuType.empty();
  if (teams) rows.front().emplace_back("team");
  if (types) rows.front().emplace_back("gpu_types");
  for (const auto& outcome : outcomes) {
    for (const JobId id : trace.jobs.ids()) {
      const JobOutcome& job = outcome.jobs[id];
      rows.push_back({outcome.policy, trace.jobs[id].name, trace.jobs[id].application, seconds(job.submitted),
                      seconds(job.stints.front().from), seconds(job.finished), seconds(job.completionTime()),
                      seconds(job.waited()), fmt::format("{:.4f}", job.gpuHours()),
                      std::to_string(std::ranges::max(job.stints, {}, &Stint::gpus).gpus),
                      std::to_string(job.restarts()), fmt::format("{:.3f}", job.slowdown())});
      if (teams) rows.back().push_back(trace.jobs[id].team);
      if (types) rows.back().push_back(typesInTurn(job));
    }
  }
  return text::formatCsv(rows);
}

}  // namespace ebb::simulator
