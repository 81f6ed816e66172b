// Types of GPU, topology and shared GPUs in files, as the commands show them.

#include <catch2/catch.hpp>
#include <fmt/core.h>

#include "controller/cluster/survey/gpu_names.h"
#include "k8s/json_writer.h"
#include "test/support/paths.h"
#include "test/support/shell.h"

using Catch::Contains;
using ebb::k8s::Json;

namespace {

std::string node(const std::string& name, const std::string& labels, int gpus = 4,
                 const std::string& more = "") {
  return fmt::format(
      "---\n{{apiVersion: v1, kind: Node, metadata: {{name: {}, labels: {{{}}}}}, status: {{allocatable: "
      "{{nvidia.com/gpu: {}, {}}}}}}}\n",
      name, labels, gpus, more);
}

std::string typed(const std::string& name, const std::string& type, int gpus = 4) {
  return node(name, "nvidia.com/gpu.product: " + type, gpus);
}

/// A gang named train. `own` are annotations of the Job itself.
std::string job(int workers, const std::string& annotations, const std::string& own = "") {
  return fmt::format(
      "---\n{{apiVersion: batch/v1, kind: Job, metadata: {{name: train, annotations: {{{2}}}}}, spec: "
      "{{completionMode: Indexed, parallelism: {0}, completions: {0}, template: {{metadata: {{annotations: "
      "{{ebb.dev/group: train, {1}}}}}, spec: {{schedulerName: ebb, restartPolicy: Never, containers: "
      "[{{name: c, "
      "image: i, resources: {{limits: {{nvidia.com/gpu: 1}}}}}}]}}}}}}}}\n",
      workers, annotations, own);
}

std::string pod(const std::string& name, const std::string& annotations, const std::string& spec,
                const std::string& limits = "nvidia.com/gpu: 1") {
  return fmt::format(
      "---\n{{apiVersion: v1, kind: Pod, metadata: {{name: {}, annotations: {{{}}}}}, spec: {{{}, "
      "containers: "
      "[{{name: c, image: i, resources: {{limits: {{{}}}}}}}]}}}}\n",
      name, annotations, spec, limits);
}

std::string output(std::vector<std::string> command, const std::string& manifests,
                   const std::string& settings = "") {
  const ebb::test::ScratchFolder folder;
  command.insert(command.end(), {"-f", "-", "--config", folder.write("settings.yaml", settings)});
  const auto outcome = ebb::test::runEbb(command, manifests);
  INFO(outcome.err);
  REQUIRE(outcome.exitCode == 0);
  return outcome.out;
}

Json answer(std::vector<std::string> command, const std::string& manifests,
            const std::string& settings = "") {
  command.insert(command.end(), {"-o", "json"});
  return Json::parse(output(command, manifests, settings));
}

/// The plan's first job, with the plan's warnings as one text.
Json planned(const std::string& manifests, const std::string& settings = "") {
  const Json plan = answer({"plan"}, manifests, settings);
  Json first = plan.at("jobs").at(0);
  first["warnings"] = plan.at("warnings").dump();
  return first;
}

using Names = std::vector<std::string>;

Names typesOf(const std::string& nodes, const std::string& settings = "") {
  const Json status = answer({"status"}, nodes, settings);
  Names types;
  for (const Json& each : status.at("nodes")) types.push_back(each.value("gpuType", ""));
  return types;
}

/// The types that the job may use.
Names usable(const std::string& manifests) {
  const Json explained = answer({"explain", "train"}, manifests);
  Names types;
  for (const Json& type : explained.at("gpuTypes")) {
    if (!type.contains("refusal")) types.push_back(type.at("name"));
  }
  return types;
}

const std::string slowAndFast = typed("slow", "Tesla-T4") + typed("fast", "NVIDIA-A100-SXM4-80GB");
const std::string elastic =
    "ebb.dev/min-replicas: '1', ebb.dev/batch-size: '256', ebb.dev/target-epochs: '100', ";
const std::string speeds = "ebb.dev/step-seconds: 'A100:1=0.20,2=0.11;T4:1=0.90,2=0.50', ";

/// Four GPUs in each of two racks that have the same name, and six in a third.
const std::string racks = node("a1", "zone: a, rack: r1") + node("b1", "zone: b, rack: r1") +
                          node("b2", "zone: b, rack: r2", 3) + node("b3", "zone: b, rack: r2", 3);
const std::string levels = "topologyLevels: [zone, rack]\n";

}  // namespace

