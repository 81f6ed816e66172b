#include <catch2/catch.hpp>

#include "controller/cluster/state/manifest_state.h"
#include "controller/decide/decider.h"
#include "controller/decide/holdings.h"
#include "optimizer/model/devices.h"
#include "text/must.h"
#include "text/strings.h"

namespace ebb::controller {
namespace {

using Catch::Contains;
using namespace optimizer;
using Lines = std::vector<std::string>;

std::string gpu(int index, const std::string& more = "", const std::string& product = "H100") {
  return fmt::format(
      "{{name: gpu-{}, attributes: {{type: {{string: gpu}}, productName: {{string: NVIDIA {}}}, "
      "resource.kubernetes.io/pcieRoot: {{int: {}}}}}, capacity: {{memory: {{value: 80Gi}}}}, {}}}",
      index, product, index / 2, more);
}

std::string request(const std::string& fields = "", const std::string& className = "gpu.nvidia.com",
                    const std::string& name = "r") {
  return fmt::format("{{name: {}, exactly: {{deviceClassName: {}, {}}}}}", name, className, fields);
}

std::string where(const std::string& expression) {
  return "selectors: [{cel: {expression: \"" + expression + "\"}}]";
}

const std::string onFirstRoot = where("device.attributes['resource.kubernetes.io'].pcieRoot == 0");

/// Manifests, and what ebb plans for them.
struct Claims {
  Claims() {
    for (const auto& [name, type] : {std::pair{"gpu.nvidia.com", "gpu"}, {"mig", "mig"}, {"nic", "nic"}}) {
      const std::string driver = name == std::string{"nic"} ? "net.example.com" : "gpu.nvidia.com";
      add("DeviceClass", name,
          "spec: {" +
              where(fmt::format("device.driver == '{0}' && device.attributes['{0}'].type == '{1}'", driver,
                                type)) +
              '}');
    }
    claimTemplate("gpu", request());
  }

  void add(const std::string& kind, const std::string& metadata, const std::string& rest) {
    const std::string group = kind == "Pod" || kind == "Node" ? "v1"
                              : kind == "Job"                 ? "batch/v1"
                              : kind == "PodGroup"            ? "scheduling.k8s.io/v1alpha2"
                                                              : "resource.k8s.io/v1";
    manifests += fmt::format("---\n{{apiVersion: {}, kind: {}, metadata: {{name: {}}}, {}}}\n", group, kind,
                             metadata, rest);
  }
  void plainNode(const std::string& name, int gpus = 0, const std::string& spec = "",
                 const std::string& status = "") {
    add("Node", name,
        fmt::format("spec: {{{}}}, status: {{allocatable: {{cpu: 64, nvidia.com/gpu: {}}}, {}}}", spec, gpus,
                    status));
  }
  void slice(const std::string& pool, const std::string& fields, const Lines& devices,
             const std::string& driver = "gpu.nvidia.com",
             const std::string& version = "resourceSliceCount: 1") {
    add("ResourceSlice", fmt::format("s{}", manifests.size()),
        fmt::format("spec: {{driver: {}, pool: {{name: {}, {}}}, {}, devices: [{}]}}", driver, pool, version,
                    fields, text::join(devices, ", ")));
  }
  void node(const std::string& name, int gpus) {
    plainNode(name);
    Lines devices;
    for (int i = 0; i < gpus; ++i) devices.push_back(gpu(i));
    slice(name, "nodeName: " + name, devices);
  }
  void claimTemplate(const std::string& name, const std::string& requests, const std::string& more = "") {
    add("ResourceClaimTemplate", name,
        fmt::format("spec: {{spec: {{devices: {{requests: [{}], {}}}}}}}", requests, more));
  }
  static std::string spec(const std::string& fields, int gpus = 0) {
    return fmt::format(
        "spec: {{containers: [{{name: c, image: i, resources: {{limits: {{nvidia.com/gpu: {}}}}}}}], {}}}",
        gpus, fields.find("schedulerName") == fields.npos ? "schedulerName: ebb, " + fields : fields);
  }
  static std::string from(const std::string& name) {
    return "resourceClaims: [{name: gpu, resourceClaimTemplateName: " + name + "}]";
  }
  static std::string naming(const std::string& name) {
    return "resourceClaims: [{name: gpu, resourceClaimName: " + name + "}]";
  }
  /// With a template of its own.
  void pod(const std::string& name, const std::string& requests, const std::string& more = "",
           const std::string& fields = "") {
    claimTemplate(name, requests, more);
    add("Pod", name, spec(from(name) + ", " + fields));
  }
  void job(const std::string& metadata, int pods, const std::string& fields) {
    add("Job", metadata,
        fmt::format(
            "spec: {{completionMode: Indexed, parallelism: {0}, completions: {0}, template: {{{1}}}}}", pods,
            spec(fields)));
  }
  /// A claim that has a device of the node "a", and is reserved for a pod of the same name.
  void allocated(const std::string& name, const std::string& device, bool reserved = true) {
    add("ResourceClaim", name + ", finalizers: [resource.kubernetes.io/delete-protection]",
        fmt::format(
            "spec: {{devices: {{requests: [{}]}}}}, status: {{reservedFor: [{}], allocation: {{devices: "
            "{{results: [{{request: r, driver: gpu.nvidia.com, pool: a, device: {}}}]}}, nodeSelector: "
            "{{nodeSelectorTerms: [{{matchFields: [{{key: metadata.name, operator: In, values: "
            "[a]}}]}}]}}}}}}",
            request(), reserved ? "{resource: pods, name: " + name + '}' : "", device));
  }
  void running(const std::string& name, const std::string& device, const std::string& fields = "") {
    allocated(name, device);
    add("Pod", name + ", annotations: {ebb.dev/preemptible: 'true'}",
        spec(naming(name) + ", nodeName: a, " + fields) + ", status: {phase: Running}");
  }

