#include <algorithm>

#include "k8s/calls.h"
#include "test/fixture/curves.h"
#include "test/support/paths.h"
#include "text/strings.h"

// The operators are not installed. Each kind has a definition that takes any object, and the tests make and
// remove its pods as the operator would.
using namespace ebb::test;
using Change = PodHistory::Change;
using ebb::k8s::Resource;
namespace kinds = ebb::k8s::resources;

namespace {

/// A kind that is installed for as long as the object lives.
class Operator {
 public:
  Operator(Scenario& scenario, Resource served) : kind{std::move(served)}, test_{scenario} {
    const auto parts = ebb::text::split(kind.apiVersion, '/');
    name_ = fmt::format("{}.{}", kind.plural, parts[0]);
    test_.apply(fmt::format(R"(
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {{name: {}}}
spec:
  group: {}
  scope: Namespaced
  names: {{kind: {}, plural: {}}}
  versions:
    - {{name: {}, served: true, storage: true, schema: {{openAPIV3Schema: {{type: object, x-kubernetes-preserve-unknown-fields: true}}}}}})",
                            name_, parts[0], kind.kind, kind.plural, parts[1]));
    EVENTUALLY(ebb::k8s::discover(test_.cluster.client(), kind.apiVersion, kind.kind).value_or(std::nullopt));
    EVENTUALLY(test_.cluster.client().get(kind.path()));
  }
  ~Operator() {
    const Resource definitions{"apiextensions.k8s.io/v1", "CustomResourceDefinition",
                               "customresourcedefinitions", false};
    const auto& client = test_.cluster.client();
    CHECK(ebb::k8s::remove(client, definitions.path("", name_)));
    CHECK(eventually([&] { return !client.get(definitions.path("", name_)); }));
  }
  Operator(const Operator&) = delete;
  Operator& operator=(const Operator&) = delete;

  void create(const std::string& name, const std::string& spec, const std::string& metadata = "") const {
    test_.apply(fmt::format("apiVersion: {}\nkind: {}\nmetadata: {{name: {}, {}}}\nspec: {{{}}}",
                            kind.apiVersion, kind.kind, name, metadata, spec));
  }
  Object get(const std::string& name) const { return test_.get(kind, name); }
  /// The members of `metadata` that make the object a controller.
  std::string controls(const std::string& name) const {
    return fmt::format("ownerReferences: [{{apiVersion: {}, kind: {}, name: {}, uid: {}, controller: true}}]",
                       kind.apiVersion, kind.kind, name, get(name)["metadata"]["uid"].dump());
  }

  /// Makes and removes pods named NAME-PART-INDEX until there are `count`. True if that many ran already.
  bool keep(const std::string& name, const std::string& part, int count, const std::string& partLabel,
            int gpus = 1) const;
  /// The same for every replica type of a Kubeflow job. Returns its workers, or -1 until all run.
  int reconcile(const std::string& name, const char* field,
                const char* partLabel = "training.kubeflow.org/replica-type") const {
    const Object job = get(name);
    const bool suspended = job["spec"]["runPolicy"]["suspend"].boolean();
    bool steady = true;
    for (const auto& [type, spec] : job["spec"][field].members()) {
      const int count = suspended ? 0 : spec["replicas"].int32().value_or(1);
      steady = keep(name, ebb::text::lower(type), count, partLabel, type == "Worker" ? 1 : 0) && steady;
    }
    return !steady ? -1 : suspended ? 0 : *job["spec"][field]["Worker"]["replicas"].int32();
  }

  const Resource kind;

 private:
  Scenario& test_;
  std::string name_;
};

std::string podSpec(int gpus) {
  return fmt::format(
      "{{schedulerName: ebb, containers: [{{name: main, image: train, resources: {{limits: {{nvidia.com/gpu: "
      "{}}}}}}}]}}",
      gpus);
}

std::string replicas(int count, int gpus = 1) {
  return fmt::format("replicas: {}, template: {{spec: {}}}", count, podSpec(gpus));
}

std::string elastic(int max) {
  return fmt::format(R"(annotations: {{ebb.dev/max-replicas: "{}", ebb.dev/step-seconds: "{}"}})", max,
                     linear);
}

bool Operator::keep(const std::string& name, const std::string& part, int count, const std::string& partLabel,
                    int gpus) const {
  const std::string prefix = fmt::format("{}-{}-", name, part);
  std::vector<PodState> pods = test_.pods(name);
  std::erase_if(pods, [&](const PodState& pod) { return !pod.meta.name.starts_with(prefix); });
  for (const PodState& pod : pods) {
    if (std::stoi(pod.meta.name.substr(prefix.size())) >= count && !pod.meta.deletionTime)
      test_.remove(kinds::pods, pod.meta.name);
  }
  for (int i = 0; i < count; ++i) {
    const std::string pod = prefix + std::to_string(i);
    if (std::ranges::any_of(pods, [&](const PodState& other) { return other.meta.name == pod; })) continue;
    test_.apply(
        fmt::format("apiVersion: v1\nkind: Pod\nmetadata: {{name: {}, labels: {{app: {}, {}: {}, "
                    "training.kubeflow.org/replica-index: '{}'}}, {}}}\nspec: {}",
                    pod, name, partLabel, part, i, controls(name), podSpec(gpus)));
  }
  return std::ssize(pods) == count && std::ranges::all_of(pods, &PodState::running);
}