TEST_CASE("a user's name for a GPU fits each publisher's, and no other model's") {
  using ebb::controller::closeness;
  for (const char* type : {"NVIDIA-A100-SXM4-80GB", "nvidia-tesla-a100", "a100", "A100"})
    CHECK(closeness("A100", type) > 0);
  CHECK(closeness("nvidia a100", "a100") > 0);
  CHECK(closeness("RTX4090", "NVIDIA-GeForce-RTX-4090") > 0);
  CHECK(closeness("A100-80GB", "NVIDIA-A100-SXM4-80GB") > closeness("A100", "NVIDIA-A100-SXM4-80GB"));
  for (const char* type : {"NVIDIA-A100-SXM4-80GB", "NVIDIA-A10G", "NVIDIA-A10-SHARED", ""})
    CHECK(closeness("A10", type) == 0);
  CHECK(closeness("A100", "A100-SXM4-40GB-MIG-1g.5gb") == 0);
  CHECK(closeness("-", "A100") == 0);
}

TEST_CASE("a node's type comes from the usual labels, or from the one that the settings name") {
  const std::string nodes =
      typed("a", "Tesla-T4") + node("b", "cloud.google.com/gke-accelerator: nvidia-l4") +
      node("c", "karpenter.k8s.aws/instance-gpu-name: a10g, node.kubernetes.io/instance-type: g5.xlarge") +
      node("d", "eks.amazonaws.com/instance-gpu-name: h100") +
      node("e", "karpenter.azure.com/sku-gpu-name: V100") +
      node("f", "node.kubernetes.io/instance-type: p3.2xlarge") + node("g", "model: own");
  CHECK(typesOf(nodes) == Names{"Tesla-T4", "nvidia-l4", "a10g", "h100", "V100", "p3.2xlarge", ""});
  CHECK(typesOf(nodes, "gpuTypeLabel: model") == Names{"", "", "", "", "", "", "own"});
}

TEST_CASE("a node whose labels are late has the type of its like, and one name may hide two sizes") {
  const std::string instance = "node.kubernetes.io/instance-type: g4dn.xlarge";
  CHECK(typesOf(node("a", instance + ", nvidia.com/gpu.product: Tesla-T4") + node("b", instance)) ==
        Names{"Tesla-T4", "Tesla-T4"});
  const std::string a100 =
      "karpenter.k8s.aws/instance-gpu-name: a100, karpenter.k8s.aws/instance-gpu-memory: ";
  CHECK(typesOf(node("a", a100 + "'40960'") + node("b", a100 + "'81920'")) ==
        Names{"a100-40GB", "a100-80GB"});
}

TEST_CASE("a job takes the type that is fastest for it, among those that it lists") {
  const Json free = planned(slowAndFast + job(2, elastic + speeds));
  CHECK(free.at("gpuType") == "NVIDIA-A100-SXM4-80GB");
  CHECK(free.at("nodes") == Json{{"fast", 2}});
  CHECK(planned(slowAndFast + job(2, elastic + speeds + "ebb.dev/gpu-types: t4")).at("nodes") ==
        Json{{"slow", 2}});

  const std::string page = output({"explain", "train"}, slowAndFast + job(2, elastic + speeds));
  CHECK_THAT(page, Catch::Matches(R"([^]*SXM4-80GB +1\.00x +1\.82x +known\s+Tesla-T4 +0\.22x +0\.40x[^]*)"));
}

TEST_CASE("lone pods and services keep to the types that they list") {
  const std::string role = GENERATE("", "ebb.dev/role: inference, ");
  for (const auto& [type, name] : {std::pair{"T4", "slow"}, {"A100", "fast"}}) {
    CHECK(planned(slowAndFast + pod("p", role + "ebb.dev/gpu-types: " + type, "schedulerName: ebb"))
              .at("nodes") == Json{{name, 1}});
  }
}

TEST_CASE("the local batch follows the type, and a type that cannot take it is not used") {
  const std::string maxima = "ebb.dev/max-local-batch-size: 'A100:128; T4:32', ";
  const Json onT4 = planned(slowAndFast + job(2, elastic + speeds + maxima + "ebb.dev/gpu-types: T4"));
  CHECK(onT4.at("localBatchSize") == 32);
  CHECK(onT4.at("accumulationSteps") == 4);

  const Names fast{"NVIDIA-A100-SXM4-80GB"};
  CHECK(usable(slowAndFast + job(2, elastic + maxima)).size() == 2);
  CHECK(usable(slowAndFast + job(2, elastic + maxima + "ebb.dev/min-local-batch-size: '64'")) == fast);
  CHECK(usable(slowAndFast + job(2, elastic + "ebb.dev/max-local-batch-size: 'A100:128'")) == fast);
  // It is rigid, so it may not accumulate.
  CHECK(usable(slowAndFast + job(2, maxima + "ebb.dev/batch-size: '256'")) == fast);
}

