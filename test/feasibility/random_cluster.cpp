#include "test/feasibility/random_cluster.h"

#include <algorithm>
#include <random>

#include <fmt/core.h>

#include "text/strings.h"

namespace ebb::test {
namespace {

// YAML in flow style. An empty string stands for a value that is left out.
using Yaml = std::string;
using Words = std::vector<std::string>;

Yaml list(Words items) {
  std::erase(items, "");
  return items.empty() ? "" : '[' + text::join(items, ", ") + ']';
}

Yaml map(const std::vector<std::pair<std::string, Yaml>>& members) {
  Words parts;
  for (const auto& [key, value] : members) {
    if (!value.empty()) parts.push_back(key + ": " + value);
  }
  return parts.empty() ? "" : '{' + text::join(parts, ", ") + '}';
}

Yaml object(const std::string& kind, const Yaml& metadata, const Yaml& spec, const Yaml& status = "") {
  return map(
      {{"apiVersion", "v1"}, {"kind", kind}, {"metadata", metadata}, {"spec", spec}, {"status", status}});
}

const std::string zone = "topology.kubernetes.io/zone";
const std::string oldZone = "failure-domain.beta.kubernetes.io/zone";
const std::string hostname = "kubernetes.io/hostname";
const Words zones{"east", "west", "north"};
const Words spaces{"red", "green", "blue"};
const Words apps{"web", "db", "train"};
constexpr int claimsPerSpace = 4;

/// Random values are drawn only inside braces or in statements of their own, where the order is defined.
class Generator {
 public:
  explicit Generator(unsigned seed) : seed_{seed}, random_{seed} {}

  RandomCluster cluster(int probes) {
    RandomCluster result;
    for (int i = 3 + below(8); i > 0; --i) nodes_.push_back(name("node", i));
    for (const std::string& node : nodes_) result.objects.push_back(makeNode(node));
    for (const std::string& node : nodes_) addStorage(node, result.objects);
    for (const std::string& space : spaces) {
      for (int i = 0; i < claimsPerSpace; ++i) addClaim(space, i, result.objects);
    }
    const bool anyTerminating = chance(50);
    for (int i = below(3 * std::ssize(nodes_)); i > 0; --i) {
      Yaml resident = makePod(name("resident", i), pick(nodes_), result.objects);
      result.objects.push_back(std::move(resident));
      if (anyTerminating && chance(25)) result.terminating.push_back(name("resident", i));
    }
    for (int i = 0; i < probes; ++i) result.probes.push_back(makePod(name("probe", i), "", result.objects));
    return result;
  }

 private:
  int below(std::size_t bound) { return static_cast<int>(random_() % bound); }
  bool chance(int percent) { return below(100) < percent; }
  std::string pick(const Words& words) { return words[below(words.size())]; }
  Yaml maybe(int percent, const Yaml& value) { return chance(percent) ? value : ""; }
  std::string name(const std::string& stem, int index) const {
    return fmt::format("{}-{}-{}", stem, seed_, index);
  }

  /// One value or two.
  template <typename Make>
  Yaml some(Make make) {
    return list({make(), chance(30) ? make() : ""});
  }
  Yaml someOf(const Words& words) {
    return some([&] { return pick(words); });
  }

  Yaml makeNode(const std::string& node) {
    const bool ready = chance(94);
    const auto taint = [&](const std::string& key) {
      return maybe(12, map({{"key", key},
                            {"value", pick({"", "a", "b"})},
                            {"effect", pick({"NoSchedule", "NoExecute", "PreferNoSchedule"})}}));
    };
    const Yaml labels = map({{hostname, node},
                             {zone, maybe(85, pick(zones))},
                             {oldZone, maybe(15, pick(zones))},
                             {"rack", maybe(70, pick({"r1", "r2"}))},
                             {"generation", pick({"", "'3'", "'5'", "'10'", "new"})}});
    const Yaml spec =
        map({{"unschedulable", maybe(7, "true")},
             {"taints", list({taint("gpu"), taint("team"),
                              ready ? "" : "{key: node.kubernetes.io/not-ready, effect: NoSchedule}"})}});
    const Yaml resources = map({{"cpu", pick({"2", "3500m", "8", "16"})},
                                {"memory", pick({"4Gi", "8G", "32Gi"})},
                                {"pods", pick({"3", "110", "110", "110"})},
                                {"nvidia.com/gpu", pick({"", "2", "4", "8"})},
                                {"ephemeral-storage", pick({"10Gi", "100G"})},
                                {"hugepages-2Mi", maybe(70, "512Mi")},
                                {"example.com/nic", maybe(70, "2")}});
    const Yaml conditions = list({map({{"type", "Ready"}, {"status", ready ? "'True'" : "'False'"}})});
    return object("Node", map({{"name", node}, {"labels", labels}}), spec,
                  map({{"capacity", resources}, {"conditions", conditions}}));
  }

