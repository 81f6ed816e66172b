#include <catch2/catch.hpp>

#include "simulator/simulation.h"
#include "test/support/paths.h"

using namespace ebb::simulator;

namespace {

struct Means {
  double jct = 0;
  double p99 = 0;
  double restarts = 0;
};

/// The eight Pollux workloads, or none if the traces are not there.
std::vector<Trace> polluxTraces() {
  std::vector<Trace> traces;
  const auto folder = ebb::test::tracePath("pollux");
  for (int number = 1; folder && number <= 8; ++number) {
    traces.push_back(readTrace({.workload = fmt::format("{}/workloads/workload-{}.csv", *folder, number),
                                .profiles = *folder + "/profiles"})
                         .value());
  }
  return traces;
}

Means meansOf(const std::vector<Trace>& traces, std::string_view policy, const Settings& settings = {}) {
  Means means;
  const auto count = static_cast<double>(traces.size());
  for (const auto& trace : traces) {
    const Summary summary = summarise(simulate(trace, settings, findPolicy(policy).value()).value());
    means.jct += summary.meanJct.count() / count;
    means.p99 += summary.p99Jct.count() / count;
    means.restarts += summary.restartsPerJob / count;
  }
  return means;
}

void checkEbb(bool tuneBatch, double mostJct) {
  const auto traces = polluxTraces();
  if (traces.empty()) return;
  const Means means = meansOf(traces, "ebb", {.tuneBatch = tuneBatch});
  CHECK(means.jct <= mostJct);
  CHECK(means.p99 <= 1.1 * meansOf(traces, "optimus").p99);
  CHECK(means.restarts <= 4);
  if (!tuneBatch) CHECK(meansOf(traces, "ebb", {.estimationError = 0.2}).jct <= 1.1 * means.jct);
}

}  // namespace

TEST_CASE("the baselines come within 5% of their published means") {
  const auto traces = polluxTraces();
  if (traces.empty()) return;
  CHECK(meansOf(traces, "optimus").jct == Approx(5682).epsilon(0.05));
  CHECK(meansOf(traces, "tiresias").jct == Approx(4038).epsilon(0.05));
}

TEST_CASE("at the user's batch ebb finishes jobs in 3,000 s, starves none and bears wrong speeds") {
  checkEbb(false, 3000);
}

TEST_CASE("with a tuned batch ebb finishes jobs in 2,450 s, and starves none") { checkEbb(true, 2450); }

TEST_CASE("ebb keeps its lead at half and twice the load") {
  auto traces = polluxTraces();
  if (traces.empty()) return;
  traces.resize(2);
  const double stretch = GENERATE(2.0, 0.5);
  for (auto& trace : traces) {
    for (auto& job : trace.jobs) job.submitted *= stretch;
  }
  const double ebb = meansOf(traces, "ebb").jct;
  CHECK(ebb < 0.9 * meansOf(traces, "optimus").jct);
  CHECK(ebb < 0.9 * meansOf(traces, "tiresias").jct);
}
