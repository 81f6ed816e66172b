#include "k8s/objects.h"

#include <algorithm>
#include <limits>

#include "text/numbers.h"

namespace ebb::k8s {
namespace {

PodPhase readPhase(JsonView phase) {
  const std::initializer_list<std::string_view> names{"Pending", "Running", "Succeeded", "Failed"};
  return static_cast<PodPhase>(std::ranges::find(names, phase.text("Pending")) - names.begin());
}

std::optional<int> readCount(JsonView value) {
  const auto count = value.int32();
  if (!count || *count >= 0) return count;
  value.reject("a whole number that is not negative");
  return 0;
}

PodStatus readPodStatus(JsonView status) {
  PodStatus result{.phase = readPhase(status["phase"]),
                   .unready = status["phase"].text() == "Pending",
                   .reason = status["reason"].string(),
                   .startTime = readTime(status["startTime"])};
  for (const JsonView condition : status["conditions"].items()) {
    const std::string_view type = condition["type"].text();
    if (type == "Ready") {
      result.ready = condition["status"].text() == "True";
      result.unready = !result.ready;
      result.readyChanged = readTime(condition["lastTransitionTime"]);
    } else if (type == "DisruptionTarget") {
      result.disrupted = condition["status"].text() == "True";
    } else if (type == "PodScheduled") {
      result.scheduled = PodCondition{condition["status"].text() == "True", condition["reason"].string(),
                                      condition["message"].string()};
    }
  }
  for (const JsonView claim : status["resourceClaimStatuses"].items())
    result.claims.set(claim["name"].text(), claim["resourceClaimName"].text());
  if (const std::string node = status["nominatedNodeName"].string(); !node.empty())
    result.nominatedNode = {node, std::hash<std::string>{}(node)};
  bool allFinished = true;
  std::int64_t restarts = 0;
  for (const JsonView container : status["containerStatuses"].items()) {
    const JsonView terminated = container["state"]["terminated"];
    const JsonView run = terminated ? terminated : container["state"]["running"];
    restarts += readCount(container["restartCount"]).value_or(0);
    result.containersStarted = std::max(result.containersStarted, readTime(run["startedAt"]));
    result.containersFinished = std::max(result.containersFinished, readTime(terminated["finishedAt"]));
    allFinished = allFinished && terminated;
  }
  result.restarts = static_cast<int>(std::min<std::int64_t>(restarts, std::numeric_limits<int>::max()));
  if (!allFinished) result.containersFinished.reset();
  return result;
}

WorkloadStatus readWorkloadStatus(JsonView status, bool isJob) {
  const auto count = [&](std::string_view field) { return readCount(status[field]).value_or(0); };
  WorkloadStatus result{.observedGeneration = status["observedGeneration"].integer().value_or(0),
                        .active = count(isJob ? "active" : "replicas"),
                        .ready = count(isJob ? "ready" : "readyReplicas"),
                        .succeeded = count("succeeded"),
                        .failed = count("failed"),
                        .terminating = count(isJob ? "terminating" : "terminatingReplicas"),
                        .updated = count("updatedReplicas"),
                        .available = count("availableReplicas"),
                        .completedIndexes = status["completedIndexes"].string(),
                        .startTime = readTime(status["startTime"]),
                        .completionTime = readTime(status["completionTime"])};
  for (const JsonView condition : status["conditions"].items()) {
    if (!isJob || condition["status"].text() != "True") continue;
    const std::string_view type = condition["type"].text();
    if (type == "Complete" || type == "SuccessCriteriaMet") result.finished = result.successful = true;
    if (type == "Failed" || type == "FailureTarget") result.finished = true;
  }
  return result;
}

int readSuccessPolicySize(JsonView policy) {
  std::int64_t size = 0;
  for (const JsonView rule : policy["rules"].items()) {
    size = std::max<std::int64_t>(size, readCount(rule["succeededCount"]).value_or(0));
    // Indexes ascend, as in "0,2-5".
    const std::string_view indexes = rule["succeededIndexes"].text();
    if (const auto last = text::parseInteger(indexes.substr(indexes.find_last_of(",-") + 1))) {
      size = std::max(size, std::min<std::int64_t>(*last, std::numeric_limits<int>::max() - 1) + 1);
    }
  }
  return static_cast<int>(size);
}

void readJobSpec(JsonView spec, Workload& job) {
  job.replicas = readCount(spec["parallelism"]).value_or(1);
  job.completions = readCount(spec["completions"]);
  if (!spec["parallelism"] && !job.completions) job.completions = 1;
  job.indexed = spec["completionMode"].choice({"NonIndexed", "Indexed"}) == "Indexed";
  job.suspend = spec["suspend"].boolean();
  job.managedBy = spec["managedBy"].string();
  job.maxFailedIndexes = readCount(spec["maxFailedIndexes"]);
  job.successPolicySize = readSuccessPolicySize(spec["successPolicy"]);
}

void readReplicatedSpec(JsonView spec, Workload& set) {
  set.replicas = readCount(spec["replicas"]).value_or(1);
  set.parallelPodManagement = spec["podManagementPolicy"].choice({"OrderedReady", "Parallel"}) == "Parallel";
  set.deletesClaimsWhenScaled =
      spec["persistentVolumeClaimRetentionPolicy"]["whenScaled"].choice({"Retain", "Delete"}) == "Delete";
  set.firstOrdinal = readCount(spec["ordinals"]["start"]).value_or(0);
}

Storage readStorage(JsonView object, JsonView amounts) {
  const JsonView spec = object["spec"];
  JsonView className = object["metadata"]["annotations"]["volume.beta.kubernetes.io/storage-class"];
  if (!className) className = spec["storageClassName"];
  return {.className = className ? std::optional{className.string()} : std::nullopt,
          .bytes = Quantity::read(amounts["storage"]).units(),
          .accessModes = spec["accessModes"].strings(),
          .volumeMode = spec["volumeMode"].string("Filesystem"),
          .attributesClass = spec["volumeAttributesClassName"].string()};
}

}  // namespace

Pod Pod::read(JsonView pod) {
  return {.meta = ObjectMeta::read(pod["metadata"]),
          .spec = PodSpec::read(pod["spec"], pod["status"]),
          .nodeName = pod["spec"]["nodeName"].string(),
          .status = readPodStatus(pod["status"])};
}

PodTemplate PodTemplate::read(JsonView podTemplate) {
  return {.meta = ObjectMeta::read(podTemplate["metadata"]),
          .spec = PodSpec::read(podTemplate["spec"]),
          .nodeName = podTemplate["spec"]["nodeName"].string()};
}

Node Node::read(JsonView node) {
  const auto readTaint = [](JsonView taint) {
    return Taint{taint["key"].string(), taint["value"].string(),
                 std::string{taint["effect"].choice({"NoSchedule", "PreferNoSchedule", "NoExecute"})}};
  };
  const JsonView status = node["status"];
  Node result{
      .meta = ObjectMeta::read(node["metadata"]),
      .allocatable = readResourceList(status["allocatable"] ? status["allocatable"] : status["capacity"]),
      .taints = node["spec"]["taints"].each(readTaint),
      .unschedulable = node["spec"]["unschedulable"].boolean(),
      .declaredFeatures = status["declaredFeatures"].strings()};
  for (const JsonView condition : status["conditions"].items()) {
    if (condition["type"].text() != "Ready") continue;
    result.ready = condition["status"].text() == "True";
    result.readyChanged = readTime(condition["lastTransitionTime"]);
  }
  return result;
}

Workload Workload::read(JsonView workload, std::string_view kind) {
  Workload result{.apiVersion = workload["apiVersion"].string(),
                  .kind = workload["kind"].string(kind),
                  .meta = ObjectMeta::read(workload["metadata"])};
  const JsonView spec = workload["spec"];
  result.status = readWorkloadStatus(workload["status"], result.kind == "Job");
  result.podTemplate = PodTemplate::read(spec["template"]);
  if (result.kind == "Job") {
    readJobSpec(spec, result);
  } else {
    readReplicatedSpec(spec, result);
  }
  return result;
}

PodDisruptionBudget PodDisruptionBudget::read(JsonView budget) {
  const JsonView status = budget["status"];
  return {.meta = ObjectMeta::read(budget["metadata"]),
          .selector = LabelSelector::read(budget["spec"]["selector"]),
          .observedGeneration = status["observedGeneration"].integer().value_or(0),
          .disruptionsAllowed = readCount(status["disruptionsAllowed"]).value_or(0),
          .desiredHealthy = readCount(status["desiredHealthy"]),
          .currentHealthy = readCount(status["currentHealthy"]).value_or(0),
          .alwaysAllowsUnready = budget["spec"]["unhealthyPodEvictionPolicy"].text() == "AlwaysAllow"};
}

HorizontalPodAutoscaler HorizontalPodAutoscaler::read(JsonView autoscaler) {
  const JsonView target = autoscaler["spec"]["scaleTargetRef"];
  return {.meta = ObjectMeta::read(autoscaler["metadata"]),
          .target = {target["apiVersion"].string(), target["kind"].string(), target["name"].string()}};
}

PriorityClass PriorityClass::read(JsonView priorityClass) {
  return {.meta = ObjectMeta::read(priorityClass["metadata"]),
          .value = priorityClass["value"].int32().value_or(0),
          .globalDefault = priorityClass["globalDefault"].boolean(),
          .preemptionPolicy = priorityClass["preemptionPolicy"].string("PreemptLowerPriority")};
}

Namespace Namespace::read(JsonView ns) { return {.meta = ObjectMeta::read(ns["metadata"])}; }

PersistentVolumeClaim PersistentVolumeClaim::read(JsonView claim) {
  return {.meta = ObjectMeta::read(claim["metadata"]),
          .storage = readStorage(claim, claim["spec"]["resources"]["requests"]),
          .selector = LabelSelector::read(claim["spec"]["selector"]),
          .volumeName = claim["spec"]["volumeName"].string(),
          .phase = claim["status"]["phase"].string()};
}

PersistentVolume PersistentVolume::read(JsonView volume) {
  const JsonView claim = volume["spec"]["claimRef"];
  return {.meta = ObjectMeta::read(volume["metadata"]),
          .storage = readStorage(volume, volume["spec"]["capacity"]),
          .requiredNodes = NodeSelector::read(volume["spec"]["nodeAffinity"]["required"]),
          .claimKey = claim ? claim["namespace"].string() + '/' + claim["name"].string() : "",
          .claimUid = claim["uid"].string(),
          .csiDriver = volume["spec"]["csi"]["driver"].string(),
          .phase = volume["status"]["phase"].string()};
}

StorageClass StorageClass::read(JsonView storageClass) {
  const auto readTerm = [](JsonView term) {
    return NodeSelectorTerm{.labels = term["matchLabelExpressions"].each([](JsonView expression) {
      return Requirement{.key = expression["key"].string(), .values = expression["values"].strings()};
    })};
  };
  auto terms = storageClass["allowedTopologies"].each(readTerm);
  return {.meta = ObjectMeta::read(storageClass["metadata"]),
          .provisioner = storageClass["provisioner"].string(),
          .waitsForConsumer = storageClass["volumeBindingMode"].choice(
                                  {"Immediate", "WaitForFirstConsumer"}) == "WaitForFirstConsumer",
          .allowedNodes = terms.empty() ? std::nullopt : std::optional{NodeSelector{std::move(terms)}}};
}

}  // namespace ebb::k8s
