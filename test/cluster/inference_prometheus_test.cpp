#include <algorithm>

#include "controller/observe/inference/reading.h"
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
  const ebb::sandbox::PageServer gate{[](const ebb::sandbox::PageRequest& request) {
    if (request.header("Authorization") != "Bearer second") return ebb::sandbox::HttpReply{401, "who?"};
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

TEST_CASE("a real Prometheus gives each pod's own activity, however it is scraped and labelled") {
  using namespace ebb::controller;
  if (!programOrSkip("prometheus")) return;
  const auto vllm = exporting(R"(vllm:request_success_total 5
vllm:num_requests_running{engine="0"} 0.25
vllm:num_requests_waiting{engine="0"} 3
vllm:num_requests_waiting{engine="1"} 1
)");
  const auto triton = exporting(R"(nv_inference_request_success{namespace="models",model="a"} 5
nv_inference_request_failure{namespace="models",model="a"} 2
nv_gpu_utilization{gpu_uuid="GPU-0"} 0.8
nv_gpu_utilization{gpu_uuid="GPU-1"} 0
)");
  std::string gpus;
  for (int gpu = 0; gpu < 8; ++gpu)
    gpus += fmt::format("DCGM_FI_DEV_GPU_UTIL{{gpu=\"{}\",namespace=\"serving\",pod=\"wide\"}} 10\n", gpu);
  const auto dcgm = exporting(gpus);
  const auto gateway = exporting("waiting{namespace=\"serving\",name=\"chat\"} 2\n");
  const auto workspace = must(ebb::sandbox::Workspace::create());
  ebb::sandbox::Prometheus prometheus{
      *workspace,
      {.target = triton.address(),
       .jobs = {scrapeOf(vllm, "pods", "serving", "chat"), scrapeOf(vllm, "services", "serving", "chat"),
                scrapeOf(triton, "triton", "serving", "rank"), scrapeOf(dcgm, "dcgm", "gpu-operator", "dcgm"),
                scrapeOf(gateway, "gateway", "serving", "front"),
                scrapeOf(gateway, "again", "serving", "front")}}};
  must(prometheus.start());
  InferenceSettings settings;
  must(readSections("{sources: [vllm, triton, dcgm], demandQuery: waiting}", "settings",
                    [&](const Section& root) { readInferenceSettings(root, settings); }));
  const PrometheusClient client{
      {.endpoint = {.server = prometheus.url(), .tellsTime = false}, .timeout = 30s}};
  EVENTUALLY(client.instant("up == 1").value_or(std::vector<Series>{}).size() == 7);

  Reading reading{settings, client.instant(activityQuery(settings)), {}};
  CHECK(reading.ofPod("serving/chat").value().queue == 4);
  CHECK(reading.ofPod("serving/chat").value().load == 0.25);
  CHECK(reading.ofPod("serving/wide").value().load.value() == Approx(0.1));
  CHECK(reading.ofPod("serving/rank").value().load.value() == Approx(0.4));
  CHECK(reading.ofPod("serving/rank").value().requests == 7);
  CHECK(reading.ofService("serving/chat").value().queue == 2);

  const auto interval = [&] {
    reading = Reading{settings, client.instant(activityQuery(settings)), {}, &reading};
    return reading.ofPod("serving/wide").value().interval.count();
  };
  EVENTUALLY(interval() == Approx(0.2).margin(0.1));
}

CLUSTER_TEST("a Triton replica stays awake through a request that outlasts the protect time") {
  auto* monitoring = Monitoring::of(*this);
  if (monitoring == nullptr) return;
  addNodes({{.name = "pool", .pool = true}});
  startEbb(monitoring->settings());
  apply(service("chat", 1, 1, "triton"));
  EVENTUALLY(sleepers(pods("chat")) == 1);

  monitoring->servers.request(space + "/chat", 1h);
  EVENTUALLY(sleepers(pods("chat")) == 0);
  // This one measures out a protect time.
  apply(service("idle", 1, 1, "triton"));
  EVENTUALLY(sleepers(pods("idle")) == 1);
  CHECK(sleepers(pods("chat")) == 0);
  monitoring->servers.finishRequests(space + "/chat");
  EVENTUALLY(sleepers(pods("chat")) == 1);
}

CLUSTER_TEST("what a pod exports about another namespace's service recalls nothing and stops no training") {
  auto* monitoring = Monitoring::of(*this);
  if (monitoring == nullptr) return;
  addNodes({{.name = "a"}, {.name = "pool", .pool = true}});
  const std::string more = "sources: [vllm, triton, dcgm], demandQuery: gateway_requests_waiting";
  startEbb(monitoring->settings(more));
  apply(service("chat", 4, 1));
  EVENTUALLY(steadyAt("chat", 4));
  apply(borrower());
  EVENTUALLY((steadyAt("train", 7) && sleepers(pods("chat")) == 1));

  std::string page;
  for (const char* name : {"vllm:num_requests_waiting", "nv_inference_pending_request_count",
                           "DCGM_FI_DEV_GPU_UTIL", "gateway_requests_waiting"}) {
    for (const char* prefix : {"", "exported_"}) {
      page += fmt::format("{0}{{{1}namespace=\"{2}\",{1}pod=\"{3}\",name=\"chat\",spelling=\"{1}\"}} 100\n",
                          name, prefix, space, pods("chat").at(0).meta.name);
    }
  }
  const auto tenant = exporting(page);
  ebb::sandbox::Prometheus prometheus{
      *monitoring->workspace,
      {.target = monitoring->servers.address(), .jobs = {scrapeOf(tenant, "pods", "tenant", "loud")}}};
  must(prometheus.start());
  const auto settings = [&](const std::string& exporters) {
    return fmt::format(
        "prometheus: {{url: '{}', timeout: 30s}}\ninference: {{pollInterval: 100ms, {}, {}}}\n",
        prometheus.url(), more, exporters);
  };
  const auto deleted = history.of(Change::deleted).size();
  startEbb(settings(""));
  EVENTUALLY(ebb::sandbox::tailOf(ebb.logFile()).find("ignoring what pods in \"tenant\"") !=
             std::string::npos);
  settle();
  CHECK(count(kinds::deployments, "chat") == 1);
  CHECK(history.of(Change::deleted).size() == deleted);

  // The same series do recall, from a namespace that the administrator names.
  startEbb(settings("exporterNamespaces: [tenant]"));
  EVENTUALLY(steadyAt("chat", 4));
}
