#include "test/controller/manifests.h"

// Kubeflow's jobs, Ray, CronJobs, and what others manage.
using namespace ebb::test;
using namespace ebb::test::manifests;
using Catch::Contains;

namespace {

constexpr auto kubeflow = "kubeflow.org/v1";
constexpr auto scales = "ebb.dev/step-seconds: '1=8,2=4,4=2,8=1'";

std::string replicas(const std::string& type, int count, int gpus = 1, const std::string& container = "") {
  return fmt::format("{}: {{replicas: {}, template: {{{}}}}}", type, count, podSpec(gpus, container));
}

std::string memberOf(const std::string& kind, const std::string& job, const std::string& type, int index,
                     const std::string& version = kubeflow) {
  return fmt::format(
      "labels: {{training.kubeflow.org/job-name: {0}, training.kubeflow.org/replica-type: {1}, "
      "training.kubeflow.org/job-role: {1}, training.kubeflow.org/replica-index: '{2}'}}, {3}",
      job, type, index, ownedBy(version, kind, job));
}

std::string rayGroup(const std::string& name, int count, const std::string& annotations = "",
                     const std::string& more = "") {
  return fmt::format(
      "{{groupName: {}, replicas: {}, template: {{metadata: {{annotations: {{{}}}}}, {}}}, {}}}", name, count,
      annotations, podSpec(1), more);
}

std::string raySpec(const std::string& groups, const std::string& more = "") {
  return fmt::format("{{headGroupSpec: {{template: {{{}}}}}, workerGroupSpecs: [{}], {}}}", podSpec(0),
                     groups, more);
}

std::string cronJob(const std::string& metadata = "") {
  return object(
      "batch/v1", "CronJob", "nightly", metadata,
      fmt::format("spec: {{schedule: '@daily', jobTemplate: {{metadata: {{annotations: "
                  "{{ebb.dev/max-replicas: '4', {}}}}}, "
                  "spec: {{completionMode: Indexed, parallelism: 1, completions: 1, template: {{{}}}}}}}}}",
                  scales, podSpec(1)));
}

}  // namespace

TEST_CASE("XGBoost, Paddle and JAX jobs are gangs of a fixed size") {
  const auto [kind, field] = GENERATE(
      table<std::string, std::string>({{"XGBoostJob", "xgb"}, {"PaddleJob", "paddle"}, {"JAXJob", "jax"}}));
  const auto job = [&](const std::string& metadata) {
    return object(kubeflow, kind, "j", metadata,
                  fmt::format("spec: {{{}ReplicaSpecs: {{{}}}}}", field, replicas("Worker", 2)));
  };
  const Planned fits{{node("a", 8), job("")}};
  CHECK(fits.actions == Lines{"bind j-worker-0", "bind j-worker-1"});
  CHECK(fits.warnings.empty());
  const Planned tight{{node("a", 1), job("annotations: {ebb.dev/min-replicas: '1'}")}};
  CHECK(tight.actions.empty());
  CHECK_THAT(tight.warnings, Contains("cannot follow a change in their number"));
}

TEST_CASE("a RayJob and a RayService stand for their clusters") {
  const std::string cluster = raySpec(rayGroup("gpu", 2));
  const auto job = [&](const std::string& more) {
    return object("ray.io/v1", "RayJob", "ray", "", "spec: {rayClusterSpec: " + cluster + "}" + more);
  };
  const Planned plan{{node("a", 8), job(""),
                      object("ray.io/v1", "RayService", "serve", "annotations: {ebb.dev/role: inference}",
                             "spec: {rayClusterConfig: " + cluster + "}"),
                      node("pool", 2, true)}};
  CHECK(plan.jobs == Lines{"ray training 2", "serve inference 2"});
  CHECK(plan.actions.size() == 6);
  CHECK(plan.warnings.empty());
  CHECK(Planned{{node("a", 8), job(", status: {jobDeploymentStatus: Complete}")}}.jobs.empty());
  const std::string made =
      object("ray.io/v1", "RayCluster", "ray-x7", ownedBy("ray.io/v1", "RayJob", "ray"), "spec: " + cluster);
  CHECK(Planned{{node("a", 8), job(""), made}}.jobs == Lines{"ray-x7 training 2"});
}

