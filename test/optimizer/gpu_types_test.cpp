// Which type of GPU a job gets, and when it moves to another.

#include <catch2/catch.hpp>

#include "optimizer/check/check.h"
#include "test/optimizer/site_builder.h"

using namespace ebb::test;
using namespace ebb::optimizer;
using Catch::Contains;

namespace {

const std::map<int, double> scales{{1, 8}, {2, 4.1}, {4, 2.1}, {8, 1.1}};
constexpr Seconds hour{3600};

ClusterBuilder slowAndFast() {
  auto cluster = ClusterBuilder{}.node("a", Gpus{4}).node("b", Gpus{4});
  setTypes(cluster, {"T4", "A100"});
  return cluster;
}

ClusterBuilder& addJob(ClusterBuilder& cluster, const std::string& name, Replicas range, double onA100) {
  fasterOn(cluster.training(name, range).stepSeconds(scales).since(hour), {{"A100", onA100}});
  return cluster;
}

/// Two teams of 4 GPUs each. The first is guaranteed A100s.
ClusterBuilder twoTeams(std::int64_t a100s) {
  auto cluster = slowAndFast();
  Table<GpuTypeId, std::int64_t> byType{2};
  byType[typeId(cluster.snapshot, "A100")] = a100s;
  cluster.snapshot.teams.add({.name = "owner", .guaranteed = 4, .guaranteedByType = byType});
  cluster.snapshot.teams.add({.name = "guest", .guaranteed = 4});
  return cluster;
}

}  // namespace

TEST_CASE("a job grows on one type, and on the faster") {
  auto cluster = slowAndFast();
  const Planned planned = plan(addJob(cluster, "resnet", {1, 8}, 3));

  CHECK(planned.nodesOf("resnet") == Placement{{"b", 4}});
  CHECK(planned.of("resnet").gpuType == typeId(planned.snapshot, "A100"));
  CHECK(planned.of("resnet").typeReason == "this type is the fastest for it");
}

TEST_CASE("many slow GPUs beat a few fast ones only if they are faster together") {
  const double ratio = GENERATE(2, 6);
  auto cluster = ClusterBuilder{}.node("a", Gpus{8}).node("b", Gpus{2});
  setTypes(cluster, {"T4", "A100"});

  CHECK(typeOf(plan(addJob(cluster, "resnet", {1, 8}, ratio)), "resnet") == (ratio == 2 ? "T4" : "A100"));
}

TEST_CASE("the fast GPUs go to the job that gains most from them, whichever came first") {
  const bool bertFirst = GENERATE(true, false);
  auto cluster = slowAndFast();
  for (const bool bert : {bertFirst, !bertFirst})
    addJob(cluster, bert ? "bert" : "ncf", {1, 4}, bert ? 5 : 1.3);
  const Planned planned = plan(cluster);

  CHECK(planned.nodesOf("bert") == Placement{{"b", 4}});
  CHECK(planned.nodesOf("ncf") == Placement{{"a", 4}});
  CHECK_THAT(planned.of("ncf").typeReason, Contains("gain other jobs more"));
}

TEST_CASE("a higher priority has the first choice of type") {
  auto cluster = slowAndFast();
  addJob(cluster, "bert", {1, 4}, 5);
  addJob(cluster, "urgent", {4, 4}, 1.3).priority(1);

  CHECK(typeOf(plan(cluster), "urgent") == "A100");
}

TEST_CASE("a job moves to faster GPUs when that pays for the restart") {
  auto cluster = slowAndFast();
  addJob(cluster, "resnet", {1, 4}, 3).on({"a", "a", "a", "a"});
  CHECK_THAT(plan(cluster).of("resnet").reason, Contains("moves to another type of GPU"));

  Lines changes;
  CHECK(settle(cluster.snapshot, {}, &changes).nodesOf("resnet") == Placement{{"b", 4}});
  CHECK(changes == Lines{"suspend resnet", "resume resnet"});
}

TEST_CASE("a job stays on its type unless a move is safe and pays") {
  auto cluster = slowAndFast();
  const int why = GENERATE(range(0, 8));
  CAPTURE(why);
  addJob(cluster, "resnet", {1, 4}, why == 0 ? 1.05 : 3).on({"a", "a", "a", "a"});
  if (why == 1) cluster.job().forecast.restart = 20 * hour;
  if (why == 2) cluster.preemptible(false);
  if (why == 3) cluster.since(Seconds{10});
  if (why == 4) limitTypes(cluster, {"T4"});
  if (why == 5) cluster.budget(4);
  // The count of GPUs says that it fits, and the node does not.
  if (why == 6) cluster.snapshot.nodes[cluster.nodeId("b")].allocatable.milliCpu = 1000;
  if (why == 7) cluster.snapshot.nodes[cluster.nodeId("b")].allocatable.milliCpu = 0;

  CHECK(plan(cluster).actions().empty());
}

TEST_CASE("two jobs trade types when one gains far more than the other loses") {
  auto cluster = slowAndFast();
  addJob(cluster, "ncf", {1, 4}, 1.1).on({"b", "b", "b", "b"});
  addJob(cluster, "bert", {1, 4}, 6).on({"a", "a", "a", "a"});
  const Planned settled = settle(cluster.snapshot);

  CHECK(settled.nodesOf("bert") == Placement{{"b", 4}});
  CHECK(settled.nodesOf("ncf") == Placement{{"a", 4}});
}

