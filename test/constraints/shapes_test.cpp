#include "controller/cluster/constraints/shapes.h"

#include <catch2/catch.hpp>

#include "controller/cluster/constraints/node_matcher.h"
#include "k8s/calls.h"
#include "k8s/informer.h"
#include "k8s/manifest.h"
#include "optimizer/planner/board/node_choice.h"
#include "test/feasibility/comparison.h"
#include "test/fixture/control_plane.h"

namespace ebb::controller {
namespace {

using Catch::Contains;
using optimizer::NodeId;

template <typename T>
std::shared_ptr<const T> make(const std::string& fields, std::string_view ns = "") {
  const auto manifests = must(k8s::parseManifests("{apiVersion: v1, kind: Any, " + fields + "}", "test"));
  return std::make_shared<const T>(must(manifests.at(0).as<T>(ns)));
}

auto node(const std::string& name, const std::string& labels = "", const std::string& spec = "",
          const std::string& ready = "True") {
  return make<k8s::Node>("metadata: {name: " + name + ", labels: {" + labels + "}}, spec: {" + spec +
                         "}, status: {capacity: {cpu: 4}, conditions: [{type: Ready, status: '" + ready +
                         "'}]}");
}

auto pod(const std::string& spec, const std::string& labels = "") {
  return make<k8s::Pod>("metadata: {name: p, uid: u, labels: {" + labels + "}}, spec: {" + spec + "}",
                        "team");
}

struct Cycle {
  ShapeCompiler compiler{"nvidia.com/gpu"};
  PlacementObjects objects{.nodes = {node("a", "zone: east"), node("b", "zone: west")}};
  std::vector<std::shared_ptr<const k8s::Pod>> residents;

  /// The node that the pod gets, or why it waits.
  std::string place(const std::shared_ptr<const k8s::Pod>& pending) {
    objects.specs = {pending->spec.get()};
    for (const auto& resident : residents) objects.specs.push_back(resident->spec.get());
    compiler.begin(objects);
    optimizer::Snapshot snapshot;
    const optimizer::Request request{compiler.shapeOfPod(*pending)};
    for (const auto& resident : residents) {
      snapshot.residents.push_back(
          {NodeId{resident->nodeName == "a" ? 0U : 1U}, compiler.shapeOfResident(*resident)});
    }
    compiler.finish(snapshot);
    const optimizer::Ledger ledger{snapshot, optimizer::Protection::node};
    const auto chosen = optimizer::chooseNode(snapshot, ledger, request, {});
    return chosen ? snapshot.nodes[*chosen].name
                  : ledger.explain(request, optimizer::Room::free, "that fit").message;
  }

