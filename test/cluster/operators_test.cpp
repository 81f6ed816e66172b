#include "test/fixture/curves.h"
#include "test/fixture/operated.h"
#include "test/support/paths.h"

// The kinds that ebb sizes by some other way than setting one count.
using namespace ebb::test;
using Change = PodHistory::Change;
namespace kinds = ebb::k8s::resources;
namespace operators = ebb::sandbox::operators;

namespace {

/// Every change is made at once, whether or not it pays for its restart.
const std::string eager = "policy: optimus\n";

std::string trainingPart(const std::string& name, const std::string& members) {
  const Workload pod =
      stopsWith(143, Workload::pod(name)).trains(linear).container("command: [ebbrun, train.py]");
  return fmt::format(
      "{{name: node, template: {{metadata: {{labels: {{trainer.kubeflow.org/trainjob-ancestor-step: "
      "trainer}}}}, spec: "
      "{{parallelism: 4, completions: 4, backoffLimit: 0, template: {}}}}}, {}}}",
      pod.podTemplate(), members);
}

std::vector<std::string> namesOf(const std::vector<PodState>& pods) {
  std::vector<std::string> names;
  for (const PodState& pod : pods) names.push_back(pod.meta.name);
  return names;
}

/// A snapshot keeps only the fields that it lists, and says so if those give another plan.
void checkSnapshot(const Scenario& test) {
  const Outcome replayed = runEbb({"plan", "-f", "-"}, test.runEbb({"snapshot"}).out);
  CHECK(replayed.exitCode == 0);
  CHECK_THAT(replayed.err, !Catch::Contains("differs"));
}

}  // namespace

CLUSTER_TEST(
    "a TrainJob grows by bindings, shrinks by its own suspension, and completes with its spare pods") {
  const Operated sets{*this, operators::jobSets};
  const Operated jobs{*this, operators::trainJobs};
  const Definition runtimes{*this, {operators::trainJobs.apiVersion, "TrainingRuntime", "trainingruntimes"}};
  addNodes({{.name = "a", .gpus = 2}});
  startEbb(eager);
  runtimes.create("torch", "template: {spec: {replicatedJobs: [" + trainingPart("llm", "") + "]}}");
  jobs.create("llm", "runtimeRef: {kind: TrainingRuntime, name: torch}, trainer: {numNodes: 5}");
  EVENTUALLY(
      (running("llm") == 2 && pods("llm").size() == 5 && pods("llm").back().waitReason == "NotNeeded"));

  addNodes({{.name = "b", .gpus = 2}});
  EVENTUALLY(running("llm") == 4);
  CHECK(history.of(Change::deleted, "llm").empty());

  submitUrgent(*this, "urgent", 2);
  EVENTUALLY((running("urgent") == 1 && running("llm") == 2 && pods("llm").size() == 5));
  CHECK(writes("jobsets").empty());
  CHECK(writes("pods/eviction").empty());
  CHECK(pods("llm").front().meta.annotations["ebb.dev/replicas"] == "2");

  finish("llm", {1});
  settle();
  CHECK(running("llm") == 1);
  finish("llm", {0});
  // As ebbrun does.
  const auto endSparePods = [&] {
    for (const PodState& pod : pods("llm")) {
      if (pod.running() && pod.meta.annotations["ebb.dev/finished"] == "true")
        kubelet.exit({pod.meta.key()}, 0);
    }
    return jobs.is("llm", "Complete");
  };
  EVENTUALLY(endSparePods());
  CHECK(failures("llm-node-0") == 0);
}

CLUSTER_TEST("a JobSet keeps its room while its initializer runs, and is shrunk once that has finished") {
  const Operated sets{*this, operators::jobSets};
  addNodes({{.name = "a", .gpus = 3}});
  startEbb(eager + "reservationTimeout: 1s\n");
  sets.create("tune",
              fmt::format("replicatedJobs: [{{name: fetch, template: {{spec: {{parallelism: 1, completions: "
                          "1, template: {}}}}}}}, {}]",
                          Workload::pod("fetch").gpus(0).podTemplate(),
                          trainingPart("tune", "dependsOn: [{name: fetch, status: Complete}]")),
              "annotations: {ebb.dev/min-replicas: '2'}");
  EVENTUALLY(running("fetch") == 1);
  apply(Workload::pod("newcomer").gpus(2));
  // It is told only after a wait that is longer than the timeout.
  apply(Workload::pod("witness").annotate("group", "pair").annotate("group-size", "2"));
  EVENTUALLY(pod("witness").waitReason == "Blocked");
  settle();
  CHECK(running("newcomer") == 0);
  remove(kinds::pods, "newcomer");

  finish("fetch");
  EVENTUALLY(running("tune") == 3);
  submitUrgent(*this, "urgent", 1);
  EVENTUALLY((running("urgent") == 1 && running("tune") == 2));
  CHECK(history.of(Change::bound, "fetch").size() == 1);
  checkSnapshot(*this);
  CHECK_FALSE(sets.is("tune", "Failed"));
}

