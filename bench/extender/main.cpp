// How long `filter` takes over 5,000 node names, as its caller sees it: from the first byte sent to the last
// one received, on one kept connection over loopback. A real `ebb run` watches a real API server, and plans
// once a second meanwhile.

#include "bench/live/latency.h"
#include "bench/live/parts.h"
#include "k8s/calls.h"
#include "sandbox/ebb_instance.h"
#include "text/strings.h"

namespace ebb::bench {
namespace {

using namespace sandbox;

constexpr int nodes = 5000;
/// Every tenth node is in the pool, and protected.
constexpr int poolStride = 10;
/// For each kind of pod, in each run.
constexpr int calls = 2000;
constexpr Milliseconds targetAtP99{5};

std::string nodeName(int number) { return fmt::format("gpu-{:04}.zone-a.cluster.internal", number); }

std::string podJson(const std::string& name, int gpus, const std::string& role,
                    const std::string& node = "") {
  return fmt::format(
      R"({{"metadata":{{"name":"{}","namespace":"default","annotations":{{"ebb.dev/role":"{}"}}}},)"
      R"("spec":{{"schedulerName":"default-scheduler","nodeName":"{}","containers":[{{"name":"main",)"
      R"("image":"trainer","resources":{{"limits":{{"nvidia.com/gpu":"{}"}}}}}}]}}}})",
      name, role, node, gpus);
}

struct Case {
  std::string name;
  std::string pod;
  /// The nodes that a right answer passes.
  int passes = 0;
};

class Bench {
 public:
  Result<> run(Scoreboard& board) {
    if (auto made = addNodes(); !made) return made;
    const auto planned = create(podJson("planned", 1, "training"));
    const auto waiting = create(podJson("waiting", 16, "training"));
    if (!planned || !waiting) return failure(planned ? waiting : planned);
    if (auto started = startEbb(); !started) return started;

    constexpr int open = nodes - nodes / poolStride;
    for (const Case& kind : {Case{"planned", *planned, open}, Case{"fits nowhere", *waiting, 0},
                             Case{"not yet watched", podJson("new", 1, "training"), open}}) {
      std::vector<Latencies> runs;
      for (int i = 0; i < board.runs; ++i) runs.push_back(must(measure(kind)));
      scoreLatencies(board, "filter, " + kind.name, runs, targetAtP99);
    }
    return {};
  }

 private:
  Result<std::string> create(const std::string& pod) const {
    const auto created = k8s::create(cluster_.client(), k8s::resources::pods.path("default"), pod);
    if (!created) return fail("{}", created.error().message);
    return *created;
  }

  Result<> addNodes() {
    for (int i = 0; i < nodes; ++i) {
      const bool pool = i % poolStride == 0;
      if (auto added = cluster_.addNode({.name = nodeName(i), .gpus = 8, .pool = pool}); !added) return added;
      names_.push_back(k8s::jsonString(nodeName(i)));
      if (!pool) continue;
      if (const auto made = create(podJson(fmt::format("chat-{}", i), 1, "inference", nodeName(i))); !made)
        return failure(made);
    }
    return {};
  }

  Result<> startEbb() {
    const auto settings =
        fmt::format("interval: 1s\nextender: {{enabled: true, listen: '{}'}}", port_.address());
    return ebb_.start({EBB_PROGRAM, cluster_.plane().kubeconfig(), settings}).and_then([&] {
      return ebb_.waitUntilReady();
    });
  }

  Result<Latencies> measure(const Case& kind) const {
    const k8s::Request request{
        "POST", "/extender/filter",
        fmt::format(R"({{"Pod":{},"NodeNames":[{}]}})", kind.pod, text::join(names_, ","))};
    const auto first = extender_.send(request);
    if (!first) return fail("filter failed: {}", first.error().message);
    k8s::JsonParser parser;
    const k8s::JsonView reply = parser.parse(*first).value_or(k8s::JsonView{});
    if (std::ssize(reply["NodeNames"].items()) != kind.passes ||
        std::ssize(reply["FailedAndUnresolvableNodes"].members()) != nodes - kind.passes)
      return fail("filter gave a wrong answer for the pod \"{}\": {:.200}", kind.name, *first);

    Latencies times;
    for (int i = 0; i < calls; ++i) {
      const auto start = std::chrono::steady_clock::now();
      const auto body = extender_.send(request);
      times.emplace_back(std::chrono::steady_clock::now() - start);
      if (!body || *body != *first) return fail("filter changed its answer for the pod \"{}\"", kind.name);
    }
    return times;
  }

  Cluster cluster_{must(ControlPlane::start({.controllers = {}}))};
  std::vector<std::string> names_;
  Port port_;
  EbbInstance ebb_{cluster_.plane().workspace()};
  k8s::Client extender_{{.server = "http://" + port_.address()}};
};

}  // namespace
}  // namespace ebb::bench

int main(int count, char** arguments) {
  using namespace ebb::bench;
  return runLiveParts({arguments, arguments + count}, 3,
                      {{"filter", [](Scoreboard& board) { return Bench{}.run(board); }}});
}
