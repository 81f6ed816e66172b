// ebb's share of a wake-up, on a real API server. A service is lent down to none and called back, over and
// over.
//
// The first part runs from the Prometheus reply that first shows a queue to ebb's first write, and the second
// from the GPU being free, with the new pod there, to the binding. Writes are timed as a watch delivers them,
// so each part includes the API server's own time.

#include <algorithm>
#include <atomic>
#include <mutex>

#include "bench/live/latency.h"
#include "bench/live/parts.h"
#include "k8s/informer.h"
#include "k8s/objects.h"
#include "sandbox/ebb_instance.h"
#include "sandbox/page_server.h"

namespace ebb::bench {
namespace {

using namespace sandbox;

constexpr int wakeUpsInRun = 100;

/// Without protect times, holds or prices, the replica is lent again in the first cycle with no queue.
constexpr auto settings = R"(interval: 1s
prometheus: {{url: "http://{}"}}
inference: {{pollInterval: 50ms, demandQuery: waiting, protectTime: 0s, maxProtectTime: 0s, holdTime: 0s,
            coldStartWeight: 0}}
)";

constexpr auto workloads = R"(
apiVersion: apps/v1
kind: Deployment
metadata: {name: chat}
spec:
  replicas: 1
  selector: {matchLabels: {app: chat}}
  template:
    metadata:
      labels: {app: chat}
      annotations: {ebb.dev/role: inference, ebb.dev/min-warm-replicas: "0"}
    spec:
      schedulerName: ebb
      containers: [{name: main, image: server, resources: {limits: {nvidia.com/gpu: 1}}}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: train}
spec:
  completionMode: Indexed
  parallelism: 1
  completions: 1
  template:
    metadata:
      labels: {app: train}
      annotations: {ebb.dev/max-replicas: "4", ebb.dev/step-seconds: "1=4,2=2,4=1", ebb.dev/restart-seconds: "0.1",
                    sandbox.ebb.dev/stop-seconds: "0.1"}
    spec:
      schedulerName: ebb
      restartPolicy: Never
      containers: [{name: main, image: trainer, resources: {limits: {nvidia.com/gpu: 1}}}]
)";

/// The moments of one wake-up.
struct Moments {
  std::optional<Clock::time_point> demand;
  std::optional<Clock::time_point> firstWrite;
  std::optional<Clock::time_point> podCreated;
  std::optional<Clock::time_point> gpuFree;
  std::optional<Clock::time_point> bound;
  std::optional<Clock::time_point> ready;
};

class Stopwatch {
 public:
  void note(std::optional<Clock::time_point> Moments::* moment) {
    const std::scoped_lock lock{mutex_};
    if (!(moments_.*moment) && (moments_.demand || moment == &Moments::demand))
      moments_.*moment = Clock::now();
  }
  Moments read() {
    const std::scoped_lock lock{mutex_};
    return moments_;
  }
  void reset() {
    const std::scoped_lock lock{mutex_};
    moments_ = {};
  }

 private:
  std::mutex mutex_;
  Moments moments_;
};

class Bench {
 public:
  Result<> run(Scoreboard& board) {
    if (auto started = start(); !started) return started;
    std::vector<Latencies> first(board.runs);
    std::vector<Latencies> second(board.runs);
    std::vector<Latencies> total(board.runs);
    for (int i = 0; i < board.runs; ++i) {
      while (std::ssize(total[i]) < wakeUpsInRun) {
        const Moments moments = must(wake());
        first[i].emplace_back(*moments.firstWrite - *moments.demand);
        second[i].emplace_back(*moments.bound - std::max(*moments.gpuFree, *moments.podCreated));
        total[i].push_back(first[i].back() + second[i].back());
      }
    }
    scoreLatencies(board, "demand to first write", first);
    scoreLatencies(board, "free GPU to binding", second);
    scoreLatencies(board, "ebb's share", total);
    return {};
  }