TEST_CASE("a job that has run goes only where there is as much memory, or where its user says") {
  const std::string nodes = slowAndFast + typed("middle", "NVIDIA-L4") + typed("odd", "Unheard-Of");
  const auto runningOn = [&](const std::string& name, const std::string& annotations = "") {
    return usable(nodes + pod("train", annotations, "schedulerName: ebb, nodeName: " + name));
  };
  CHECK(runningOn("slow") == Names{"NVIDIA-A100-SXM4-80GB", "NVIDIA-L4", "Tesla-T4"});
  CHECK(runningOn("fast") == Names{"NVIDIA-A100-SXM4-80GB"});
  CHECK(runningOn("odd") == Names{"Unheard-Of"});
  CHECK(runningOn("fast", "ebb.dev/gpu-types: 'A100,T4'") == Names{"NVIDIA-A100-SXM4-80GB", "Tesla-T4"});

  const std::string history =
      R"(ebb.dev/resize-history: '{"version":1,"smallestGpu":{"type":"NVIDIA-L4","mebibytes":24576}}')";
  CHECK(usable(nodes + job(2, elastic, history)) == Names{"NVIDIA-A100-SXM4-80GB", "NVIDIA-L4"});
  const Json stranded = planned(typed("slow", "Tesla-T4") + job(2, elastic, history));
  CHECK(stranded.at("workers") == 0);
  CHECK_THAT(stranded.at("warnings"), Contains("less memory") && Contains("ebb.dev/gpu-types"));
}

TEST_CASE("a type that no node has is named, with those that exist") {
  const Json none = planned(slowAndFast + job(2, "ebb.dev/gpu-types: A10"));
  CHECK(none.at("workers") == 0);
  CHECK_THAT(none.at("reason"), Contains("\"A10\"") && Contains("NVIDIA-A100-SXM4-80GB, Tesla-T4"));
  const Json some = planned(slowAndFast + job(2, "ebb.dev/gpu-types: 'H100, T4,'"));
  CHECK(some.at("nodes") == Json{{"slow", 2}});
  CHECK_THAT(some.at("warnings"), Contains("H100"));
}

TEST_CASE("values by type that cannot be read are named") {
  const std::string bad =
      GENERATE("step-seconds: 'A100:1=0.2;2=0.1'", "step-seconds: ':1=0.2'", "step-seconds: 'A100:'",
               "max-local-batch-size: 'A100:128;A100:64'", "max-local-batch-size: 'A100=128'",
               "max-local-batch-size: '1,024'", "gpu-types: ''");
  CHECK_THAT(planned(slowAndFast + job(2, elastic + "ebb.dev/" + bad)).at("warnings"),
             Contains(bad.substr(0, bad.find(':')) + " is ") && Contains("expected"));
}

TEST_CASE("a required topology holds a job in one domain, in ebb's words or another's") {
  const std::string key = GENERATE("ebb.dev/required-topology", "kueue.x-k8s.io/podset-required-topology",
                                   "kai.scheduler/topology-required-placement");
  const Json fits = planned(racks + job(6, key + ": rack"), levels);
  CHECK(fits.at("nodes") == Json{{"b2", 3}, {"b3", 3}});
  CHECK(fits.at("domain") == Json{{"label", "rack"}, {"value", "r2"}});
  // The two racks that are called r1 would hold it together.
  CHECK(planned(racks + job(8, "", key + ": rack"), levels).at("workers") == 0);
  CHECK(planned(racks + job(8, key + ": zone")).at("domain").at("value") == "b");
}

TEST_CASE("a gang takes the narrowest domain that holds it, and a preference gives way") {
  CHECK(planned(racks + job(6, ""), levels).at("domain").at("value") == "r2");
  CHECK(planned(racks + job(6, "kueue.x-k8s.io/podset-preferred-topology: rack"), levels)
            .at("domain")
            .at("value") == "r2");
  CHECK(planned(racks + job(8, "ebb.dev/preferred-topology: rack"), levels).at("domain") ==
        Json{{"label", "zone"}, {"value", "b"}});
}

TEST_CASE("a required topology that cannot be met makes the job wait, with the reason") {
  const auto [annotations, words] = GENERATE(table<std::string, std::string>(
      {{"ebb.dev/required-topology: rak", "\"rak\", a label that no node has; they have zone, rack"},
       {"ebb.dev/required-topology: ''", "expected a node label"},
       {"kai.scheduler/topology-required-placement: 'zone, rack'", "expected a node label"},
       {"ebb.dev/required-topology: zone, kueue.x-k8s.io/podset-required-topology: rack",
        "another annotation"},
       {"kueue.x-k8s.io/podset-slice-required-topology: rack, kueue.x-k8s.io/podset-slice-size: '2'",
        "slice"},
       {"volcano.sh/network-topology-mode: hard", "name the level"}}));
  const Json plan = planned(racks + job(4, annotations), levels);
  CHECK(plan.at("workers") == 0);
  CHECK_THAT(plan.at("reason"), Contains(words));
  CHECK(plan.at("warnings") != "[]");
}

