#include "test/chaos/traffic.h"

#include <array>

#include "k8s/calls.h"
#include "test/fixture/claims.h"

namespace ebb::test {
namespace {

using namespace std::chrono_literals;
namespace kinds = k8s::resources;

constexpr auto inPool = "nodeSelector: {ebb.dev/pool: inference}";
constexpr auto remoteTaint = R"({"spec":{"taints":[{"key":"remote","effect":"NoSchedule"}]}})";
/// The endless ones included.
constexpr std::size_t mostJobs = 7;

/// It saves a checkpoint when told to stop, and exits with 0, which would complete an evicted index.
Workload elastic(Workload workload, int min, int max) {
  return workload.trains("1=8.4,2=4.2,3=2.8,4=2.1,5=1.68,6=1.4")
      .range(min, max)
      .label("gang", std::to_string(min))
      .annotate("restart-seconds", "1")
      .annotate("sandbox.ebb.dev/stop-seconds", "0.3")
      .annotate("sandbox.ebb.dev/stop-exit-code", "0");
}

Workload barePod(const std::string& name) {
  return Workload::pod(name).annotate("sandbox.ebb.dev/run-seconds", "1");
}

}  // namespace

Workload elasticJob(const std::string& name) { return elastic(Workload::indexedJob(name, 1), 1, 4); }

const char* const Traffic::settings =
    "interval: 1s\nminRunTime: 2s\ngangTimeout: 5s\nreservationTimeout: 10s\nnodeLostAfter: 1s\n"
    "inference: {holdTime: 500ms, maxHoldTime: 500ms, loadWindow: 1s, coldStart: 1s}\n";

Traffic::Traffic(Scenario& scenario, const Checker& checker, unsigned seed, bool claims)
    : scenario_{scenario}, checker_{checker}, random_{seed}, claims_{claims} {
  for (const std::string name : {"a", "b", "pool-1", "pool-2"})
    scenario.addNodes({{.name = name, .pool = name.starts_with("pool"), .dra = claims}});
  scenario.apply(gpuTemplate);
  Workload guest = Workload::pod("guest").inference("running");
  scenario.apply(claims ? claiming(guest).podSpec("nodeSelector: {kubernetes.io/hostname: pool-2}")
                        : guest.placedOn("pool-2"));
  scenario.apply(adapted(Workload::deployment("chat", 3)
                             .annotate("role", "inference")
                             .annotate("min-warm-replicas", "1")
                             .podSpec("nodeSelector: {kubernetes.io/hostname: pool-1}")));
  // When inference wakes, the first is suspended, and the others are shrunk.
  scenario.apply(adapted(elastic(Workload::indexedJob("borrower", 2), 2, 3).podSpec(inPool)));
  scenario.apply(adapted(elasticJob("endless")));
  // Only this one can use the nodes that are lost, so no job counts a failure for that.
  REQUIRE(addRemoteNode("near"));
  scenario.apply(
      elastic(Workload::indexedJob("roamer", 1), 1, 2)
          .annotate("sandbox.ebb.dev/stop-exit-code", "143")
          .spec(failurePolicy(ignoresDisruptions))
          .podSpec("nodeSelector: {remote: 'true'}, tolerations: [{key: remote, operator: Exists}]"));
  scenario.apply(elastic(Workload::statefulSet("set", 1), 1, 3));
}

/// What is not adapted gets its claims through the class that backs nvidia.com/gpu.
Workload Traffic::adapted(const Workload& workload) const { return claims_ ? claiming(workload) : workload; }

bool Traffic::apply(const Workload& workload) const {
  return scenario_.cluster.apply(workload.manifest(), "traffic", scenario_.space).has_value();
}

Workload Traffic::nextJob() {
  const int kind = between(0, 5);
  const int size = between(2, 4);
  const std::string number = std::to_string(++made_);
  const auto stopping = [&](Workload workload) {
    return workload
        .annotate("sandbox.ebb.dev/stop-exit-code",
                  std::array{"0", "1", "75", "137", "143"}.at(between(0, 4)))
        .annotate("sandbox.ebb.dev/stop-seconds", between(0, 1) == 0 ? "0" : "1")
        .annotate("sandbox.ebb.dev/linger-seconds", between(0, 1) == 0 ? "0" : "1.5");
  };
  if (kind == 0) return stopping(elastic(Workload::indexedJob("elastic-" + number, size), size - 1, 6));
  // Any pod that is removed without its mark fails the first, and a few resizes as it runs fail the second.
  if (kind == 4) {
    return stopping(elastic(Workload::indexedJob("strict-" + number, size), 1, size))
        .spec(failurePolicy(std::string{ignoresDisruptions} +
                            ", {action: FailJob, onExitCodes: {operator: NotIn, values: [42]}}"));
  }
  if (kind == 5) {
    return stopping(elastic(Workload::indexedJob("restarts-" + number, size), 1, size))
        .podSpec("restartPolicy: OnFailure")
        .annotate("sandbox.ebb.dev/peer-exit-code", "75");
  }
  if (kind == 1) return elastic(Workload::job("items-" + number, 2, 5), 1, 3).label("gang", "0");
  return Workload::indexedJob("gang-" + number, size).label("gang", std::to_string(size));
}

void Traffic::submit() {
  const auto jobs = checker_.jobs();
  for (const auto& [name, completed] : jobs) {
    if (completed)
      std::ignore = k8s::remove(scenario_.cluster.client(), kinds::jobs.path(scenario_.space, name));
  }
  if (jobs.size() < mostJobs)
    apply(adapted(nextJob()).annotate("sandbox.ebb.dev/job-seconds", std::to_string(between(2, 5))));
}

void Traffic::setState(const std::string& app, const std::string& state) {
  const k8s::Client& client = scenario_.cluster.client();
  const auto pods =
      k8s::list<PodState>(client, kinds::pods, {.ns = scenario_.space, .labelSelector = "app=" + app});
  if (!pods) return;
  for (const auto& pod : *pods) {
    if (pod->node.empty() || pod->meta.annotations["ebb.dev/inference-state"] == state) continue;
    std::ignore =
        k8s::patch(client, kinds::pods.path(scenario_.space, pod->meta.name), k8s::PatchType::merge,
                   "{\"metadata\":{\"annotations\":{\"ebb.dev/inference-state\":\"" + state + "\"}}}");
  }
}

void Traffic::step() {
  if (Clock::now() < due_) return;
  const int choice = between(0, 4);
  if (std::exchange(barePodOrdered_, false)) {
    apply(barePod("bare-" + std::to_string(++made_)).gpus(0));
  } else if (choice < 2) {
    const std::string app = choice == 0 ? "chat" : "guest";
    asleep_[app] = !asleep_[app];
    // It has no owner to shrink, so it is evicted. One that is still there stays as it is.
    if (asleep_[app])
      apply(
          Workload::pod("spot").container("command: [spot]").annotate("preemptible", "true").podSpec(inPool));
    setState(app, asleep_[app] ? "sleep" : between(0, 1) == 0 ? "running" : "protect");
  } else {
    submit();
  }
  due_ = Clock::now() + 400ms;
}

void Traffic::rest() {
  for (const char* app : {"chat", "guest"}) setState(app, "sleep");
}

bool Traffic::addRemoteNode(const std::string& name) const {
  // It has no GPU until it has its taint.
  return scenario_.cluster.addNode({.name = name, .gpus = 0, .labels = {{"remote", "true"}}}) &&
         k8s::patch(scenario_.cluster.client(), kinds::nodes.path("", name), k8s::PatchType::merge,
                    remoteTaint) &&
         scenario_.cluster.setGpus(name, 1);
}

bool Traffic::recreate(const std::string& name) const {
  return k8s::remove(scenario_.cluster.client(), kinds::pods.path(scenario_.space, name)) &&
         apply(barePod(name).gpus(3));
}

}  // namespace ebb::test
