// Compares the policies on the eight Pollux workloads. With the argument "loads", at other loads instead,
// with "teams" between teams, with "types" on Sia's mixed cluster, and with "packing" on Alibaba's nodes.

#include <cstdlib>
#include <stdexcept>

#include "bench/simulate/alibaba.h"
#include "bench/simulate/helios.h"
#include "bench/simulate/loads.h"
#include "bench/simulate/pollux.h"
#include "bench/simulate/sia.h"
#include "simulator/output/tables.h"
#include "text/must.h"
#include "text/table.h"

namespace ebb::bench {
namespace {

using namespace simulator;

struct Contender {
  std::string_view policy;
  std::string_view flags;
  Settings settings;
};

void printTable(std::string_view title, const std::vector<Trace>& traces,
                std::initializer_list<Contender> contenders) {
  const auto whole = [](double value) { return fmt::format("{:.0f}", value); };
  const auto share = [](double value) { return fmt::format("{:.2f}", value); };
  std::vector<text::Row> rows{{"POLICY", "MEAN JCT", "FIRST HALF", "SECOND HALF", "P99 JCT", "RESTARTS/JOB",
                               "GPU-HOURS", "MOST CHANGES", "WORST SLOWDOWN", "UNFAIR"}};
  for (const auto& [policy, flags, settings] : contenders) {
    const std::vector<Summary> runs = summariesOver(traces, policy, settings);
    const Summary mean = meanOf(runs);
    rows.push_back({fmt::format("{} {}", policy, flags), whole(mean.meanJct.count()),
                    whole(meanOf(std::span{runs}.first(runs.size() / 2)).meanJct.count()),
                    whole(meanOf(std::span{runs}.last(runs.size() / 2)).meanJct.count()),
                    whole(mean.p99Jct.count()), share(mean.restartsPerJob), whole(mean.gpuHours),
                    std::to_string(mean.mostChanges), share(mean.worstSlowdown), share(mean.unfairShare)});
  }
  fmt::print("{}\n{}\n", title, text::formatTable(rows));
  std::fflush(stdout);
}

void printLoads(const std::vector<Trace>& traces) {
  const std::vector<std::string> policies{"optimus", "tiresias", "srtf", "ebb"};
  std::vector<text::Row> rows{{"LOAD"}};
  rows.front().insert(rows.front().end(), policies.begin(), policies.end());
  for (const auto& load : otherLoads({traces.begin() + std::ssize(traces) / 2, traces.end()})) {
    rows.push_back({std::string{load.name}});
    for (const std::string& policy : policies) {
      const Summary mean = meanOver(load.traces, policy);
      rows.back().push_back(fmt::format("{:.0f} / {:.0f}", mean.meanJct.count(), mean.p99Jct.count()));
    }
  }
  fmt::print("Mean / p99 JCT of workloads 5 to 8 at other loads, in seconds\n{}", text::formatTable(rows));
}

void printTeams(std::vector<Trace> traces) {
  printTable("The Pollux workloads, in seconds", traces, {{"ebb"}});
  const Settings guaranteed{.teams = splitBetweenTeams(traces, 4, Cluster{}.gpus())};
  printTable("Split between four teams", traces, {{"ebb"}, {"ebb", "--teams", guaranteed}});
}

void printHelios(const Helios& helios) {
  const Outcome outcome = must(simulate(helios.trace, helios.settings, must(findPolicy("ebb"))));
  std::vector<text::Row> rows = teamRows(helios.trace, helios.settings.teams, {&outcome, 1});
  rows.front().emplace_back("CONFINED FIFO");
  for (auto row = rows.begin() + 1; row != rows.end(); ++row)
    row->push_back(fmt::format("{:.0f}s", helios.confined.at(row->at(1)).count()));
  const Summary summary = summarise(outcome);
  fmt::print("Helios: mean JCT {:.0f}s, {:.4f} preemptions a job\n{}", summary.meanJct.count(),
             summary.preemptionsPerJob, text::formatTable(rows));
}

void printTypes(const Sia& sia) {
  Settings oracle = sia.settings;
  oracle.oracle = true;
  Settings blind = sia.settings;
  blind.blindToTypes = true;
  Settings actions = sia.settings;
  actions.execution = Execution::actions;
  printTable("The Sia workloads, with --execution instant --tune-batch, in seconds", sia.traces,
             {{"ebb", "", sia.settings},
              {"ebb", "--oracle", oracle},
              {"ebb", "--blind-to-types", blind},
              {"ebb", "--execution actions", actions}});
}

void printPacking(const Alibaba& trace) {
  const auto [ebb, bestFit] = meanPacking(trace);
  fmt::print("GPUs allocated on Alibaba's nodes: {:.2f}% by ebb, {:.2f}% by best fit\n", 100 * ebb,
             100 * bestFit);
}

void run(const std::string& root, std::string_view part) {
  if (part == "types") return printTypes(readSia(root + "/sia"));
  if (part == "packing") return printPacking(readAlibaba(root + "/alibaba"));
  const std::string folder = root + "/pollux";
  const std::vector<Trace> traces = readPollux(folder, "workloads");
  if (part == "loads") return printLoads(traces);
  if (part == "teams") {
    printTeams(traces);
    return printHelios(readHelios(root + "/helios"));
  }
  const Contender declared{
      "ebb", "--reports none --max-replicas declared", {.reports = false, .raisedMaximum = false}};
  const Contender silent{"ebb", "--reports none", {.reports = false}};
  const Contender unshared{
      "ebb", "--reports none --no-sharing", {.reports = false, .sharedWorkloads = false}};
  printTable("The Pollux workloads, in seconds", traces,
             {{"fifo"},
              {"optimus"},
              {"drf"},
              {"tiresias"},
              {"srtf"},
              declared,
              {"ebb",
               "--reports none --max-replicas declared --no-sharing",
               {.reports = false, .raisedMaximum = false, .sharedWorkloads = false}},
              silent,
              unshared,
              {"ebb"},
              {"ebb", "--estimation-error 0.2", {.estimationError = 0.2}},
              {"ebb", "--oracle", {.oracle = true}},
              {"ebb", "--tune-batch", {.tuneBatch = true}}});
  printTable("With the counts that users asked for", readPollux(folder, "realistic"),
             {{"tiresias"}, {"srtf"}, silent, unshared, {"ebb"}});
  for (const double seconds : {120, 300}) {
    const Settings slow{.restart = {Seconds{seconds}}};
    printTable(fmt::format("With --restart-seconds {}", seconds), traces,
               {{"tiresias", "", slow}, {"srtf", "", slow}, {"ebb", "", slow}});
  }
  const Settings instant{.execution = Execution::instant};
  printTable("With --execution instant", traces,
             {{"optimus", "", instant},
              {"tiresias", "", instant},
              {"ebb", "", instant},
              {"ebb", "--tune-batch", {.execution = Execution::instant, .tuneBatch = true}}});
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
    ebb::bench::run(traces, argc > 1 ? argv[1] : "");
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "bench_simulate: {}\n", error.what());
    return 1;
  }
}
