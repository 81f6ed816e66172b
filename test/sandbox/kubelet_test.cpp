#include "test/fixture/scenario.h"

using namespace ebb;
using namespace ebb::test;
namespace kinds = k8s::resources;

namespace {

std::string containerStatus(const Scenario& scenario, const std::string& pod) {
  const auto object = scenario.get(kinds::pods, pod);
  return object["status"]["containerStatuses"].dump();
}

}  // namespace

CLUSTER_TEST("a kubelet rejects a pod that does not fit, and names the resource") {
  expectsRefusals = true;
  addNodes({{.name = "a", .gpus = 2, .cpu = "4", .memory = "1Gi"}});
  apply(Workload::pod("first").gpus(2).request("cpu", "3500m").placedOn("a"));
  EVENTUALLY(pod("first").ready);

  apply(Workload::pod("gpu").placedOn("a"));
  apply(Workload::pod("cpu").gpus(0).request("cpu", "0.6").placedOn("a"));
  apply(Workload::pod("init").gpus(0).placedOn("a").podSpec(
      "initContainers: [{name: load, image: loader, resources: {requests: {memory: 1074M}}}]"));
  apply(Workload::pod("elsewhere").gpus(0).placedOn("a").podSpec("nodeSelector: {zone: b}"));
  apply(Workload::pod("fits").gpus(0).request("cpu", "500m").request("memory", "1024Mi").placedOn("a"));

  EVENTUALLY(pod("fits").ready);
  CHECK(pod("gpu").phase == "Failed");
  CHECK(pod("gpu").reason == "OutOfnvidia.com/gpu");
  CHECK(pod("cpu").reason == "OutOfcpu");
  CHECK(pod("init").reason == "OutOfmemory");
  CHECK(pod("elsewhere").reason == "NodeAffinity");
}

CLUSTER_TEST("a terminating pod holds its GPU until it is gone") {
  expectsRefusals = true;
  addNodes({{.name = "a", .gpus = 1}});
  apply(Workload::pod("old").placedOn("a"));
  EVENTUALLY(pod("old").ready);

  kubelet.holdTermination(true, space + "/old");
  remove(kinds::pods, "old");
  apply(Workload::pod("early").placedOn("a"));
  EVENTUALLY(pod("early").reason == "OutOfnvidia.com/gpu");

  kubelet.holdTermination(false, space + "/old");
  EVENTUALLY(pods("old").empty());
  apply(Workload::pod("late").placedOn("a"));
  EVENTUALLY(pod("late").ready);
}

CLUSTER_TEST("a deleted pod reaches a terminal phase, and is killed if it outlasts its grace period") {
  addNodes({{.name = "a"}});
  apply(Workload::pod("polite").placedOn("a").annotate("sandbox.ebb.dev/stop-exit-code", "0"));
  apply(Workload::pod("deaf")
            .placedOn("a")
            .annotate("sandbox.ebb.dev/stop-seconds", "1000")
            .podSpec("terminationGracePeriodSeconds: 1"));
  for (const auto* name : {"polite", "deaf"}) {
    EVENTUALLY(pod(name).ready);
    patch(kinds::pods, name, "metadata: {finalizers: [example.com/keep]}");
    remove(kinds::pods, name);
  }

  EVENTUALLY(pod("polite").phase == "Succeeded");
  EVENTUALLY(pod("deaf").phase == "Failed");
  CHECK_THAT(containerStatus(*this, "deaf"), Catch::Contains(R"("exitCode":137)"));
  for (const auto* name : {"polite", "deaf"}) patch(kinds::pods, name, "metadata: {finalizers: null}");
  EVENTUALLY(pods().empty());
}

CLUSTER_TEST("the real controllers see pods succeed, fail, restart and become available") {
  addNodes({{.name = "a", .gpus = 8}});
  apply(Workload::indexedJob("short", 2).placedOn("a").annotate("sandbox.ebb.dev/job-seconds", "0.2"));
  apply(Workload::indexedJob("broken", 1).placedOn("a").spec("backoffLimit: 0"));
  apply(Workload::deployment("service", 1).placedOn("a"));
  EVENTUALLY(hasCondition(kinds::deployments, "service", "Available"));
  EVENTUALLY(running("broken") == 1);

  finish("broken", {0}, 1);
  finish("service", {}, 3);
  const std::string server = pods("service").at(0).meta.name;
  EVENTUALLY(containerStatus(*this, server).find(R"("restartCount":1)") != std::string::npos);
  CHECK_THAT(containerStatus(*this, server), Catch::Contains(R"("exitCode":3)"));
  EVENTUALLY(pod(server).ready);
  EVENTUALLY(hasCondition(kinds::jobs, "broken", "Failed"));
  EVENTUALLY(hasCondition(kinds::jobs, "short", "Complete"));
}

CLUSTER_TEST("a node can gain GPUs, and starts nothing while it is unreachable") {
  addNodes({{.name = "a", .gpus = 1}, {.name = "b"}});
  must(cluster.setGpus("a", 2));
  apply(Workload::pod("pair").gpus(2).placedOn("a"));
  EVENTUALLY(pod("pair").ready);

  must(cluster.setReachable("b", false));
  // Nodes are watched in order, so a pod on a newer node shows that the kubelet has heard.
  addNodes({{.name = "c"}});
  apply(Workload::pod("witness").placedOn("c"));
  EVENTUALLY(pod("witness").ready);
  apply(Workload::pod("stranded").placedOn("b"));
  apply(Workload::pod("later").placedOn("c"));
  EVENTUALLY(pod("later").ready);
  CHECK(pod("stranded").phase == "Pending");

  must(cluster.setReachable("b", true));
  EVENTUALLY(pod("stranded").ready);
}

CLUSTER_TEST("an added runtime decides what runs in the pods that it takes") {
  struct Quitter : sandbox::Container {
    State poll(const sandbox::Pod&, sandbox::Clock::time_point) override { return {.exitCode = 7}; }
    void terminate(sandbox::Clock::time_point) override {}
  };
  kubelet.addRuntime([](const sandbox::Pod& pod, auto) {
    return pod.meta.name == "taken" ? std::make_unique<Quitter>() : nullptr;
  });
  addNodes({{.name = "a"}});
  apply(Workload::pod("taken").placedOn("a"));
  apply(Workload::pod("left").placedOn("a"));

  EVENTUALLY(pod("left").ready);
  EVENTUALLY(pod("taken").phase == "Failed");
  CHECK_THAT(containerStatus(*this, "taken"), Catch::Contains(R"("exitCode":7)"));
}
