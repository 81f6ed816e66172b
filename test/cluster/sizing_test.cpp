#include "test/fixture/curves.h"
#include "test/fixture/kube_scheduler.h"

using namespace ebb::test;
using Change = PodHistory::Change;
namespace kinds = ebb::k8s::resources;

CLUSTER_TEST(
    "of two elastic Jobs the one that scales well gets most GPUs, and the other grows only as far as it "
    "gains") {
  addNodes({{.name = "a"}, {.name = "b"}});
  startEbb();
  // Both have the same work left, so that only their curves differ.
  apply(slowToStop(elasticJob("cifar").trains(peaksAtFour).annotate("target-epochs", "3950")));
  EVENTUALLY(steadyAt("cifar", 4));
  apply(slowToStop(elasticJob("imagenet").trains(scalesWell)));

  EVENTUALLY(running("imagenet") >= 5);
  EVENTUALLY(running("imagenet") + running("cifar") == 8);
  settle();
  const int share = count(kinds::jobs, "imagenet");
  CHECK(steadyAt("imagenet", share));
  CHECK(steadyAt("cifar", 8 - share));
  for (const auto* job : {"imagenet", "cifar"}) {
    for (const auto& pod : history.of(Change::deleted, job)) CHECK(pod.index != 0);
  }

  finish("imagenet");
  EVENTUALLY(hasCondition(kinds::jobs, "imagenet", "Complete"));
  EVENTUALLY(steadyAt("cifar", 4));
  settle();
  CHECK(count(kinds::jobs, "cifar") == 4);
  CHECK(failures("imagenet") == 0);
  CHECK(failures("cifar") == 0);
  for (const auto& pod : history.of(Change::deleted, "cifar")) CHECK(pod.index != 0);
  CHECK(writes("pods/eviction").empty());
}

CLUSTER_TEST("the published policy gives each GPU to the job whose remaining time it cuts most") {
  addNodes({{.name = "a"}, {.name = "b"}});
  // With as many steps left, even the seventh GPU saves imagenet more than the second saves cifar.
  apply(elasticJob("imagenet").trains(scalesWell));
  apply(elasticJob("cifar").trains(peaksAtFour));
  EVENTUALLY(pods().size() == 2);
  startEbb("policy: optimus");

  EVENTUALLY(steadyAt("imagenet", 7));
  EVENTUALLY(steadyAt("cifar", 1));
}

CLUSTER_TEST("a batch size and target epochs are all that a user must write") {
  addNodes({{.name = "a"}});
  startEbb();
  apply(Workload::indexedJob("plain", 6).annotate("batch-size", "1200").annotate("target-epochs", "50"));

  EVENTUALLY(steadyAt("plain", 4));
  settle();
  const auto job = get(kinds::jobs, "plain");
  CHECK(job["spec"]["completions"].integer() == 4);
  CHECK(job.annotation("ebb.dev/declared-replicas") == "6");
  CHECK(job.annotation("ebb.dev/set-replicas") == "4");
  CHECK_FALSE(job.annotation("ebb.dev/status").empty());
  // A GPU takes the 200 samples that it would have had at the declared count, so 300 need two passes.
  for (const auto& pod : pods("plain")) {
    CHECK(pod.meta.annotations["ebb.dev/replicas"] == "4");
    CHECK(pod.meta.annotations["ebb.dev/local-batch-size"] == "150");
    CHECK(pod.meta.annotations["ebb.dev/accumulation-steps"] == "2");
  }
}

CLUSTER_TEST("the owner's annotation wins, so a range can be edited while the job runs") {
  addNodes({{.name = "a", .gpus = 8}});
  startEbb();
  apply(elasticJob("train").annotate("allowed-replicas", "1,2,4,8"));
  EVENTUALLY(steadyAt("train", 8));

  annotate(kinds::jobs, "train", "ebb.dev/max-replicas", "7");
  EVENTUALLY(steadyAt("train", 4));
  settle();
  for (const auto& pod : pods("train")) CHECK(pod.meta.annotations["ebb.dev/replicas"] == "4");
  CHECK(failures("train") == 0);
}

CLUSTER_TEST("a job with no room to grow is told of max-replicas") {
  addNodes({{.name = "a"}});
  startEbb();
  apply(Workload::indexedJob("capped", 2).trains(linear));
  EVENTUALLY(hasEvent("capped", {"max-replicas"}));
  EVENTUALLY(steadyAt("capped", 2));
}

CLUSTER_TEST("a StatefulSet grows into free GPUs, and gives some up for a newcomer") {
  addNodes({{.name = "a"}});
  startEbb();
  apply(slowToStop(Workload::statefulSet("set", 1).trains(linear).range(1, 8)));
  EVENTUALLY(steadyAt("set", 4));

  apply(Workload::pod("newcomer").gpus(2));
  EVENTUALLY(running("newcomer") == 1);
  EVENTUALLY(steadyAt("set", 2));
  CHECK(count(kinds::statefulSets, "set") == 2);
  for (const auto& pod : history.of(Change::deleted, "set")) CHECK(pod.index >= 2);
}

CLUSTER_TEST("replicas of several GPUs are sized by whole nodes' room, and pods with none are placed too") {
  addNodes({{.name = "a", .gpus = 3}, {.name = "b", .gpus = 5}});
  startEbb();
  apply(elasticJob("wide").gpus(2));
  apply(Workload::pod("tool").gpus(0));

  EVENTUALLY(placement("wide") == Placement{{"a", 1}, {"b", 2}});
  EVENTUALLY(running("tool") == 1);
  settle();
  CHECK(steadyAt("wide", 3));
}

CLUSTER_TEST("a group of bare pods waits until it is whole, and only as many are bound as help") {
  addNodes({{.name = "a", .gpus = 8}});
  startEbb();
  const auto member = [](int number) {
    return Workload::pod("member-" + std::to_string(number))
        .label("app", "group")
        .annotate("group", "group")
        .annotate("group-size", "6")
        .trains(peaksAtFour)
        .range(2, 6);
  };
  for (int number = 0; number < 5; ++number) apply(member(number));
  EVENTUALLY(!pod("member-4").waitReason.empty());
  settle();
  CHECK(history.of(Change::bound).empty());
  // kube-scheduler has one reason for every pod that waits.
  if (!inExtenderMode()) CHECK(pod("member-4").waitReason != "Unschedulable");

  apply(member(5));
  EVENTUALLY(running("group") == 4);
  settle();
  CHECK(history.of(Change::bound).size() == 4);

  // The work is ending, so a pod that joined now would have no peers.
  finish("group");
  EVENTUALLY(running("group") == 0);
  settle();
  CHECK(history.of(Change::bound).size() == 4);
}

CLUSTER_TEST("a minimum is bound whole or not at all") {
  addNodes({{.name = "a", .gpus = 2}});
  for (const auto* name : {"bare-0", "bare-1", "bare-2"}) {
    apply(Workload::pod(name).label("app", "bare").annotate("group", "bare").range(3, 3));
  }
  apply(Workload::indexedJob("rigid", 3));
  EVENTUALLY(pods().size() == 6);
  startEbb();
  settle();
  CHECK(history.of(Change::bound).empty());

  addNodes({{.name = "b", .gpus = 3}});
  EVENTUALLY(running("") == 3);
  settle();
  CHECK(history.of(Change::bound).size() == 3);
  CHECK(running("bare") % 3 == 0);

  must(cluster.setGpus("a", 3));
  EVENTUALLY(running("") == 6);
}
