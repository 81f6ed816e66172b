#include <algorithm>

#include "controller/workloads/adapters.h"

// The kinds of Kubeflow, JobSet, LeaderWorkerSet and KubeRay.
namespace ebb::controller::adapters {
namespace {

using k8s::JsonView;
using optimizer::TaskKind;

/// Calls `refine` with each part of a Kubeflow job, whose replica types are the members of `field`.
template <typename Refine>
void kubeflowJob(JsonView object, const std::string& field, std::string_view controller,
                 std::string_view usualPolicy, Owner& owner, const Refine& refine) {
  const JsonView spec = object["spec"];
  auto types = spec[field].members();
  std::ranges::sort(types, {}, [](const auto& type) { return type.first; });
  const bool hasWorkers = static_cast<bool>(spec[field]["Worker"]);
  const bool hasLeader = spec[field]["Master"] || spec[field]["Chief"];
  for (const auto& [name, type] : types) {
    OwnerPart part{.name = std::string{name},
                   .kind = name == "PS"                      ? TaskKind::ps
                           : name == "Worker" || !hasWorkers ? TaskKind::worker
                                                             : TaskKind::other,
                   .count = countIn(type["replicas"], 1),
                   .indexed = true,
                   .leads = hasWorkers && (name == "Master" || name == "Chief")};
    part.readTemplate(type["template"]);
    // The operator judges the pods that a shrink removes along with the rest. One that exits with 0 may
    // complete the job, unless a leader decides that. One that fails is forgiven only by these two policies.
    const std::string_view policy = type["restartPolicy"].text(usualPolicy);
    const bool restarts = policy == "OnFailure" || policy == "Always";
    if (!restarts || !hasLeader) part.removal = Removal::harmlessIfSuspended;
    if (restarts) part.restartLimit = spec["runPolicy"]["backoffLimit"].int32();
    if (name == "Worker" || name == "PS") {
      part.countFields = {fmt::format("/spec/{}/{}/replicas", field, name)};
    } else {
      part.fixed = "it has no Worker replicas";
    }
    refine(part);
    owner.parts.push_back(std::move(part));
  }
  owner.partLabel = "training.kubeflow.org/replica-type";
  owner.gang = true;
  owner.successful = hasCondition(object, "Succeeded");
  owner.finished = owner.successful || hasCondition(object, "Failed");
  stopsBySuspending(object, owner, "runPolicy");
  readDeadline(object, spec["runPolicy"], owner);
  heedManager(spec["runPolicy"]["managedBy"].text(), controller, owner);
}

constexpr std::string_view trainingOperator = "kubeflow.org/training-operator";

OwnerPart& addRigidPart(std::string_view name, JsonView podTemplate, int count, Owner& owner) {
  return owner.parts
      .emplace_back(OwnerPart{.name = std::string{name},
                              .count = count,
                              .fixed = "ebb places this kind as a gang of a fixed size"})
      .readTemplate(podTemplate);
}

}  // namespace

void pyTorchJob(JsonView object, Owner& owner) {
  const JsonView elastic = object["spec"]["elasticPolicy"];
  const JsonView master = object["spec"]["pytorchReplicaSpecs"]["Master"];
  const int masters = master ? countIn(master["replicas"], 1) : 0;
  owner.elasticPolicy = static_cast<bool>(elastic);
  kubeflowJob(object, "pytorchReplicaSpecs", trainingOperator, "OnFailure", owner, [&](OwnerPart& part) {
    if (part.name != "Worker") return;
    if (!elastic) part.fixed = "it has no elasticPolicy";
    if (!elastic["metrics"].items().empty())
      part.fixed = "its elasticPolicy has metrics, so an autoscaler sets its count";
    // torchrun is started with this range, which the master is part of, and fails outside it.
    const int min = countIn(elastic["minReplicas"], countIn(elastic["maxReplicas"], part.count + masters));
    part.least = std::max(min - masters, 1);
    part.most = std::max(countIn(elastic["maxReplicas"], min) - masters, part.count);
  });
}

void tfJob(JsonView object, Owner& owner) {
  const bool dynamic = object["spec"]["enableDynamicWorker"].boolean();
  kubeflowJob(object, "tfReplicaSpecs", trainingOperator, "Never", owner, [&](OwnerPart& part) {
    if (!dynamic) part.fixed = "it does not have enableDynamicWorker";
    part.restartsToResize = part.name == "PS";
  });
}

void mpiJob(JsonView object, Owner& owner) {
  const JsonView spec = object["spec"];
  const bool launcherWorks = spec["runLauncherAsWorker"].boolean();
  const Launcher mpirun =
      Launcher::of(*k8s::PodSpec::read(spec["mpiReplicaSpecs"]["Launcher"]["template"]["spec"]));
  kubeflowJob(object, "mpiReplicaSpecs", "kubeflow.org/mpi-operator", "Never", owner, [&](OwnerPart& part) {
    part.indexed = part.name == "Worker";
    part.firstIndex = launcherWorks ? 1 : 0;
    part.leads = part.name == "Launcher" && launcherWorks;
    // Only the launcher's Job is judged. It reads the hosts once, unless it polls for them. If it is a worker
    // too, a shrink also restarts the last worker that is kept.
    part.removal = Removal::harmless;
    part.restartLimit.reset();
    part.launcher = mpirun;
    part.restartsToResize = !mpirun.regroups || launcherWorks;
    part.deferred = part.name == "Launcher" && spec["launcherCreationPolicy"].text() == "WaitForWorkersReady";
  });
  owner.partLabel = "training.kubeflow.org/job-role";
}

void jobSet(JsonView object, Owner& owner) {
  constexpr std::string_view exclusive = "alpha.jobset.sigs.k8s.io/exclusive-topology";
  const JsonView spec = object["spec"];
  const bool inOrder = spec["startupPolicy"]["startupPolicyOrder"].text() == "InOrder";
  // With exclusive placement, the other pods of a Job are refused until its first has a node.
  owner.startsInOrder = owner.meta.annotations.contains(exclusive);
  for (const JsonView job : spec["replicatedJobs"].items()) {
    const JsonView jobSpec = job["template"]["spec"];
    const int parallelism = countIn(jobSpec["parallelism"], 1);
    const int pods =
        countIn(job["replicas"], 1) * std::min(parallelism, countIn(jobSpec["completions"], parallelism));
    const bool deferred = (inOrder && !owner.parts.empty()) || !job["dependsOn"].items().empty();
    OwnerPart& part = addRigidPart(job["name"].text(), jobSpec["template"], pods, owner);
    part.deferred = deferred;
    readJobPolicies(jobSpec, part);
    owner.startsInOrder = owner.startsInOrder || job["template"]["metadata"]["annotations"][exclusive];
  }
  owner.partLabel = "jobset.sigs.k8s.io/replicatedjob-name";
  owner.gang = true;
  owner.successful = hasCondition(object, "Completed");
  owner.finished = owner.successful || hasCondition(object, "Failed");
  stopsBySuspending(object, owner);
  heedManager(spec["managedBy"].text(), "jobset.sigs.k8s.io/jobset-controller", owner);
}

void trainJob(JsonView object, Owner& owner) {
  owner.actsThroughChild = true;
  if (const auto percent = object["status"]["trainerStatus"]["progressPercentage"].number())
    owner.progress = std::clamp(*percent / 100, 0.0, 1.0);
  owner.successful = hasCondition(object, "Complete");
  owner.finished = owner.successful || hasCondition(object, "Failed");
  stopsBySuspending(object, owner);
  heedManager(object["spec"]["managedBy"].text(), "trainer.kubeflow.org/trainjob-controller", owner);
}

void leaderWorkerSet(JsonView object, Owner& owner) {
  // Each of its groups is a job, found by the pods' labels. The workers may be made only once the leader has
  // a node.
  owner.startsInOrder = object["spec"]["startupPolicy"].text() == "LeaderReady" ||
                        owner.meta.annotations.contains("leaderworkerset.sigs.k8s.io/exclusive-topology");
}

void rayCluster(JsonView object, Owner& owner) {
  const JsonView spec = object["spec"];
  addRigidPart("headgroup", spec["headGroupSpec"]["template"], 1, owner).kind = TaskKind::other;
  for (const JsonView group : spec["workerGroupSpecs"].items()) {
    const int wanted = std::max(countIn(group["replicas"], 0), countIn(group["minReplicas"], 0));
    const int pods =
        std::min(wanted, countIn(group["maxReplicas"], wanted)) * countIn(group["numOfHosts"], 1);
    addRigidPart(group["groupName"].text(), group["template"], group["suspend"].boolean() ? 0 : pods, owner);
  }
  owner.partLabel = "ray.io/group";
  // Once it is up, workers come and go one by one.
  owner.gang = object["status"]["state"].text() != "ready" && !hasCondition(object, "RayClusterProvisioned");
  stopsBySuspending(object, owner);
  heedManager(spec["managedBy"].text(), "ray.io/kuberay-operator", owner);
  // A RayJob or a RayService would take the suspension for a failure.
  if (const auto& controller = owner.meta.controller)
    owner.managed = fmt::format("it is managed by the {} {}", controller->kind, controller->name);
  if (spec["enableInTreeAutoscaling"].boolean()) owner.managed = "Ray's autoscaler sets its count";
}

}  // namespace ebb::controller::adapters