  /// Its actions: "bind POD NODE DEVICE...", with the devices' numbers in the cluster.
  Lines plan() {
    state = {};
    Lines lines;
    ManifestLoader loader{state, "default", settings, lines};
    for (const auto& manifest : must(k8s::parseManifests(manifests, "test"))) must(loader.add(manifest));
    must(loader.finish());
    decision = decideOnce(state, settings);
    for (const Violation& violation : decision.violations) lines.push_back(violation.message);
    const Snapshot& snapshot = decision.survey.snapshot;
    for (const Action& action : decision.plan.actions) {
      std::string& line = lines.emplace_back(nameOf(action.type));
      if (action.type == ActionType::resize) {
        line += fmt::format(" to {}", action.to);
        continue;
      }
      line += fmt::format(" {} {}", snapshot.jobs[action.job].tasks[action.task].replicas[action.replica].pod,
                          snapshot.nodes[action.node].name);
      for (const Pick& pick : action.devices) line += fmt::format(" {}", pick.device.value);
    }
    return lines;
  }
  std::string waitOf(const std::string& name) const {
    for (const WaitingPod& each : decision.plan.waiting) {
      if (decision.survey.snapshot.jobs[each.job].tasks[each.task].replicas[each.replica].pod == name)
        return each.wait.message;
    }
    return "it does not wait";
  }

