#include "test/feasibility/random_claims.h"

#include <array>
#include <random>

#include <fmt/core.h>

#include "text/strings.h"

namespace ebb::test {
namespace {

using Words = std::vector<std::string>;

constexpr auto gpuDriver = "gpu.nvidia.com";
constexpr auto netDriver = "net.example.com";

std::string list(const Words& items) { return '[' + text::join(items, ", ") + ']'; }

/// `gpu` stands for the driver's attributes.
const Words gpuSelectors{"gpu.productName.lowerAscii().matches('^.*h100.*$')",
                         "gpu.productName.startsWith('NVIDIA A') || gpu.productName.contains('T4')",
                         "gpu.productName in ['Tesla T4', 'NVIDIA H100']",
                         "device.capacity['gpu.nvidia.com'].memory.isGreaterThan(quantity('20Gi'))",
                         "device.capacity['gpu.nvidia.com'].memory.compareTo(quantity('40Gi')) <= 0",
                         "!gpu.cudaComputeCapability.isLessThan(semver('8.0.0'))",
                         "gpu.cudaComputeCapability.major() != 9",
                         "gpu.index % 2 == 0",
                         "gpu.index < 2 ? true : gpu.productName.endsWith('100')",
                         "has(gpu.profile) && gpu.profile == '2g'",
                         "gpu.?profile.orValue('1g') == '1g'",
                         "gpu.profile == '1g' || gpu.type != ''",
                         "device.attributes['resource.kubernetes.io'].pcieRoot != 'pci0'"};

/// It leaves out the cases in which kube-scheduler 1.34 misses a node that fits; docs/placement.md lists
/// them.
///
/// Random values are drawn only in statements of their own, where the order is defined.
class ClaimGenerator {
 public:
  explicit ClaimGenerator(unsigned seed) : seed_{seed}, random_{seed} {}

  RandomCluster cluster(int probes) && {
    partitions_ = chance(50);
    plugins_ = chance(50);
    for (int i = 3 + below(4); i > 0; --i) addNode(name("node"));
    if (chance(60)) addSlice(netDriver, name("rack"), rackSelector(), {nic(0), nic(1)});
    if (chance(30)) addSlice(netDriver, name("fabric"), "allNodes: true", {nic(0)});
    for (int i = 0; i < probes; ++i) addProbe();
    return std::move(result_);
  }

 private:
  int below(std::size_t bound) { return static_cast<int>(random_() % bound); }
  bool chance(int percent) { return below(100) < percent; }
  std::string pick(const Words& words) { return words[below(words.size())]; }
  std::string name(const std::string& stem) { return fmt::format("{}-{}-{}", stem, seed_, names_++); }
  static std::string rackSelector() {
    return "nodeSelector: {nodeSelectorTerms: [{matchExpressions: [{key: rack, operator: In, values: "
           "[r1]}]}]}";
  }

  void add(const std::string& kind, const std::string& object, const std::string& rest) {
    result_.objects.push_back(
        fmt::format("{{apiVersion: resource.k8s.io/v1, kind: {}, metadata: {{name: {}{}}}, {}}}", kind,
                    object, kind == "ResourceClaim" ? ", namespace: green" : "", rest));
  }
  void addSlice(const std::string& driver, const std::string& pool, const std::string& fields,
                const Words& devices, int generation = 2) {
    add("ResourceSlice", name("slice"),
        fmt::format("spec: {{driver: {}, pool: {{name: {}, generation: {}, resourceSliceCount: 1}}, {}, "
                    "devices: {}}}",
                    driver, pool, generation, fields, list(devices)));
  }
  static std::string pod(const std::string& podName, const std::string& fields, int gpus) {
    return fmt::format(
        "{{apiVersion: v1, kind: Pod, metadata: {{name: {}, namespace: green}}, spec: {{containers: [{{name: "
        "main, "
        "image: none, resources: {{limits: {{{}}}}}}}], {}}}}}",
        podName, gpus > 0 ? fmt::format("nvidia.com/gpu: {}", gpus) : "", fields);
  }

  std::string nic(int index) {
    const std::string root =
        chance(80) ? fmt::format("resource.kubernetes.io/pcieRoot: {{string: pci{}}}", below(2)) : "";
    return fmt::format("{{name: nic-{}, attributes: {{{}}}}}", index, root);
  }

