// Where in the network a job's pods go.

#include <catch2/catch.hpp>

#include "optimizer/check/check.h"
#include "test/optimizer/site_builder.h"

using namespace ebb::test;
using namespace ebb::optimizer;
using Catch::Contains;

namespace {

const std::map<int, double> scales{{1, 16}, {2, 8.1}, {4, 4.1}, {8, 2.1}, {16, 1.1}};
constexpr LevelId rack{1};

/// Three racks of two nodes, with their names interleaved. The first two racks share a zone.
ClusterBuilder threeRacks() {
  ClusterBuilder cluster;
  for (const char* name : {"a", "b", "c", "d", "e", "f"}) cluster.node(name, Gpus{4});
  addLevel(cluster, "zone", {"east", "east", "west", "east", "east", "west"});
  addLevel(cluster, "rack", {"r1", "r2", "r3", "r1", "r2", "r3"});
  return cluster;
}

}  // namespace

TEST_CASE("a gang takes the narrowest domain that holds it") {
  auto cluster = threeRacks().foreignPod("d", Gpus{1});

  CHECK(domainOf(plan(ClusterBuilder{cluster}.gang("mpi", 8)), "mpi") == "r2");
  CHECK(domainOf(plan(ClusterBuilder{cluster}.gang("mpi", 12)), "mpi") == "east");
  const Planned wide = plan(cluster.gang("mpi", 16));
  CHECK(wide.workersOf("mpi") == 16);
  CHECK(domainOf(wide, "mpi") == "none");
}

TEST_CASE("a gang leaves the emptier racks to larger ones") {
  auto cluster = threeRacks().foreignPod("f", Gpus{2});

  CHECK(domainOf(plan(cluster.gang("mpi", 6)), "mpi") == "r3");
}

TEST_CASE("a job grows in its own rack first, and beyond only if that is not required") {
  auto cluster = threeRacks();
  const int most = GENERATE(8, 12);
  const bool required = GENERATE(false, true);
  cluster.training("resnet", {1, most}).stepSeconds(scales).since(Seconds{3600}).on({"b", "b", "b", "b"});
  (required ? cluster.job().site.required : cluster.job().site.preferred) = rack;
  const Planned settled = settle(cluster.snapshot);

  CHECK(settled.workersOf("resnet") == (required ? 8 : most));
  CHECK(domainOf(settled, "resnet") == (required || most == 8 ? "r2" : "east"));
}

TEST_CASE("an elastic job with a required rack starts where it has most room to grow") {
  auto cluster = threeRacks().foreignPod("a", Gpus{3}).foreignPod("c", Gpus{1});
  cluster.training("resnet", {1, 16}).stepSeconds(scales).job().site.required = rack;

  CHECK(plan(cluster).nodesOf("resnet") == Placement{{"b", 4}, {"e", 4}});
}

TEST_CASE("a gang that no rack holds waits if one is required, and says so") {
  auto cluster = threeRacks().foreignPod("a", Gpus{1}).foreignPod("b", Gpus{2}).foreignPod("c", Gpus{3});
  cluster.gang("mpi", 8).job().site.required = rack;

  CHECK_THAT(plan(cluster).waitOf("mpi-0").message,
             Contains("there is room for 7") && Contains("4 outside the one domain"));
}

TEST_CASE("a node with no label is in no domain") {
  auto cluster = ClusterBuilder{}.node("a", Gpus{4}).node("b", Gpus{1});
  const LevelId level = addLevel(cluster, "rack", {"", GENERATE("", "r1")});
  cluster.gang("mpi", 2).job().site.required = level;

  CHECK_THAT(plan(cluster).waitOf("mpi-0").message, Contains("without the label"));
}

TEST_CASE("a gang that has lost a member gets the next one in its rack or not at all") {
  auto cluster = threeRacks();
  const bool full = GENERATE(false, true);
  if (full) cluster.foreignPod("e", Gpus{4});
  cluster.gang("mpi", 5).on({"b", "b", "b", "b", ""}).job().site.required = rack;

  CHECK(plan(cluster).actions() == (full ? Lines{} : Lines{"bind mpi-4 e"}));
}

TEST_CASE("preemption for a large gang clears one rack, and not GPUs all over") {
  auto cluster = threeRacks();
  for (const char* node : {"a", "b", "c", "d", "e", "f"})
    cluster.gang(std::string{"on-"} + node, 3).on({node, node, node}).preemptible(true);
  cluster.gang("mpi", 8).priority(1).job().site.required = rack;

  CHECK(plan(cluster).changes() == Lines{"suspend on-a", "suspend on-d"});
  CHECK(domainOf(settle(cluster.snapshot), "mpi") == "r1");
}

TEST_CASE("a large gang reserves the rack that will be free first") {
  auto cluster = threeRacks();
  for (const auto& [node, seconds] : std::map<std::string, int>{{"a", 9000}, {"b", 3000}, {"c", 6000}})
    cluster.gang("on-" + node, 1).on({node}).needs(Seconds{seconds});
  cluster.gang("mpi", 8).since(Seconds{36'000}).job().site.required = rack;
  cluster.gang("sweep", 20).oneByOne().needs(Seconds{900'000});
  const Placement sweep = plan(cluster).nodesOf("sweep");

  CHECK(sweep == Placement{{"a", 3}, {"c", 3}, {"d", 4}, {"f", 4}});
}

TEST_CASE("independent pods and services keep a required topology too") {
  auto cluster = threeRacks().foreignPod("a", Gpus{1});
  const int replicas = GENERATE(8, 10);
  GENERATE(false, true) ? cluster.gang("pods", replicas).oneByOne()
                        : cluster.inference("pods", InferenceState::running, Lines(replicas));
  cluster.job().site.required = rack;
  const Planned settled = settle(cluster.snapshot);

  CHECK(settled.workersOf("pods") == 8);
  CHECK(domainOf(settled, "pods") == "r2");
}

TEST_CASE("a launcher for which no topology is asked may be anywhere") {
  auto cluster = ClusterBuilder{}.node("cpu", Gpus{0}).node("gpu", Gpus{4});
  const LevelId level = addLevel(cluster, "rack", {"", "r1"});
  const Task launcher = cluster.gang("launcher", 1).gpusEach(0).onlyOn({"cpu"}).task();
  cluster.snapshot.jobs = {};
  cluster.gang("mpi", 4).job().site.required = level;
  cluster.job().tasks.push_back(launcher);
  cluster.task().kind = TaskKind::other;
  cluster.task().outsideTopology = true;

  CHECK(plan(cluster).nodesOf("mpi") == Placement{{"cpu", 1}, {"gpu", 4}});
}

TEST_CASE("the check refuses bindings that would leave a required domain") {
  auto cluster = threeRacks();
  Plan made = plan(cluster.gang("mpi", 12)).plan;
  cluster.job().site.required = rack;

  CHECK(dropUnsafeActions(cluster.snapshot, {}, made).size() == 1);
  CHECK(made.actions.empty());
}