  Yaml requirement(const std::string& key, const Words& values) {
    const std::string op = pick({"In", "In", "NotIn", "Exists", "DoesNotExist"});
    return map({{"key", key}, {"operator", op}, {"values", op.ends_with("In") ? someOf(values) : ""}});
  }

  Yaml nodeRequirement() {
    if (chance(40)) return requirement(zone, zones);
    if (chance(50)) return requirement("rack", {"r1", "r2"});
    return map({{"key", "generation"},
                {"operator", pick({"Gt", "Lt"})},
                {"values", pick({"['3']", "['5']", "['9']"})}});
  }

  Yaml nodeTerm() {
    if (chance(4)) return "{}";
    const Yaml byName = list({map(
        {{"key", "metadata.name"}, {"operator", pick({"In", "NotIn"})}, {"values", list({pick(nodes_)})}})});
    if (chance(10)) return map({{"matchFields", byName}});
    return map(
        {{"matchExpressions", some([&] { return nodeRequirement(); })}, {"matchFields", maybe(10, byName)}});
  }

  /// A node's local volumes, its room for new ones, and its limit on attaching them.
  void addStorage(const std::string& node, Words& objects) {
    const Yaml here = list({map({{"key", hostname}, {"operator", "In"}, {"values", list({node})}})});
    for (int i = below(4); i > 0; --i) {
      objects.push_back(object(
          "PersistentVolume", map({{"name", name(node, i)}, {"labels", maybe(50, "{disk: fast}")}}),
          map({{"storageClassName", pick({"local", "local", "local", "measured"})},
               {"local", "{path: /disk}"},
               {"capacity", pick({"{storage: 1Gi}", "{storage: 8Gi}"})},
               {"volumeMode", maybe(10, "Block")},
               {"accessModes", chance(90) ? "[ReadWriteOnce]" : "[ReadOnlyMany]"},
               {"nodeAffinity", "{required: {nodeSelectorTerms: [{matchExpressions: " + here + "}]}}"}}),
          maybe(90, "{phase: Available}")));
    }
    objects.push_back(map({{"apiVersion", "storage.k8s.io/v1"},
                           {"kind", "CSIStorageCapacity"},
                           {"metadata", map({{"name", node}, {"namespace", "red"}})},
                           {"storageClassName", "measured"},
                           {"nodeTopology", maybe(85, map({{"matchExpressions", here}}))},
                           {"capacity", pick({"", "2Gi", "9Gi", "9Gi"})},
                           {"maximumVolumeSize", maybe(25, "1Gi")}}));
    const Yaml driver = map({{"name", "limited.example.com"},
                             {"nodeID", node},
                             {"allocatable", pick({"", "{count: 1}", "{count: 2}"})}});
    objects.push_back(map({{"apiVersion", "storage.k8s.io/v1"},
                           {"kind", "CSINode"},
                           {"metadata", map({{"name", node}})},
                           {"spec", map({{"drivers", list({driver})}})}}));
  }

