#include "test/cluster/inference_rig.h"

using namespace ebb::test;
using namespace std::chrono_literals;
using Change = PodHistory::Change;
namespace kinds = ebb::k8s::resources;

namespace {

std::string budgetFor(const std::string& app, int minAvailable) {
  return fmt::format(
      "{{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {{name: {0}}}, "
      "spec: {{minAvailable: {1}, selector: {{matchLabels: {{app: {0}}}}}}}}}",
      app, minAvailable);
}

}  // namespace

CLUSTER_TEST("a service sleeps, lends, wakes and gets its GPUs back, and no Job counts a failure") {
  auto* monitoring = Monitoring::of(*this);
  if (monitoring == nullptr) return;
  const std::string server = GENERATE("vllm", "triton");
  const auto series = [&](const std::string& name, const std::string& first, const std::string& last) {
    return fmt::format(R"(ebb_inference_{}{{{}name="chat",namespace="{}"{}}})", name, first, space, last);
  };
  addNodes({{.name = "a"}, {.name = "pool", .pool = true}});
  startEbb(monitoring->settings("queuePerReplica: 1"));
  apply(service("chat", 4, 1, server));
  EVENTUALLY(metric(series("replicas", "", R"(,state="sleep")")) == 4);
  settle();
  CHECK(count(kinds::deployments, "chat") == 4);

  apply(borrower());
  EVENTUALLY(placement("train") == Placement{{"a", 4}, {"pool", 3}});
  EVENTUALLY(steadyAt("chat", 1));
  CHECK(hasCondition(kinds::deployments, "chat", "Available"));
  CHECK(get(kinds::deployments, "chat").annotation("ebb.dev/declared-replicas") == "4");
  EVENTUALLY(metric(series("lent_gpu_seconds_total", "", "")) > 0);
  settle();
  const auto quiet = writes();
  settle();
  CHECK(writes() == quiet);

  monitoring->servers.request(space + "/chat", 1h, 4);
  EVENTUALLY(steadyAt("chat", 4));
  EVENTUALLY(steadyAt("train", 4));
  CHECK(failures("train") == 0);
  CHECK(writes("pods/eviction").empty());
  CHECK(metric(series("starts_total", R"(kind="warm",)", "")) == 1);
  EVENTUALLY(metric(series("starts_total", R"(kind="cold",)", "")) == 7);
  CHECK(metric("ebb_inference_wakeup_seconds_count") == 7);
  CHECK(metric("ebb_inference_training_disturbed_total") >= 1);
}

CLUSTER_TEST("one request recalls no replica, and training is not put back on the node that it left") {
  auto* monitoring = Monitoring::of(*this);
  if (monitoring == nullptr) return;
  addNodes({{.name = "a"}, {.name = "pool", .pool = true}});
  startEbb(monitoring->settings("", "30s", "1h"));
  apply(service("chat", 4, 1));
  EVENTUALLY(steadyAt("chat", 4));
  apply(borrower());
  EVENTUALLY(steadyAt("train", 7));

  monitoring->servers.request(space + "/chat", 50ms);
  EVENTUALLY(steadyAt("train", 4));
  const auto bound = history.of(Change::bound).size();
  EVENTUALLY(metric(R"(ebb_node_protected{node="pool"})") == 0);
  settle();
  CHECK(history.of(Change::bound).size() == bound);
  CHECK(count(kinds::deployments, "chat") == 1);
  CHECK(metric("ebb_inference_closed_nodes") == 1);
}

CLUSTER_TEST("the replicas that say they sleep are the ones that go, and one returns when the rest wake") {
  addNodes({{.name = "a"}, {.name = "pool", .pool = true}});
  startEbb("inference: {loadWindow: 1h}\n", {"--protection", "gpu"});
  apply(service("chat", 4, 1));
  EVENTUALLY(steadyAt("chat", 4));
  const auto replicas = pods("chat");
  const std::string kept = replicas[GENERATE(0, 3)].meta.name;
  for (const auto& pod : replicas) {
    annotate(kinds::pods, pod.meta.name, "ebb.dev/inference-state",
             pod.meta.name == kept ? "protect" : "sleep");
  }
  apply(borrower());
  EVENTUALLY(steadyAt("train", 7));
  REQUIRE(steadyAt("chat", 1));
  CHECK(pods("chat").front().meta.name == kept);

  annotate(kinds::pods, kept, "ebb.dev/inference-state", "running");
  EVENTUALLY(steadyAt("chat", 2));
  EVENTUALLY(steadyAt("train", 6));
  settle();
  CHECK(count(kinds::deployments, "chat") == 2);
  CHECK(failures("train") == 0);

  ebb.kill();
  CHECK(runEbb({"release"}).exitCode == 0);
  CHECK(count(kinds::deployments, "chat") == 4);
}