  void addClaim(const std::string& name, const std::string& spec, const std::string& metadata = "") {
    objects.claims.insert(objects.claims.begin(), make<k8s::PersistentVolumeClaim>(
                                                      "metadata: {name: " + name + ", " + metadata +
                                                          "}, spec: {" + spec + "}, status: {phase: Pending}",
                                                      "team"));
  }
};

const std::string usesData = "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]";

TEST_CASE_METHOD(Cycle, "a pod that fits nowhere is told why, node by node") {
  objects.nodes = {node("a", "gpu: big"),
                   node("b"),
                   node("c", "", "unschedulable: true"),
                   node("d", "", "", "Unknown"),
                   node("e", "", "taints: [{key: team, effect: NoExecute}]"),
                   node("f")};
  CHECK(place(pod("nodeSelector: {gpu: big}, containers: [{resources: {limits: {example.com/nic: 1}}}]")) ==
        "0/6 nodes are available: 2 not matching the node selector, 1 cordoned, 1 insufficient "
        "example.com/nic, 1 not ready, 1 with the untolerated taint team");
}

TEST_CASE_METHOD(Cycle, "preferences choose among the feasible nodes, and never rule one out") {
  const std::string preferred = "preferredDuringSchedulingIgnoredDuringExecution";
  const std::string nearDb =
      preferred +
      ": [{weight: 10, podAffinityTerm: {topologyKey: zone, labelSelector: {matchLabels: {app: db}}}}]";
  REQUIRE(place(pod("")) == "a");
  CHECK(place(pod("affinity: {nodeAffinity: {" + preferred +
                  ": [{weight: 1, preference: {matchExpressions: [{key: zone, operator: In, values: "
                  "[west]}]}}]}}")) == "b");

  residents = {pod("nodeName: b", "app: db")};
  CHECK(place(pod("affinity: {podAffinity: {" + nearDb + "}}")) == "b");
  residents = {pod("nodeName: a", "app: db")};
  CHECK(place(pod("affinity: {podAntiAffinity: {" + nearDb + "}}")) == "b");
  CHECK(place(pod("topologySpreadConstraints: [{topologyKey: zone, whenUnsatisfiable: ScheduleAnyway, "
                  "labelSelector: {matchLabels: {app: db}}}]")) == "b");
  residents = {pod("nodeName: b, affinity: {podAffinity: {" + nearDb + "}}")};
  CHECK(place(pod("", "app: db")) == "b");

  residents.clear();
  objects.nodes[0] = node("a", "zone: east", "taints: [{key: old, effect: PreferNoSchedule}]");
  CHECK(place(pod("")) == "b");
  CHECK(place(pod("nodeSelector: {zone: east}")) == "a");
}

TEST_CASE_METHOD(
    Cycle,
    "what ebb does not implement, and what is not there yet, leaves the pod waiting with that reason") {
  CHECK_THAT(place(pod("workloadRef: {name: w}")), Contains("workloadRef"));
  CHECK(place(pod("schedulingGates: [{name: kueue.x-k8s.io/admission}]")) ==
        R"(the scheduling gate "kueue.x-k8s.io/admission" is closed)");
  CHECK(place(pod(usesData)) == R"(the volume claim "data" does not exist)");
  addClaim("data", "storageClassName: local");
  CHECK(place(pod(usesData)) == R"(the volume claim "data" is not bound yet)");
}

TEST_CASE_METHOD(Cycle, "a node attaches no more volumes than its driver allows") {
  objects.storageClasses = {make<k8s::StorageClass>(
      "metadata: {name: ssd}, provisioner: disks, volumeBindingMode: WaitForFirstConsumer")};
  objects.csiNodes = {
      make<k8s::CsiNode>("metadata: {name: a}, spec: {drivers: [{name: disks, allocatable: {count: 1}}]}")};
  addClaim("data", "storageClassName: ssd");
  addClaim("other", "storageClassName: ssd");
  CHECK(place(pod(usesData)) == "a");
  residents = {pod("nodeName: a, volumes: [{name: v, persistentVolumeClaim: {claimName: other}}]")};
  CHECK(place(pod(usesData)) == "b");
}

TEST_CASE_METHOD(Cycle, "Kubernetes binds a claim to the local volume that ebb kept for it") {
  const auto plane = test::startControlPlane({.controllers = {"persistentvolume-binder"}});
  if (plane == nullptr) return;
  const k8s::Client client{must(k8s::loadClusterConfig({.kubeconfig = plane->kubeconfig()}))};
  const std::string yaml = R"(
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: local}
provisioner: kubernetes.io/no-provisioner
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: v1
kind: NamespaceList
items: [{metadata: {name: team}}]
---
apiVersion: v1
kind: PersistentVolumeClaimList
items:
- metadata: {name: data, namespace: team}
  spec: &claim {storageClassName: local, accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}
- {metadata: {name: other, namespace: team}, spec: *claim}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk}
spec:
  storageClassName: local
  accessModes: [ReadWriteOnce]
  capacity: {storage: 4Gi}
  local: {path: /disk}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [west]}]}]}}
)";
  for (const auto& manifest : must(k8s::parseManifests(yaml, "test")))
    must(k8s::apply(client, manifest.object, "test"));
  const auto first = pod(usesData);
  const auto second = pod("volumes: [{name: v, persistentVolumeClaim: {claimName: other}}]");
  const auto placeFirst = [&] {
    objects.storageClasses = must(k8s::list<k8s::StorageClass>(client, k8s::resources::storageClasses));
    objects.claims =
        must(k8s::list<k8s::PersistentVolumeClaim>(client, k8s::resources::persistentVolumeClaims));
    objects.volumes = must(k8s::list<k8s::PersistentVolume>(client, k8s::resources::persistentVolumes));
    return place(first);
  };

  REQUIRE(sandbox::waitUntil([&] { return placeFirst() == "b"; }));
  const auto patches = compiler.volumePatches(*first, "b");
  REQUIRE(patches.size() == 1);
  CHECK(compiler.volumePatches(*second, "b").empty());
  must(k8s::patch(client, patches[0].path, k8s::PatchType::merge, patches[0].json));

  REQUIRE(
      sandbox::waitUntil([&] { return placeFirst() == "b" && compiler.claimsToProvision(*first).empty(); }));
  CHECK(objects.claims.at(0)->volumeName == "disk");
  CHECK(place(second) == "0/2 nodes are available: 2 without a volume or room for the claim");
}