  /// `blocks` are those of its GPU's memory that it takes, if that is partitioned.
  std::string gpu(const std::string& device, int index, int model, const std::string& profile,
                  const std::vector<int>& blocks) {
    const auto* product = std::array{"NVIDIA H100", "NVIDIA A100", "Tesla T4"}[model];
    Words counters;
    for (const int block : blocks) counters.push_back(fmt::format("block-{}: {{value: '1'}}", block));
    const std::string taint =
        blocks.empty() && chance(12)
            ? "{key: xid, value: '79', effect: " + pick({"NoSchedule", "NoExecute"}) + '}'
            : "";
    return fmt::format(
        "{{name: {}, attributes: {{type: {{string: {}}}, index: {{int: {}}}, productName: {{string: {}}}, "
        "cudaComputeCapability: {{version: {}.0.0}}, resource.kubernetes.io/pcieRoot: {{string: pci{}}}, "
        "{}}}, "
        "capacity: {{memory: {{value: {}Gi}}}}, taints: [{}], consumesCounters: [{}]}}",
        device, profile.empty() ? "gpu" : "mig", index, product, 9 - model, index / 2,
        profile.empty() ? "" : "profile: {string: " + profile + '}',
        (80 >> model) / (profile.empty() ? 1 : 4), taint,
        blocks.empty() ? "" : "{counterSet: gpu-0, counters: {" + text::join(counters, ", ") + "}}");
  }

  void allocate(const std::string& node, const std::string& driver, const std::string& device) {
    const std::string claim = name("held");
    const bool admin = driver == netDriver && chance(50);
    const bool reserved = chance(75);
    if (reserved) {
      result_.objects.push_back(pod(
          claim,
          fmt::format("nodeName: {}, resourceClaims: [{{name: c, resourceClaimName: {}}}]", node, claim), 0));
      shareable_.push_back(claim);
    }
    add("ResourceClaim", claim,
        fmt::format(
            "spec: {{devices: {{requests: [{{name: r, exactly: {{deviceClassName: any, adminAccess: "
            "{0}}}}}]}}}}, "
            "status: {{reservedFor: [{1}], allocation: {{devices: {{results: [{{request: r, driver: {2}, "
            "pool: {3}, device: {4}, adminAccess: {0}}}]}}, nodeSelector: {{nodeSelectorTerms: "
            "[{{matchFields: [{{key: metadata.name, operator: In, values: [{3}]}}]}}]}}}}}}",
            admin, reserved ? fmt::format("{{resource: pods, name: {0}, uid: UID-OF-{0}}}", claim) : "",
            driver, node, device));
  }

  void addGpus(const std::string& node) {
    const int model = below(3);
    const bool partitioned = partitions_ && chance(60);
    const int gpus = 1 + below(4);
    Words devices;
    for (int i = 0; i < gpus; ++i) {
      const bool split = partitioned && i == 0;
      const int own = chance(90) ? model : 2;
      devices.push_back(
          gpu(fmt::format("gpu-{}", i), i, own, "", split ? std::vector{0, 1, 2, 3} : std::vector<int>{}));
      if (!split && chance(25)) allocate(node, gpuDriver, fmt::format("gpu-{}", i));
    }
    if (chance(10)) {
      result_.objects.push_back(fmt::format(
          "{{apiVersion: resource.k8s.io/v1alpha3, kind: DeviceTaintRule, metadata: {{name: {0}}}, spec: "
          "{{deviceSelector: {{pool: {0}, device: gpu-1}}, taint: {{key: xid, value: '48', effect: "
          "NoSchedule}}}}}}",
          node));
    }
    std::string fields = "nodeName: " + node;
    if (chance(20)) addSlice(gpuDriver, node, fields, {gpu("gpu-9", 9, 0, "", {})}, 1);
    if (partitioned) {
      for (int i = 0; i < 4; ++i) devices.push_back(gpu(fmt::format("mig-1g-{}", i), 0, model, "1g", {i}));
      for (int i = 0; i < 4; i += 2)
        devices.push_back(gpu(fmt::format("mig-2g-{}", i), 0, model, "2g", {i, i + 1}));
      if (chance(60)) allocate(node, gpuDriver, pick({"gpu-0", "mig-1g-1", "mig-2g-2"}));
      fields +=
          ", sharedCounters: [{name: gpu-0, counters: {block-0: {value: '1'}, block-1: {value: '1'}, "
          "block-2: {value: '1'}, block-3: {value: '1'}}}]";
    }
    addSlice(gpuDriver, node, fields, devices);
  }

  void addNode(const std::string& node) {
    const bool plugin = plugins_ && chance(35);
    const std::string rack = pick({"r1", "r2"});
    result_.objects.push_back(fmt::format(
        "{{apiVersion: v1, kind: Node, metadata: {{name: {}, labels: {{rack: {}}}}}, status: {{allocatable: "
        "{{cpu: 8, memory: 8Gi, pods: 110, {}}}, conditions: [{{type: Ready, status: 'True'}}]}}}}",
        node, rack, plugin ? "nvidia.com/gpu: 2" : ""));
    if (plugin && chance(50)) result_.objects.push_back(pod(name("resident"), "nodeName: " + node, 1));
    if (chance(plugin ? 30 : 90)) addGpus(node);
    if (!chance(60)) return;
    addSlice(netDriver, node, "nodeName: " + node, {nic(0), nic(1)});
    if (chance(40)) allocate(node, netDriver, "nic-0");
  }