 private:
  Result<> start() {
    const auto kubeconfig = installChart(cluster_, EBB_SOURCE_DIR "/manifests/ebb.yaml");
    if (!kubeconfig) return failure(kubeconfig);
    return cluster_.addNode({.name = "pool", .pool = true})
        .and_then([&] { return cluster_.apply(workloads); })
        .and_then([&] {
          return ebb_.start({EBB_PROGRAM,
                             *kubeconfig,
                             fmt::format(settings, prometheus_.address()),
                             {"--protection", "gpu"}});
        })
        .and_then([&] { return ebb_.waitUntilReady(); });
  }

  Result<Moments> wake() {
    const auto lent = [&] {
      const auto pods = k8s::list<k8s::Pod>(cluster_.client(), k8s::resources::pods, {.ns = "default"});
      return pods && pods->size() == 4 && std::ranges::all_of(*pods, [](const auto& pod) {
               return pod->meta.labels["app"] == "train" && pod->status.ready && !pod->terminating();
             });
    };
    if (!waitUntil(lent)) return fail("the GPU was not lent. ebb's log ends:\n{}", tailOf(ebb_.logFile()));
    stopwatch_.reset();
    waiting_ = true;
    const bool woke = waitUntil([&] {
      const Moments moments = stopwatch_.read();
      return moments.ready && moments.firstWrite && moments.gpuFree;
    });
    waiting_ = false;
    if (!woke) return fail("the service did not wake. ebb's log ends:\n{}", tailOf(ebb_.logFile()));
    return stopwatch_.read();
  }

  HttpReply answer() {
    const bool waiting = waiting_;
    if (waiting) stopwatch_.note(&Moments::demand);
    const auto series = [](std::string_view signal, std::string_view label, std::string_view name,
                           int value) {
      return fmt::format(
          R"({{"metric":{{"ebb_signal":"{}","namespace":"default","{}":"{}"}},"value":[0,"{}"]}})", signal,
          label, name, value);
    };
    const std::scoped_lock lock{replicaMutex_};
    return {200, fmt::format(R"({{"status":"success","data":{{"resultType":"vector","result":[{},{}]}}}})",
                             series("service/queue", "name", "chat", waiting ? 1 : 0),
                             series("0/load", "pod", replica_, 0))};
  }

  void see(const k8s::Pod& pod) {
    if (pod.meta.labels["app"] != "chat") return;
    stopwatch_.note(&Moments::podCreated);
    const std::scoped_lock lock{replicaMutex_};
    replica_ = pod.meta.name;
    if (!pod.nodeName.empty()) stopwatch_.note(&Moments::bound);
    if (pod.status.ready) stopwatch_.note(&Moments::ready);
  }

  Cluster cluster_{must(ControlPlane::start())};
  Stopwatch stopwatch_;
  std::atomic<bool> waiting_ = false;
  std::mutex replicaMutex_;
  std::string replica_;
  /// Stands in for Prometheus, so that the moment of its reply is known.
  PageServer prometheus_{[this](const auto&) { return answer(); }};
  EbbInstance ebb_{cluster_.plane().workspace()};
  k8s::Informer pods_{
      cluster_.client(), k8s::resources::pods,
      k8s::InformerHandler<k8s::Pod>{.upsert =
                                         [this](const auto& pod) {
                                           see(*pod);
                                           if (pod->finished()) stopwatch_.note(&Moments::gpuFree);
                                         },
                                     .remove = [this](const auto&) { stopwatch_.note(&Moments::gpuFree); }}};
  k8s::Informer deployments_{cluster_.client(), k8s::resources::deployments,
                             k8s::InformerHandler<k8s::Workload>{.upsert = [this](const auto& deployment) {
                               if (deployment->replicas == 1) stopwatch_.note(&Moments::firstWrite);
                             }}};
};

}  // namespace
}  // namespace ebb::bench

int main(int count, char** arguments) {
  using namespace ebb::bench;
  return runLiveParts({arguments, arguments + count}, 1,
                      {{"wakeup", [](Scoreboard& board) { return Bench{}.run(board); }}});
}
