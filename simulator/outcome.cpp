#include "simulator/outcome.h"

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
  double hours = 0;
  for (const auto& stint : stints) hours += stint.gpus * ((stint.to - stint.from) / std::chrono::hours{1});
  return hours;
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
  }
  summary.meanJct /= summary.finished;
  summary.restartsPerJob /= summary.finished;
  return summary;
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