  /// The fields of an `exactly`, or of one of `firstAvailable`.
  std::string option(bool mayTakeAll) {
    const std::string className =
        pick({"gpu.nvidia.com", "gpu.nvidia.com", "gpu.nvidia.com", "mig", "nic", "nic"});
    std::string fields =
        "deviceClassName: " + className +
        pick({"", "", "", ", count: 2", ", count: 3", mayTakeAll ? ", allocationMode: All" : ""});
    if (className != "nic" && chance(45)) {
      fields += fmt::format(
          ", selectors: [{{cel: {{expression: \"cel.bind(gpu, device.attributes['{}'], {})\"}}}}]", gpuDriver,
          pick(gpuSelectors));
    }
    if (chance(20))
      fields += ", tolerations: [{key: xid, " +
                pick({"operator: Exists", "value: '79', effect: NoSchedule", "value: '48'"}) + "}]";
    return fields;
  }

  std::string request(const std::string& requestName, bool mayTakeAll) {
    if (chance(1)) {
      return "{name: " + requestName + ", exactly: {deviceClassName: " +
             pick({"none", "nic, selectors: [{cel: {expression: \"device.attributes['a.b'].c\"}}]"}) + "}}";
    }
    const std::string first = option(mayTakeAll);
    if (chance(75)) return fmt::format("{{name: {}, exactly: {{{}}}}}", requestName, first);
    return fmt::format("{{name: {}, firstAvailable: [{{name: x, {}}}, {{name: z, {}}}]}}", requestName, first,
                       option(false));
  }

  std::string addClaim(bool admin) {
    const std::string claim = name("claim");
    const bool constrained = !partitions_ && chance(45);
    Words requests{admin ? "{name: a, exactly: {adminAccess: true, " + option(!constrained) + "}}"
                         : request("a", !constrained)};
    if (!admin && chance(constrained ? 60 : 25)) requests.push_back(request("b", !constrained));
    std::string constraint;
    if (constrained) {
      const std::string attribute = pick({"resource.kubernetes.io/pcieRoot",
                                          "resource.kubernetes.io/pcieRoot", "gpu.nvidia.com/productName"});
      constraint = fmt::format("{{matchAttribute: {}, requests: [{}]}}", attribute, pick({"", "", "a"}));
    }
    add("ResourceClaim", claim,
        fmt::format("spec: {{devices: {{requests: {}, constraints: [{}]}}}}", list(requests), constraint));
    return claim;
  }

  void addProbe() {
    const bool admin = chance(8);
    const int gpus = !admin && chance(15) ? 1 + below(3) : 0;
    Words claims;
    const bool mayClaim = gpus == 0 || !plugins_;
    if (gpus == 0 || (mayClaim && chance(50))) claims.push_back(addClaim(admin));
    if (mayClaim && !admin && chance(12)) claims.push_back(addClaim(false));
    if (mayClaim && !shareable_.empty() && chance(10)) claims.push_back(pick(shareable_));
    for (std::string& claim : claims) claim = fmt::format("{{name: {0}, resourceClaimName: {0}}}", claim);
    result_.probes.push_back(pod(name("probe"), "resourceClaims: " + list(claims), gpus));
  }

  unsigned seed_;
  std::mt19937 random_;
  int names_ = 0;
  bool partitions_ = false;
  bool plugins_ = false;
  Words shareable_;
  RandomCluster result_;
};

}  // namespace

std::string randomClaimsBase() {
  return R"(
apiVersion: v1
kind: Namespace
metadata: {name: green, labels: {resource.kubernetes.io/admin-access: "true"}}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClassList
items:
- {metadata: {name: any}, spec: {}}
- metadata: {name: gpu.nvidia.com}
  spec:
    extendedResourceName: nvidia.com/gpu
    selectors: [{cel: {expression: "device.driver == 'gpu.nvidia.com' && device.attributes['gpu.nvidia.com'].type == 'gpu'"}}]
- metadata: {name: mig}
  spec:
    selectors: [{cel: {expression: "device.driver == 'gpu.nvidia.com' && device.attributes['gpu.nvidia.com'].type == 'mig'"}}]
- {metadata: {name: nic}, spec: {selectors: [{cel: {expression: "device.driver == 'net.example.com'"}}]}}
)";
}

RandomCluster randomClaims(unsigned seed, int probes) { return ClaimGenerator{seed}.cluster(probes); }

}  // namespace ebb::test