  void addClaim(const std::string& space, int index, Words& objects) {
    const std::string claim = name("claim", index);
    const std::string volume = claim + '-' + space;
    const bool bound = chance(65);
    const Yaml modes = list({pick({"ReadWriteOnce", "ReadWriteMany", "ReadWriteOncePod"})});
    if (bound && chance(95)) {
      const Yaml terms = some([&] { return map({{"matchExpressions", list({nodeRequirement()})}}); });
      objects.push_back(object(
          "PersistentVolume",
          map({{"name", volume},
               {"labels", maybe(50, map({{pick({zone, oldZone}), pick({"east", "west", "east__north"})}}))}}),
          map({{"capacity", "{storage: 1Gi}"},
               {"accessModes", modes},
               {"csi", "{driver: example.com, volumeHandle: " + volume + "}"},
               {"claimRef", map({{"namespace", space}, {"name", claim}})},
               {"nodeAffinity", maybe(50, map({{"required", map({{"nodeSelectorTerms", terms}})}}))}})));
    }
    const Yaml annotations = bound ? "{pv.kubernetes.io/bind-completed: 'yes'}"
                                   : maybe(25, map({{"volume.kubernetes.io/selected-node", pick(nodes_)}}));
    objects.push_back(object(
        "PersistentVolumeClaim", map({{"name", claim}, {"namespace", space}, {"annotations", annotations}}),
        map({{"accessModes", modes},
             {"resources", "{requests: {storage: 1Gi}}"},
             {"volumeName", bound ? volume : ""},
             {"storageClassName", pick({"immediate", "waiting", "waiting", "zonal", "zonal", "unknown"})}})));
  }

  /// Residents ask for less, or they would leave no room.
  Yaml makeResources(bool resident) {
    const Yaml compute =
        map({{"cpu", resident ? pick({"", "100m", "0.5", "1"}) : pick({"", "250m", "1", "1500m", "3"})},
             {"memory", pick({"64Mi", "1Gi", "1e9", resident ? "0.5Gi" : "3G"})},
             {"ephemeral-storage", maybe(10, pick({"1Gi", "9G"}))}});
    if (chance(20)) return "";
    if (chance(65)) return map({{pick({"requests", "limits"}), compute}});
    const Yaml limits = map({{"memory", "3G"},
                             {"nvidia.com/gpu", maybe(70, pick({"0", "1", "2"}))},
                             {"hugepages-2Mi", maybe(20, "256Mi")},
                             {"example.com/nic", maybe(20, "1")}});
    return map({{"requests", compute}, {"limits", limits}});
  }

  Yaml makeContainer(const std::string& container, bool resident, bool hostNetwork,
                     const Yaml& restartPolicy = "") {
    // A pod may not name a host port twice, and init containers are checked on their own.
    const std::string port = container == "second" ? "9000" : pick({"8000", "8001"});
    const Yaml ports = list({map({{"containerPort", port},
                                  {"hostPort", hostNetwork ? "" : maybe(80, port)},
                                  {"protocol", maybe(25, "UDP")},
                                  {"hostIP", pick({"", "", "0.0.0.0", "127.0.0.1", "127.0.0.2"})}})});
    return map({{"name", container},
                {"image", "none"},
                {"restartPolicy", restartPolicy},
                {"resources", makeResources(resident)},
                {"ports", maybe(hostNetwork ? 80 : 25, ports)}});
  }

  Yaml podSelector() {
    if (chance(8)) return pick({"", "{}"});
    if (chance(70)) return map({{"matchLabels", map({{"app", pick(apps)}})}});
    return map({{"matchExpressions",
                 list({requirement("app", apps), maybe(30, requirement("tier", {"front", "back"}))})}});
  }

  Yaml affinityTerm() {
    const Yaml selector = podSelector();
    const std::string narrowing =
        selector.empty() ? "" : pick({"", "", "", "matchLabelKeys", "mismatchLabelKeys"});
    return map(
        {{"labelSelector", selector},
         {"topologyKey", pick({hostname, hostname, zone, "rack"})},
         {"namespaces", maybe(25, someOf(spaces))},
         {"namespaceSelector", maybe(35, pick({"{}", "{}", "{matchLabels: {warm: 'true'}}",
                                               "{matchLabels: {kubernetes.io/metadata.name: blue}}"}))},
         {narrowing, narrowing.empty() ? "" : "[version]"}});
  }

