#include "controller/workloads/training_runtime.h"

#include <algorithm>

namespace ebb::controller {
namespace {

using k8s::Json;

/// As a strategic merge patch has it, the items of a list that have names are merged by name.
void merge(Json& into, const Json& patch) {
  const auto named = [](const Json& item) { return item.contains("name"); };
  if (into.is_object() && patch.is_object()) {
    for (const auto& member : patch.items()) merge(into[member.key()], member.value());
  } else if (into.is_array() && patch.is_array() && std::ranges::all_of(patch, named)) {
    for (const Json& item : patch) {
      const auto same = std::ranges::find_if(
          into, [&](const Json& other) { return named(other) && other["name"] == item["name"]; });
      merge(same == into.end() ? into.emplace_back() : *same, item);
    }
  } else if (!patch.is_null()) {
    into = patch;
  }
}

/// Changes the container "node" of a replicated Job, if it has one.
void changeNode(Json& job, const Json& change) {
  for (Json& container : job["template"]["spec"]["template"]["spec"]["containers"]) {
    if (container["name"] == "node") merge(container, change);
  }
}

}  // namespace

Json jobSetFor(Json trainJob, Json runtime) {
  Json set = runtime["spec"]["template"];
  set.update({{"apiVersion", "jobset.x-k8s.io/v1alpha2"}, {"kind", "JobSet"}});
  for (Json& patch : trainJob["spec"]["runtimePatches"]) merge(set, patch["trainingRuntimeSpec"]["template"]);

  // Copies, since looking for a member that is missing adds it, and may move the others.
  Json trainer = trainJob["spec"]["trainer"];
  Json policy = runtime["spec"]["mlPolicy"];
  const Json count = trainer.contains("numNodes") ? trainer["numNodes"] : policy["numNodes"];
  const int nodes = count.is_null() ? 1 : std::max(count.get<int>(), 0);
  const bool torch = policy.contains("torch");
  const bool mpi = policy.contains("mpi");
  const bool launcherIsNode = mpi && policy["mpi"]["runLauncherAsNode"] == true;
  for (Json& job : set["spec"]["replicatedJobs"]) {
    const bool trains =
        job["template"]["metadata"]["labels"]["trainer.kubeflow.org/trainjob-ancestor-step"] == "trainer";
    const bool isNode = mpi ? job["name"] == "node" : trains;
    if (trains) {
      for (const auto* field : {"image", "command", "args", "env"})
        changeNode(job, {{field, trainer[field]}});
    }
    if (trains || (isNode && launcherIsNode)) changeNode(job, {{"resources", trainer["resourcesPerNode"]}});
    if (trains && torch)
      changeNode(job, {{"env", Json::array({{{"name", "PET_NNODES"}, {"value", std::to_string(nodes)}}})}});
    if (!isNode) continue;
    const int pods = launcherIsNode ? std::max(nodes - 1, 1) : nodes;
    job["template"]["spec"].update({{"parallelism", pods}, {"completions", pods}});
  }
  return set;
}

}  // namespace ebb::controller
