#include <catch2/catch.hpp>

#include "bench/simulate/alibaba.h"
#include "bench/simulate/helios.h"
#include "bench/simulate/loads.h"
#include "bench/simulate/pollux.h"
#include "bench/simulate/sia.h"
#include "test/support/paths.h"

using namespace ebb::simulator;
using ebb::bench::meanOver;

namespace {

/// None if the traces are not there.
std::vector<Trace> polluxTraces(std::string_view set = "workloads") {
  const auto folder = ebb::test::tracePath("pollux");
  return folder ? ebb::bench::readPollux(*folder, set) : std::vector<Trace>{};
}

constexpr int mostChanges = 10;

}  // namespace

TEST_CASE("by the papers' rules, the baselines come within 5% of their published means") {
  const auto traces = polluxTraces();
  if (traces.empty()) return;
  const Settings instant{.execution = Execution::instant};
  CHECK(meanOver(traces, "optimus", instant).meanJct.count() == Approx(5682).epsilon(0.05));
  CHECK(meanOver(traces, "tiresias", instant).meanJct.count() == Approx(4038).epsilon(0.05));
}

TEST_CASE("ebb finishes jobs that report in 2,850 s, calmly and fairly, and bears wrong speeds") {
  const auto traces = polluxTraces();
  if (traces.empty()) return;
  const Summary ebb = meanOver(traces, "ebb");
  CHECK(ebb.meanJct.count() <= 2850);
  CHECK(ebb.p99Jct <= 1.1 * meanOver(traces, "optimus").p99Jct);
  CHECK(ebb.restartsPerJob <= 3);
  CHECK(ebb.gpuHours <= 1.03 * meanOver(traces, "tiresias").gpuHours);
  CHECK(ebb.mostChanges <= mostChanges);
  CHECK(ebb.worstSlowdown <= 3);
  CHECK(meanOver(traces, "ebb", {.estimationError = 0.2}).meanJct <= 1.1 * ebb.meanJct);
}

TEST_CASE("with a tuned batch ebb finishes jobs in 2,350 s, and starves none") {
  const auto traces = polluxTraces();
  if (traces.empty()) return;
  const Summary ebb = meanOver(traces, "ebb", {.tuneBatch = true});
  CHECK(ebb.meanJct.count() <= 2350);
  CHECK(ebb.p99Jct <= 1.1 * meanOver(traces, "optimus").p99Jct);
  CHECK(ebb.mostChanges <= mostChanges);
}

TEST_CASE("ebb gains on Tiresias with jobs that never report") {
  const auto [set, raised, shared, mostTime] =
      GENERATE(table<std::string, bool, bool, double>({{"workloads", false, true, 0.90},
                                                       {"workloads", false, false, 0.97},
                                                       {"workloads", true, true, 1.02},
                                                       {"realistic", true, true, 1.02}}));
  const auto traces = polluxTraces(set);
  if (traces.empty()) return;
  CAPTURE(set, raised, shared);
  const Summary ebb =
      meanOver(traces, "ebb", {.reports = false, .raisedMaximum = raised, .sharedWorkloads = shared});
  const Summary tiresias = meanOver(traces, "tiresias");
  CHECK(ebb.meanJct / tiresias.meanJct <= mostTime);
  CHECK(ebb.gpuHours / tiresias.gpuHours <= 1.2);
  CHECK(ebb.mostChanges <= mostChanges);
}

TEST_CASE("four equal teams finish their jobs within 10% of the time that one takes") {
  auto traces = polluxTraces();
  if (traces.empty()) return;
  const Seconds undivided = meanOver(traces, "ebb").meanJct;
  const Settings settings{.teams = ebb::bench::splitBetweenTeams(traces, 4, Cluster{}.gpus())};
  CHECK(meanOver(traces, "ebb", settings).meanJct / undivided <= 1.1);
}

TEST_CASE("on the Helios trace, lending is quick and calm, and no team loses by it") {
  const auto folder = ebb::test::tracePath("helios");
  if (!folder) return;
  const auto [trace, settings, confined] = ebb::bench::readHelios(*folder);
  const Outcome outcome = simulate(trace, settings, findPolicy("ebb").value()).value();
  CHECK(summarise(outcome).meanJct.count() <= 12'300);
  CHECK(summarise(outcome).preemptionsPerJob <= 0.05);
  const std::vector<TeamSummary> teams = summariseTeams(trace, settings.teams, outcome);
  CHECK(teams.size() == 15);
  for (const TeamSummary& team : teams) {
    CAPTURE(team.name);
    CHECK(team.meanJct <= 1.02 * confined.at(team.name) + settings.restart.otherwise);
  }
}

TEST_CASE("on Sia's mixed cluster ebb learns the types as it goes, and finishes jobs in 2,150 s") {
  const auto folder = ebb::test::tracePath("sia");
  if (!folder) return;
  const auto [traces, settings] = ebb::bench::readSia(*folder);
  const Summary ebb = meanOver(traces, "ebb", settings);
  CHECK(ebb.meanJct.count() <= 2150);
  CHECK(ebb.p99Jct.count() <= 10.5 * 3600);
  CHECK(ebb.restartsPerJob <= 4);
}

TEST_CASE("on Alibaba's nodes ebb allocates 99.7% of the GPUs, where best fit comes to its published 99.0%") {
  const auto folder = ebb::test::tracePath("alibaba");
  if (!folder) return;
  const ebb::bench::Packing mean = meanPacking(ebb::bench::readAlibaba(*folder));
  CHECK(mean.ebb >= 0.997);
  CHECK(mean.bestFit == Approx(0.99).margin(0.002));
}

TEST_CASE("ebb keeps its lead at half and twice the load") {
  auto traces = polluxTraces();
  if (traces.empty()) return;
  traces.resize(2);
  const double stretch = GENERATE(2.0, 0.5);
  for (auto& trace : traces) {
    for (auto& job : trace.jobs) job.submitted *= stretch;
  }
  const Seconds ebb = meanOver(traces, "ebb").meanJct;
  CHECK(ebb < 0.9 * meanOver(traces, "optimus").meanJct);
  CHECK(ebb < 0.9 * meanOver(traces, "tiresias").meanJct);
}