  Yaml podAffinity(int percent) {
    return map({{"requiredDuringSchedulingIgnoredDuringExecution",
                 maybe(percent, some([&] { return affinityTerm(); }))},
                {"preferredDuringSchedulingIgnoredDuringExecution",
                 maybe(8, list({map({{"weight", "50"}, {"podAffinityTerm", affinityTerm()}})}))}});
  }

  Yaml makeSpread(const std::string& key) {
    const bool required = chance(85);
    const Yaml selector = podSelector();
    return map({{"topologyKey", key},
                {"labelSelector", selector},
                {"maxSkew", pick({"1", "1", "1", "2"})},
                {"whenUnsatisfiable", required ? "DoNotSchedule" : "ScheduleAnyway"},
                {"minDomains", required ? maybe(30, pick({"2", "3", "8"})) : ""},
                {"matchLabelKeys", selector.empty() ? "" : maybe(20, "[version]")},
                {"nodeAffinityPolicy", pick({"", "Honor", "Ignore"})},
                {"nodeTaintsPolicy", pick({"", "Honor", "Ignore"})}});
  }

  Yaml makeToleration() {
    if (chance(25)) return map({{"operator", "Exists"}, {"effect", pick({"", "NoSchedule", "NoExecute"})}});
    const bool anyValue = chance(60);
    return map({{"key", pick({"gpu", "team", "gpu", "team", "node.kubernetes.io/unschedulable",
                              "node.kubernetes.io/not-ready"})},
                {"operator", anyValue ? "Exists" : maybe(50, "Equal")},
                {"value", anyValue ? "" : pick({"", "a", "b"})},
                {"effect", pick({"", "", "NoSchedule", "NoExecute"})}});
  }

  Yaml makeVolume(const std::string& volume) {
    if (chance(20)) {
      return map({{"name", volume},
                  {"iscsi", map({{"targetPortal", "'127.0.0.1:3260'"},
                                 {"iqn", "'iqn.2001-04.com.example:disk'"},
                                 {"lun", "0"},
                                 {"readOnly", maybe(50, "true")}})}});
    }
    const int index = chance(3) ? claimsPerSpace : below(claimsPerSpace);
    return map({{"name", volume}, {"persistentVolumeClaim", map({{"claimName", name("claim", index)}})}});
  }

  /// Shared claims and disks, or claims of the pod's own that wait for it.
  Yaml makeVolumes(const std::string& pod, const std::string& space, Words& objects) {
    if (chance(20)) return list({makeVolume("first"), maybe(25, makeVolume("second"))});
    if (chance(75)) return "";
    const std::string storageClass = pick({"local", "measured", "limited", "limited"});
    return some([&] {
      const std::string claim = fmt::format("{}-{}", pod, objects.size());
      objects.push_back(object("PersistentVolumeClaim", map({{"name", claim}, {"namespace", space}}),
                               map({{"accessModes", "[ReadWriteOnce]"},
                                    {"storageClassName", storageClass},
                                    {"resources", "{requests: {storage: " + pick({"1Gi", "5Gi"}) + "}}"},
                                    {"selector", maybe(15, "{matchLabels: {disk: fast}}")}})));
      return map({{"name", claim}, {"persistentVolumeClaim", map({{"claimName", claim}})}});
    });
  }

  /// The status of a pod whose main container is being resized in place.
  Yaml resizeStatus() {
    const Yaml container = map({{"name", "main"},
                                {"image", "none"},
                                {"resources", map({{"requests", map({{"cpu", pick({"50m", "2"})}})}})},
                                {"allocatedResources", maybe(50, map({{"memory", pick({"1Mi", "3Gi"})}}))}});
    return map({{"containerStatuses", list({container})},
                {"conditions", maybe(40, "[{type: PodResizePending, status: 'True', reason: " +
                                             pick({"Infeasible", "Deferred"}) + "}]")}});
  }

