#include <algorithm>
#include <cmath>
#include <random>

#include <catch2/catch.hpp>
#include <fmt/core.h>

#include "test/planning/cluster_builder.h"

using namespace ebb::test;
using namespace ebb::optimizer;

namespace {

/// Scales well on one node, and is `penalty` times slower across nodes.
struct NetworkBound : SpeedCurve {
  explicit NetworkBound(double slowdown) : penalty{slowdown} {}
  Step at(Size size) const override {
    return {.time = Seconds{(size.nodes > 1 ? penalty : 1) / std::pow(size.workers, 0.9)}};
  }
  double penalty;
};

ClusterBuilder& addJob(ClusterBuilder& cluster, const std::string& name, Replicas range, double penalty) {
  cluster.training(name, range).since(Seconds{3600}).job().forecast.curve =
      std::make_shared<NetworkBound>(penalty);
  return cluster;
}

ClusterBuilder twoNodes() { return ClusterBuilder{}.node("a", Gpus{4}).node("b", Gpus{4}); }

Lines changesToSettle(const ClusterBuilder& cluster) {
  Lines changes;
  settle(cluster.snapshot, {}, &changes);
  return changes;
}

}  // namespace

TEST_CASE("a job that is slow across nodes is gathered on one") {
  auto cluster = twoNodes();
  addJob(cluster, "j", {1, 4}, 2).on({"a", "a", "a", "b"});

  CHECK(settle(cluster.snapshot).nodesOf("j") == Placement{{"a", 4}});
  CHECK(changesToSettle(cluster) == Lines{"resize j 4->3", "resize j 3->4"});
}

TEST_CASE("a job moves to an empty node in order to grow") {
  auto cluster = twoNodes().foreignPod("a", Gpus{2});
  addJob(cluster, "j", {1, 4}, 3).on({"a", "a"});

  CHECK(settle(cluster.snapshot).nodesOf("j") == Placement{{"b", 4}});
}

TEST_CASE("a job is not moved for a small gain, soon after a change, or against its owner's word") {
  const auto split = [](double penalty) {
    auto cluster = twoNodes();
    return addJob(cluster, "j", {2, 2}, penalty).on({"a", "b"});
  };

  CHECK_FALSE(changesToSettle(split(2)).empty());
  CHECK(changesToSettle(split(1.02)).empty());
  CHECK(changesToSettle(split(2).since(Seconds{10})).empty());
  CHECK(changesToSettle(split(2).preemptible(false)).empty());
  CHECK(changesToSettle(split(2).budget(0)).empty());
}

TEST_CASE("gathering moves no other job's pods, and nothing into the pool") {
  auto cluster = ClusterBuilder{}.node("a", Gpus{2}).node("b", Gpus{2}).poolNode("c", Gpus{2});
  addJob(cluster, "j", {2, 2}, 2).on({"a", "b"});
  addJob(cluster, "other", {2, 2}, 1).on({"a", "b"});

  CHECK(changesToSettle(cluster).empty());
}

TEST_CASE("of two new jobs, the one that suffers more from a split gets the whole node") {
  auto cluster = ClusterBuilder{}.node("a", Gpus{4}).node("b", Gpus{2}).node("c", Gpus{2});
  addJob(cluster, "tolerant", {4, 4}, 1.1);
  addJob(cluster, "touchy", {4, 4}, 3);

  CHECK(plan(cluster).nodesOf("touchy") == Placement{{"a", 4}});
}

TEST_CASE("jobs that mind their nodes settle, and then stay settled as time passes") {
  constexpr int seeds = 300;
  // In an overloaded cluster jobs take turns, which is no flapping.
  const PlannerOptions noTurns{.minRunTime = std::chrono::days{1}};
  for (int seed = 0; seed < seeds; ++seed) {
    CAPTURE(seed);
    std::mt19937 dice(seed);
    const auto upTo = [&](int most) { return 1 + static_cast<int>(dice() % most); };
    ClusterBuilder cluster;
    for (int i = 1 + upTo(4); i > 0; --i) cluster.node(fmt::format("node{}", i), Gpus{4});
    for (int i = 1 + upTo(5); i > 0; --i) {
      addJob(cluster, fmt::format("job{}", i), {1, upTo(8)}, 0.9 + 0.1 * upTo(20));
      cluster.job().forecast.remainingSteps *= upTo(30);
      cluster.snapshot = settle(cluster.snapshot, noTurns).snapshot;
      cluster.snapshot.now += Seconds{upTo(900)};
    }
    Lines changes;
    for (int hour = 0; hour < 8; ++hour) {
      changes.clear();
      cluster.snapshot.now += Seconds{3600};
      cluster.snapshot = settle(cluster.snapshot, noTurns, &changes).snapshot;
    }
    CAPTURE(changes);
    CHECK(changes.empty());
  }
}
