#include "k8s/pod_spec.h"

#include <algorithm>

#include "k8s/object.h"
#include "k8s/pod_requests.h"

namespace ebb::k8s {
namespace {

/// In bytes of memory, for the command and the arguments together.
constexpr std::size_t longestCommand = 32 * 1024;
constexpr std::size_t longestImage = 1024;

PodAffinityTerm readAffinityTerm(JsonView term) {
  return {.selector = LabelSelector::read(term["labelSelector"]),
          .namespaces = term["namespaces"].strings(),
          .namespaceSelector = LabelSelector::read(term["namespaceSelector"]),
          .topologyKey = term["topologyKey"].string(),
          .matchLabelKeys = term["matchLabelKeys"].strings(),
          .mismatchLabelKeys = term["mismatchLabelKeys"].strings()};
}

constexpr std::string_view requiredField = "requiredDuringSchedulingIgnoredDuringExecution";
constexpr std::string_view preferredField = "preferredDuringSchedulingIgnoredDuringExecution";

PodAffinity readPodAffinity(JsonView affinity) {
  const auto readWeighted = [](JsonView weighted) {
    PodAffinityTerm term = readAffinityTerm(weighted["podAffinityTerm"]);
    term.weight = weighted["weight"].int32().value_or(0);
    return term;
  };
  return {.required = affinity[requiredField].each(readAffinityTerm),
          .preferred = affinity[preferredField].each(readWeighted)};
}

PreferredNodes readPreferredNodes(JsonView weighted) {
  return {.weight = weighted["weight"].int32().value_or(0),
          .term = NodeSelectorTerm::read(weighted["preference"])};
}

TopologySpread readSpread(JsonView spread) {
  return {
      .selector = LabelSelector::read(spread["labelSelector"]),
      .matchLabelKeys = spread["matchLabelKeys"].strings(),
      .topologyKey = spread["topologyKey"].string(),
      .maxSkew = spread["maxSkew"].int32().value_or(1),
      .minDomains = spread["minDomains"].int32().value_or(1),
      .required = spread["whenUnsatisfiable"].choice({"DoNotSchedule", "ScheduleAnyway"}) != "ScheduleAnyway",
      .honorsNodeAffinity = spread["nodeAffinityPolicy"].choice({"Honor", "Ignore"}) != "Ignore",
      .honorsTaints = spread["nodeTaintsPolicy"].choice({"Honor", "Ignore"}) == "Honor"};
}

std::vector<HostPort> readHostPorts(JsonView spec) {
  std::vector<JsonView> containers = spec["containers"].items();
  for (const JsonView container : spec["initContainers"].items()) {
    if (container["restartPolicy"].text() == "Always") containers.push_back(container);
  }
  std::vector<HostPort> ports;
  for (const JsonView container : containers) {
    for (const JsonView port : container["ports"].items()) {
      int number = port["hostPort"].int32().value_or(0);
      if (number == 0 && spec["hostNetwork"].boolean()) number = port["containerPort"].int32().value_or(0);
      if (number <= 0) continue;
      const std::string_view address = port["hostIP"].text();
      ports.push_back({.protocol = std::string{port["protocol"].choice({"TCP", "UDP", "SCTP"}, "TCP")},
                       .address = std::string{address == "0.0.0.0" ? "" : address},
                       .port = number});
    }
  }
  return ports;
}

void readVolumes(JsonView volumes, PodSpec& spec) {
  for (const JsonView volume : volumes.items()) {
    for (const auto& [type, source] : volume.members()) {
      if (!source) continue;
      if (type == "persistentVolumeClaim") {
        spec.volumeClaims.push_back({.name = source["claimName"].string()});
      } else if (type == "ephemeral") {
        spec.volumeClaims.push_back({.name = volume["name"].string(), .ephemeral = true});
      } else if (type == "awsElasticBlockStore") {
        spec.inlineDisks.push_back({.id = "ebs:" + source["volumeID"].string()});
      } else if (type == "gcePersistentDisk") {
        spec.inlineDisks.push_back({"gce:" + source["pdName"].string(), source["readOnly"].boolean()});
      } else if (type == "iscsi") {
        spec.inlineDisks.push_back({"iscsi:" + source["iqn"].string(), source["readOnly"].boolean()});
      } else if (type == "rbd") {
        spec.inlineDisks.push_back(
            {fmt::format("rbd:{}/{}", source["pool"].text("rbd"), source["image"].text()),
             source["readOnly"].boolean()});
      }
    }
  }
}

PodClaim readClaim(JsonView claim) {
  if (!claim["resourceClaimName"] == !claim["resourceClaimTemplateName"])
    claim.reject("one with either resourceClaimName or resourceClaimTemplateName");
  return {claim["name"].string(), claim["resourceClaimName"].string(),
          claim["resourceClaimTemplateName"].string()};
}

void readExtendedRequests(JsonView container, bool init, std::vector<ExtendedRequest>& extended) {
  ResourceList amounts = readResourceList(container["resources"]["requests"]);
  amounts.merge(readResourceList(container["resources"]["limits"]));
  for (const auto& [name, count] : amounts) {
    if (name.find('/') != std::string::npos)
      extended.push_back({name, container["name"].string(), count, init});
  }
}

/// What it takes a look at each container to tell.
void readContainerNeeds(JsonView spec, PodSpec& result) {
  bool restartsAll = false;
  for (const std::string_view list : {"initContainers", "containers"}) {
    for (const JsonView container : spec[list].items()) {
      const bool init = list == "initContainers" && container["restartPolicy"].text() != "Always";
      readExtendedRequests(container, init, result.extendedRequests);
      for (const JsonView rule : container["restartPolicyRules"].items())
        restartsAll = restartsAll || rule["action"].text() == "RestartAllContainers";
    }
  }
  if (restartsAll) result.nodeFeatures.emplace_back("RestartAllContainersOnContainerExits");
  if (spec["hostNetwork"].boolean() && !spec["hostUsers"].boolean(true))
    result.nodeFeatures.emplace_back("UserNamespacesHostNetworkSupport");
}

JsonView mainContainer(JsonView spec) {
  const auto containers = spec["containers"].items();
  for (const JsonView container : containers) {
    if (!container["resources"]["claims"].items().empty()) return container;
    for (const std::string_view section : {"limits", "requests"}) {
      for (const auto& [name, value] : container["resources"][section].members()) {
        if (name.find('/') != std::string_view::npos && Quantity::read(value).milli() > 0) return container;
      }
    }
  }
  return containers.empty() ? JsonView{} : containers.front();
}

StringMap readSizeVariables(JsonView env) {
  constexpr std::string_view index = "$(JOB_COMPLETION_INDEX)";
  constexpr std::size_t most = 8;
  constexpr std::size_t longest = 64;
  std::vector<StringMap::Entry> kept;
  for (const JsonView variable : env.items()) {
    const std::string_view name = variable["name"].text();
    const std::string_view value = variable["value"].text();
    if (kept.size() == most || name.size() > longest || name == "JOB_COMPLETION_INDEX") continue;
    const auto has = [](std::string_view text, std::string_view part) {
      return text.find(part) != text.npos;
    };
    if (has(value, index) || has(variable["valueFrom"]["fieldRef"]["fieldPath"].text(), "completion-index")) {
      kept.emplace_back(name, index);
    } else if (has(name, "WORLD_SIZE") || has(name, "NODES") || has(name, "MACHINES")) {
      kept.emplace_back(name, value.substr(0, longest));
    }
  }
  return StringMap{std::move(kept)};
}

ResourceList readLimits(JsonView spec) {
  ResourceList limits;
  for (const char* name : {"cpu", "memory", "ephemeral-storage"}) {
    Quantity total;
    Quantity starting;
    for (const JsonView container : spec["containers"].items())
      total += Quantity::read(container["resources"]["limits"][name]);
    for (const JsonView container : spec["initContainers"].items()) {
      const Quantity limit = Quantity::read(container["resources"]["limits"][name]);
      if (container["restartPolicy"].text() == "Always") total += limit;
      starting = std::max(starting, limit);
    }
    total = std::max({total, starting, Quantity::read(spec["resources"]["limits"][name])});
    if (const std::int64_t amount = amountOf(name, total)) limits.emplace(name, amount);
  }
  return limits;
}

std::size_t hashOf(const PodSpec& spec, JsonView json) {
  std::size_t hash = spec.nodeSelector.hash() + spec.priority.value_or(0);
  const auto mix = [&](std::string_view text, std::size_t number = 0) {
    hash = (hash * 31 + std::hash<std::string_view>{}(text)) * 31 + number;
  };
  for (const std::string* text : {&spec.schedulerName, &spec.serviceAccountName, &spec.image, &spec.podGroup})
    mix(*text);
  for (const auto* list : {&spec.command, &spec.args, &spec.schedulingGates}) {
    for (const std::string& text : *list) mix(text);
  }
  for (const auto& [name, amount] : spec.requests) mix(name, amount);
  for (const Toleration& toleration : spec.tolerations) mix(toleration.key), mix(toleration.value);
  for (const HostPort& port : spec.hostPorts) mix(port.address, port.port);
  for (const VolumeClaim& claim : spec.volumeClaims) mix(claim.name);
  for (const PodClaim& claim : spec.resourceClaims) mix(claim.claimName), mix(claim.templateName);
  for (const InlineDisk& disk : spec.inlineDisks) mix(disk.id);
  for (const std::string_view field : {"affinity", "topologySpreadConstraints"}) {
    if (const JsonView value = json[field]) mix(value.dump());
  }
  return hash;
}

}  // namespace

Toleration readToleration(JsonView toleration) {
  const std::string_view comparison = toleration["operator"].choice({"Equal", "Exists", "Gt", "Lt"});
  return {.key = toleration["key"].string(),
          .value = toleration["value"].string(),
          .effect = std::string{toleration["effect"].choice({"NoSchedule", "PreferNoSchedule", "NoExecute"})},
          .anyValue = comparison == "Exists",
          .above = comparison == "Gt",
          .below = comparison == "Lt"};
}

void PodSpec::readProgram(JsonView container) {
  std::size_t room = longestCommand;
  const auto bounded = [&](JsonView list) {
    std::vector<std::string> words;
    for (const JsonView word : list.items()) {
      if (room <= sizeof(std::string)) break;
      room -= sizeof(std::string);
      room -= words.emplace_back(word.text().substr(0, room)).size();
    }
    return words;
  };
  image = container["image"].text().substr(0, longestImage);
  command = bounded(container["command"]);
  args = bounded(container["args"]);
  sizeVariables = readSizeVariables(container["env"]);
}

Shared<PodSpec> PodSpec::read(JsonView spec, JsonView status) {
  const auto nameOf = [](JsonView item) { return item["name"].string(); };
  const JsonView affinity = spec["affinity"];
  PodSpec result{
      .schedulerName = spec["schedulerName"].string("default-scheduler"),
      .priority = spec["priority"].int32(),
      .priorityClassName = spec["priorityClassName"].string(),
      .preemptionPolicy = std::string{spec["preemptionPolicy"].choice({"PreemptLowerPriority", "Never"})},
      .restartPolicy = spec["restartPolicy"].string("Always"),
      .serviceAccountName = spec["serviceAccountName"].string("default"),
      .requests = effectiveRequests(spec, status),
      .limits = readLimits(spec),
      .runtimeClass = spec["runtimeClassName"].string(),
      .hasOverhead = static_cast<bool>(spec["overhead"]),
      .activeDeadlineSeconds = spec["activeDeadlineSeconds"].int32(),
      .nodeSelector = readStringMap(spec["nodeSelector"]),
      .tolerations = spec["tolerations"].each(readToleration),
      .requiredNodes = NodeSelector::read(affinity["nodeAffinity"][requiredField]),
      .preferredNodes = affinity["nodeAffinity"][preferredField].each(readPreferredNodes),
      .podAffinity = readPodAffinity(affinity["podAffinity"]),
      .podAntiAffinity = readPodAffinity(affinity["podAntiAffinity"]),
      .topologySpread = spec["topologySpreadConstraints"].each(readSpread),
      .hostPorts = readHostPorts(spec),
      .schedulingGates = spec["schedulingGates"].each(nameOf),
      .resourceClaims = spec["resourceClaims"].each(readClaim),
      .podGroup = spec["schedulingGroup"]["podGroupName"].string(),
      .unsupportedField = spec["workloadRef"] ? "workloadRef" : ""};
  readContainerNeeds(spec, result);
  result.readProgram(mainContainer(spec));
  readVolumes(spec["volumes"], result);

  const std::size_t hash = hashOf(result, spec);
  return {std::move(result), hash};
}

}  // namespace ebb::k8s
