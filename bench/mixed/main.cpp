// Training and inference on one cluster: DeepBoot's mixed workload, then with more requests and more
// services.

#include <algorithm>
#include <cstdlib>

#include "bench/mixed/loads.h"
#include "simulator/simulation.h"
#include "text/table.h"

namespace ebb::bench {
namespace {

using namespace simulator;

struct Run {
  const char* policy = "ebb";
  bool tuneBatch = false;
  int times = 1;
  int splits = 1;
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
  const auto outcome = simulate(trace, mixedSettings(run.tuneBatch), findPolicy(run.policy).value());
  if (!outcome) return failure(outcome);
  const auto cells = [](const InferenceSummary& summary) {
    return fmt::format("{:.2f}s {:.1f}%", summary.meanWait.count(), 100 * summary.warmShare);
  };
  return text::Row{fmt::format("{}{}", run.policy, run.tuneBatch ? " --tune-batch" : ""),
                   std::to_string(trace.requests.size()),
                   std::to_string(trace.services.size()),
                   fmt::format("{:.0f}s", summarise(*outcome).meanJct.count()),
                   cells(summarise(*outcome->inference)),
                   cells(whileTraining(*outcome)),
                   std::to_string(outcome->inference->trainingDisturbed)};
}

Result<> printTable(const std::string& traces) {
  const auto trace = readMixedTrace(traces);
  if (!trace) return failure(trace);
  std::vector<Run> runs{{"optimus"}};
  for (const auto& [times, splits] : {std::pair{1, 1}, {5, 1}, {10, 1}, {1, 5}, {5, 5}, {10, 5}}) {
    for (const bool tuneBatch : {true, false}) runs.push_back({"ebb", tuneBatch, times, splits});
  }
  std::vector<text::Row> rows{
      {"POLICY", "REQUESTS", "SERVICES", "MEAN JCT", "WAIT, WARM", "WHILE TRAINING", "JOBS MOVED"}};
  for (const Run& run : runs) {
    auto row = rowOf(*trace, run);
    if (!row) return failure(row);
    rows.push_back(std::move(*row));
  }
  fmt::print("{}", text::formatTable(rows));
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
  const auto printed = ebb::bench::printTable(traces);
  if (!printed) fmt::print(stderr, "bench_mixed: {}\n", printed.error().message);
  return printed ? 0 : 1;
}
