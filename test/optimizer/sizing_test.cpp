#include <catch2/catch.hpp>

#include "test/planning/cluster_builder.h"

using namespace ebb::test;
using namespace ebb::optimizer;

namespace {

const std::map<int, double> scalesWell{{1, 1.0}, {2, 0.51}, {4, 0.27}, {8, 0.15}};
const std::map<int, double> peaksAtTwo{{1, 1.0}, {2, 0.7}, {3, 0.72}, {4, 0.75}, {8, 0.9}};

PlannerOptions under(Policy policy) { return {.policy = policy}; }

}  // namespace

TEST_CASE("the job that scales well gets most of the GPUs") {
  auto cluster = ClusterBuilder{}.node("a", Gpus{8});
  cluster.training("poor", {1, 8}).stepSeconds(peaksAtTwo).training("good", {1, 8}).stepSeconds(scalesWell);

  const auto planned = plan(cluster, under(GENERATE(Policy::ebb, Policy::optimus)));

  CHECK(planned.workersOf("good") >= 6);
  CHECK(planned.workersOf("good") + planned.workersOf("poor") == 8);
}

TEST_CASE("a job alone grows only as far as it gains") {
  const auto planned =
      plan(ClusterBuilder{}.node("a", Gpus{8}).training("poor", {1, 8}).stepSeconds(peaksAtTwo).on({"a"}));

  CHECK(planned.actions() == Lines{"resize poor 1->2"});
  CHECK(planned.of("poor").speedup == Approx(1 / 0.7));
  CHECK(planned.of("poor").reason == "more replicas would not make it faster");
}

TEST_CASE("ebb jumps over a bad size, where the published rule stops") {
  const auto cluster = ClusterBuilder{}
                           .node("a", Gpus{4})
                           .training("j", {1, 4})
                           .stepSeconds({{1, 1}, {2, 1.1}, {3, 1.1}, {4, 0.4}});

  CHECK(plan(cluster).workersOf("j") == 4);
  CHECK(plan(cluster, under(Policy::optimus)).workersOf("j") == 1);
}