CLUSTER_TEST("a Ray worker group loses the very pods that ebb names, and its head stays") {
  const Operated ray{*this, operators::rayClusters};
  addNodes({{.name = "a", .gpus = 2}});
  startEbb(eager);
  ray.create("ray", fmt::format("headGroupSpec: {{template: {}}}, workerGroupSpecs: [{{groupName: cpu, "
                                "replicas: 1, template: {}}}, "
                                "{{groupName: gpu, replicas: 1, maxReplicas: 4, template: {}}}]",
                                Workload::pod("head").gpus(0).podTemplate(),
                                Workload::pod("cpu").gpus(0).podTemplate(),
                                slowToStop(Workload::pod("gpu")).trains(linear).range(1, 8).podTemplate()));
  const auto group = [&] { return ray.get("ray")["spec"]["workerGroupSpecs"].items().back().dump(); };
  EVENTUALLY(steadyAt("gpu", 2));
  const auto first = namesOf(pods("gpu"));
  addNodes({{.name = "b", .gpus = 2}});
  EVENTUALLY(steadyAt("gpu", 4));

  submitUrgent(*this, "urgent", 2);
  EVENTUALLY((running("urgent") == 1 && steadyAt("gpu", 2)));
  CHECK(namesOf(pods("gpu")) == first);
  EVENTUALLY(group().find(R"("workersToDelete":[])") != std::string::npos);
  CHECK(history.of(Change::deleted).size() == 2);

  finish("urgent");
  EVENTUALLY(steadyAt("gpu", 4));
  checkSnapshot(*this);

  // With ebb gone, the pod that replaces one would wait for ever.
  ebb.kill();
  remove(kinds::pods, first.front());
  EVENTUALLY((pods("gpu").size() == 4 && pods("gpu").back().node.empty()));
  CHECK(runEbb({"release"}).exitCode == 0);
  EVENTUALLY(steadyAt("gpu", 3));
  CHECK(ray.get("ray").annotation("ebb.dev/status").empty());
}

CLUSTER_TEST("a LeaderWorkerSet lends whole groups, and has them back") {
  const Operated sets{*this, operators::leaderWorkerSets};
  addNodes({{.name = "a", .gpus = 2, .pool = true},
            {.name = "b", .gpus = 2, .pool = true},
            {.name = "c", .gpus = 2, .pool = true}});
  startEbb();
  sets.create("llm",
              "replicas: 3, startupPolicy: LeaderReady, leaderWorkerTemplate: {size: 2, workerTemplate: " +
                  slowToStop(Workload::pod("llm")).podTemplate() + "}",
              "annotations: {ebb.dev/min-warm-replicas: '1'}");
  EVENTUALLY(steadyAt("llm", 6));
  for (const char* leader : {"llm-0", "llm-1", "llm-2"})
    annotate(kinds::pods, leader, "ebb.dev/inference-state", "sleep");

  apply(Workload::indexedJob("train", 1).annotate("preemptible", "true"));
  EVENTUALLY((running("train") == 1 && steadyAt("llm", 4)));
  settle();
  CHECK(count(sets.kind, "llm") == 2);
  CHECK(namesOf(pods("llm")) == std::vector<std::string>{"llm-0", "llm-0-1", "llm-1", "llm-1-1"});
  checkSnapshot(*this);
  CHECK_THAT(runEbb({"explain", "lws/llm", "-n", space}).out, Catch::Contains("2 lent"));

  annotate(sets.kind, "llm", "ebb.dev/min-warm-replicas", "3");
  EVENTUALLY(steadyAt("llm", 6));
  CHECK(history.of(Change::deleted, "llm").size() == 2);
  CHECK(failures("train") == 0);
}

CLUSTER_TEST(
    "a group of a LeaderWorkerSet that does not lend is evicted whole, and the set is not written to") {
  const Operated sets{*this, operators::leaderWorkerSets};
  addNodes({{.name = "a"}});
  startEbb();
  sets.create("llm", "replicas: 2, leaderWorkerTemplate: {size: 2, workerTemplate: " +
                         Workload::pod("llm").podTemplate() + "}");
  EVENTUALLY(steadyAt("llm", 4));

  submitUrgent(*this, "urgent", 1);
  EVENTUALLY((running("urgent") == 1 && running("llm") == 2 && pods("llm").size() == 4));
  settle();
  CHECK(running("llm") == 2);
  CHECK(writes("leaderworkersets").empty());
}

CLUSTER_TEST("XGBoost, Paddle and JAX jobs are suspended for a higher priority, and do not fail of it") {
  const Operated xgboost{*this, operators::xgboostJobs};
  const Operated paddle{*this, operators::paddleJobs};
  const Operated jax{*this, operators::jaxJobs};
  const std::map<std::string, const Operated*> jobs{{"xgb", &xgboost}, {"paddle", &paddle}, {"jax", &jax}};
  addNodes({{.name = "a", .gpus = 6}});
  startEbb();
  for (const auto& [name, kind] : jobs) {
    const Workload pod = stopsWith(143, Workload::pod(name));
    kind->create(name, fmt::format("{}ReplicaSpecs: {{{}, {}}}", name, replicaSpec("Master", 1, pod),
                                   replicaSpec("Worker", 1, pod)));
  }
  EVENTUALLY(running("") == 6);

  submitUrgent(*this, "urgent", 6);
  EVENTUALLY(running("urgent") == 1);
  finish("urgent");
  for (const auto& [name, kind] : jobs) {
    EVENTUALLY(steadyAt(name, 2));
    finish(name);
    EVENTUALLY(kind->is(name, "Succeeded"));
  }
}

CLUSTER_TEST("a CronJob is predicted from the profile of its Jobs") {
  const std::string spec = "spec: {template: " + Workload::pod("nightly").podTemplate() + "}";
  const auto predict = [&](const std::string& kind, const std::string& members) {
    const ScratchFolder folder;
    const std::string manifest =
        fmt::format("{{apiVersion: batch/v1, kind: {}, metadata: {{name: nightly}}, {}}}", kind, members);
    return runEbb({"predict", "-f", folder.write("job.yaml", manifest), "-n", space, "-o", "json"}).out;
  };
  const std::string ofJob = predict("Job", spec);
  CHECK_THAT(ofJob, Catch::Contains("profile"));
  CHECK(predict("CronJob", "spec: {schedule: '@daily', jobTemplate: {" + spec + "}}") == ofJob);
}
