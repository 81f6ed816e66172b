// ebb's share of a wake-up, on a real API server. A service is lent down to none and called back, over and
// over.
//
// The first part runs from the Prometheus reply that first shows a queue to ebb's first write, and the second
// from the GPU being free, with the new pod there, to the binding. Writes are timed as a watch delivers them,
// so each part includes the API server's own time. The argument is the number of wake-ups.

#include <algorithm>
#include <atomic>
#include <cmath>
#include <mutex>

#include "k8s/informer.h"
#include "k8s/objects.h"
#include "sandbox/ebb_instance.h"
#include "sandbox/page_server.h"
#include "sandbox/programs.h"
#include "text/numbers.h"
#include "text/table.h"

namespace ebb::bench {
namespace {

using namespace sandbox;
using Milliseconds = std::chrono::duration<double, std::milli>;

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
  explicit Bench(std::unique_ptr<ControlPlane> plane) : cluster_{std::move(plane)} {}

  Result<> run(int count) {
    if (auto started = start(); !started) return started;
    std::vector<double> first;
    std::vector<double> second;
    std::vector<double> total;
    for (int i = 0; i < count; ++i) {
      const auto moments = wake();
      if (!moments) return failure(moments);
      first.push_back(Milliseconds{*moments->firstWrite - *moments->demand}.count());
      second.push_back(
          Milliseconds{*moments->bound - std::max(*moments->gpuFree, *moments->podCreated)}.count());
      total.push_back(first.back() + second.back());
    }
    fmt::print("{} wake-ups, in milliseconds\n{}", count,
               text::formatTable({{"PART", "MEDIAN", "P90", "P99", "MAX"},
                                  row("demand to first write", first),
                                  row("free GPU to binding", second),
                                  row("ebb's share", total)}));
    return {};
  }

 private:
  static text::Row row(const std::string& name, std::vector<double> values) {
    std::ranges::sort(values);
    text::Row cells{name};
    for (const double share : {0.5, 0.9, 0.99, 1.0}) {
      const auto rank =
          static_cast<std::size_t>(std::ceil(share * static_cast<double>(values.size()) - 1e-9));
      cells.push_back(fmt::format("{:.1f}", values[rank - 1]));
    }
    return cells;
  }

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

  Cluster cluster_;
  Stopwatch stopwatch_;
  std::atomic<bool> waiting_ = false;
  std::mutex replicaMutex_;
  std::string replica_;
  /// Stands in for Prometheus, so that the moment of its reply is known.
  PageServer prometheus_{[this](const std::string&) { return answer(); }};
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

int main(int argc, char** argv) {
  if (const auto found = ebb::sandbox::findControlPlanePrograms(); !found) {
    fmt::print("Skipped: {}\n", found.error().message);
    return 0;
  }
  const auto count =
      std::clamp<std::int64_t>(ebb::text::parseInteger(argc > 1 ? argv[1] : "").value_or(100), 1, 10'000);
  const auto done = ebb::sandbox::ControlPlane::start().and_then(
      [&](auto plane) { return ebb::bench::Bench{std::move(plane)}.run(static_cast<int>(count)); });
  if (!done) fmt::print(stderr, "bench_wakeup: {}\n", done.error().message);
  return done ? 0 : 1;
}
