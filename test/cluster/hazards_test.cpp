#include "test/fixture/ban.h"
#include "test/fixture/curves.h"

using namespace ebb::test;
using Catch::Contains;
using Change = PodHistory::Change;
namespace kinds = ebb::k8s::resources;

CLUSTER_TEST("a work queue is never resized, and every item runs") {
  addNodes({{.name = "a", .gpus = 2}});
  startEbb();
  apply(elasticJob("queue", 4).spec("completions: 10").annotate("sandbox.ebb.dev/run-seconds", "0.1"));

  EVENTUALLY(hasCondition(kinds::jobs, "queue", "Complete"));
  const auto job = get(kinds::jobs, "queue");
  CHECK(job["status"]["completedIndexes"].text() == "0-9");
  CHECK(job["spec"]["parallelism"].integer() == 4);
  EVENTUALLY(hasEvent("queue", {"completions"}));
}

CLUSTER_TEST("a job that is finishing is neither shrunk nor grown") {
  addNodes({{.name = "a"}});
  startEbb();
  apply(elasticJob("ending", 4));
  EVENTUALLY(steadyAt("ending", 4));

  // Shrinking to 2 would now complete the Job and kill the rest. Growing would add pods with no peers.
  finish("ending", {0, 1});
  EVENTUALLY(running("ending") == 2);
  addNodes({{.name = "b", .gpus = 2}});
  settle();
  apply(elasticJob("rival").annotate("target-epochs", "1"));
  EVENTUALLY(steadyAt("rival", 4));
  settle();
  CHECK(history.of(Change::deleted, "ending").empty());
  CHECK(count(kinds::jobs, "ending") == 4);

  finish("ending");
  EVENTUALLY(hasCondition(kinds::jobs, "ending", "Complete"));
  CHECK(get(kinds::jobs, "ending")["status"]["completedIndexes"].text() == "0-3");
  CHECK(failures("ending") == 0);
}

CLUSTER_TEST("a job with under two restart times left is not resized") {
  addNodes({{.name = "a", .gpus = 2}});
  startEbb();
  apply(elasticJob("ending", 2));
  EVENTUALLY(steadyAt("ending", 2));

  // Ten steps of 4.2 s are left.
  annotate(kinds::jobs, "ending", "ebb.dev/progress", "99.99");
  settle();
  addNodes({{.name = "b"}});
  settle();
  CHECK(count(kinds::jobs, "ending") == 2);
}

CLUSTER_TEST("growth that races with the end of the job is undone") {
  addNodes({{.name = "a", .gpus = 2}});
  startEbb();
  apply(elasticJob("racing", 2).annotate("restart-seconds", "10"));
  EVENTUALLY(steadyAt("racing", 2));
  addNodes({{.name = "b", .gpus = 2}});
  EVENTUALLY(steadyAt("racing", 4));

  // The first two end without ever having met the new ones, which would wait for them for ever.
  finish("racing", {0, 1});
  EVENTUALLY(hasCondition(kinds::jobs, "racing", "Complete"));
  CHECK(failures("racing") == 0);
}

CLUSTER_TEST("a manifest that is applied again starts no fight") {
  addNodes({{.name = "a"}});
  startEbb();
  const auto job = elasticJob("managed", 2);
  apply(job);
  EVENTUALLY(steadyAt("managed", 4));

  apply(job);
  settle();
  EVENTUALLY(steadyAt("managed", 2));
  CHECK(get(kinds::jobs, "managed").annotation("ebb.dev/declared-replicas") != "4");
  CHECK(failures("managed") == 0);
  for (const auto& pod : history.of(Change::deleted, "managed")) CHECK(pod.index >= 2);
}

CLUSTER_TEST("a count that ebb did not set is the new declared count") {
  addNodes({{.name = "a", .gpus = 3}});
  startEbb();
  apply(Workload::indexedJob("edited", 6).trains(linear));
  EVENTUALLY(steadyAt("edited", 3));

  patch(kinds::jobs, "edited", "spec: {parallelism: 2, completions: 2}");
  addNodes({{.name = "b"}});
  EVENTUALLY(steadyAt("edited", 2));
  settle();
  CHECK(count(kinds::jobs, "edited") == 2);
}

CLUSTER_TEST("a StatefulSet that would lose claims is never resized") {
  addNodes({{.name = "a"}});
  apply(R"(
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: local}
provisioner: example.com/local
)");
  // The volume controller is not running, so these claims are bound by hand.
  for (const int index : {0, 1, 2}) {
    apply(fmt::format(R"(
apiVersion: v1
kind: PersistentVolume
metadata: {{name: disk-{0}}}
spec: {{storageClassName: local, capacity: {{storage: 1Gi}}, accessModes: [ReadWriteOnce], hostPath: {{path: /data}}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{name: data-set-{0}, annotations: {{pv.kubernetes.io/bind-completed: "yes"}}}}
spec: {{storageClassName: local, volumeName: disk-{0}, accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1Gi}}}}}}
)",
                      index));
  }
  startEbb();
  apply(Workload::statefulSet("set", 3)
            .trains(linear)
            .range(1, 4)
            .spec("persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}")
            .spec("volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], "
                  "resources: {requests: {storage: 1Gi}}}}]"));
  EVENTUALLY(steadyAt("set", 3));

  apply(elasticJob("rival").annotate("target-epochs", "1"));
  EVENTUALLY(steadyAt("rival", 1));
  EVENTUALLY(hasEvent("set", {"claim"}));
  settle();
  CHECK(count(kinds::statefulSets, "set") == 3);
  CHECK(history.of(Change::deleted, "set").empty());
  CHECK_FALSE(get(kinds::persistentVolumeClaims, "data-set-2")["metadata"]["deletionTimestamp"]);
}

