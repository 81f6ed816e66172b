#include "simulator/trace/demand.h"

#include <catch2/catch.hpp>

#include "bench/mixed/loads.h"
#include "simulator/simulation.h"
#include "test/support/paths.h"

using namespace ebb::simulator;
using Catch::Contains;

namespace {

ebb::Result<std::vector<ServiceSpec>> demandOf(const std::string& rows, bool zerosAreGaps = false) {
  const ebb::test::ScratchFolder folder;
  folder.write("rates.csv", "service,time,requests_per_second\n" + rows);
  return readDemand(folder.path("rates.csv"), zerosAreGaps);
}

DemandSummary replay(const std::vector<ServiceSpec>& services, Scaling scaling) {
  const Settings settings = ebb::bench::demandSettings(services.size(), scaling);
  const auto outcome =
      simulate(withBacklog(services, settings.cluster.gpus()), settings, policyKinds().front());
  if (!outcome) FAIL(outcome.error().message);
  return summarise(outcome->inference->minutes);
}

}  // namespace

TEST_CASE("on a ramp ebb frees GPUs and keeps ahead of the load, where an HPA falls behind") {
  const auto ramp =
      demandOf("chat,0,200\nchat,3600,200\nchat,4200,1000\nchat,4800,200\nchat,7200,200\n").value();
  const DemandSummary fixed = replay(ramp, Scaling::fixed);
  CHECK(fixed.requests == Approx(7200 * 200 + 600 * 800).epsilon(0.005));
  CHECK(fixed.overloadShare == 0);
  CHECK(fixed.freedShare == 0);
  const DemandSummary hpa = replay(ramp, Scaling::hpa);
  CHECK(hpa.requests == fixed.requests);
  CHECK(hpa.overloadShare > 0.005);
  const DemandSummary ebb = replay(ramp, Scaling::ebb);
  CHECK(ebb.overloadShare < hpa.overloadShare / 2);
  CHECK(ebb.freedShare > 0.6);
  CHECK(ebb.freedShare < 1);
  CHECK(replay(ramp, Scaling::metric).overloadShare < hpa.overloadShare);
}

TEST_CASE("training may wait for days while fixed replicas fill the cluster") {
  CHECK(replay(demandOf("chat,0,0.01\nchat,90000,0.01\n").value(), Scaling::fixed).freedShare == 0);
}

TEST_CASE("a step that nothing foretold overloads a service for a cold start") {
  const auto step = demandOf("chat,0,100\nchat,3600,100\nchat,3601,1000\nchat,4200,1000\n").value();
  const DemandSummary ebb = replay(step, Scaling::ebb);
  CHECK(ebb.overloadShare * ebb.requests > 90 * 700);
  CHECK(ebb.overloadShare * ebb.requests < 150 * 900);
}

TEST_CASE("in a week of LLM traffic training gets most of what a perfect forecast would free") {
  const auto folder = ebb::test::tracePath("servegen");
  if (!folder) return;
  const DemandSummary week = replay(readDemand(*folder + "/rates.csv", true).value(), Scaling::ebb);
  CHECK(week.freedShare >= 0.7);
  CHECK(week.crowdedShare < 0.005);
}

TEST_CASE("rates may come in any order and have gaps, and bad ones are refused with the cause") {
  const std::string rows = "a,120,4\na,60,\na,90,0\na,0,2\n";
  CHECK(demandOf(rows).value().front().rates.size() == 3);
  CHECK(demandOf(rows, true).value().front().rates ==
        std::vector{std::pair{Seconds{0}, 2.0}, {Seconds{120}, 4.0}});
  CHECK_THAT(demandOf("a,0,1\na,60,-1\n").error().message,
             Contains("row 3") && Contains("requests_per_second"));
  CHECK_THAT(demandOf("a,0,1\na,60,1\na,60,2\n").error().message, Contains("two rates at time 60"));
  CHECK_THAT(demandOf("a,0,1\n").error().message, Contains("less than a minute"));
  CHECK_THAT(demandOf("a,0,0\na,60,0\n").error().message, Contains("no peak"));
  const Trace trace = withBacklog(demandOf(rows).value(), 4);
  CHECK_THAT(simulate(trace, {.cluster = {2, 4, 1}}, policyKinds().front()).error().message,
             Contains("25 replicas") && Contains("--inference-nodes"));
}