TEST_CASE("a Ray worker group is resized if it opts in, and is told why if not") {
  const std::string optIn = fmt::format("ebb.dev/max-replicas: '8', {}", scales);
  const auto plan = [](const std::string& spec, const std::string& metadata = "") {
    return Planned{{node("a", 8), object("ray.io/v1", "RayCluster", "ray", metadata, "spec: " + spec)}};
  };
  CHECK(plan(raySpec(rayGroup("other", 1) + ',' + rayGroup("gpu", 1, optIn, "maxReplicas: 4")))
            .actions.back() == "resize RayCluster/ray to 4");
  CHECK(plan(raySpec(rayGroup("gpu", 1, optIn)), ownedBy("ray.io/v1", "RayJob", "j")).jobs ==
        Lines{"ray training 8"});

  const auto refusal = [](const Planned& planned) {
    CHECK(planned.jobs == Lines{"ray training 2"});
    return planned.warnings;
  };
  CHECK_THAT(refusal(plan(raySpec(rayGroup("gpu", 2, optIn), "enableInTreeAutoscaling: true"))),
             Contains("autoscaler"));
  CHECK_THAT(refusal(plan(raySpec(rayGroup("gpu", 1, optIn, "numOfHosts: 2")))), Contains("numOfHosts"));
  CHECK_THAT(refusal(plan(raySpec(rayGroup("gpu", 2, optIn)), ownedBy("ray.io/v1", "RayService", "s"))),
             Contains("RayService s"));
  CHECK_THAT(
      refusal(plan(raySpec(rayGroup("gpu", 2, "ebb.dev/batch-size: '64', ebb.dev/target-epochs: '9'")))),
      Contains("put ebb.dev/min-replicas"));
}

TEST_CASE("an elastic RayCluster does not borrow, since a stop would end its jobs") {
  const auto workers = [](const std::string& annotations) {
    return Planned{{node("a", 2), node("pool", 2, true),
                    object("ray.io/v1", "RayCluster", "ray",
                           "annotations: {ebb.dev/max-replicas: '4', " + annotations + "}",
                           "spec: " + raySpec(rayGroup("gpu", 1, scales)))}}
        .jobs;
  };
  CHECK(workers("") == Lines{"ray training 2"});
  CHECK(workers("ebb.dev/preemptible: 'true'") == Lines{"ray training 4"});
}

TEST_CASE("a CronJob is planned and explained as its next Job") {
  CHECK(Planned{{node("a", 4), cronJob()}}.jobs == Lines{"nightly training 4"});
  CHECK_THAT(Planned({node("a", 4), cronJob("annotations: {ebb.dev/role: training}")}).warnings,
             Contains("do not reach its Jobs"));
  const std::string running =
      object("batch/v1", "Job", "nightly-29", ownedBy("batch/v1", "CronJob", "nightly"),
             "spec: {template: {" + podSpec(1) + "}}");
  CHECK(Planned{{node("a", 4), cronJob(), running}}.jobs == Lines{"nightly-29 training 1"});

  const auto explain = [](const Lines& objects) {
    return runEbb({"explain", "cronjob/nightly", "-f", "-"}, joined(objects));
  };
  CHECK(explain({node("a", 4), cronJob()}).exitCode == 0);
  CHECK_THAT(explain({node("a", 4), running}).out, Contains("nightly-29"));
  CHECK_THAT(explain({node("a", 4)}).err, Contains("its manifest with -f"));
}

TEST_CASE("a version that ebb does not know is named, and its pods are placed one by one") {
  const std::string job =
      object("kubeflow.org/v9", "PyTorchJob", "j", "annotations: {ebb.dev/min-replicas: '1'}",
             "spec: {elasticPolicy: {}, pytorchReplicaSpecs: {" + replicas("Worker", 3) + "}}");
  Lines pods;
  for (const int i : {0, 1, 2})
    pods.push_back(
        pod(fmt::format("j-worker-{}", i), 1, memberOf("PyTorchJob", "j", "worker", i, "kubeflow.org/v9")));
  for (Lines objects : {Lines{job}, pods}) {
    objects.push_back(node("a", 2));
    const Planned plan{objects};
    CHECK(plan.actions == Lines{"bind j-worker-0", "bind j-worker-1"});
    CHECK_THAT(plan.warnings, Contains("kubeflow.org/v9") && Contains("knows only kubeflow.org/v1"));
  }
}

TEST_CASE("the Job of a JobSet of an unknown version is not suspended") {
  const Planned plan{{node("a", 1), urgent(1),
                      object("batch/v1", "Job", "j", ownedBy("jobset.x-k8s.io/v9", "JobSet", "set"),
                             "spec: {template: {" + podSpec(1) + "}}"),
                      pod("j-0", 1, ownedBy("batch/v1", "Job", "j"), "a")}};
  CHECK(plan.actions.empty());
  CHECK_THAT(plan.warnings, Contains("the JobSet set is of jobset.x-k8s.io/v9"));
}

TEST_CASE("a finished job's server keeps its GPUs, so another makes way") {
  const Planned plan{
      {node("a", 2), node("b", 2), urgent(2),
       pod("spot", 2, "annotations: {ebb.dev/preemptible: 'true'}", "b"),
       object(kubeflow, "TFJob", "done", "",
              "spec: {tfReplicaSpecs: {" + replicas("PS", 1, 2) + ',' + replicas("Worker", 1, 0) +
                  "}}, status: {conditions: [{type: Succeeded, status: 'True'}]}"),
       pod("done-ps-0", 2, memberOf("TFJob", "done", "ps", 0), "a")}};
  CHECK(plan.actions == Lines{"evict spot"});
}

