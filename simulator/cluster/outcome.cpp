#include "simulator/cluster/outcome.h"

#include <algorithm>

namespace ebb::simulator {

Seconds JobOutcome::waited() const {
  Seconds total{0};
  Seconds since = submitted;
  for (const auto& stint : stints) {
    total += stint.from - since;
    since = stint.to;
  }
  return total;
}

double JobOutcome::gpuHours() const {
  double hours = terminating / std::chrono::hours{1};
  for (const auto& stint : stints) hours += stint.gpus * ((stint.to - stint.from) / std::chrono::hours{1});
  return hours;
}

int JobOutcome::preemptions() const {
  int count = 0;
  for (std::size_t i = 1; i < stints.size(); ++i) count += stints[i].from > stints[i - 1].to ? 1 : 0;
  return count;
}

int JobOutcome::mostChangesIn(Seconds window) const {
  std::vector<Seconds> changes;
  for (std::size_t i = 0; i < stints.size(); ++i) {
    if (i > 0 && stints[i].from > stints[i - 1].to) changes.push_back(stints[i - 1].to);
    changes.push_back(stints[i].from);
  }
  std::ptrdiff_t most = 0;
  for (auto first = changes.begin(); first != changes.end(); ++first)
    most = std::max(most, std::upper_bound(first, changes.end(), *first + window) - first);
  return static_cast<int>(most);
}

std::vector<Seconds> Outcome::completionTimes() const {
  std::vector<Seconds> times;
  for (const auto& job : jobs) times.push_back(job.completionTime());
  std::ranges::sort(times);
  return times;
}

Seconds quantile(const std::vector<Seconds>& ascending, double share) {
  if (ascending.empty()) return Seconds{0};
  const double position = share * static_cast<double>(ascending.size() - 1);
  const auto below = static_cast<std::size_t>(position);
  const auto above = std::min(below + 1, ascending.size() - 1);
  return ascending[below] + (position - static_cast<double>(below)) * (ascending[above] - ascending[below]);
}

Summary summarise(const Outcome& outcome) {
  constexpr double unfairSlowdown = 1.2;
  if (outcome.jobs.empty()) return {};
  const auto times = outcome.completionTimes();
  Summary summary{.finished = static_cast<int>(times.size()),
                  .medianJct = quantile(times, 0.5),
                  .p99Jct = quantile(times, 0.99)};
  const Seconds start = std::ranges::min(outcome.jobs, {}, &JobOutcome::submitted).submitted;
  for (const auto& job : outcome.jobs) {
    summary.meanJct += job.completionTime();
    summary.makespan = std::max(summary.makespan, job.finished - start);
    summary.gpuHours += job.gpuHours();
    summary.restartsPerJob += job.restarts();
    summary.preemptionsPerJob += job.preemptions();
    summary.mostChanges = std::max(summary.mostChanges, job.mostChangesIn(std::chrono::minutes{5}));
    summary.worstSlowdown = std::max(summary.worstSlowdown, job.slowdown());
    summary.unfairShare += job.slowdown() > unfairSlowdown ? 1 : 0;
  }
  summary.meanJct /= summary.finished;
  summary.restartsPerJob /= summary.finished;
  summary.preemptionsPerJob /= summary.finished;
  summary.unfairShare /= summary.finished;
  return summary;
}

std::vector<TeamSummary> summariseTeams(const Trace& trace, const Teams& guaranteed, const Outcome& outcome) {
  std::vector<TeamSummary> teams;
  for (const optimizer::Team& team : guaranteed) teams.push_back({team.name});
  for (const JobId id : trace.jobs.ids()) {
    const std::string& name = trace.jobs[id].team;
    if (name.empty()) continue;
    auto team = std::ranges::find(teams, name, &TeamSummary::name);
    if (team == teams.end()) team = teams.insert(team, {name});
    team->meanJct += (outcome.jobs[id].completionTime() - team->meanJct) / ++team->finished;
    team->gpuHours += outcome.jobs[id].gpuHours();
  }
  return teams;
}

DemandSummary summarise(std::span<const DemandMinute> minutes) {
  const auto sum = [&](double DemandMinute::* field) {
    double total = 0;
    for (const DemandMinute& minute : minutes) total += minute.*field;
    return total;
  };
  const auto share = [](double part, double whole) { return whole > 0 ? part / whole : 0; };
  const double requests = sum(&DemandMinute::requests);
  return {requests, share(sum(&DemandMinute::overload), requests),
          share(sum(&DemandMinute::crowded), requests),
          share(sum(&DemandMinute::freedGpus), sum(&DemandMinute::spareGpus))};
}

InferenceSummary summarise(const InferenceOutcome& outcome) {
  InferenceSummary summary;
  const auto count = static_cast<double>(outcome.requests.size());
  if (outcome.requests.empty()) return summary;
  std::vector<Seconds> waits;
  for (const RequestOutcome& request : outcome.requests) {
    waits.push_back(request.wait);
    summary.meanWait += request.wait;
  }
  std::ranges::sort(waits);
  summary.meanWait /= count;
  summary.p99Wait = quantile(waits, 0.99);
  summary.warmShare =
      static_cast<double>(std::ranges::count(outcome.requests, true, &RequestOutcome::warm)) / count;
  return summary;
}

}  // namespace ebb::simulator
