// Compares the policies on the eight Pollux workloads. With the argument "loads", also at other loads.

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <stdexcept>

#include <sys/resource.h>

#include "bench/simulate/loads.h"
#include "simulator/simulation.h"
#include "text/must.h"
#include "text/table.h"

namespace ebb::bench {
namespace {

using namespace simulator;

constexpr int workloads = 8;

struct Contender {
  std::string_view policy;
  std::string_view flags;
  Settings settings;

  std::string name() const { return fmt::format("{}{}{}", policy, flags.empty() ? "" : " ", flags); }
};

struct Runs {
  std::vector<Summary> summaries;
  double slowestCpuSeconds = 0;

  template <typename Value>
  double mean(Value value, std::size_t from = 0, std::size_t to = workloads) const {
    to = std::min(to, summaries.size());
    double total = 0;
    for (std::size_t i = from; i < to; ++i) total += Seconds{std::invoke(value, summaries[i])}.count();
    return total / static_cast<double>(to - from);
  }
};

Runs run(const std::vector<Trace>& traces, const Contender& contender) {
  Runs runs;
  for (const auto& trace : traces) {
    const auto start = std::clock();
    runs.summaries.push_back(
        summarise(must(simulate(trace, contender.settings, must(findPolicy(contender.policy))))));
    runs.slowestCpuSeconds =
        std::max(runs.slowestCpuSeconds, static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
  }
  return runs;
}

std::string whole(double value) { return fmt::format("{:.0f}", value); }

void printComparison(const std::vector<Trace>& traces) {
  const Contender contenders[] = {
      {"fifo"},
      {"drf"},
      {"optimus"},
      {"tiresias"},
      {"srtf"},
      {"ebb"},
      {"ebb", "--estimation-error 0.2", {.estimationError = 0.2}},
      {"ebb", "--oracle", {.oracle = true}},
      {"ebb", "--tune-batch", {.tuneBatch = true}},
      {"ebb", "--tune-batch --estimation-error 0.2", {.tuneBatch = true, .estimationError = 0.2}},
      {"ebb", "--tune-batch --oracle", {.tuneBatch = true, .oracle = true}}};
  std::vector<text::Row> rows{{"POLICY", "MEAN JCT", "WORKLOADS 1-4", "WORKLOADS 5-8", "P99 JCT",
                               "RESTARTS/JOB", "GPU-HOURS", "SLOWEST RUN"}};
  for (const auto& contender : contenders) {
    const Runs runs = run(traces, contender);
    rows.push_back({contender.name(), whole(runs.mean(&Summary::meanJct)),
                    whole(runs.mean(&Summary::meanJct, 0, workloads / 2)),
                    whole(runs.mean(&Summary::meanJct, workloads / 2)), whole(runs.mean(&Summary::p99Jct)),
                    fmt::format("{:.2f}", runs.mean(&Summary::restartsPerJob)),
                    whole(runs.mean(&Summary::gpuHours)), fmt::format("{:.2f}s", runs.slowestCpuSeconds)});
  }
  fmt::print("Means over the Pollux workloads, in seconds\n{}", text::formatTable(rows));
}

void printLoads(const std::vector<Trace>& traces) {
  const Contender contenders[] = {{"optimus"}, {"tiresias"}, {"srtf"}, {"ebb"}};
  std::vector<text::Row> rows{{"LOAD"}};
  for (const auto& contender : contenders) rows.front().push_back(contender.name());
  for (const auto& load : otherLoads(traces)) {
    rows.push_back({std::string{load.name}});
    for (const auto& contender : contenders) {
      const Runs runs = run(load.traces, contender);
      rows.back().push_back(
          fmt::format("{:.0f} / {:.0f}", runs.mean(&Summary::meanJct), runs.mean(&Summary::p99Jct)));
    }
  }
  fmt::print("\nMean / p99 JCT at other loads, in seconds\n{}", text::formatTable(rows));
}

void run(const std::string& folder, bool loads) {
  std::vector<Trace> traces;
  for (int number = 1; number <= workloads; ++number) {
    traces.push_back(must(readTrace({.workload = fmt::format("{}/workloads/workload-{}.csv", folder, number),
                                     .profiles = folder + "/profiles"})));
  }
  printComparison(traces);
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  fmt::print("Peak memory: {} MiB\n", usage.ru_maxrss / 1024);
  std::fflush(stdout);
  if (loads) printLoads(traces);
}

}  // namespace
}  // namespace ebb::bench

int main(int argc, char** argv) {
  const char* traces = std::getenv("EBB_TRACES");
  if (traces == nullptr || *traces == '\0') {
    fmt::print("Skipped: EBB_TRACES is not set. docs/simulation.md says where to get the traces.\n");
    return 0;
  }
  try {
    ebb::bench::run(std::string{traces} + "/pollux", argc > 1 && std::string_view{argv[1]} == "loads");
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "bench_simulate: {}\n", error.what());
    return 1;
  }
}
