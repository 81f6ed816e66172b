#include "test/controller/manifests.h"

using namespace ebb::test;
using namespace ebb::test::manifests;
using Catch::Contains;

namespace {

constexpr auto jobSets = "jobset.x-k8s.io/v1alpha2";
constexpr auto trainer = "trainer.kubeflow.org/v1alpha1";
constexpr auto ebbrun = "command: [ebbrun, train.py]";
constexpr auto scales = "annotations: {ebb.dev/step-seconds: '1=8,2=4,4=2'}";
constexpr auto afterFetch = "dependsOn: [{name: fetch, status: Complete}]";

std::string part(const std::string& name, int pods, int gpus, const std::string& more = "",
                 const std::string& container = "", const std::string& step = "") {
  return fmt::format(
      "{{name: {0}, template: {{metadata: {{labels: {{trainer.kubeflow.org/trainjob-ancestor-step: "
      "'{4}'}}}}, spec: "
      "{{parallelism: {1}, completions: {1}, template: {{{2}}}}}}}, {3}}}",
      name, pods, podSpec(gpus, container), more, step);
}

std::string jobSet(const std::string& parts, const std::string& metadata = "", const std::string& more = "") {
  return object(jobSets, "JobSet", "set", metadata,
                fmt::format("spec: {{replicatedJobs: [{}], {}}}", parts, more));
}

std::string member(const std::string& name, int index, int gpus, const std::string& on = "",
                   const std::string& status = ready) {
  return pod(fmt::format("{}-{}", name, index), gpus,
             fmt::format("labels: {{jobset.sigs.k8s.io/replicatedjob-name: {}, "
                         "batch.kubernetes.io/job-completion-index: '{}'}}, {}",
                         name, index, ownedBy(jobSets, "JobSet", "set")),
             on, status);
}

std::string runtime(const std::string& policy, const std::string& parts,
                    const std::string& kind = "ClusterTrainingRuntime") {
  return object(
      trainer, kind, "torch", "",
      fmt::format("spec: {{mlPolicy: {{{}}}, template: {{spec: {{replicatedJobs: [{}]}}}}}}", policy, parts));
}

std::string trainJob(const std::string& spec, const std::string& metadata = "",
                     const std::string& reference = "") {
  return object(trainer, "TrainJob", "t", metadata,
                fmt::format("spec: {{runtimeRef: {{name: torch, {}}}, {}}}", reference, spec));
}

}  // namespace

TEST_CASE("a TrainJob has the pods of its runtime, as it changes them") {
  const std::string nodes = part("node", 1, 1, "", "", "trainer");
  const std::string torch = runtime("numNodes: 2, torch: {}", nodes);
  const Planned plain{{node("a", 8), trainJob(""), torch}};
  CHECK(plain.actions == Lines{"bind t-node-0", "bind t-node-1"});
  CHECK(plain.warnings.empty());

  const std::string large =
      trainJob("trainer: {numNodes: 3, resourcesPerNode: {limits: {nvidia.com/gpu: 2}}}");
  CHECK(Planned{{node("a", 6), torch, large}}.jobs == Lines{"t training 3"});
  CHECK(Planned{{node("a", 5), torch, large}}.jobs == Lines{"t training 0"});
  CHECK(Planned{
            {node("a", 8), runtime("", nodes, "TrainingRuntime"), trainJob("", "", "kind: TrainingRuntime")}}
            .jobs == Lines{"t training 1"});
  CHECK(Planned{{node("a", 8), node("pool", 8, true), torch,
                 trainJob("runtimePatches: [{trainingRuntimeSpec: {template: {spec: {replicatedJobs: [{name: "
                          "node, template: "
                          "{spec: {template: {metadata: {annotations: {ebb.dev/role: inference}}}}}}]}}}}]")}}
            .jobs == Lines{"t inference 2"});
  CHECK(Planned{{node("a", 8), trainJob("trainer: {numNodes: 3}"),
                 runtime("mpi: {runLauncherAsNode: true}",
                         part("launcher", 1, 1, "", "", "trainer") + ',' + part("node", 1, 1))}}
            .actions == Lines{"bind t-launcher-0", "bind t-node-0", "bind t-node-1"});
}

TEST_CASE("a missing runtime is named, and the pods that are there are placed one by one") {
  const Planned plan{{node("a", 1), trainJob(""), member("node", 0, 1), member("node", 1, 1)}};
  CHECK_THAT(plan.warnings, Contains("ClusterTrainingRuntime \"torch\", which is not in the files"));
  CHECK(plan.actions == Lines{"bind node-0"});
  CHECK_THAT(runEbb({"explain", "trainjob/t", "-f", "-"}, joined({node("a", 1), trainJob("")})).err,
             Contains("its ClusterTrainingRuntime torch must exist"));
}

TEST_CASE("a TrainJob or a runtime with a value of the wrong type is an error") {
  const auto error = [](const Lines& objects) {
    const Outcome outcome = runEbb({"plan", "-f", "-"}, joined(objects));
    CHECK(outcome.exitCode == 2);
    return outcome.err;
  };
  CHECK_THAT(error({trainJob("trainer: {numNodes: two}")}), Contains("spec.trainer.numNodes is"));
  CHECK_THAT(error({trainJob(""), runtime("", "7")}),
             Contains(R"(TrainJob "default/t")") && Contains("wrong type"));
}