CLUSTER_TEST("a service with a demand query is lent down to none, and its gateway's queue brings it back") {
  auto* monitoring = Monitoring::of(*this);
  if (monitoring == nullptr) return;
  addNodes({{.name = "a"}, {.name = "pool", .pool = true}});
  startEbb(monitoring->settings("sources: [dcgm], demandQuery: gateway_requests_waiting"));
  apply(service("chat", 4, 0, "dcgm"));
  EVENTUALLY(steadyAt("chat", 4));
  apply(borrower());
  EVENTUALLY(steadyAt("train", 8));
  CHECK(count(kinds::deployments, "chat") == 0);

  monitoring->servers.request(space + "/chat", 500ms);
  EVENTUALLY(monitoring->servers.answered(space + "/chat") == 1);
  CHECK(history.of(Change::bound, "chat").size() <= 4 + 2);
  CHECK(failures("train") == 0);
}

CLUSTER_TEST("inference takes another victim when a disruption budget refuses the first") {
  addNodes({{.name = "p", .gpus = 2, .pool = true}, {.name = "q", .gpus = 2, .pool = true}});
  startEbb();
  for (const std::string name : {"first", "second"}) {
    apply(borrower(name).range(2, 2));
    EVENTUALLY(steadyAt(name, 2));
  }
  const std::string guarded = GENERATE("first", "second");
  apply(budgetFor(guarded, 2));
  settle();

  apply(service("chat", 1, 1));
  EVENTUALLY(steadyAt("chat", 1));
  CHECK(history.of(Change::deleted, guarded).empty());
  CHECK(running(guarded == "first" ? "second" : "first") == 0);
  CHECK(failures("first") + failures("second") == 0);
}

CLUSTER_TEST("a service with lent replicas completes a rolling update, and its node can be drained") {
  auto* monitoring = Monitoring::of(*this);
  if (monitoring == nullptr) return;
  addNodes({{.name = "a"}, {.name = "p", .gpus = 2, .pool = true}, {.name = "q", .gpus = 2, .pool = true}});
  startEbb(monitoring->settings());
  apply(service("chat", 4, 1));
  apply(budgetFor("chat", 1));
  EVENTUALLY(steadyAt("chat", 4));
  apply(borrower());
  EVENTUALLY(steadyAt("train", 7));

  const std::string old = pods("chat").front().meta.name;
  kubectl({"set", "image", "deployment/chat", "main=trainer:2"});
  kubectl({"rollout", "status", "deployment/chat", "--timeout=90s"});
  EVENTUALLY((steadyAt("chat", 1) && steadyAt("train", 7)));
  CHECK(pods("chat").front().meta.name != old);

  const std::string node = pods("chat").front().node;
  kubectl({"drain", node, "--pod-selector=app=chat", "--timeout=90s"});
  CHECK_FALSE(placement("chat").contains(node));
  CHECK(running("chat") >= 1);
  CHECK(failures("train") == 0);
}

CLUSTER_TEST("a service with its own autoscaler is never resized, and gets GPUs back when it scales up") {
  auto* monitoring = Monitoring::of(*this);
  if (monitoring == nullptr) return;
  addNodes({{.name = "a"}, {.name = "pool", .pool = true}});
  apply(
      "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: chat}, spec: "
      "{maxReplicas: 4, "
      "scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: chat}}}");
  startEbb(monitoring->settings());
  apply(service("chat", 2, 1));
  EVENTUALLY(steadyAt("chat", 2));
  apply(borrower());
  EVENTUALLY(steadyAt("train", 6));
  settle();
  CHECK(count(kinds::deployments, "chat") == 2);

  kubectl({"scale", "deployment/chat", "--replicas=4"});
  EVENTUALLY(steadyAt("chat", 4));
  EVENTUALLY(steadyAt("train", 4));
  CHECK(history.of(Change::deleted, "chat").empty());
  CHECK(get(kinds::deployments, "chat").annotation("ebb.dev/set-replicas").empty());
  CHECK(failures("train") == 0);
}