/// It needs a whole node, and outranks everything else.
void submitUrgentPod(Scenario& test) {
  test.apply(urgentClass);
  test.apply(Workload::pod("urgent").gpus(4).podSpec("priorityClassName: urgent"));
}

}  // namespace

CLUSTER_TEST("a PyTorchJob is resized within its elastic policy, and stopped by suspending it") {
  const Operator torch{*this, {"kubeflow.org/v1", "PyTorchJob", "pytorchjobs"}};
  const auto workers = [&](const char* name) { return torch.reconcile(name, "pytorchReplicaSpecs"); };
  addNodes({{.name = "a"}});
  startEbb();
  torch.create("fixed",
               "pytorchReplicaSpecs: {Master: {" + replicas(1, 0) + "}, Worker: {" + replicas(1) + "}}",
               elastic(8));
  torch.create(
      "grows",
      "elasticPolicy: {minReplicas: 1, maxReplicas: 2}, pytorchReplicaSpecs: {Worker: {" + replicas(1) + "}}",
      elastic(8));

  EVENTUALLY(workers("fixed") == 1);
  EVENTUALLY(workers("grows") == 2);
  EVENTUALLY(hasEvent("fixed", {"no elasticPolicy"}));

  submitUrgentPod(*this);
  EVENTUALLY(workers("fixed") == 0);
  EVENTUALLY(workers("grows") == 0);
  EVENTUALLY(running("urgent") == 1);
  CHECK(writes("pods/eviction").empty());

  finish("urgent");
  EVENTUALLY(workers("fixed") == 1);
  EVENTUALLY(workers("grows") == 2);
}

CLUSTER_TEST("a TFJob's workers are resized as it runs, and its servers by a restart") {
  const Operator tf{*this, {"kubeflow.org/v1", "TFJob", "tfjobs"}};
  const auto workers = [&] { return tf.reconcile("tf", "tfReplicaSpecs"); };
  const auto servers = [&](int count) {
    patch(
        tf.kind, "tf",
        fmt::format(
            R"(spec: {{tfReplicaSpecs: {{PS: {{template: {{metadata: {{annotations: {{ebb.dev/min-replicas: "{0}", ebb.dev/max-replicas: "{0}"}}}}}}}}}}}})",
            count));
  };
  addNodes({{.name = "a", .gpus = 1}});
  tf.create(
      "tf",
      R"(enableDynamicWorker: true, tfReplicaSpecs: {PS: {)" + replicas(1, 0) +
          R"(}, Worker: {replicas: 1, template: {metadata: {annotations: {ebb.dev/max-replicas: "2"}}, spec: )" +
          podSpec(1) + "}}}");
  startEbb();
  EVENTUALLY(workers() == 1);

  addNodes({{.name = "b", .gpus = 1}});
  EVENTUALLY(workers() == 2);
  CHECK(history.of(Change::deleted, "tf").empty());

  servers(2);
  EVENTUALLY((workers() == 2 && running("tf") == 4));
  CHECK(history.of(Change::deleted, "tf").size() == 3);
  CHECK(tf.get("tf").annotation("ebb.dev/declared-replicas") == "PS=1,Worker=1");
}

CLUSTER_TEST("an MPIJob's workers are resized, and do not wait for a launcher that waits for them") {
  const Operator mpi{*this, {"kubeflow.org/v2beta1", "MPIJob", "mpijobs"}};
  constexpr auto role = "training.kubeflow.org/job-role";
  addNodes({{.name = "a", .gpus = 3}});
  startEbb();
  mpi.create("mpi",
             "launcherCreationPolicy: WaitForWorkersReady, mpiReplicaSpecs: {Launcher: {" + replicas(1, 0) +
                 "}, Worker: {" + replicas(1) + "}}",
             elastic(8));

  EVENTUALLY(mpi.get("mpi")["spec"]["mpiReplicaSpecs"]["Worker"]["replicas"].int32() == 3);
  EVENTUALLY(mpi.keep("mpi", "worker", 3, role));
  EVENTUALLY(mpi.reconcile("mpi", "mpiReplicaSpecs", role) == 3);
}