TEST_CASE("one slice is a required topology, and a label that is only preferred or listed need not exist") {
  const std::string slice =
      "kueue.x-k8s.io/podset-slice-required-topology: rack, kueue.x-k8s.io/podset-slice-size: '6'";
  CHECK(planned(racks + job(6, slice), levels).at("nodes") == Json{{"b2", 3}, {"b3", 3}});
  const Json plan = planned(racks + job(4, "ebb.dev/preferred-topology: row"), "topologyLevels: [hall]");
  CHECK(plan.at("workers") == 4);
  CHECK_THAT(plan.at("warnings"), Contains("row") && Contains("topologyLevels names"));
}

TEST_CASE("remedies keep to a job's types and its domain") {
  const std::string types =
      output({"explain", "train"},
             typed("slow", "Tesla-T4", 8) + typed("fast", "A100") + job(6, "ebb.dev/gpu-types: A100"));
  CHECK_THAT(types, Contains("1 more node like fast") && Contains("ebb.dev/gpu-types listed Tesla-T4") &&
                        Contains("a type of GPU that the job cannot use"));
  const std::string domains = output(
      {"explain", "train"}, racks + node("loose", "", 8) + job(8, "ebb.dev/required-topology: rack"), levels);
  CHECK_THAT(domains, Contains("1 more node like a1") && Contains("only preferred") &&
                          Contains("without the label of"));
}

TEST_CASE("shares of a GPU are not counted as GPUs, and no job grows onto them") {
  const std::string sliced =
      node("sliced", "nvidia.com/gpu.replicas: '4', nvidia.com/gpu.sharing-strategy: mps", 8);
  CHECK(planned(sliced + job(4, elastic + "ebb.dev/step-seconds: '1=1,2=0.5,4=0.26'")).at("workers") == 1);

  const std::string held = sliced + pod("a", "", "schedulerName: ebb, nodeName: sliced") +
                           pod("b", "", "schedulerName: ebb, nodeName: sliced");
  const Json status = answer({"status"}, held);
  CHECK(status.at("gpus").at("training") == 1);
  CHECK(status.at("gpus").at("free") == 1);
  CHECK(status.at("jobs").at(0).at("gpus") == 0);
  CHECK(status.at("jobs").at(0).at("gpuShares") == 1);
  const std::string team =
      "---\n{apiVersion: ebb.dev/v1alpha1, kind: Team, metadata: {name: t}, spec: {namespaces: [default]}}\n";
  CHECK(answer({"status", "--teams"}, held + team).at("teams").at(0).at("used") == 0);
  CHECK(answer({"plan"}, held + team).at("teams").at(0).at("gpus") == 0);
}

TEST_CASE("inference on a part of a GPU protects its node, whoever placed it") {
  const std::string resource = GENERATE("nvidia.com/mig-1g.10gb", "nvidia.com/gpu.shared");
  const std::string scheduler = GENERATE("ebb", "default-scheduler");
  const std::string cluster = node("mig", "ebb.dev/pool: inference", 2, resource + ": 7") + job(1, elastic) +
                              pod("cache", "", "nodeName: mig", "");
  const auto plan = [&](const std::string& state) {
    return answer({"plan"}, cluster + pod("z", "ebb.dev/inference-state: " + state,
                                          "nodeName: mig, schedulerName: " + scheduler, resource + ": 1"));
  };
  CHECK(plan("running").at("protectedNodes") == Json::array({"mig"}));
  CHECK(plan("running").at("actions").empty());
  CHECK(plan("sleep").at("actions").size() == 1);
}

TEST_CASE("a Team's guarantee by type is counted, and checked") {
  const auto teamWith = [](const std::string& spec) {
    return answer({"status", "--teams"}, slowAndFast + pod("p", "", "nodeName: fast") +
                                             "---\n{apiVersion: ebb.dev/v1alpha1, kind: Team, metadata: "
                                             "{name: t}, spec: {namespaces: [default], " +
                                             spec + "}}\n")
        .at("teams")
        .at(0);
  };
  const Json sound = teamWith("guaranteedByType: {A100: 2, T4: 1}");
  CHECK(sound.at("guaranteed") == 3);
  CHECK(sound.at("usedByType") == Json{{"A100", 1}, {"T4", 0}});
  CHECK(sound.at("problems").empty());
  CHECK_THAT(teamWith("guaranteed: 1, guaranteedByType: {A100: 2}").at("problems").dump(),
             Contains("adds up to 2"));
  CHECK_THAT(teamWith("guaranteedByType: {H100: 2}").at("problems").dump(),
             Contains("H100") && Contains("Tesla-T4"));
}
