#include "controller/decide/team_report.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "controller/cluster/survey/gpu_names.h"
#include "controller/decide/holdings.h"
#include "controller/decide/waits.h"
#include "optimizer/model/sizes.h"
#include "optimizer/planner/board/team_accounts.h"
#include "text/strings.h"

namespace ebb::controller {
namespace {

using namespace optimizer;
using Reports = Table<TeamId, TeamReport>;

std::int64_t unusedGuarantee(const TeamReport& team) {
  return std::max<std::int64_t>(team.guaranteed - team.figures.used, 0);
}

/// Shares of a GPU count for no team.
void countUse(const Survey& survey, Reports& teams) {
  const Snapshot& snapshot = survey.snapshot;
  Table<TeamId, Table<GpuTypeId, std::int64_t>> used{
      teams.size(), Table<GpuTypeId, std::int64_t>{snapshot.gpuTypes.size()}};
  for (const HeldGpus& held : heldGpus(survey)) {
    if (held.use == GpuUse::terminating || held.shares > 1) continue;
    teams[held.team].figures.used += held.gpus;
    used[held.team][snapshot.nodes[held.node].gpuType] += held.gpus;
  }
  for (const TeamId id : teams.ids()) {
    if (!teams[id].object) continue;
    for (const auto& [name, guaranteed] : teams[id].object->guaranteedByType) {
      std::int64_t& sum = teams[id].figures.usedByType[name];
      for (const GpuTypeId type : used[id].ids())
        sum += closeness(name, snapshot.gpuTypes[type].name) > 0 ? used[id][type] : 0;
    }
  }
}

/// Borrowers use the GPUs that are guaranteed to nobody first, and then every idle guarantee alike.
void countLoans(const Snapshot& snapshot, Reports& teams) {
  double loans = 0;
  double idle = 0;
  for (const Node& node : snapshot.nodes) loans -= static_cast<double>(wholeGpusOf(snapshot, node));
  for (TeamReport& team : teams) {
    team.figures.borrowed = std::max<std::int64_t>(team.figures.used - team.guaranteed, 0);
    loans += static_cast<double>(team.guaranteed + team.figures.borrowed);
    idle += static_cast<double>(unusedGuarantee(team));
  }
  if (loans <= 0 || idle == 0) return;
  for (TeamReport& team : teams)
    team.figures.lent =
        std::llround(static_cast<double>(unusedGuarantee(team)) * std::min(loans / idle, 1.0));
}

void countOwed(const Decision& decision, Reports& teams) {
  const Snapshot& snapshot = decision.survey.snapshot;
  auto since = waitingSince(decision);
  for (const WaitingPod& pod : decision.plan.waiting) {
    if (pod.wait.kind == WaitKind::blocked) since[pod.job].reset();
  }
  for (const JobId id : snapshot.jobs.ids()) {
    const Job& job = snapshot.jobs[id];
    if (!since[id] || !job.blocked.empty()) continue;
    const bool whole = job.gang && !isRunning(job);
    const std::int64_t need =
        whole ? gpusAtMinimum(snapshot, job) : snapshot.shapes[job.tasks.front().shape].request.gpus;
    TeamReport& team = teams[job.team];
    if (need <= unusedGuarantee(team) - team.owed) team.owed += need;
  }
}

std::vector<TeamCondition> conditionsOf(const TeamSource& source, const TeamReport& team) {
  std::vector<TeamCondition> conditions;
  const auto add = [&](const char* type, const char* reason, bool broken, const std::string& message) {
    conditions.push_back({type, !broken, broken ? reason : "AsExpected", broken ? message : ""});
  };
  const TeamObject& object = *source.object;
  add("Valid", "BadSpec", !object.problem.empty(), object.problem);
  if (source.conflicts.empty()) {
    add("OwnsNamespaces", "NoNamespace", source.namespaces.empty(),
        "it names no namespace, and selects none");
  } else {
    const auto more = std::ssize(source.conflicts) - 1;
    add("OwnsNamespaces", "NamespaceInTwoTeams", true,
        source.conflicts.front() +
            (more > 0 ? ", and it has " + text::counted(more, "more such conflict") : ""));
  }
  add("GuaranteeFits", "ScaledDown", team.guaranteed < object.guaranteed,
      fmt::format(
          "the guarantees add up to more GPUs than the cluster has, so this one is scaled down from {} to {}",
          object.guaranteed, team.guaranteed));
  if (!object.guaranteedByType.empty())
    add("TypesExist", "UnknownGpuType", !source.unknownType.empty(), source.unknownType);
  add("WithinLimit", "OverLimit", team.limit && team.figures.used > *team.limit,
      fmt::format("it uses more than its limit of {}, so no more of its pods start",
                  text::counted(team.limit.value_or(0), "GPU")));
  return conditions;
}

}  // namespace

Reports teamReports(const Decision& decision) {
  const Survey& survey = decision.survey;
  Reports teams;
  if (survey.teams.empty()) return teams;
  for (const TeamId id : survey.teams.ids()) {
    const Team& team = survey.snapshot.teams[id];
    const TeamPlan& plan = decision.plan.teams[id];
    teams.add({team.name,
               survey.teams[id].object,
               survey.teams[id].namespaces,
               plan.guaranteed,
               team.limit,
               team.weight,
               team.recentUse,
               {.waiting = plan.waiting, .share = std::round(plan.share * 10) / 10}});
  }
  countUse(survey, teams);
  countLoans(survey.snapshot, teams);
  countOwed(decision, teams);
  for (const TeamId id : survey.teams.ids()) {
    if (teams[id].object) teams[id].conditions = conditionsOf(survey.teams[id], teams[id]);
  }
  return teams;
}

}  // namespace ebb::controller
