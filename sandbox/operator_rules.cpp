#include "sandbox/operator_rules.h"

#include "sandbox/operator.h"
#include "sandbox/operator_pass.h"
#include "text/strings.h"

namespace ebb::sandbox {
namespace {

namespace resources = k8s::resources;

/// What the Kubeflow kinds do first. True if the job is over or suspended.
bool isAtRest(Pass& pass, const std::map<std::string, Json>& pods) {
  if (hasCondition(pass.job, "Succeeded") || hasCondition(pass.job, "Failed")) {
    const std::string policy = textAt(pass.job, "/spec/runPolicy/cleanPodPolicy");
    for (const auto& [name, pod] : pods) {
      if (policy == "All" || (policy == "Running" && phaseOf(pod) == "Running")) pass.removePod(pod);
    }
    return true;
  }
  const bool suspended = at(pass.job, "/spec/runPolicy/suspend", false);
  const auto started = k8s::parseTime(textAt(pass.job, "/status/startTime"));
  const auto now = std::chrono::system_clock::now();
  if (suspended == started.has_value())
    pass.setStatus({{"startTime", suspended ? Json{} : Json(k8s::formatTime(now))}});
  const std::chrono::seconds deadline{at(pass.job, "/spec/runPolicy/activeDeadlineSeconds", 0)};
  if (suspended || deadline.count() == 0) return suspended;
  pass.settled = false;
  if (now < started.value_or(now) + deadline) return false;
  pass.end("Failed", "it was active for longer than its deadline");
  return true;
}

/// The pods of one replica type, those that are being removed included.
struct Tally {
  int replicas = 0;
  int active = 0;
  int succeeded = 0;
  int failed = 0;
  int restarts = 0;
  bool firstSucceeded = false;
  bool restarting = false;
  bool fatalExit = false;
};

Tally keepReplicas(Pass& pass, const std::map<std::string, Json>& pods, const std::string& type,
                   const Json& spec, const std::string& policy, int firstLabel = 0) {
  const std::string role = text::lower(type);
  const std::string prefix = fmt::format("{}-{}-", pass.name, role);
  Tally tally{.replicas = spec.value("replicas", 1)};
  for (int index = 0; index < tally.replicas; ++index) {
    if (pods.contains(prefix + std::to_string(index))) continue;
    Json pod = spec["template"];
    pod["spec"]["restartPolicy"] = policy == "ExitCode" ? "Never" : policy;
    pass.create(resources::pods, prefix + std::to_string(index), pod,
                {{"training.kubeflow.org/job-name", pass.name},
                 {"training.kubeflow.org/replica-type", role},
                 {"training.kubeflow.org/job-role", role},
                 {"training.kubeflow.org/replica-index", std::to_string(firstLabel + index)}});
  }
  for (const auto& [name, pod] : pods) {
    if (!name.starts_with(prefix)) continue;
    const int index = std::stoi(name.substr(prefix.size()));
    const std::string phase = phaseOf(pod);
    const bool terminating = pod["metadata"].contains("deletionTimestamp");
    // A shrink goes by the label, whatever that starts from.
    if (index + (std::ssize(pods) > tally.replicas ? firstLabel : 0) >= tally.replicas) pass.removePod(pod);
    if (phase == "Failed" && policy != "Never") {
      const bool fatal =
          policy == "ExitCode" && at(pod, "/status/containerStatuses/0/state/terminated/exitCode", 0) < 128;
      (fatal ? tally.fatalExit : tally.restarting) = true;
      if (!fatal) pass.removePod(pod);
    }
    if (phase == "Running" && policy != "ExitCode")
      tally.restarts += at(pod, "/status/containerStatuses/0/restartCount", 0);
    tally.active += phase == "Running" && !terminating ? 1 : 0;
    tally.failed += phase == "Failed" || (phase == "Running" && terminating) ? 1 : 0;
    tally.succeeded += phase == "Succeeded" ? 1 : 0;
    tally.firstSucceeded = tally.firstSucceeded || (index == 0 && phase == "Succeeded");
  }
  return tally;
}

void reconcileTrainingJob(Pass& pass) {
  const auto pods = pass.owned(resources::pods);
  if (isAtRest(pass, pods)) {
    for (const auto& [name, pod] : pods) {
      if (at(pass.job, "/spec/runPolicy/suspend", false)) pass.removePod(pod);
    }
    return;
  }
  const bool torch = pass.kind == operators::pyTorchJobs;
  const Json& spec = pass.job["spec"];
  const bool tf = pass.kind == operators::tfJobs;
  const bool xgboost = pass.kind == operators::xgboostJobs;
  const std::string framework = text::lower(pass.kind.kind.substr(0, pass.kind.kind.rfind("Job")));
  const Json& types = spec[(xgboost ? "xgb" : framework) + "ReplicaSpecs"];
  const bool hasLeader = types.contains("Master") || types.contains("Chief");
  Json statuses;
  int restarts = 0;
  for (const auto& [type, replicaSpec] : types.items()) {
    const std::string policy = replicaSpec.value(
        "restartPolicy", torch || pass.kind == operators::paddleJobs ? "OnFailure" : "Never");
    const Tally tally = keepReplicas(pass, pods, type, replicaSpec, policy);
    statuses[type] = {{"active", tally.active}, {"succeeded", tally.succeeded}, {"failed", tally.failed}};
    restarts += tally.restarts;
    if (tally.fatalExit) return pass.end("Failed", "a pod exited with a code below 128");

    const bool all = tally.succeeded == tally.replicas;
    const bool enough = torch ? spec.contains("elasticPolicy") && tally.succeeded > 0
                              : tf && tally.firstSucceeded && textAt(spec, "/successPolicy") != "AllWorkers";
    if (hasLeader ? (type == "Master" || type == "Chief") && all : type == "Worker" && (all || enough))
      return pass.end("Succeeded", "");
    const bool forgiven =
        tf        ? tally.restarting || (type == "Worker" && spec.value("enableDynamicWorker", false))
        : xgboost ? policy == "ExitCode"
                  : policy != "Never" || tally.active + tally.succeeded >= tally.replicas;
    if (tally.failed > 0 && !forgiven) return pass.end("Failed", "a pod has failed");
  }
  if (restarts > 0 && restarts >= at(spec, "/runPolicy/backoffLimit", restarts + 1))
    return pass.end("Failed", "it has reached its backoff limit");
  pass.setStatus({{"replicaStatuses", statuses}});
}

void reconcileMpiJob(Pass& pass) {
  const auto pods = pass.owned(resources::pods);
  const auto jobs = pass.owned(resources::jobs);
  const Json& spec = pass.job["spec"];
  const Json& workers = spec["mpiReplicaSpecs"]["Worker"];
  const Json& launcher = spec["mpiReplicaSpecs"]["Launcher"];
  const bool suspended = at(spec, "/runPolicy/suspend", false);
  if (isAtRest(pass, pods) && !suspended) return;

  int running = 0;
  for (const auto& [name, pod] : pods) {
    // A suspension misses the workers that a lowered count no longer covers.
    if (suspended && std::stoi(name.substr(name.rfind('-') + 1)) < workers.value("replicas", 1))
      pass.removePod(pod);
    if (textAt(pod, "/status/reason") == "Evicted") return pass.end("Failed", "a worker was evicted");
  }
  if (!suspended)
    running =
        keepReplicas(pass, pods, "Worker", workers, "Never", spec.value("runLauncherAsWorker", false) ? 1 : 0)
            .active;
  const std::string child = pass.name + "-launcher";
  if (const auto found = jobs.find(child); found != jobs.end()) {
    if (hasCondition(found->second, "Complete")) return pass.end("Succeeded", "");
    if (hasCondition(found->second, "Failed")) return pass.end("Failed", "its launcher has failed");
  } else if (textAt(spec, "/launcherCreationPolicy") == "WaitForWorkersReady" &&
             running < workers.value("replicas", 1)) {
    return;
  }
  Json job{{"spec",
            {{"template", launcher["template"]}, {"backoffLimit", at(spec, "/runPolicy/backoffLimit", 6)}}}};
  job["spec"]["template"]["spec"]["restartPolicy"] = launcher.value("restartPolicy", "OnFailure");
  pass.keepJob(
      jobs, child, job,
      {{"training.kubeflow.org/job-name", pass.name}, {"training.kubeflow.org/job-role", "launcher"}},
      suspended);
}

}  // namespace

bool reconcile(const k8s::Client& client, const k8s::Resource& kind, const std::string& space,
               const std::string& name) {
  const auto reply = client.get(kind.path(space, name));
  if (!reply) return reply.error().notFound();
  Pass pass{client, kind, Json::parse(*reply)};
  if (kind == operators::jobSets) {
    reconcileJobSet(pass);
  } else if (kind == operators::trainJobs) {
    reconcileTrainJob(pass);
  } else if (kind == operators::rayClusters) {
    reconcileRayCluster(pass);
  } else if (kind == operators::leaderWorkerSets) {
    reconcileLeaderWorkerSet(pass);
  } else if (kind == operators::mpiJobs) {
    reconcileMpiJob(pass);
  } else {
    reconcileTrainingJob(pass);
  }
  return pass.settled;
}

}  // namespace ebb::sandbox
