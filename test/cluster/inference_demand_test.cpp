#include <ctime>

#include "controller/observe/inference/stored_demand.h"
#include "test/cluster/inference_rig.h"
#include "test/fixture/operated.h"

using namespace ebb::test;
using namespace std::chrono_literals;
using Change = PodHistory::Change;
namespace kinds = ebb::k8s::resources;

namespace {

constexpr auto autoscaler =
    "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: chat}, "
    "spec: {maxReplicas: 4, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: chat}}}";

const std::vector<ebb::sandbox::NodeSpec> twoPoolNodes{
    {.name = "a"}, {.name = "p", .gpus = 2, .pool = true}, {.name = "q", .gpus = 2, .pool = true}};

/// The forecast smooths over six windows.
constexpr auto quickForecast = "loadWindow: 100ms, coldStart: 0s";

}  // namespace

CLUSTER_TEST("a service with a target lends replicas that are busy, and has them back before requests wait") {
  auto* monitoring = Monitoring::of(*this);
  if (monitoring == nullptr) return;
  addNodes(twoPoolNodes);
  startEbb(monitoring->settings(quickForecast));
  apply(service("chat", 4, 1).annotate("target-load", "3"));
  EVENTUALLY(steadyAt("chat", 4));
  monitoring->servers.balance(space + "/chat", 5);
  EVENTUALLY(metric(jobSeries("ebb_inference_wanted_replicas", "chat")) == 2);
  apply(borrower());
  EVENTUALLY((steadyAt("chat", 2) && steadyAt("train", 6)));
  CHECK(placement("chat").size() == 1);

  monitoring->servers.balance(space + "/chat", 11);
  EVENTUALLY((steadyAt("chat", 4) && steadyAt("train", 4)));
  CHECK(failures("train") == 0);
  monitoring->servers.balance(space + "/chat", 0);
}

CLUSTER_TEST("a LeaderWorkerSet with a target lends a group over two nodes, by the load on its leaders") {
  auto* monitoring = Monitoring::of(*this);
  if (monitoring == nullptr) return;
  const Operated sets{*this, ebb::sandbox::operators::leaderWorkerSets};
  addNodes({{.name = "a"}});
  for (const char* name : {"p", "q", "r", "s"}) addNodes({{.name = name, .gpus = 1, .pool = true}});
  startEbb(monitoring->settings(quickForecast));
  sets.create(
      "chat",
      fmt::format(
          "replicas: 2, leaderWorkerTemplate: {{size: 2, leaderTemplate: {}, workerTemplate: {}}}",
          service("chat", 1, 1).podTemplate(),
          Workload::deployment("shard", 1).podSpec("nodeSelector: {ebb.dev/pool: inference}").podTemplate()),
      "annotations: {ebb.dev/target-load: '3'}");
  EVENTUALLY((steadyAt("chat", 2) && steadyAt("shard", 2)));
  monitoring->servers.balance(space + "/chat", 2);
  EVENTUALLY(metric(jobSeries("ebb_inference_wanted_replicas", "chat")) == 1);
  apply(borrower());
  EVENTUALLY((steadyAt("chat", 1) && steadyAt("shard", 1) && steadyAt("train", 6)));

  monitoring->servers.balance(space + "/chat", 5);
  EVENTUALLY((steadyAt("chat", 2) && steadyAt("shard", 2) && steadyAt("train", 4)));
  CHECK(failures("train") == 0);
  monitoring->servers.balance(space + "/chat", 0);
}