TEST_CASE("a PyTorchJob with no Master shrinks by a suspension, and a Master is one of its nodes") {
  Lines objects{node("a", 3), urgent(1),
                object(kubeflow, "PyTorchJob", "j", "",
                       "spec: {elasticPolicy: {minReplicas: 1, maxReplicas: 3}, pytorchReplicaSpecs: {" +
                           replicas("Worker", 3) + "}}")};
  for (const int i : {0, 1, 2})
    objects.push_back(pod(fmt::format("j-{}", i), 1, memberOf("PyTorchJob", "j", "worker", i), "a"));
  CHECK(Planned{objects}.actions == Lines{"suspend PyTorchJob/j"});

  const Planned led{
      {node("a", 8), object(kubeflow, "PyTorchJob", "j",
                            fmt::format("annotations: {{ebb.dev/max-replicas: '8', {}}}", scales),
                            "spec: {elasticPolicy: {minReplicas: 2, maxReplicas: 4}, pytorchReplicaSpecs: {" +
                                replicas("Master", 1) + ',' + replicas("Worker", 1) + "}}")}};
  CHECK(led.jobs == Lines{"j training 3"});
}

TEST_CASE("an MPIJob is shrunk as it runs only if its launcher follows the hosts, and is no worker") {
  const auto shrink = [](const std::string& command, bool launcherWorks) {
    constexpr auto version = "kubeflow.org/v2beta1";
    Lines objects{
        node("a", launcherWorks ? 4 : 3), urgent(1),
        pod("j-launcher", launcherWorks ? 1 : 0, memberOf("MPIJob", "j", "launcher", 0, version), "a"),
        object(version, "MPIJob", "j", "annotations: {ebb.dev/min-replicas: '1'}",
               fmt::format("spec: {{runLauncherAsWorker: {}, mpiReplicaSpecs: {{{}, {}}}}}", launcherWorks,
                           replicas("Launcher", 1, launcherWorks ? 1 : 0, command), replicas("Worker", 3)))};
    for (const int i : {0, 1, 2})
      objects.push_back(pod(fmt::format("j-{}", i), 1,
                            memberOf("MPIJob", "j", "worker", i + (launcherWorks ? 1 : 0), version), "a"));
    const Planned plan{objects};
    CHECK(plan.jobs.front() == "j training 2");
    return plan.actions.back();
  };
  constexpr auto horovod = "command: [horovodrun, --host-discovery-script, discover_hosts.sh]";
  CHECK(shrink(horovod, false) == "resize MPIJob/j to 2");
  CHECK(shrink(horovod, true) == "suspend MPIJob/j");
  CHECK(shrink("command: [mpirun, train]", false) == "suspend MPIJob/j");
}

TEST_CASE("Knative's Deployment lends nothing") {
  constexpr auto sleeps = "annotations: {ebb.dev/min-warm-replicas: '1', ebb.dev/inference-state: sleep}";
  const auto actions = [&](const std::string& metadata) {
    const std::string member = fmt::format("{}, {}", sleeps, ownedBy("apps/v1", "Deployment", "chat"));
    return Planned{
        {node("a", 2, true), pod("chat-a", 1, member, "a"), pod("chat-b", 1, member, "a"),
         object("apps/v1", "Deployment", "chat", metadata,
                fmt::format("spec: {{replicas: 2, template: {{metadata: {{{}}}, {}}}}}", sleeps, podSpec(1))),
         pod("train", 1, "annotations: {ebb.dev/preemptible: 'true'}")}}
        .actions;
  };
  CHECK(actions("") == Lines{"resize Deployment/chat to 1"});
  CHECK(actions(ownedBy("serving.knative.dev/v1", "Revision", "chat-1")).empty());
}

TEST_CASE("Kueue's pod is not evicted, and its group annotation makes a gang") {
  constexpr auto managed = "labels: {kueue.x-k8s.io/managed: 'true'}";
  const std::string pair = fmt::format(
      "{}, annotations: {{kueue.x-k8s.io/pod-group-name: pair, kueue.x-k8s.io/pod-group-total-count: '2'}}",
      managed);
  CHECK(Planned{
      {node("a", 2), node("b", 1), pod("admitted", 2, managed, "a"), urgent(2), pod("pair-0", 1, pair)}}
            .actions.empty());
}

TEST_CASE("a group does not wait for the pods that another scheduler has placed") {
  constexpr auto member = "annotations: {ebb.dev/group: pair, ebb.dev/group-size: '2'}";
  CHECK(Planned{
            {node("a", 2), pod("ours", 1, member), pod("theirs", 0, member, "a", ready, "default-scheduler")}}
            .actions == Lines{"bind ours"});
}
