#pragma once

#include <csignal>

#include "sandbox/inference_servers.h"
#include "sandbox/prometheus.h"
#include "test/fixture/curves.h"

namespace ebb::test {

/// Simulated servers with a real Prometheus scraping them. Prometheus takes seconds to start, so the
/// scenarios of a program share one.
struct Monitoring {
  /// In good order, and serving this scenario's pods. Null, and the test is skipped, without Prometheus.
  static Monitoring* of(Scenario& scenario) {
    if (!programOrSkip("prometheus")) return nullptr;
    static Monitoring shared;
    shared.repair();
    scenario.kubelet.addRuntime(shared.servers.runtime());
    return &shared;
  }

  void repair() {
    servers.setExport(sandbox::InferenceServers::Export::normal);
    if (prometheus.process() == nullptr) must(prometheus.start());
    prometheus.process()->signal(SIGCONT);
  }

  /// Settings under which an idle replica sleeps in a second. `more` are members of the `inference` map.
  std::string settings(const std::string& more = "", const std::string& timeout = "30s",
                       const std::string& hold = "1s") const {
    return fmt::format(
        "prometheus: {{url: '{0}', timeout: {1}}}\n"
        "inference: {{pollInterval: 100ms, protectTime: 1s, maxProtectTime: 1s, holdTime: {2}, maxHoldTime: "
        "{2}, {3}}}\n",
        prometheus.url(), timeout, hold, more);
  }

  std::unique_ptr<sandbox::Workspace> workspace = must(sandbox::Workspace::create());
  sandbox::InferenceServers servers;
  sandbox::Prometheus prometheus{*workspace, {.target = servers.address()}};
};

/// A page of metrics that never changes.
inline sandbox::PageServer exporting(const std::string& page) {
  return sandbox::PageServer{[page](const sandbox::PageRequest&) { return sandbox::HttpReply{200, page}; }};
}

/// Scrapes a pod as a PodMonitor does: the target's labels win over the pod's own.
inline std::string scrapeOf(const sandbox::PageServer& server, const std::string& job,
                            const std::string& space, const std::string& pod) {
  return fmt::format(
      "{{job_name: {}, static_configs: [{{targets: ['{}'], labels: {{namespace: {}, pod: {}}}}}]}}", job,
      server.address(), space, pod);
}

/// A Deployment of simulated servers in the inference pool.
inline Workload service(const std::string& name, int replicas, int minWarm,
                        const std::string& server = "vllm") {
  return Workload::deployment(name, replicas)
      .annotate("role", "inference")
      .annotate("min-warm-replicas", std::to_string(minWarm))
      .annotate("sandbox.ebb.dev/server", server)
      .podSpec("nodeSelector: {ebb.dev/pool: inference}");
}

/// Its restarts are cheap, so that it borrows again at once after a service has woken.
inline Workload borrower(const std::string& name = "train") {
  return slowToStop(elasticJob(name)).annotate("restart-seconds", "1");
}

}  // namespace ebb::test