CLUSTER_TEST("a recall is withdrawn when the requests have gone before a GPU is free") {
  auto* monitoring = Monitoring::of(*this);
  if (monitoring == nullptr) return;
  addNodes({{.name = "a"}, {.name = "pool", .pool = true}});
  startEbb(monitoring->settings("queuePerReplica: 1, loadWindow: 100ms"), {"--protection", "gpu"});
  apply(service("chat", 4, 1));
  EVENTUALLY(steadyAt("chat", 4));
  apply(elasticJob("train")
            .annotate("restart-seconds", "1")
            .annotate("sandbox.ebb.dev/stop-seconds", "600")
            .podSpec("terminationGracePeriodSeconds: 600"));
  EVENTUALLY((steadyAt("chat", 1) && steadyAt("train", 7)));

  monitoring->servers.request(space + "/chat", 1h, 4);
  EVENTUALLY(count(kinds::deployments, "chat") == 4);
  const auto drained = [&] {
    monitoring->servers.finishRequests(space + "/chat");
    return monitoring->servers.answered(space + "/chat") == 4;
  };
  EVENTUALLY(drained());
  EVENTUALLY(steadyAt("chat", 1));
  CHECK(history.of(Change::bound, "chat").size() == 4);
}

CLUSTER_TEST("a node stays closed to training through a restart of ebb") {
  auto* monitoring = Monitoring::of(*this);
  if (monitoring == nullptr) return;
  addNodes({{.name = "a"}, {.name = "pool", .pool = true}});
  const std::string settings = monitoring->settings("", "30s", "1h");
  startEbb(settings);
  apply(service("chat", 1, 1));
  apply(borrower());
  EVENTUALLY((steadyAt("chat", 1) && steadyAt("train", 7)));
  monitoring->servers.request(space + "/chat", 50ms);
  EVENTUALLY(steadyAt("train", 4));
  EVENTUALLY(metric(R"(ebb_node_protected{node="pool"})") == 0);
  settle();

  startEbb(settings);
  settle();
  CHECK(metric("ebb_inference_closed_nodes") == 1);
  CHECK(steadyAt("train", 4));
  ebb.kill();
  CHECK(runEbb({"release"}).exitCode == 0);
  CHECK(get(kinds::deployments, "chat").annotation("ebb.dev/demand").empty());
}

CLUSTER_TEST("GPUs are cleared for an autoscaler's daily scale-up, whose pods then move nobody") {
  addNodes(twoPoolNodes);
  apply(autoscaler);
  startEbb();
  apply(service("chat", 2, 1));
  EVENTUALLY(steadyAt("chat", 2));
  apply(borrower());
  EVENTUALLY(steadyAt("train", 6));

  // As an earlier run would have stored it: two more replicas, in ten minutes or so.
  ebb.kill();
  using ebb::optimizer::DailyPattern;
  DailyPattern::Rises rises(DailyPattern::slots, 0.0);
  rises[static_cast<std::size_t>(std::time(nullptr) / 300 + 2) % rises.size()] = 2;
  annotate(kinds::deployments, "chat", "ebb.dev/demand",
           ebb::controller::formatDemand({.countRises = rises}));
  startEbb("inference: {clearAhead: 15m}\n");
  EVENTUALLY(steadyAt("train", 4));
  CHECK(steadyAt("chat", 2));

  const auto deleted = history.of(Change::deleted).size();
  kubectl({"scale", "deployment/chat", "--replicas=4"});
  EVENTUALLY(steadyAt("chat", 4));
  CHECK(history.of(Change::deleted).size() == deleted);
  CHECK(get(kinds::deployments, "chat").annotation("ebb.dev/set-replicas").empty());
}

CLUSTER_TEST("an autoscaler is told how many replicas ebb would keep, and ebb leaves the count to it") {
  auto* monitoring = Monitoring::of(*this);
  if (monitoring == nullptr) return;
  addNodes(twoPoolNodes);
  apply(autoscaler);
  startEbb(monitoring->settings(quickForecast));
  apply(service("chat", 3, 1).annotate("target-load", "2"));
  apply(borrower());
  EVENTUALLY(steadyAt("chat", 3));
  for (const int wanted : {1, 4}) {
    monitoring->servers.balance(space + "/chat", 2 * wanted - 1);
    EVENTUALLY(metric(jobSeries("ebb_inference_wanted_replicas", "chat")) == wanted);
  }
  CHECK(count(kinds::deployments, "chat") == 3);
  monitoring->servers.balance(space + "/chat", 0);
}
