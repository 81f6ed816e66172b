#include <catch2/catch.hpp>

#include "optimizer/forecast/history/advice.h"
#include "optimizer/forecast/history/traffic.h"
#include "optimizer/forecast/speed/declared_types.h"
#include "optimizer/model/sizes.h"
#include "test/planning/cluster_builder.h"

namespace ebb::test {
namespace {

using optimizer::GpuTypeId;
using optimizer::JobId;
using optimizer::Traffic;

/// The last job is predicted to take `seconds`, and at most `high`.
void predict(ClusterBuilder& cluster, double seconds, double high, double done = 0) {
  cluster.job().forecast.timeKnown = false;
  applyRunTime({.value = seconds, .high = high}, smallestSize(cluster.job()), Seconds{done},
               cluster.job().forecast);
}

TEST_CASE("a job has its predicted time left, and a tenth of its age once it outlives that") {
  ClusterBuilder cluster;
  cluster.gang("job", 2);
  const auto left = [&] { return remainingTime(cluster.job(), smallestSize(cluster.job())).count(); };
  predict(cluster, 600, 700, 100);
  CHECK(left() == Approx(500));
  predict(cluster, 600, 700, 2000);
  CHECK(left() == Approx(200));
  // What a job reports wins.
  applyRunTime({.value = 9000}, {.workers = 2}, Seconds{0}, cluster.job().forecast);
  CHECK(left() == Approx(200));
}

TEST_CASE("a job that has moved to faster GPUs has the rest of its predicted time on those") {
  const std::vector<std::string> types{"A100", "T4"};
  const optimizer::TrainingSpec spec{
      .stepSecondsByType = {{"A100", {{1, Seconds{1}}}}, {"T4", {{1, Seconds{4}}}}}};
  optimizer::Forecast moved = declaredForecast(spec, "A100", types);
  const Seconds done = timeOnPresentType(Seconds{2000}, {1}, GpuTypeId{1}, moved);
  applyRunTime({.value = 1000}, {1}, done, moved);
  CHECK(moved.remainingSteps / moved.at({.workers = 1, .type = {0}}).speed() == Approx(500));
  CHECK(moved.remainingSteps / moved.at({.workers = 1, .type = {1}}).speed() == Approx(2000));
}

TEST_CASE("a job is backfilled only if the top of its interval ends before the reservation") {
  const auto [high, workers] = GENERATE(table<double, int>({{600, 1}, {1500, 0}}));
  ClusterBuilder cluster;
  cluster.node("a", Gpus{4}).gang("running", 3).on({"a", "a", "a"});
  predict(cluster, 1000, 1000);
  cluster.gang("large", 4).priority(1).job().mayPreempt = false;
  cluster.gang("small", 1);
  predict(cluster, 500, high);
  CHECK(plan(cluster).workersOf("small") == workers);
}

TEST_CASE("a job that talks much avoids a full link, and never waits for one") {
  ClusterBuilder cluster;
  cluster.node("a", Gpus{4}).node("b", Gpus{4}).gang("running", 1).on({"a"}).gang("new", 1);
  std::vector<Traffic> traffic{{.job = JobId{0}, .in = 70}, {.job = JobId{1}, .in = 60}};
  std::string expected = "a";
  SECTION("where another node has room") { expected = "b"; }
  SECTION("not where both fit on the link") { traffic[1].in = 20; }
  SECTION("not where they talk in opposite directions") { std::swap(traffic[1].in, traffic[1].out); }
  SECTION("not where the other node is full") { cluster.foreignPod("b", Gpus{4}); }
  SECTION("not where it may use no other") { cluster.onlyOn({"a"}); }
  SECTION("not once it runs") { cluster.on({"a"}); }
  avoidFullLinks(cluster.snapshot, traffic, 100);
  CHECK(plan(cluster).nodesOf("new") == Placement{{expected, 1}});
}

}  // namespace
}  // namespace ebb::test
