#pragma once

#include <optional>
#include <string>
#include <vector>

#include "k8s/quantity.h"
#include "k8s/selector.h"
#include "k8s/shared.h"

namespace ebb::k8s {

struct PreferredNodes {
  int weight = 0;
  NodeSelectorTerm term;

  auto operator<=>(const PreferredNodes&) const = default;
};

struct PodAffinityTerm {
  std::optional<LabelSelector> selector;
  /// With neither of these two, the pod's own namespace.
  std::vector<std::string> namespaces;
  std::optional<LabelSelector> namespaceSelector;
  std::string topologyKey;
  std::vector<std::string> matchLabelKeys;
  std::vector<std::string> mismatchLabelKeys;
  int weight = 0;  ///< Of a preferred term.

  auto operator<=>(const PodAffinityTerm&) const = default;
};

struct PodAffinity {
  std::vector<PodAffinityTerm> required;
  std::vector<PodAffinityTerm> preferred;

  auto operator<=>(const PodAffinity&) const = default;
};

struct TopologySpread {
  std::optional<LabelSelector> selector;
  std::vector<std::string> matchLabelKeys;
  std::string topologyKey;
  int maxSkew = 1;
  int minDomains = 1;
  bool required = true;  ///< DoNotSchedule
  bool honorsNodeAffinity = true;
  bool honorsTaints = false;

  auto operator<=>(const TopologySpread&) const = default;
};

struct HostPort {
  std::string protocol;
  std::string address;  ///< Empty for all of the node's.
  int port = 0;

  auto operator<=>(const HostPort&) const = default;
};

struct VolumeClaim {
  /// The claim's. For a generic ephemeral volume the volume's, and its claim is named POD-VOLUME.
  std::string name;
  bool ephemeral = false;

  auto operator<=>(const VolumeClaim&) const = default;
};

/// A disk named in the spec itself, which the pods of one node may share only if all just read it.
struct InlineDisk {
  std::string id;
  bool readOnly = false;

  auto operator<=>(const InlineDisk&) const = default;
};

/// An entry of `resourceClaims`, which names a claim or a template.
struct PodClaim {
  std::string name;
  std::string claimName;
  std::string templateName;

  auto operator<=>(const PodClaim&) const = default;
};

/// What one container asks for of an extended resource, which a DeviceClass may back.
struct ExtendedRequest {
  std::string resource;
  std::string container;
  std::int64_t count = 0;
  /// The container ends before the others start.
  bool init = false;

  auto operator<=>(const ExtendedRequest&) const = default;
};

/// What ebb uses of a pod's spec, but for `nodeName`: that is on the Pod, so that replicas can share one
/// spec.
struct PodSpec {
  std::string schedulerName;
  std::optional<std::int32_t> priority;  ///< The API server sets it on pods, but not on templates.
  std::string priorityClassName;
  std::string preemptionPolicy;  ///< Empty where the priority class decides.
  std::string restartPolicy;
  std::string serviceAccountName;
  /// What the kubelet sets aside for the whole pod.
  ResourceList requests;
  /// Of CPU, memory and ephemeral storage, which a quota may count.
  ResourceList limits;
  std::string runtimeClass;
  /// `requests` has the runtime class's share already.
  bool hasOverhead = false;
  std::optional<std::int32_t> activeDeadlineSeconds;

  StringMap nodeSelector;
  std::vector<Toleration> tolerations;
  std::optional<NodeSelector> requiredNodes;
  std::vector<PreferredNodes> preferredNodes;
  PodAffinity podAffinity;
  PodAffinity podAntiAffinity;
  std::vector<TopologySpread> topologySpread;
  std::vector<HostPort> hostPorts;
  std::vector<std::string> schedulingGates;
  std::vector<VolumeClaim> volumeClaims;
  std::vector<InlineDisk> inlineDisks;
  std::vector<PodClaim> resourceClaims;
  std::vector<ExtendedRequest> extendedRequests;
  /// Its `schedulingGroup`.
  std::string podGroup;
  /// What its node must list in `declaredFeatures`.
  std::vector<std::string> nodeFeatures;
  /// A field that binds a scheduler, and that ebb does not implement.
  std::string unsupportedField;

  /// Of the main container: the first that asks for an extended resource, else the first.
  std::string image;
  std::vector<std::string> command;
  std::vector<std::string> args;
  /// Only the variables that tell of the job's size, or of the pod's place in it. One that is filled in with
  /// the completion index has the value "$(JOB_COMPLETION_INDEX)".
  StringMap sizeVariables;

  bool operator==(const PodSpec&) const = default;

  /// Sets the last four from a container, with no more of its command and arguments than a few pages.
  void readProgram(JsonView container);

  /// Never none. Specs that are written alike share one value. A pod's `status` tells of resizes in place.
  static Shared<PodSpec> read(JsonView spec, JsonView status = {});
};

Toleration readToleration(JsonView toleration);

}  // namespace ebb::k8s