CLUSTER_TEST("a kind with /scale is resized once the settings list it, and released again") {
  const Operator custom{*this, {"example.com/v1", "Trainer", "trainers"}};
  apply(fmt::format(R"(
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{name: trainers}}
rules: [{{apiGroups: [example.com], resources: [trainers], verbs: [list, watch, patch]}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{name: trainers}}
roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: trainers}}
subjects: [{{kind: User, name: "{}"}}])",
                    ebb::sandbox::ebbUser));
  addNodes({{.name = "a"}});
  custom.create("mine", "size: 1", elastic(3));
  const auto size = [&] { return *custom.get("mine")["spec"]["size"].int32(); };
  const std::string settings =
      "scalableKinds: [{apiVersion: example.com/v1, kind: Trainer, resource: trainers, replicasField: "
      ".spec.size}]\n";
  startEbb(settings);

  EVENTUALLY((custom.keep("mine", "w", size(), "part") && running("mine") == 3));

  ebb.kill();
  const ScratchFolder folder;
  CHECK(runEbb({"release", "--config", folder.write("settings.yaml", settings)}).exitCode == 0);
  CHECK(size() == 1);
}

CLUSTER_TEST("a RayCluster whose definition is installed later is placed as a gang") {
  addNodes({{.name = "a", .gpus = 3}});
  startEbb();
  const Operator ray{*this, {"ray.io/v1", "RayCluster", "rayclusters"}};
  ray.create("ray", "headGroupSpec: {" + replicas(1, 0) +
                        "}, workerGroupSpecs: [{groupName: gpu, numOfHosts: 2, " + replicas(2) + "}]");
  const auto whole = [&] {
    const bool head = ray.keep("ray", "headgroup", 1, "ray.io/group", 0);
    return ray.keep("ray", "gpu", 4, "ray.io/group") && head;
  };
  whole();

  EVENTUALLY(pod("ray-headgroup-0").waitMessage.starts_with("5 replicas must start together"));
  CHECK(history.of(Change::bound, "ray").empty());
  addNodes({{.name = "b", .gpus = 1}});
  EVENTUALLY(whole());
}

CLUSTER_TEST("the JobSet of a TrainJob starts whole, and it is the TrainJob that is suspended") {
  const Operator sets{*this, {"jobset.x-k8s.io/v1alpha2", "JobSet", "jobsets"}};
  const Operator trainer{*this, {"trainer.kubeflow.org/v1alpha1", "TrainJob", "trainjobs"}};
  constexpr auto part = "jobset.sigs.k8s.io/replicatedjob-name";
  addNodes({{.name = "a"}});
  trainer.create("llm", "suspend: false");
  sets.create(
      "llm",
      "replicatedJobs: [{name: node, replicas: 2, template: {spec: {parallelism: 2, template: {spec: " +
          podSpec(1) + "}}}}]",
      trainer.controls("llm"));
  startEbb();

  sets.keep("llm", "node", 3, part);
  EVENTUALLY(pod("llm-node-0").waitReason == "WaitingForGang");
  CHECK(history.of(Change::bound, "llm").empty());
  EVENTUALLY(sets.keep("llm", "node", 4, part));

  submitUrgentPod(*this);
  EVENTUALLY(trainer.get("llm")["spec"]["suspend"].boolean());
  CHECK_FALSE(sets.get("llm")["spec"]["suspend"]);
}

CLUSTER_TEST("the pods of every kind of declared group wait until it is whole") {
  const Operator coscheduling{*this, {"scheduling.x-k8s.io/v1alpha1", "PodGroup", "podgroups"}};
  const Operator volcano{*this, {"scheduling.volcano.sh/v1beta1", "PodGroup", "podgroups"}};
  coscheduling.create("plugin", "minMember: 2");
  volcano.create("volcano", "minMember: 2");
  addNodes({{.name = "a", .gpus = 8}});
  startEbb();
  const auto addMembers = [&](const std::string& n) {
    apply(Workload::pod("plugin-" + n).label("scheduling.x-k8s.io/pod-group", "plugin"));
    apply(Workload::pod("volcano-" + n).annotate("scheduling.k8s.io/group-name", "volcano"));
    apply(Workload::pod("kueue-" + n)
              .label("kueue.x-k8s.io/pod-group-name", "kueue")
              .annotate("kueue.x-k8s.io/pod-group-total-count", "2"));
    apply(Workload::pod("lws-" + n)
              .label("leaderworkerset.sigs.k8s.io/name", "lws")
              .label("leaderworkerset.sigs.k8s.io/group-index", "0")
              .label("leaderworkerset.sigs.k8s.io/worker-index", n)
              .annotate("leaderworkerset.sigs.k8s.io/size", "2"));
  };

  addMembers("0");
  for (const auto* name : {"plugin-0", "volcano-0", "kueue-0", "lws-0"}) {
    EVENTUALLY(pod(name).waitMessage == "the group has 1 of its 2 pods");
    CHECK(pod(name).waitReason != "Unschedulable");
  }
  addMembers("1");
  EVENTUALLY(running("") == 8);
}
