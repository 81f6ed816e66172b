#include "test/fixture/curves.h"
#include "test/support/paths.h"
#include "text/file.h"

using namespace ebb::test;
using Catch::Contains;
namespace kinds = ebb::k8s::resources;

namespace {

void checkRefusal(const Outcome& outcome, const std::vector<std::string>& words) {
  INFO(outcome.err);
  CHECK(outcome.exitCode == 2);
  CHECK(outcome.out.empty());
  CHECK(std::ranges::count(outcome.err, '\n') == 1);
  for (const auto& word : words) CHECK_THAT(outcome.err, Contains(word));
}

bool logged(const Scenario& scenario, const std::string& word) {
  return ebb::text::readFile(scenario.ebb.logFile()).value_or("").find(word) != std::string::npos;
}

}  // namespace

CLUSTER_TEST("a bad annotation gives an Event, makes its job rigid, and harms no other job") {
  addNodes({{.name = "a", .gpus = 8}});
  startEbb();
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"batch-size", "2k"}, {"max-replicas", "99999999999999999999"}, {"step-seconds", "1=NaN,2=-1"}};
  for (const auto& [key, value] : mistakes) apply(elasticJob(key).annotate(key, value));
  apply(Workload::pod("typo").annotate("batchsize", "64"));
  apply(elasticJob("sound"));

  for (const auto& [key, value] : mistakes) {
    const bool told =
        eventually([&] { return hasEvent(key, {"Warning", "ebb.dev/" + key, value, "expected"}); });
    INFO(key << ": " << events(key));
    CHECK(told);
  }
  EVENTUALLY(hasEvent("typo", {"Warning", "ebb.dev/batchsize"}));
  EVENTUALLY(steadyAt("sound", 4));
  settle();
  for (const auto& [key, value] : mistakes) CHECK(steadyAt(key, 1));
  CHECK(running("typo") == 1);
}

CLUSTER_TEST("odd objects block nothing behind them") {
  addNodes({{.name = "a"}});
  startEbb();
  apply(Workload::pod("absurd").gpus(2000000000).request("memory", "7Ei"));
  apply(Workload::pod("essay").gpus(0).annotate("role", std::string(100000, 'x')));
  apply(Workload::pod("lonely").annotate("group", "crowd").annotate("group-size", "1000"));
  apply(elasticJob("upside-down").gpus(0).range(5, 2));
  apply(elasticJob("endless").gpus(0).range(1000000000, 2000000000));
  apply(elasticJob("sound"));

  EVENTUALLY(steadyAt("sound", 4));
  EVENTUALLY(hasEvent("essay", {"Warning", "ebb.dev/role"}));
  EVENTUALLY(hasEvent("upside-down", {"Warning", "min-replicas"}));
  settle();
  CHECK(pod("absurd").node.empty());
  CHECK(count(kinds::jobs, "endless") == 1);
}

TEST_CASE("a bad flag, setting, kubeconfig or manifest gives one line and exit code 2") {
  const ScratchFolder folder;
  // Nothing listens on this port, and it stays reserved.
  const ebb::sandbox::Port port;
  const auto kubeconfig = folder.write("kubeconfig", fmt::format(R"(current-context: c
contexts: [{{name: c, context: {{cluster: k}}}}]
clusters: [{{name: k, cluster: {{server: "https://{}"}}}}]
)",
                                                                 port.address()));
  const auto start = [&](const std::string& flag, const std::string& value) {
    return run({"timeout", "60", programPath("ebb"), "run", "--kubeconfig", kubeconfig, flag, value});
  };

  checkRefusal(start("--polcy", "ebb"), {"--polcy"});
  checkRefusal(start("--policy", "fastest"), {"--policy", "fastest", "optimus"});
  checkRefusal(start("--listen", "127.0.0.1:http-alt-99"), {"--listen", "http-alt-99"});
  checkRefusal(start("--config", folder.path("absent.yaml")), {"absent.yaml"});
  checkRefusal(start("--config", folder.write("key.yaml", "policy: ebb\nintervl: 5s\n")),
               {"key.yaml:2", "intervl"});
  checkRefusal(start("--config", folder.write("value.yaml", "interval: soon\n")),
               {"value.yaml:1", "interval", "soon"});
  checkRefusal(start("--kubeconfig", folder.write("broken", "clusters:\n  - name: [k\n")), {"broken:"});
  checkRefusal(start("--context", "elsewhere"), {"elsewhere"});

  const auto manifest = Workload::pod("odd").request("memory", "1 GB").manifest();
  checkRefusal(runEbb({"plan", "-f", folder.write("pod.yaml", manifest)}), {"pod.yaml:4", "memory", "1 GB"});
}

CLUSTER_TEST("a missing permission is named, and keeps ebb unready until it is granted") {
  expectsRefusals = true;
  addNodes({{.name = "a"}});
  apply(Workload::pod("waiting"));
  auto options = ebbOptions();
  options.kubeconfig = must(cluster.plane().kubeconfigFor(space, "default"));
  must(ebb.start(options));

  EVENTUALLY(logged(*this, R"(cannot list resource "nodes")"));
  EVENTUALLY(ebb.get("/readyz").status == 503);
  CHECK_THAT(ebb.get("/readyz").body, Contains("cannot list resource"));
  CHECK(ebb.get("/healthz").status == 200);

  kubectl(
      {"create", "clusterrolebinding", space, "--clusterrole=ebb", "--serviceaccount=" + space + ":default"});
  EVENTUALLY(ebb.get("/readyz").status == 200);
  EVENTUALLY(running("waiting") == 1);
}

TEST_CASE("an unreachable API server is named, and keeps ebb unready until it is back") {
  // The controllers of the shared cluster would be slow to recover, so this has a control plane of its own.
  auto plane = startControlPlane({.controllers = {}});
  if (!plane) return;
  ebb::sandbox::Cluster cluster{std::move(plane)};
  const auto account = must(installChart(cluster, sourcePath("manifests/ebb.yaml")));
  must(cluster.addNode({.name = "a"}));
  ebb::sandbox::EbbInstance early{cluster.plane().workspace()};
  ebb::sandbox::EbbInstance late{cluster.plane().workspace()};
  must(early.start({.program = programPath("ebb"), .kubeconfig = account}));
  must(early.waitUntilReady());

  cluster.plane().stopApiServer();
  must(late.start({.program = programPath("ebb"), .kubeconfig = account, .flags = {"--dry-run"}}));
  const std::string address = cluster.plane().server().substr(std::string_view{"https://"}.size());
  for (const auto* instance : {&early, &late}) {
    EVENTUALLY(ebb::sandbox::tailOf(instance->logFile()).find(address) != std::string::npos);
    EVENTUALLY(instance->get("/readyz").status == 503);
    CHECK(instance->get("/healthz").status == 200);
  }
  CHECK(late.process()->stop() == 0);

  must(cluster.plane().startApiServer());
  must(early.waitUntilReady());
  must(cluster.apply(Workload::pod("after").manifest()));
  EVENTUALLY(
      Object{cluster.plane().get("/api/v1/namespaces/default/pods/after").body}["spec"]["nodeName"].text() ==
      "a");
}
