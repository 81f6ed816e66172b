#include "test/chaos/checker.h"

#include "k8s/calls.h"
#include "test/fixture/scenario.h"

using namespace ebb::test;
using namespace std::chrono_literals;
namespace k8s = ebb::k8s;
namespace kinds = ebb::k8s::resources;
using Lines = std::set<std::string>;

namespace {

/// A scheduler that does as it is told, and watches pods through a proxy as ebb does.
class Rogue {
 public:
  Rogue(Scenario& scenario, Checker& checker)
      : proxy{scenario.cluster.plane().server(), checker.bindingListener()},
        scenario_{scenario},
        client_{{.server = proxy.url(),
                 .certificateAuthority = {proxy.certificate()},
                 .token = {scenario.cluster.plane().adminToken()}}},
        pods_{client_, kinds::pods, k8s::InformerHandler<PodState>{}, {.watchTimeout = 1h}} {}

  void bind(const std::string& app, const std::string& node) {
    EVENTUALLY(!scenario_.pods(app).empty());
    const auto pods = scenario_.pods(app);
    const auto pod = std::ranges::find(pods, "", &PodState::node);
    REQUIRE(pod != pods.end());
    must(client_.send(k8s::bindingRequest({pod->meta.ns, pod->meta.name, pod->meta.uid}, node)));
  }

  void awaitNewsOf(const std::string& pod) {
    const std::uint64_t version = std::stoull(scenario_.pod(pod).meta.resourceVersion);
    EVENTUALLY(proxy.deliveries().versionAt(Clock::now()) >= version);
  }

  FaultProxy proxy;

 private:
  Scenario& scenario_;
  k8s::Client client_;
  k8s::Informer pods_;
};

}  // namespace

CLUSTER_TEST("the checker catches a binding onto the GPUs of a terminating pod") {
  expectsRefusals = true;
  addNodes({{.name = "a"}});
  Checker checker{cluster.client()};
  Rogue rogue{*this, checker};
  for (const char* name : {"old", "new"}) apply(Workload::pod(name).gpus(3));
  rogue.bind("old", "a");
  EVENTUALLY(running("old") == 1);
  kubelet.holdTermination(true);
  remove(kinds::pods, "old");
  CHECK(checker.violations().empty());

  rogue.bind("new", "a");
  EVENTUALLY(checker.violations() == Lines{"overcommit: a refused new: OutOfnvidia.com/gpu",
                                           "overcommit: with new, a holds 6 GPUs of 4"});
}

CLUSTER_TEST("the checker catches training bound to a protected node, if its scheduler had been told") {
  addNodes({{.name = "pool", .pool = true}});
  Checker checker{cluster.client(), {.timeToKnow = 0s}};
  Rogue rogue{*this, checker};
  apply(Workload::pod("chat").inference("sleep").placedOn("pool"));
  for (const char* name : {"asleep", "untold", "told"}) apply(Workload::pod(name));
  rogue.awaitNewsOf("told");
  rogue.bind("asleep", "pool");

  EVENTUALLY(rogue.proxy.silenceWatches(&Call::watchesPods) == 1);
  annotate(kinds::pods, "chat", "ebb.dev/inference-state", "protect");
  rogue.bind("untold", "pool");

  rogue.proxy.breakConnections();
  rogue.awaitNewsOf("chat");
  rogue.bind("told", "pool");
  EVENTUALLY(checker.violations() ==
             Lines{"protection: told was bound to pool, which chat was known to protect"});
}

CLUSTER_TEST("the checker catches a job that never runs, and a gang that is left half bound") {
  addNodes({{.name = "a"}});
  Checker checker{cluster.client(), {.longestHalfBound = 100ms}};
  Rogue rogue{*this, checker};
  apply(Workload::indexedJob("gang", 2).label("gang", "2").annotate("sandbox.ebb.dev/job-seconds", "3600"));
  apply(Workload::indexedJob("stopped", 1).spec("suspend: true"));
  apply(Workload::pod("alone"));
  EVENTUALLY(checker.unfinished().size() == 5);
  for (const char* line : {"alone waits", "gang has not completed", "stopped is suspended"})
    CHECK(checker.unfinished().contains(line));
  CHECK(checker.violations().empty());

  rogue.bind("gang", "a");
  EVENTUALLY(checker.violations() == Lines{"gang: gang was left with 1 of 2 bound"});
  CHECK(checker.unfinished().contains("gang is partly bound"));
}

CLUSTER_TEST("the checker catches a Job that is failed, cut short or completed by its scheduler") {
  addNodes({{.name = "a"}});
  Checker checker{cluster.client()};
  Rogue rogue{*this, checker};
  const auto start = [&](Workload job, const std::string& name) {
    apply(job.annotate("sandbox.ebb.dev/job-seconds", "3600"));
    rogue.bind(name, "a");
    EVENTUALLY(running(name) == 1);
    const k8s::ObjectMeta pod = pods(name).at(0).meta;
    return k8s::PodIdentity{pod.ns, pod.name, pod.uid};
  };
  const auto evicted = start(Workload::indexedJob("evicted", 1), "evicted");
  const auto saved = start(Workload::indexedJob("saved", 1)
                               .spec("podReplacementPolicy: Failed")
                               .annotate("sandbox.ebb.dev/stop-exit-code", "0"),
                           "saved");
  start(Workload::indexedJob("emptied", 1), "emptied");
  start(Workload::job("items", 1, 100).spec("completionMode: Indexed"), "items");
  CHECK(checker.violations().empty());

  for (const auto& pod : {evicted, saved}) must(cluster.client().send(k8s::evictionRequest(pod)));
  patch(kinds::jobs, "emptied", "spec: {parallelism: 0, completions: 0}");
  patch(kinds::jobs, "items", "spec: {parallelism: 2, completions: 2}");
  EVENTUALLY(checker.violations() == Lines{"job: evicted has counted a failure",
                                           "job: saved was completed before its work was done",
                                           "job: emptied was completed before its work was done",
                                           "job: items has had its number of work items changed"});
}
