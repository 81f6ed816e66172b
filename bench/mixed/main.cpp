// Training and inference on one cluster: DeepBoot's mixed workload, then with more requests and more
// services; and a week of LLM traffic.

#include <algorithm>
#include <cstdlib>

#include "bench/mixed/loads.h"
#include "simulator/simulation.h"
#include "simulator/trace/demand.h"
#include "text/table.h"

namespace ebb::bench {
namespace {

using namespace simulator;

struct Run {
  const char* policy = "ebb";
  bool tuneBatch = false;
  int times = 1;
  int splits = 1;
  bool spread = false;
  Execution execution = Execution::actions;
};

/// Requests go on after the last job has ended, and those are easy to serve warm.
InferenceSummary whileTraining(const Outcome& outcome) {
  const Seconds end = std::ranges::max(outcome.jobs, {}, &JobOutcome::finished).finished;
  InferenceOutcome during = *outcome.inference;
  std::erase_if(during.requests, [&](const RequestOutcome& request) { return request.at > end; });
  return summarise(during);
}

Result<text::Row> rowOf(const Trace& original, const Run& run) {
  const Trace trace = multiplied(original, run.times, run.splits);
  Settings settings = mixedSettings(run.tuneBatch);
  settings.spreadRequests = run.spread;
  settings.execution = run.execution;
  const auto outcome = simulate(trace, settings, findPolicy(run.policy).value());
  if (!outcome) return failure(outcome);
  const auto cells = [](const InferenceSummary& summary) {
    return fmt::format("{:.2f}s {:.1f}%", summary.meanWait.count(), 100 * summary.warmShare);
  };
  return text::Row{fmt::format("{}{}{}{}", run.policy, run.tuneBatch ? " --tune-batch" : "",
                               run.spread ? " --spread-requests" : "",
                               run.execution == Execution::instant ? " --execution instant" : ""),
                   std::to_string(trace.requests.size()),
                   std::to_string(trace.services.size()),
                   fmt::format("{:.0f}s", summarise(*outcome).meanJct.count()),
                   fmt::format("{:.2f}", summarise(*outcome).restartsPerJob),
                   fmt::format("{:.0f}", summarise(*outcome).gpuHours),
                   cells(summarise(*outcome->inference)),
                   cells(whileTraining(*outcome)),
                   std::to_string(outcome->inference->trainingDisturbed)};
}

Result<> printTable(const std::string& traces) {
  const auto trace = readMixedTrace(traces);
  if (!trace) return failure(trace);
  const Run runs[] = {{"optimus"},
                      {.tuneBatch = true, .execution = Execution::instant},
                      {.tuneBatch = true},
                      {},
                      {.spread = true},
                      {.times = 5},
                      {.times = 5, .spread = true},
                      {.splits = 5},
                      {.times = 5, .splits = 5},
                      {.splits = 5, .execution = Execution::instant},
                      {.times = 5, .splits = 5, .execution = Execution::instant}};
  std::vector<text::Row> rows{{"POLICY", "REQUESTS", "SERVICES", "MEAN JCT", "RESTARTS/JOB", "GPU-HOURS",
                               "WAIT, WARM", "WHILE TRAINING", "JOBS MOVED"}};
  for (const Run& run : runs) {
    auto row = rowOf(*trace, run);
    if (!row) return failure(row);
    rows.push_back(std::move(*row));
  }
  fmt::print("{}", text::formatTable(rows));
  return {};
}

/// ebb's constants were chosen on the first three days.
Result<> printDemandTable(const std::string& traces) {
  const auto services = readDemand(traces + "/servegen/rates.csv", true);
  if (!services) return failure(services);
  const auto cells = [](std::span<const DemandMinute> minutes) {
    const DemandSummary summary = summarise(minutes);
    return fmt::format("{:.1f}% {:.3f}% {:.3f}%", 100 * summary.freedShare, 100 * summary.overloadShare,
                       100 * summary.crowdedShare);
  };
  std::vector<text::Row> rows{
      {"SCALING", "FREED, OVERLOAD, IN OVERLOADED MINUTES", "AFTER THREE DAYS", "JOBS MOVED"}};
  for (const auto& [name, scaling] : {std::pair{"fixed", Scaling::fixed},
                                      {"hpa", Scaling::hpa},
                                      {"metric", Scaling::metric},
                                      {"ebb", Scaling::ebb}}) {
    const Settings settings = demandSettings(services->size(), scaling);
    const auto outcome =
        simulate(withBacklog(*services, settings.cluster.gpus()), settings, policyKinds().front());
    if (!outcome) return failure(outcome);
    const std::span<const DemandMinute> minutes = outcome->inference->minutes;
    rows.push_back({name, cells(minutes),
                    cells(minutes.subspan(std::min<std::size_t>(3 * 24 * 60, minutes.size()))),
                    std::to_string(outcome->inference->trainingDisturbed)});
  }
  fmt::print("\n{}", text::formatTable(rows));
  return {};
}

}  // namespace
}  // namespace ebb::bench

int main() {
  const char* traces = std::getenv("EBB_TRACES");
  if (traces == nullptr || *traces == '\0') {
    fmt::print("Skipped: EBB_TRACES is not set. docs/simulation.md says where to get the traces.\n");
    return 0;
  }
  const auto printed =
      ebb::bench::printTable(traces).and_then([&] { return ebb::bench::printDemandTable(traces); });
  if (!printed) fmt::print(stderr, "bench_mixed: {}\n", printed.error().message);
  return printed ? 0 : 1;
}