TEST_CASE("no job is moved off fast GPUs for one that cannot use them") {
  auto cluster = slowAndFast();
  addJob(cluster, "ncf", {1, 4}, 1.1).on({"b", "b", "b", "b"});
  addJob(cluster, "bert", {1, 4}, 6).requesting({1, 1'000'000, 0, 1});

  CHECK(plan(cluster).actions().empty());
}

TEST_CASE("a job waits for a type that it can use, while another is idle") {
  auto cluster = slowAndFast();
  limitTypes(addJob(cluster.foreignPod("b", Gpus{4}), "bert", {1, 4}, 2), {"A100"});

  CHECK_THAT(plan(cluster).waitOf("bert-0").message,
             Contains("1 with a type of GPU that the job cannot use"));
}

TEST_CASE("a gang waits for one type, unless it could never fit on one") {
  auto cluster = slowAndFast();
  cluster.foreignPod("a", Gpus{1}).foreignPod("b", Gpus{1});

  SECTION("it would fit on either") {
    CHECK_THAT(plan(cluster.gang("mpi", 4)).waitOf("mpi-0").message,
               Contains("there is room for 3") && Contains("1 with another type of GPU"));
  }
  SECTION("it is too large") { CHECK(typeOf(settle(cluster.gang("mpi", 5).snapshot), "mpi") == "several"); }
  SECTION("its CPUs are too many") {
    cluster.gang("mpi", 2).requesting({1, 40'000, 0, 1});
    CHECK(typeOf(plan(cluster), "mpi") == "several");
  }
  SECTION("it is too large, and has lost a member") {
    CHECK(plan(cluster.gang("mpi", 5).on({"a", "a", "a", "b", ""})).actions() == Lines{"bind mpi-4 b"});
  }
  SECTION("its pods are independent") {
    CHECK(plan(cluster.gang("sweep", 4).oneByOne()).workersOf("sweep") == 4);
  }
}

TEST_CASE("a pod's own preference for a type comes before speed") {
  auto cluster = slowAndFast();
  addJob(cluster, "resnet", {1, 4}, 3);
  NodeRule rule{Table<NodeId, std::uint8_t>{2}, {}, Table<NodeId, int>{2}};
  rule.preference[cluster.nodeId("a")] = 10;
  cluster.snapshot.shapes[cluster.task().shape].nodes = std::make_shared<NodeRule>(rule);

  CHECK(typeOf(plan(cluster), "resnet") == "T4");
}

TEST_CASE("shares of a GPU are a last resort for training, which is not grown onto them") {
  auto cluster = slowAndFast();
  cluster.snapshot.gpuTypes[typeId(cluster.snapshot, "A100")].shares = 4;
  const bool wholeAreTaken = GENERATE(false, true);
  cluster.foreignPod("a", Gpus{wholeAreTaken ? 4 : 2}).training("resnet", {1, 4}).stepSeconds(scales);
  const Planned planned = plan(cluster);

  CHECK(planned.nodesOf("resnet") == (wholeAreTaken ? Placement{{"b", 1}} : Placement{{"a", 2}}));
  CHECK(wholeAreTaken == (planned.of("resnet").reason.find("shared") != std::string::npos));
}

TEST_CASE("a gang gets shares of a GPU only if it can use nothing else") {
  auto cluster = slowAndFast();
  cluster.snapshot.gpuTypes[typeId(cluster.snapshot, "A100")].shares = 4;
  cluster.foreignPod("a", Gpus{4}).gang("mpi", 2);

  CHECK_THAT(plan(cluster).waitOf("mpi-0").message, Contains("1 with shared GPUs"));
  CHECK(plan(cluster.onlyOn({"b"})).workersOf("mpi") == 2);
}

TEST_CASE("a team takes back the type that it is guaranteed from one that is within its own share") {
  auto cluster = twoTeams(4);
  const bool elastic = GENERATE(true, false);
  addJob(cluster, "guest", {elastic ? 1 : 4, 4}, 5).on({"b", "b", "b", "b"}).job().team = {1};
  addJob(cluster, "owner", {elastic ? 1 : 4, 4}, 1.5);
  if (GENERATE(false, true)) cluster.on({"a", "a", "a", "a"});
  const Planned settled = settle(cluster.snapshot);

  CHECK(settled.nodesOf("owner") == Placement{{"b", 4}});
  CHECK(settled.nodesOf("guest") == Placement{{"a", 4}});
}

TEST_CASE("an idle guarantee of a type is lent only to work that can give it back") {
  auto cluster = twoTeams(3);
  const bool preemptible = GENERATE(true, false);
  limitTypes(cluster.gang("guest", 2).preemptible(preemptible), {"A100"});
  cluster.job().team = {1};
  const Planned planned = plan(cluster);

  CHECK(planned.workersOf("guest") == (preemptible ? 2 : 0));
  if (!preemptible) CHECK_THAT(planned.waitOf("guest-0").message, Contains("guaranteed to other teams"));
}

TEST_CASE("the check refuses a binding to a type that the job cannot use") {
  auto cluster = slowAndFast();
  Plan made = plan(cluster.gang("mpi", 2).onlyOn({"a"})).plan;
  limitTypes(cluster, {"A100"});

  CHECK(dropUnsafeActions(cluster.snapshot, {}, made).size() == 1);
  CHECK(made.actions.empty());
}
