#include "test/controller/manifests.h"

using namespace ebb::test;
using namespace ebb::test::manifests;

namespace {

constexpr auto lends = "ebb.dev/min-warm-replicas: '1'";

/// Of groups of two.
std::string set(int groups, const std::string& annotations, const std::string& more = "",
                const std::string& leader = podSpec(2)) {
  return object("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "llm", "annotations: {" + annotations + "}",
                fmt::format("spec: {{replicas: {}, leaderWorkerTemplate: {{size: 2, leaderTemplate: {{{}}}, "
                            "workerTemplate: {{{}}}}}, {}}}",
                            groups, leader, podSpec(2), more));
}

std::string marks(int group, int index, const std::string& state = "") {
  return fmt::format(
      "labels: {{leaderworkerset.sigs.k8s.io/name: llm, leaderworkerset.sigs.k8s.io/group-index: '{}', "
      "leaderworkerset.sigs.k8s.io/worker-index: '{}'}}, annotations: {{leaderworkerset.sigs.k8s.io/size: "
      "'2', {}}}, {}",
      group, index, state.empty() ? "" : "ebb.dev/inference-state: " + state,
      ownedBy("apps/v1", "StatefulSet", index == 0 ? "llm" : fmt::format("llm-{}", group)));
}

std::string member(int group, int index, const std::string& on, const std::string& state = "") {
  return pod(fmt::format("llm-{}-{}", group, index), 2, marks(group, index, state), on);
}

std::string borrower(int gpus) { return pod("train", gpus, "annotations: {ebb.dev/preemptible: 'true'}"); }

}  // namespace

TEST_CASE("each group of a LeaderWorkerSet is a gang") {
  const Planned plan{{node("a", 7), set(2, "")}};
  CHECK(plan.jobs == Lines{"llm-0 training 2", "llm-1 training 0"});
  CHECK(plan.actions == Lines{"bind llm-0", "bind llm-0-1"});
  CHECK(plan.warnings.empty());
}

TEST_CASE("a worker joins a leader that another scheduler has placed, and has the set's role") {
  const Planned plan{{node("a", 4, true), set(1, "ebb.dev/role: inference", "", podSpec(0, "", "")),
                      pod("llm-0", 0, marks(0, 0), "a", ready, "default-scheduler"), member(0, 1, "")}};
  CHECK(plan.jobs == Lines{"llm-0 inference 1"});
  CHECK(plan.actions == Lines{"bind llm-0-1"});
}

TEST_CASE("room is held for workers that wait for their leader") {
  const std::string later = GENERATE(set(1, "", "startupPolicy: LeaderReady"),
                                     set(1, "leaderworkerset.sigs.k8s.io/exclusive-topology: rack"));
  CHECK(Planned{{node("a", 4), later}}.actions == Lines{"bind llm-0"});
  CHECK(Planned{{node("a", 3), later}}.actions.empty());
  CHECK(Planned{{node("a", 4), later, pod("llm-0", 2, marks(0, 0), "a", starting), pod("newcomer", 2)}}
            .actions.empty());
}

TEST_CASE("under exclusive topology a leader goes only where its workers can follow") {
  CHECK(Planned{{node("a", 2), node("b", 2), set(1, "leaderworkerset.sigs.k8s.io/exclusive-topology: rack")}}
            .actions.empty());
}

TEST_CASE("a LeaderWorkerSet lends its highest group, whole, and only if all of it sleeps") {
  const auto actions = [](const Lines& states, const std::string& annotations = lends) {
    Lines objects{set(2, annotations), borrower(1)};
    for (int i = 0; i < 4; ++i) {
      const std::string name = fmt::format("n{}", i);
      objects.insert(objects.end(), {node(name, 2, true), member(i / 2, i % 2, name, states[i])});
    }
    const Planned plan{objects};
    CHECK(plan.warnings.empty());
    return plan.actions;
  };
  CHECK(actions({"sleep", "", "sleep", ""}) == Lines{"resize LeaderWorkerSet/llm to 1"});
  CHECK(actions({"protect", "", "sleep", "sleep"}) == Lines{"resize LeaderWorkerSet/llm to 1"});
  CHECK(actions({"sleep", "", "sleep", "running"}).empty());
  CHECK(actions({"sleep", "", "", "sleep"}).empty());
  CHECK(actions({"sleep", "", "running", ""}).empty());
  CHECK(actions({"sleep", "", "sleep", ""}, "ebb.dev/min-warm-replicas: '2'").empty());
}

TEST_CASE("a recall clears room for a whole group, or disturbs nobody") {
  const auto actions = [](const std::string& annotations) {
    return Planned{
        {node("a", 4, true), node("b", 2, true), node("c", 2, true), member(0, 0, "a"), member(0, 1, "a"),
         set(1, "ebb.dev/min-warm-replicas: '2', ebb.dev/declared-replicas: '2', ebb.dev/set-replicas: '1'"),
         pod("one", 2, "annotations: {ebb.dev/preemptible: 'true'}", "b"),
         pod("two", 2, "annotations: {" + annotations + "}", "c")}}
        .actions;
  };
  CHECK(actions("ebb.dev/preemptible: 'true'") ==
        Lines{"evict one", "evict two", "resize LeaderWorkerSet/llm to 2"});
  CHECK(actions("") == Lines{"resize LeaderWorkerSet/llm to 2"});
}

TEST_CASE("a set with an autoscaler is one service, whose groups start whole") {
  const Planned plan{{node("a", 6, true), set(2, "ebb.dev/role: inference"),
                      object("autoscaling/v2", "HorizontalPodAutoscaler", "llm", "",
                             "spec: {scaleTargetRef: {kind: LeaderWorkerSet, name: llm}}")}};
  CHECK(plan.jobs == Lines{"llm inference 2"});
  CHECK(plan.actions == Lines{"bind llm-0", "bind llm-0-1"});
}