  std::string manifests;
  Settings settings;
  ClusterState state;
  Decision decision;
};

TEST_CASE_METHOD(Claims, "an elastic job grows from its template, over the GPUs that other claims leave") {
  node("a", 5);
  running("theirs", "gpu-0", "schedulerName: other");
  allocated("kept", "gpu-1", false);
  job("j, annotations: {ebb.dev/max-replicas: '8', ebb.dev/step-seconds: '1=8,2=4,4=2,8=1'}", 1, from("gpu"));
  CHECK(plan() == Lines{"resize to 3", "bind j-0 a 2"});
  CHECK(decision.survey.snapshot.inventory->nodes[NodeId{}].countsDecide);
  CHECK(heldGpus(decision.survey).at(0).gpus == 1);
}

TEST_CASE_METHOD(Claims, "a GPU's type and memory come from its attributes") {
  node("a", 2);
  plainNode("b");
  slice("b", "nodeName: b", {gpu(0, "", "L4")});
  job("j, annotations: {ebb.dev/gpu-types: L4}", 1, from("gpu"));
  CHECK(plan() == Lines{"bind j-0 b 2"});
  CHECK(decision.survey.gpuTypeOf(NodeId{0}).name == "NVIDIA-H100");
  CHECK(decision.survey.gpuMemory[GpuTypeId{0}].mostMebibytes == 81'920);
}

TEST_CASE_METHOD(Claims, "a gang gets all its devices or none") {
  node("a", 4);
  claimTemplate("first", request(onFirstRoot));
  job("three", 3, from("first"));
  job("two", 2, from("first"));
  CHECK(plan() == Lines{"bind two-0 a 0", "bind two-1 a 1"});
  CHECK_THAT(waitOf("three-0"), Contains("without enough free devices"));
}

TEST_CASE_METHOD(Claims, "a pod that takes any GPU leaves the only ones that a later pod can use") {
  node("a", 4);
  pod("any", request("count: 2"));
  pod("choosy", request("count: 2, " + onFirstRoot));
  CHECK(plan() == Lines{"bind any a 2 3", "bind choosy a 0 1"});
}

TEST_CASE_METHOD(Claims, "the victim is the pod that has the device") {
  node("a", 4);
  for (const int i : {1, 2, 3}) running(fmt::format("low-{}", i), fmt::format("gpu-{}", i));
  pod("high", request("count: 2, " + onFirstRoot), "", "priority: 10");
  CHECK(plan() == Lines{"evict low-1 a"});
}

TEST_CASE_METHOD(Claims, "nobody else is stopped for a GPU whose claim has yet to be deallocated") {
  node("a", 2);
  running("low", "gpu-0");
  allocated("gone", "gpu-1");
  pod("high", request(), "", "priority: 10");
  CHECK(plan() == Lines{});
  CHECK_THAT(waitOf("high"), Contains("a node is chosen"));
}

TEST_CASE_METHOD(Claims, "a pod keeps its GPU while its driver publishes none") {
  plainNode("a");
  running("low", "gpu-0");
  pod("high", request(), "", "priority: 10");
  CHECK(plan() == Lines{});
  CHECK(heldGpus(decision.survey).at(0).gpus == 1);
}

TEST_CASE_METHOD(Claims, "only whole pools of the newest generation count") {
  for (const char* name : {"a", "b", "c"}) plainNode(name);
  slice("a", "nodeName: a", {gpu(0), gpu(1)}, "gpu.nvidia.com", "generation: 1, resourceSliceCount: 1");
  slice("a", "nodeName: a", {gpu(0)}, "gpu.nvidia.com", "generation: 2, resourceSliceCount: 1");
  slice("b", "nodeName: b", {gpu(0), gpu(1)}, "gpu.nvidia.com", "resourceSliceCount: 2");
  slice("c", "nodeName: c", {gpu(0), gpu(0)});
  pod("one", request());
  pod("two", request("count: 2"));
  CHECK(plan() == Lines{"bind one a 0"});
  CHECK(waitOf("two") == "0/3 nodes are available: 3 without the devices that it asks for");
}

TEST_CASE_METHOD(Claims, "All needs every GPU of a node free, unless it has admin access") {
  node("a", 2);
  running("theirs", "gpu-0", "schedulerName: other");
  pod("all", request("allocationMode: All"));
  pod("monitor", request("allocationMode: All, adminAccess: true"));
  pod("plain", request());
  CHECK(plan() == Lines{"bind monitor a 1 0", "bind plain a 1"});
}

TEST_CASE_METHOD(Claims, "a GPU and a NIC agree in their root, and a NIC is no GPU") {
  node("a", 4);
  slice("nics", "nodeName: a",
        {"{name: nic, attributes: {type: {string: nic}, resource.kubernetes.io/pcieRoot: {int: 1}}}"},
        "net.example.com");
  pod("near", request() + ", " + request("", "nic", "nic"),
      "constraints: [{matchAttribute: resource.kubernetes.io/pcieRoot}]");
  CHECK(plan() == Lines{"bind near a 2 4"});
  const Snapshot& snapshot = decision.survey.snapshot;
  CHECK(snapshot.nodes[NodeId{}].allocatable.gpus == 4);
  CHECK(snapshot.shapes[snapshot.jobs[JobId{}].tasks[0].shape].request.gpus == 1);
}

TEST_CASE_METHOD(Claims, "a device that every node can use goes to one of them") {
  for (const char* name : {"a", "b"}) {
    plainNode(std::string{name} + ", labels: {name: " + name + '}');
    pod(name, request("", "nic"), "", fmt::format("nodeSelector: {{name: {}}}", name));
  }
  slice("fabric", "allNodes: true", {"{name: nic, attributes: {type: {string: nic}}}"}, "net.example.com");
  CHECK(plan() == Lines{"bind a a 0"});
}

TEST_CASE_METHOD(Claims, "MIG slices and their whole GPU draw on the same counters") {
  const auto draws = [](int gibibytes) {
    return fmt::format("consumesCounters: [{{counterSet: gpu-0, counters: {{memory: {{value: {}Gi}}}}}}]",
                       gibibytes);
  };
  plainNode("a");
  Lines devices{gpu(0, draws(80))};
  for (int i = 0; i < 3; ++i)
    devices.push_back(
        fmt::format("{{name: mig-{}, attributes: {{type: {{string: mig}}}}, {}}}", i, draws(40)));
  slice("a", "nodeName: a, sharedCounters: [{name: gpu-0, counters: {memory: {value: 80Gi}}}]", devices);
  for (const char* name : {"m1", "m2", "m3"}) pod(name, request("", "mig"));
  pod("whole", request());
  CHECK(plan() == Lines{"bind m1 a 1", "bind m2 a 2"});
}

TEST_CASE_METHOD(Claims, "a tainted device goes only to a request that tolerates it") {
  plainNode("a");
  slice("a", "nodeName: a", {gpu(0, "taints: [{key: xid, effect: NoSchedule}]")});
  pod("first", request());
  pod("tolerant", request("tolerations: [{key: xid, operator: Exists}]"));
  CHECK(plan() == Lines{"bind tolerant a 0"});
}

TEST_CASE_METHOD(Claims, "a shared claim's GPU counts once, and keeps its pods on its node") {
  node("a", 1);
  node("b", 2);
  running("first", "gpu-0");
  add("Pod", "second", spec(naming("first")));
  add("ResourceClaim", "new", "spec: {devices: {requests: [" + request() + "]}}");
  job("j", 3, naming("new"));
  CHECK(plan() == Lines{"bind j-0 b 1", "bind j-1 b 1", "bind j-2 b 1", "bind second a"});
}

TEST_CASE_METHOD(Claims, "a device plugin's GPUs and a driver's are not taken for each other") {
  plainNode("both", 1);
  slice("both", "nodeName: both", {gpu(0), gpu(1)});
  node("sliced", 1);
  for (const char* name : {"p1", "p2"}) add("Pod", name, spec("", 1));
  CHECK(plan() == Lines{"bind p1 both"});
  CHECK_THAT(waitOf("p2"), Contains("1 with GPUs only for resource claims"));
}

TEST_CASE_METHOD(Claims, "what ebb cannot judge leaves that pod waiting, with the construct named") {
  node("a", 4);
  slice("nics", "nodeName: a",
        {"{name: nic, attributes: {type: {string: nic}}, bindingConditions: [attached]}"}, "net.example.com");
  pod("macro", request(where("[1].all(x, x > 0)")));
  pod("missing", request(where("device.attributes['gpu.nvidia.com'].profile == '1g'")));
  pod("share", request("capacity: {requests: {memory: 1Gi}}"));
  pod("distinct", request(), "constraints: [{distinctAttribute: a/b}]");
  pod("classless", request("", "tpu"));
  pod("fabric", request("", "nic"));
  add("Pod", "nameless", spec(naming("none")));
  add("Pod", "old-group", spec("workloadRef: {name: w, podGroup: g}"));
  pod("plain", request());
  CHECK(plan() == Lines{"bind plain a 0"});
  CHECK(
      waitOf("macro") ==
      R"x(the resource claim "gpu": the selector "[1].all(x, x > 0)" uses all(), which ebb does not implement)x");
  CHECK_THAT(waitOf("missing"), Contains("a/gpu-0") && Contains("gpu.nvidia.com/profile"));
  CHECK_THAT(waitOf("share"), Contains("capacity"));
  CHECK_THAT(waitOf("distinct"), Contains("distinctAttribute"));
  CHECK_THAT(waitOf("classless"), Contains(R"(no DeviceClass "tpu")"));
  CHECK_THAT(waitOf("fabric"), Contains("bindingConditions"));
  CHECK_THAT(waitOf("nameless"), Contains(R"(no ResourceClaim "none")"));
  CHECK_THAT(waitOf("old-group"), Contains("workloadRef"));
}

TEST_CASE_METHOD(Claims, "the check refuses a device that is allocated, or named twice") {
  node("a", 3);
  running("theirs", "gpu-0", "schedulerName: other");
  pod("one", request());
  pod("two", request());
  REQUIRE(plan() == Lines{"bind one a 1", "bind two a 2"});
  decision.plan.actions[1].devices[0].device = {GENERATE(0U, 1U)};
  const auto violations = dropUnsafeActions(decision.survey.snapshot, {}, decision.plan);
  CHECK(violations.at(0).message == "two on a: a device would be allocated twice");
  CHECK(decision.plan.actions.size() == 1);
}

TEST_CASE_METHOD(Claims, "a shadow plans another scheduler's pods with claims, and an extender does not") {
  node("a", 1);
  pod("theirs", request(), "", "schedulerName: default-scheduler");
  settings.shadow = true;
  CHECK(plan() == Lines{"bind theirs a 0"});
  settings = {.extender = {.enabled = true}};
  CHECK(plan() == Lines{});
}

TEST_CASE_METHOD(
    Claims, "a node that is nominated for another scheduler's pod is left to it by all but its betters") {
  plainNode("a", 4);
  add("Pod", "theirs", spec("schedulerName: other, priority: 5", 4) + ", status: {nominatedNodeName: a}");
  const int priority = GENERATE(5, 6);
  add("Pod", "ours", spec(fmt::format("priority: {}", priority), 1));
  CHECK(plan() == (priority > 5 ? Lines{"bind ours a"} : Lines{}));
}

TEST_CASE_METHOD(Claims, "the pods of a scheduling group wait for it, and start together if it is a gang") {
  plainNode("a", 2);
  for (const char* name : {"p0", "p1", "p2"})
    add("Pod", name, spec("schedulingGroup: {podGroupName: trio}", 1));
  CHECK(plan() == Lines{});
  CHECK_THAT(waitOf("p0"), Contains("no PodGroup trio"));
  const std::string policy = GENERATE("gang: {minCount: 3}", "gang: {minCount: 2}", "basic: {}");
  add("PodGroup", "trio", "spec: {schedulingPolicy: {" + policy + "}}");
  CHECK(plan().size() == (policy.ends_with("3}") ? 0 : 2));
}

TEST_CASE_METHOD(Claims, "a toleration compares numbers, and a node must declare the features of its pods") {
  plainNode("a", 0, "taints: [{key: sla, value: '950', effect: NoSchedule}]");
  plainNode("b", 0, "taints: [{key: sla, value: '800', effect: NoSchedule}]",
            "declaredFeatures: [UserNamespacesHostNetworkSupport]");
  add("Pod", "above", spec("tolerations: [{key: sla, operator: Gt, value: '900'}]"));
  add("Pod", "below", spec("tolerations: [{key: sla, operator: Lt, value: '900'}]"));
  add("Pod", "equal", spec("tolerations: [{key: sla, operator: Gt, value: '950'}]"));
  add("Pod", "userns", spec("tolerations: [{operator: Exists}], hostNetwork: true, hostUsers: false"));
  CHECK(plan() == Lines{"bind above a", "bind below b", "bind userns b"});
}

}  // namespace
}  // namespace ebb::controller