TEST_CASE_METHOD(Cycle, "a claim that waits for its first consumer is reported, and then pins the pod") {
  objects.storageClasses = {make<k8s::StorageClass>(
      "metadata: {name: ssd}, provisioner: example.com, volumeBindingMode: WaitForFirstConsumer")};
  addClaim("data", "storageClassName: ssd");
  CHECK(place(pod(usesData)) == "a");
  CHECK(compiler.claimsToProvision(*pod(usesData)) == objects.claims);
  CHECK_THAT(compiler.volumePatches(*pod(usesData), "a").at(0).json,
             Contains(R"("volume.kubernetes.io/selected-node":"a")"));
  addClaim("data", "storageClassName: ssd", "annotations: {volume.kubernetes.io/selected-node: b}");
  CHECK(place(pod(usesData)) == "b");
  CHECK(compiler.volumePatches(*pod(usesData), "b").empty());

  addClaim("data", "storageClassName: ssd, volumeName: disk",
           "annotations: {pv.kubernetes.io/bind-completed: 'yes'}");
  objects.volumes = {make<k8s::PersistentVolume>(
      "metadata: {name: disk}, spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: "
      "[{key: zone, operator: In, values: [west]}]}]}}}")};
  CHECK(place(pod(usesData)) == "b");
  CHECK(compiler.claimsToProvision(*pod(usesData)).empty());

  const auto scratch = pod("volumes: [{name: tmp, ephemeral: {}}]");
  CHECK_THAT(place(scratch), Contains(R"("p-tmp" has not been created yet)"));
  addClaim("p-tmp", "storageClassName: ssd");
  CHECK_THAT(place(scratch), Contains("was not created for this pod"));
  addClaim("p-tmp", "storageClassName: ssd", "ownerReferences: [{uid: u, controller: true}]");
  CHECK(place(scratch) == "a");
}

TEST_CASE_METHOD(Cycle,
                 "pods share a shape unless they ask for something else, or a selector tells them apart") {
  const auto first = pod("containers: [{image: a}]", "app: x, index: '0'");
  const auto second = pod("containers: [{image: b}]", "app: x, index: '1'");
  const auto other = pod("containers: [{image: a}]", "app: z");
  const auto selecting =
      pod("topologySpreadConstraints: [{topologyKey: zone, labelSelector: {matchLabels: {app: x}}}]");
  objects.specs = {first->spec.get(), second->spec.get(), selecting->spec.get()};
  compiler.begin(objects);
  CHECK(compiler.shapeOfPod(*first) == compiler.shapeOfPod(*second));
  CHECK(compiler.shapeOfPod(*first) != compiler.shapeOfPod(*other));
  CHECK(compiler.shapeOfTemplate("team", {.spec = pod(usesData)->spec}, first.get()) ==
        compiler.shapeOfPod(*first));
}

TEST_CASE("a selector is matched again only against the nodes that changed") {
  const RuleQuery east{.filter = {.nodeSelector = {{"zone", "east"}}}};
  NodeMatcher matcher;
  matcher.setNodes({node("a", "zone: east"), node("b", "zone: west"), node("c")});
  const auto rule = matcher.rule(east);
  matcher.topology({.label = "zone"});
  REQUIRE(matcher.matches() == 6);

  matcher.setNodes({node("a", "zone: east"), node("b", "zone: west"), node("c")});
  CHECK(matcher.rule(east) == rule);
  matcher.topology({.label = "zone"});
  CHECK(matcher.matches() == 6);

  matcher.setNodes({node("c"), node("b", "zone: east"), node("a", "zone: east")});
  const auto changed = matcher.rule(east);
  const auto zones = matcher.topology({.label = "zone"});
  CHECK(matcher.matches() == 8);
  CHECK(std::vector<int>(changed->refusal.begin(), changed->refusal.end()) == std::vector{1, 0, 0});
  CHECK(std::vector<int>(zones->domain.begin(), zones->domain.end()) == std::vector{-1, 0, 0});

  // A cycle that does not ask misses a change, so the answer must not outlive it.
  for (int cycle = 0; cycle < 2; ++cycle) matcher.setNodes({node("a", "zone: west")});
  CHECK(matcher.rule(east)->refusal[NodeId{0}] != 0);
}

TEST_CASE("a node is feasible exactly when kube-scheduler says so") {
  const test::FilterSpy spy;
  for (const auto& [subject, cases] :
       {std::pair{test::Subject::constraints, 400}, {test::Subject::claims, 300}}) {
    const auto plane = test::startControlPlane(test::comparisonOptions(spy, subject));
    if (plane == nullptr) return;
    const test::Comparison result = test::compareWithKubeScheduler(*plane, spy, subject, 1, cases);
    CHECK(result.disagreements == std::vector<std::string>{});
    // Agreement would mean little if nearly every answer were the same.
    CHECK((result.nodesFeasible > result.nodesJudged / 10 &&
           result.nodesFeasible < result.nodesJudged * 9 / 10));
  }
}

}  // namespace
}  // namespace ebb::controller
