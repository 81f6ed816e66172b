#include <algorithm>

#include "sandbox/programs.h"
#include "test/cluster/inference_rig.h"

using namespace ebb::test;
using namespace std::chrono_literals;
using Change = PodHistory::Change;
using Export = ebb::sandbox::InferenceServers::Export;
namespace kinds = ebb::k8s::resources;

namespace {

std::string unseen(const std::string& reason) {
  return fmt::format(R"(ebb_inference_unseen{{reason="{}"}})", reason);
}

std::ptrdiff_t sleepers(const std::vector<PodState>& pods) {
  return std::ranges::count_if(
      pods, [](const PodState& pod) { return pod.meta.annotations.contains("ebb.dev/asleep-since"); });
}

}  // namespace

CLUSTER_TEST("when Prometheus fails nothing more is lent, what was lent returns, and a metric says why") {
  auto* monitoring = Monitoring::of(*this);
  if (monitoring == nullptr) return;
  const std::string reason = GENERATE("timeout", "empty", "stale", "invalid", "unreachable");
  CAPTURE(reason);
  addNodes({{.name = "a"}, {.name = "pool", .pool = true}});
  startEbb(monitoring->settings("staleAfter: 3s, gracePeriod: 3s", "2s"));
  apply(service("chat", 4, 1));
  EVENTUALLY(steadyAt("chat", 4));
  apply(borrower().range(1, 5));
  EVENTUALLY((steadyAt("train", 5) && steadyAt("chat", 3)));

  if (reason == "timeout") monitoring->prometheus.process()->signal(SIGSTOP);
  if (reason == "empty") monitoring->servers.setExport(Export::nothing);
  if (reason == "stale") monitoring->servers.setExport(Export::frozen);
  if (reason == "invalid") monitoring->servers.setExport(Export::notANumber);
  if (reason == "unreachable") monitoring->prometheus.kill();
  EVENTUALLY(metric(unseen(reason)) >= 3);
  const auto lent = history.of(Change::deleted, "chat").size();
  annotate(kinds::jobs, "train", "ebb.dev/max-replicas", "8");
  EVENTUALLY((steadyAt("chat", 4) && steadyAt("train", 4)));
  CHECK(history.of(Change::deleted, "chat").size() == lent);
  EVENTUALLY(sleepers(pods("chat")) == 0);

  monitoring->repair();
  EVENTUALLY(steadyAt("chat", 1));
  EVENTUALLY(metric(unseen(reason)) == 0);
  CHECK(failures("train") == 0);
}

CLUSTER_TEST("a counter that is reset wakes its replica") {
  auto* monitoring = Monitoring::of(*this);
  if (monitoring == nullptr) return;
  addNodes({{.name = "pool", .pool = true}});
  startEbb(monitoring->settings());
  apply(service("chat", 1, 1));
  const std::string warmStarts =
      fmt::format(R"(ebb_inference_starts_total{{kind="warm",name="chat",namespace="{}"}})", space);
  EVENTUALLY(sleepers(pods("chat")) == 1);
  monitoring->servers.request(space + "/chat", 10ms);
  EVENTUALLY(metric(warmStarts) == 1);
  EVENTUALLY(metric(fmt::format(R"(ebb_inference_replicas{{name="chat",namespace="{}",state="sleep"}})",
                                space)) == 1);
  monitoring->servers.resetCounters();
  EVENTUALLY(metric(warmStarts) == 2);
}

CLUSTER_TEST("a restart of ebb disturbs no training, and nothing newly sleeps before a full protect time") {
  auto* monitoring = Monitoring::of(*this);
  if (monitoring == nullptr) return;
  addNodes({{.name = "a"}, {.name = "pool", .pool = true}});
  startEbb(monitoring->settings());
  apply(service("chat", 4, 1));
  EVENTUALLY(steadyAt("chat", 4));
  apply(borrower());
  EVENTUALLY((steadyAt("train", 7) && sleepers(pods("chat")) == 1));
  ebb.kill();
  const auto deleted = history.of(Change::deleted).size();

  addNodes({{.name = "other", .gpus = 1, .pool = true}});
  apply(Workload::pod("idle")
            .annotate("role", "inference")
            .annotate("sandbox.ebb.dev/server", "vllm")
            .placedOn("other"));
  EVENTUALLY(pod("idle").ready);
  // A replica with no hits would sleep at once, but ebb cannot know that this one had none.
  startEbb(fmt::format(
      "prometheus: {{url: '{}'}}\ninference: {{pollInterval: 100ms, protectTime: 0s, maxProtectTime: 1h}}\n",
      monitoring->prometheus.url()));
  settle();
  EVENTUALLY(metric(unseen("missing")) == 0);
  settle();
  CHECK(history.of(Change::deleted).size() == deleted);
  CHECK(steadyAt("train", 7));
  CHECK(count(kinds::deployments, "chat") == 1);
  CHECK(metric(R"(ebb_node_protected{node="other"})") == 1);
}

CLUSTER_TEST("Prometheus is reached over TLS, and only with its authority's certificate") {
  auto* monitoring = Monitoring::of(*this);
  if (monitoring == nullptr) return;
  const auto& workspace = *monitoring->workspace;
  const std::string cert = workspace.uniquePath("cert");
  const std::string key = workspace.uniquePath("key");
  must(workspace.run({must(ebb::sandbox::findProgram("openssl")), "req", "-x509", "-newkey", "ec", "-pkeyopt",
                      "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=prometheus", "-addext",
                      "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert}));
  ebb::sandbox::Prometheus secure{
      workspace, {.target = monitoring->servers.address(), .certFile = cert, .keyFile = key}};
  must(secure.start());
  addNodes({{.name = "pool", .pool = true}});
  const auto settings = [&](const std::string& more) {
    return fmt::format(
        "prometheus: {{url: '{}', {}}}\n"
        "inference: {{pollInterval: 100ms, protectTime: 1s, maxProtectTime: 1s, sources: [], "
        "queries: [{{requests: 'sum by (namespace, pod) (vllm:request_success_total) # my own'}}]}}\n",
        secure.url(), more);
  };
  startEbb(settings(""));
  apply(service("chat", 1, 1));
  EVENTUALLY(metric(unseen("tls")) == 1);
  startEbb(settings("caFile: " + cert));
  EVENTUALLY(sleepers(pods("chat")) == 1);
}

CLUSTER_TEST("the bearer token is sent, and read again when it changes") {
  const ebb::sandbox::PageServer gate{[](const std::string& authorization) {
    if (authorization != "Bearer second") return ebb::sandbox::HttpReply{401, "who?"};
    return ebb::sandbox::HttpReply{200, R"({"status":"success","data":{"resultType":"vector","result":[]}})"};
  }};
  const auto& workspace = cluster.plane().workspace();
  const std::string token = must(workspace.write("prometheus-token", "first\n"));
  addNodes({{.name = "pool", .pool = true}});
  startEbb(
      fmt::format("prometheus: {{url: 'http://{}', tokenFile: {}}}\ninference: {{pollInterval: 100ms}}\n",
                  gate.address(), token));
  apply(service("chat", 1, 1));
  EVENTUALLY(metric(unseen("credentials")) == 1);
  must(workspace.write("prometheus-token", "second\n"));
  EVENTUALLY(metric(unseen("empty")) == 1);
}