TEST_CASE("a TrainJob is sized by binding some of its pods, if ebbrun is there to end the rest") {
  const auto plan = [](const std::string& command) {
    return Planned{
        {node("a", 2), runtime("torch: {}", part("node", 1, 1, "", "", "trainer")),
         trainJob("trainer: {numNodes: 4, " + command + "}",
                  "annotations: {ebb.dev/min-replicas: '1', ebb.dev/step-seconds: '1=8,2=4,4=2'}")}};
  };
  CHECK(plan(ebbrun).actions == Lines{"bind t-node-0", "bind t-node-1"});
  const Planned refused =
      plan(GENERATE("command: [torchrun, train.py]", "command: [torchrun, -m, ebb, train.py]"));
  CHECK(refused.actions.empty());
  CHECK_THAT(refused.warnings, Contains("start its script with ebbrun"));
}

TEST_CASE("a JobSet grows by a binding, and shrinks only by a suspension") {
  const auto actions = [](int gpus, const std::string& metadata, Lines objects) {
    objects.insert(objects.end(), {node("a", gpus), jobSet(part("node", 4, 1, "", ebbrun), metadata),
                                   member("node", 0, 1, "a"), member("node", 1, 1, "a"), member("node", 2, 1),
                                   member("node", 3, 1)});
    return Planned{objects}.actions;
  };
  CHECK(actions(2, scales, {}).empty());
  CHECK(actions(4, scales, {}) == Lines{"bind node-2", "bind node-3"});
  CHECK(actions(2, scales, {urgent(1)}) == Lines{"suspend JobSet/set"});
  CHECK(actions(2, "annotations: {ebb.dev/preemptible: 'false'}", {pod("equal", 1)}).empty());
}

TEST_CASE("spare pods start only once the first pod has succeeded, and disturb nobody") {
  const std::string set = jobSet(part("node", 4, 1, "", ebbrun), scales);
  const auto actions = [&](int gpus, Lines objects) {
    objects.insert(objects.end(), {node("a", gpus), set, member("node", 2, 1), member("node", 3, 1)});
    return Planned{objects}.actions;
  };
  const std::string first = member("node", 0, 1, "a", succeeded);
  const std::string second = member("node", 1, 1, "a", succeeded);
  CHECK(actions(4, {member("node", 0, 1, "a"), second}).empty());
  CHECK(actions(4, {first, second}) == Lines{"bind node-2", "bind node-3"});
  CHECK(actions(1, {first, second, pod("waits", 1)}) == Lines{"bind node-2"});
  CHECK(
      actions(1, {first, second, pod("spot", 1, "annotations: {ebb.dev/preemptible: 'true'}", "a")}).empty());
  // The pods that trained are gone.
  CHECK(actions(1, {object("batch/v1", "Job", "set-node-0", ownedBy(jobSets, "JobSet", "set"),
                           "spec: {}, status: {completedIndexes: '0,1'}")}) == Lines{"bind node-2"});
}

TEST_CASE("a JobSet whose initializer has finished is suspended, and one that is ending is not") {
  const auto actions = [](const std::string& dependency) {
    return Planned{{node("a", 4), urgent(4),
                    jobSet(part("fetch", 1, 0) + ',' + part("node", 1, 4, dependency)),
                    member("fetch", 0, 0, "a", succeeded), member("node", 0, 4, "a")}}
        .actions;
  };
  CHECK(actions(afterFetch) == Lines{"suspend JobSet/set"});
  CHECK(actions("").empty());
}

TEST_CASE("room is held for a part that starts later") {
  const auto [dependency, policy] =
      GENERATE(table<std::string, std::string>({{"dependsOn: [{name: fetch, status: Ready}]", ""},
                                                {afterFetch, ""},
                                                {"", "startupPolicy: {startupPolicyOrder: InOrder}"}}));
  const std::string set = jobSet(part("fetch", 1, 0) + ',' + part("node", 1, 4, dependency), "", policy);
  CHECK(
      Planned{{node("a", 4), set, member("fetch", 0, 0, "a", starting), pod("newcomer", 4)}}.actions.empty());
  CHECK(Planned{{node("a", 4), set}}.actions == Lines{"bind set-fetch-0"});
  CHECK(Planned{{node("a", 3), set}}.actions.empty());
}

TEST_CASE("a later part has the room of the one that must complete first") {
  CHECK(Planned{{node("a", 4), jobSet(part("fetch", 1, 4) + ',' + part("node", 1, 4, afterFetch))}}.actions ==
        Lines{"bind set-fetch-0"});
}

TEST_CASE("of an elastic part that starts later, the minimum is held, and it is sized when its pods come") {
  const std::string set = jobSet(
      part("driver", 1, 0) + ',' + part("node", 4, 1, "dependsOn: [{name: driver, status: Ready}]", ebbrun),
      scales);
  CHECK(Planned{{node("a", 2), set, member("driver", 0, 0, "a", starting), pod("one", 1), pod("two", 1)}}
            .actions == Lines{"bind one"});
  CHECK(Planned{{node("a", 2), set, member("driver", 0, 0, "a"), member("node", 0, 1), member("node", 1, 1),
                 member("node", 2, 1), member("node", 3, 1)}}
            .actions == Lines{"bind node-0", "bind node-1"});
}

TEST_CASE("under exclusive topology the first pod starts alone, where there is room for the rest") {
  const std::string set =
      jobSet(part("node", 2, 2), "annotations: {alpha.jobset.sigs.k8s.io/exclusive-topology: rack}");
  CHECK(Planned{{node("a", 4), set, member("node", 0, 2)}}.actions == Lines{"bind node-0"});
  CHECK(Planned{{node("a", 3), node("b", 3), set, member("node", 0, 2)}}.actions.empty());
  CHECK(Planned{{node("a", 4), set, member("node", 0, 2, "a"), pod("newcomer", 2)}}.actions.empty());
}