TEST_CASE("ebb favours the short job, and the published rule the long one") {
  auto cluster = ClusterBuilder{}.node("a", Gpus{8});
  cluster.training("long", {1, 8}).stepSeconds(scalesWell).needs(Seconds{500'000});
  cluster.training("short", {1, 8}).stepSeconds(scalesWell).needs(Seconds{5'000});

  CHECK(plan(cluster).workersOf("short") == 7);
  CHECK(plan(cluster, under(Policy::optimus)).workersOf("long") == 7);
}

TEST_CASE("a running job is not restarted for a gain smaller than the restart") {
  auto cluster = ClusterBuilder{}.node("a", Gpus{4}).training("j", {1, 2}).stepSeconds({{1, 1}, {2, 0.99}});

  CHECK(plan(cluster).workersOf("j") == 2);
  CHECK(plan(cluster.on({"a"})).actions().empty());
}

TEST_CASE("a job with under two restart times left is neither grown nor shrunk") {
  auto cluster = ClusterBuilder{}.node("a", Gpus{2});
  cluster.training("ending", {1, 4}).stepSeconds(scalesWell).needs(Seconds{100}).on({"a", "a"});
  cluster.training("new", {1, 1}).priority(10);

  CHECK(plan(cluster).actions().empty());
  CHECK(plan(cluster).of("ending").reason == "it is about to finish");
}

TEST_CASE("only allowed sizes are chosen") {
  const auto cluster =
      ClusterBuilder{}.node("a", Gpus{7}).training("j", {1, 8}).stepSeconds(scalesWell).allowed({1, 2, 4, 8});

  CHECK(plan(cluster).changes() == Lines{"resize j 8->4"});
}

TEST_CASE("higher priority is sized first, but does not stop a running job in order to grow") {
  auto cluster = ClusterBuilder{}.node("a", Gpus{4});
  cluster.training("high", {1, 4})
      .stepSeconds(scalesWell)
      .priority(1)
      .training("low", {1, 4})
      .stepSeconds(scalesWell);

  CHECK(plan(cluster).workersOf("high") == 4);
  CHECK(plan(cluster.on({"a", "a", "a", "a"})).changes() == Lines{"resize high 4->3", "resize low 4->1"});
}

TEST_CASE("sizing counts only the GPUs that a job may use") {
  auto cluster = ClusterBuilder{}.node("a", Gpus{4}).node("b", Gpus{4});
  cluster.training("anywhere", {1, 4}).stepSeconds(scalesWell);
  cluster.training("choosy", {1, 8}).stepSeconds(scalesWell).onlyOn({"a"});

  CHECK(plan(cluster).nodesOf("choosy") == Placement{{"a", 4}});
  CHECK(plan(cluster).nodesOf("anywhere") == Placement{{"b", 4}});
}

TEST_CASE("CPU, memory and the pod count limit a job as GPUs do") {
  auto cluster = ClusterBuilder{}.node("a", Gpus{8}).training("j", {1, 8}).stepSeconds(scalesWell);

  CHECK(plan(cluster.requesting({1, 20'000, 0, 1})).workersOf("j") == 3);
  CHECK(plan(cluster.requesting({1, 0, std::int64_t{100} << 30, 1})).workersOf("j") == 2);
  cluster.requesting({0, 0, 0, 1}).snapshot.nodes[cluster.nodeId("a")].allocatable.pods = 5;
  CHECK(plan(cluster).workersOf("j") == 5);
}

TEST_CASE("a replica with several GPUs needs them on one node") {
  auto cluster = ClusterBuilder{}.node("a", Gpus{4}).node("b", Gpus{4}).foreignPod("b", Gpus{1});

  CHECK(plan(cluster.training("j", {1, 4}).stepSeconds(scalesWell).gpusEach(2)).nodesOf("j") ==
        Placement{{"a", 2}, {"b", 1}});
}

TEST_CASE("a job at its maximum asks for more only if a GPU is there for it") {
  const auto on = [](int gpus) {
    return plan(ClusterBuilder{}.node("a", Gpus{gpus}).training("j", {1, 2}).stepSeconds(scalesWell));
  };

  CHECK(on(4).of("j").wantsMore);
  CHECK_FALSE(on(2).of("j").wantsMore);
}

TEST_CASE("a job whose workers are held at none is not sized, and takes no room") {
  auto cluster = ClusterBuilder{}.node("a", Gpus{2}).training("other", {1, 4}).stepSeconds(scalesWell);
  cluster.training("stopped", {0, 0}).stepSeconds(scalesWell).task().control = Control::subset;

  const Planned planned = plan(cluster, under(GENERATE(Policy::ebb, Policy::optimus)));
  CHECK(planned.workersOf("stopped") == 0);
  CHECK(planned.workersOf("other") == 2);
}

TEST_CASE("a disruption budget limits a shrink") {
  auto cluster = ClusterBuilder{}.node("a", Gpus{4}).training("new", {1, 4}).stepSeconds(scalesWell);
  cluster.training("old", {1, 4}).stepSeconds(peaksAtTwo).on({"a", "a", "a", "a"});

  CHECK(plan(ClusterBuilder{cluster}.budget(1)).workersOf("old") == 3);
  CHECK(plan(ClusterBuilder{cluster}.budget(0)).actions().empty());
}

TEST_CASE("bare pods are sized by binding some, and evicted only if preemptible") {
  auto cluster = ClusterBuilder{}.node("a", Gpus{4}).training("pods", {1, 4}).stepSeconds(peaksAtTwo).bare();

  CHECK(plan(cluster).actions() == Lines{"bind pods-0 a", "bind pods-1 a"});
  CHECK(plan(cluster).waitOf("pods-3").kind == WaitKind::surplus);
  CHECK(plan(cluster.on({"a", "a", "a", "a"})).actions().empty());
  CHECK(plan(cluster.preemptible(true).since(Seconds{3600})).actions() ==
        Lines{"evict pods-3", "evict pods-2"});
}