  Yaml makePod(const std::string& pod, const std::string& node, Words& objects) {
    const bool resident = !node.empty();
    const bool hostNetwork = chance(6);
    const std::string space = pick({"red", "red", "red", "green", "blue"});
    const Yaml metadata = map({{"name", pod},
                               {"namespace", space},
                               {"labels", map({{"app", maybe(90, pick(apps))},
                                               {"tier", maybe(50, pick({"front", "back"}))},
                                               {"version", maybe(70, pick({"v1", "v2"}))}})}});
    const auto init = [&](const std::string& container) {
      return maybe(15, makeContainer(container, resident, hostNetwork, maybe(50, "Always")));
    };
    const Yaml nodeAffinity =
        map({{"requiredDuringSchedulingIgnoredDuringExecution",
              maybe(22, map({{"nodeSelectorTerms", some([&] { return nodeTerm(); })}}))},
             {"preferredDuringSchedulingIgnoredDuringExecution",
              maybe(10, list({map({{"weight", "10"}, {"preference", nodeTerm()}})}))}});
    // A total for the pod may not be below its containers', so such a pod has one small container.
    const Yaml total =
        maybe(8, map({{pick({"requests", "limits"}),
                       map({{"cpu", pick({"", "1", "3"})}, {"memory", pick({"1Gi", "5Gi"})}})}}));
    const Yaml small = list(
        {map({{"name", "main"}, {"image", "none"}, {"resources", maybe(50, "{requests: {cpu: 100m}}")}})});
    const Yaml spec =
        map({{"nodeName", node},
             {"hostNetwork", hostNetwork ? "true" : ""},
             {"resources", total},
             {"containers", total.empty() ? list({makeContainer("main", resident, hostNetwork),
                                                  maybe(20, makeContainer("second", resident, hostNetwork))})
                                          : small},
             {"initContainers", total.empty() ? list({init("early"), init("late")}) : ""},
             {"runtimeClassName", maybe(8, "heavy")},
             {"nodeSelector", maybe(12, chance(50) ? map({{zone, pick(zones)}}) : "{rack: r1}")},
             {"tolerations", maybe(50, some([&] { return makeToleration(); }))},
             {"affinity", map({{"nodeAffinity", nodeAffinity},
                               {"podAffinity", podAffinity(20)},
                               {"podAntiAffinity", podAffinity(resident ? 15 : 25)}})},
             {"topologySpreadConstraints",
              maybe(40, list({maybe(65, makeSpread(zone)), maybe(45, makeSpread(hostname)),
                              maybe(15, makeSpread("rack"))}))},
             {"volumes", makeVolumes(pod, space, objects)}});
    return object("Pod", metadata, spec, resident ? maybe(20, resizeStatus()) : "");
  }

  unsigned seed_;
  std::mt19937 random_;
  Words nodes_;
};

}  // namespace

std::string randomClusterBase() {
  return R"(
apiVersion: v1
kind: NamespaceList
items:
- metadata: {name: red, labels: {warm: "true"}}
- metadata: {name: green}
- metadata: {name: blue}
---
apiVersion: storage.k8s.io/v1
kind: StorageClassList
items:
- {metadata: {name: immediate}, provisioner: example.com}
- {metadata: {name: waiting}, provisioner: example.com, volumeBindingMode: WaitForFirstConsumer}
- {metadata: {name: local}, provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer}
- {metadata: {name: measured}, provisioner: measured.example.com, volumeBindingMode: WaitForFirstConsumer}
- {metadata: {name: limited}, provisioner: limited.example.com, volumeBindingMode: WaitForFirstConsumer}
- metadata: {name: zonal}
  provisioner: example.com
  volumeBindingMode: WaitForFirstConsumer
  allowedTopologies:
  - matchLabelExpressions: [{key: topology.kubernetes.io/zone, values: [east]}]
  - matchLabelExpressions: [{key: topology.kubernetes.io/zone, values: [west]}, {key: rack, values: [r1]}]
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: measured.example.com}
spec: {storageCapacity: true}
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: heavy}
handler: heavy
overhead: {podFixed: {cpu: 750m, memory: 1Gi}}
)";
}

RandomCluster randomCluster(unsigned seed, int probes) { return Generator{seed}.cluster(probes); }

}  // namespace ebb::test
