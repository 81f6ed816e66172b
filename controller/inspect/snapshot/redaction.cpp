#include "controller/inspect/snapshot/redaction.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "controller/workloads/annotations.h"
#include "controller/workloads/launcher.h"
#include "k8s/json_writer.h"
#include "text/strings.h"

namespace ebb::controller {
namespace {

using k8s::Json;
using k8s::JsonView;
using Fields = Redaction::Fields;

// Fields are written "a b{c d}", and * is any name.
const std::string metadata =
    "metadata{name namespace uid generation creationTimestamp deletionTimestamp labels annotations "
    "ownerReferences{apiVersion kind name uid controller}} ";
const std::string container =
    "{name restartPolicy restartPolicyRules{action} resources{requests limits claims} ports{hostPort "
    "containerPort hostIP protocol} "
    "volumeMounts{name mountPath readOnly}} ";
const std::string podSpec =
    "spec{schedulerName nodeName priority priorityClassName preemptionPolicy restartPolicy nodeSelector "
    "tolerations affinity topologySpreadConstraints hostNetwork overhead resources{requests limits} "
    "runtimeClassName activeDeadlineSeconds schedulingGates{name} resourceClaims hostUsers schedulingGroup "
    "workloadRef containers" +
    container + "initContainers" + container +
    "volumes{name persistentVolumeClaim{claimName readOnly} ephemeral{-} emptyDir{-} configMap{-} secret{-} "
    "downwardAPI{-} projected{-} image{-} awsElasticBlockStore{volumeID} "
    "gcePersistentDisk{pdName readOnly} iscsi{iqn readOnly} rbd{pool image readOnly}}} ";
const std::string podTemplate = "{" + metadata + podSpec + "} ";
const std::string containerStatus =
    "{name restartCount allocatedResources resources{requests} "
    "state{running{startedAt} terminated{startedAt finishedAt}}} ";
const std::string conditions = "conditions{type status lastTransitionTime} ";
const std::string replicated =
    "spec{replicas podManagementPolicy persistentVolumeClaimRetentionPolicy ordinals "
    "volumeClaimTemplates{metadata{name}} template" +
    podTemplate +
    "} status{observedGeneration replicas readyReplicas terminatingReplicas updatedReplicas "
    "availableReplicas}";
const std::string jobPolicies = "podFailurePolicy backoffLimit ";
const std::string storage = "storageClassName accessModes volumeMode volumeAttributesClassName ";

std::string kubeflowJob(const std::string& replicaSpecs, const std::string& own) {
  return "spec{runPolicy{suspend managedBy backoffLimit activeDeadlineSeconds} " + own + ' ' + replicaSpecs +
         "{*{replicas restartPolicy template" + podTemplate + "}}} status{startTime " + conditions + '}';
}

std::vector<std::pair<std::string, std::string>> fieldsByKind() {
  return {
      {"Pod", podSpec +
                  "status{phase reason startTime nominatedNodeName resourceClaimStatuses resize "
                  "allocatedResources resources{requests} "
                  "conditions{type status reason lastTransitionTime} "
                  "containerStatuses" +
                  containerStatus + "initContainerStatuses" + containerStatus + '}'},
      {"Node", "spec{unschedulable taints} status{allocatable capacity declaredFeatures " + conditions + '}'},
      {"Job",
       "spec{parallelism completions completionMode suspend managedBy maxFailedIndexes successPolicy " +
           jobPolicies + "backoffLimitPerIndex activeDeadlineSeconds template" + podTemplate +
           "} status{active ready succeeded failed terminating completedIndexes failedIndexes startTime "
           "completionTime " +
           conditions + '}'},
      {"StatefulSet", replicated},
      {"Deployment", replicated},
      {"ReplicaSet", replicated},
      {"PyTorchJob",
       kubeflowJob("pytorchReplicaSpecs", "elasticPolicy{minReplicas maxReplicas metrics{type}}")},
      {"TFJob", kubeflowJob("tfReplicaSpecs", "enableDynamicWorker")},
      {"XGBoostJob", kubeflowJob("xgbReplicaSpecs", "")},
      {"PaddleJob", kubeflowJob("paddleReplicaSpecs", "")},
      {"JAXJob", kubeflowJob("jaxReplicaSpecs", "")},
      {"MPIJob", kubeflowJob("mpiReplicaSpecs", "runLauncherAsWorker launcherCreationPolicy")},
      {"JobSet",
       "spec{suspend managedBy startupPolicy replicatedJobs{name replicas dependsOn{name status} template{" +
           metadata + "spec{parallelism completions completionMode " + jobPolicies + "template" +
           podTemplate + "}}}} status{replicatedJobsStatus{name succeeded} " + conditions + '}'},
      {"TrainJob", "spec{suspend managedBy runtimeRef{kind name}} status{trainerStatus{progressPercentage} " +
                       conditions + '}'},
      {"LeaderWorkerSet", "spec{replicas startupPolicy leaderWorkerTemplate{size leaderTemplate" +
                              podTemplate + "workerTemplate" + podTemplate +
                              "}} status{replicas updatedReplicas}"},
      {"RayCluster", "spec{suspend managedBy enableInTreeAutoscaling headGroupSpec{template" + podTemplate +
                         "} workerGroupSpecs{groupName replicas minReplicas maxReplicas numOfHosts suspend "
                         "scaleStrategy template" +
                         podTemplate + "}} status{state " + conditions + '}'},
      {"PodGroup", "spec{minMember minTaskMember minResources priorityClassName schedulingPolicy}"},
      {"Team", "spec status{borrowed recentUse}"},
      {"PodDisruptionBudget",
       "spec{selector minAvailable maxUnavailable unhealthyPodEvictionPolicy} "
       "status{observedGeneration disruptionsAllowed desiredHealthy currentHealthy disruptedPods}"},
      {"HorizontalPodAutoscaler", "spec{scaleTargetRef}"},
      {"ResourceQuota", "spec{hard scopes scopeSelector} status{used}"},
      {"RuntimeClass", "scheduling overhead"},
      {"PriorityClass", "value globalDefault preemptionPolicy"},
      {"PersistentVolumeClaim", "spec{" + storage + "resources{requests} selector volumeName} status{phase}"},
      {"PersistentVolume",
       "spec{" + storage + "capacity nodeAffinity claimRef{namespace name uid} csi{driver}} status{phase}"},
      {"StorageClass", "provisioner volumeBindingMode allowedTopologies"},
      {"CSINode", "spec{drivers{name allocatable}}"},
      {"CSIDriver", "spec{storageCapacity}"},
      {"CSIStorageCapacity", "storageClassName nodeTopology capacity maximumVolumeSize"},
      // A driver's configuration may hold anything, and does not bear on the plan.
      {"DeviceClass", "spec{selectors extendedResourceName}"},
      {"DeviceTaintRule", "spec"},
      {"ResourceSlice", "spec"},
      {"ResourceClaimTemplate", "spec{spec{devices{requests constraints}}}"},
      {"ResourceClaim",
       "metadata{finalizers} spec{devices{requests constraints}} "
       "status{reservedFor allocation{nodeSelector devices{results{request driver pool device "
       "adminAccess}}}}"},
      // Past runs are described by their flags, and so stay out.
      {"WorkloadProfile",
       "spec{formatVersion workload gpuType lastUsed points restartSeconds finishedEpochs datasetSize "
       "noiseScales jobs}"}};
}

Fields& memberOf(Fields& fields, std::string_view name) {
  const auto found = std::ranges::find(fields.members, name, &Fields::name);
  return found != fields.members.end() ? *found : fields.members.emplace_back(Fields{std::string{name}});
}

/// Reads up to the brace that closes `fields`, and past it.
void parse(std::string_view& text, Fields& fields) {
  while (!text.empty()) {
    const std::string_view name = text.substr(0, text.find_first_of(" {}"));
    const char next = name.size() < text.size() ? text[name.size()] : ' ';
    text.remove_prefix(std::min(name.size() + 1, text.size()));
    if (next == '{') {
      parse(text, memberOf(fields, name));
    } else if (!name.empty()) {
      memberOf(fields, name);
    }
    if (next == '}') return;
  }
}

void add(std::string_view text, Fields& fields) { parse(text, fields); }

Fields& at(Fields& root, std::string_view dottedPath) {
  Fields* fields = &root;
  for (const std::string_view name : text::split(dottedPath, '.')) fields = &memberOf(*fields, name);
  return *fields;
}

Json redacted(JsonView value, const Fields& fields) {
  if (fields.members.empty() && fields.name != "annotations")
    return Json::parse(value.dump(), nullptr, false);
  if (value.type() == JsonView::Type::array)
    return value.each([&](JsonView item) { return redacted(item, fields); });
  if (value.type() != JsonView::Type::object) return nullptr;
  Json json = Json::object();
  for (const auto& [key, member] : value.members()) {
    if (fields.name == "annotations" && isPlannedAnnotation(key)) json[key] = member.text();
    const auto kept = std::ranges::find_if(
        fields.members, [name = key](const Fields& each) { return each.name == name || each.name == "*"; });
    if (member && kept != fields.members.end()) json[key] = redacted(member, *kept);
  }
  if (fields.name == "metadata" && annotationRoomIn(value) < annotationReserve)
    json["annotationBytes"] = maxAnnotationBytes - annotationRoomIn(value);
  if (fields.name != "containers") return json;
  // A container's command and variables stay out, but for the few words that tell whether it is elastic.
  k8s::PodSpec spec;
  spec.readProgram(value);
  if (const auto words = launcherWords(spec); !words.empty()) json["args"] = words;
  return json;
}

}  // namespace

Redaction::Redaction(const Settings& settings) {
  add(metadata, byKind_[""]);
  for (const auto& [kind, fields] : fieldsByKind()) add(metadata + fields, byKind_[kind]);
  for (const ScalableKind& kind : settings.scalableKinds) {
    Fields& fields = byKind_[kind.resource.kind];
    add(metadata, fields);
    at(fields, kind.replicasField);
    add(metadata + podSpec, at(fields, kind.templateField));
  }
}

std::string Redaction::of(const k8s::Resource& resource, JsonView object) const {
  const auto known = byKind_.find(resource.kind);
  Json json{{"apiVersion", resource.apiVersion}, {"kind", resource.kind}};
  json.update(redacted(object, known != byKind_.end() ? known->second : byKind_.at("")));
  return k8s::dump(json);
}

}  // namespace ebb::controller