CLUSTER_TEST("an owner that an autoscaler or Kueue sizes is left at its count") {
  addNodes({{.name = "a", .gpus = 8}});
  apply(R"(
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: scaled}
spec: {maxReplicas: 8, scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: scaled}}
)");
  apply(Workload::statefulSet("scaled", 2).trains(linear).range(1, 8));
  apply(elasticJob("queued", 2));
  patch(kinds::jobs, "queued", "metadata: {labels: {kueue.x-k8s.io/queue-name: research}}");
  startEbb();

  EVENTUALLY(hasEvent("scaled", {"utoscaler"}));
  EVENTUALLY(hasEvent("queued", {"Kueue"}));
  EVENTUALLY(running("") == 4);
  settle();
  CHECK(count(kinds::statefulSets, "scaled") == 2);
  CHECK(count(kinds::jobs, "queued") == 2);
}

CLUSTER_TEST("a Job is not shrunk below what its success policy names") {
  addNodes({{.name = "a"}});
  startEbb();
  apply(elasticJob("judged", 4).spec(R"(successPolicy: {rules: [{succeededIndexes: "2"}]})"));
  EVENTUALLY(steadyAt("judged", 4));

  apply(elasticJob("rival").annotate("target-epochs", "1"));
  EVENTUALLY(steadyAt("rival", 1));
  settle();
  CHECK(steadyAt("judged", 3));
  for (const auto& write : writes("jobs")) CHECK_THAT(write, !Contains("422"));
}

CLUSTER_TEST("a disruption budget limits a shrink, however far its status lags") {
  addNodes({{.name = "a"}});
  startEbb();
  apply(elasticJob("guarded", 4));
  EVENTUALLY(steadyAt("guarded", 4));
  apply(R"(
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: guarded}
spec: {minAvailable: 3, selector: {matchLabels: {app: guarded}}}
)");
  const auto allowed = [&] {
    return get(kinds::podDisruptionBudgets, "guarded")["status"]["disruptionsAllowed"].integer();
  };
  EVENTUALLY(allowed() == 1);
  const Ban staleStatus{*this, "^guarded$"};
  settle();

  apply(elasticJob("rival").annotate("target-epochs", "1"));
  EVENTUALLY(running("rival") > 0);
  settle();
  CHECK(steadyAt("rival", 1));
  CHECK(steadyAt("guarded", 3));
  CHECK(allowed() == 1);

  remove(kinds::podDisruptionBudgets, "guarded");
  EVENTUALLY(running("rival") > 1);
}

CLUSTER_TEST("a job that crashes after a resize returns to its last good size, and stays there") {
  addNodes({{.name = "a", .gpus = 2}});
  startEbb();
  apply(elasticJob("fragile", 2).podSpec("restartPolicy: OnFailure"));
  EVENTUALLY(steadyAt("fragile", 2));
  settle();
  addNodes({{.name = "b", .gpus = 2}});
  EVENTUALLY(steadyAt("fragile", 4));

  finish("fragile", {2, 3}, 1);
  EVENTUALLY(steadyAt("fragile", 2));
  settle();
  startEbb();
  settle();
  CHECK(count(kinds::jobs, "fragile") == 2);
  CHECK_FALSE(hasCondition(kinds::jobs, "fragile", "Failed"));
}

CLUSTER_TEST("a Job that its user suspended is not resumed") {
  addNodes({{.name = "a"}});
  apply(elasticJob("paused", 2).spec("suspend: true"));
  startEbb();
  settle();
  CHECK(get(kinds::jobs, "paused")["spec"]["suspend"].boolean());
  CHECK(count(kinds::jobs, "paused") == 2);
}

CLUSTER_TEST("GPUs that a shrink frees are bound only once their pods are gone") {
  addNodes({{.name = "a"}});
  startEbb();
  apply(elasticJob("first", 4));
  EVENTUALLY(steadyAt("first", 4));

  kubelet.holdTermination(true);
  apply(Workload::indexedJob("second", 2));
  EVENTUALLY(count(kinds::jobs, "first") == 2);
  settle();
  CHECK(history.of(Change::bound, "second").empty());
  // More nodes are not what it waits for.
  for (const auto& pod : pods("second")) CHECK(pod.waitReason != "Unschedulable");

  kubelet.holdTermination(false);
  EVENTUALLY(steadyAt("second", 2));
  CHECK(failures("first") + failures("second") == 0);
}
