#include "sandbox/operator.h"
#include "sandbox/operator_pass.h"

namespace ebb::sandbox {
namespace {

/// How many Jobs of a part have come this far.
struct Progress {
  int jobs = 0;
  int ready = 0;
  int complete = 0;
};

bool mayStart(const Json& part, const std::map<std::string, Progress>& earlier) {
  return std::ranges::all_of(part.value("dependsOn", Json::array()), [&](const Json& dependency) {
    const Progress& other = earlier.at(textAt(dependency, "/name"));
    return (dependency["status"] == "Complete" ? other.complete : other.ready) == other.jobs;
  });
}

}  // namespace

/// For a set with no failure policy, which succeeds once all its Jobs have.
void reconcileJobSet(Pass& pass) {
  if (hasCondition(pass.job, "Completed") || hasCondition(pass.job, "Failed")) return;
  const auto jobs = pass.owned(k8s::resources::jobs);
  if (std::ranges::any_of(jobs, [](const auto& job) { return hasCondition(job.second, "Failed"); }))
    return pass.end("Failed", "one of its Jobs has failed");
  const bool suspended = at(pass.job, "/spec/suspend", false);
  std::map<std::string, Progress> parts;
  Json statuses = Json::array();
  for (const Json& part : pass.job["spec"]["replicatedJobs"]) {
    const bool starts = mayStart(part, parts);
    Progress& progress = parts[textAt(part, "/name")] = {.jobs = part.value("replicas", 1)};
    for (int index = 0; index < progress.jobs; ++index) {
      const std::string child = fmt::format("{}-{}-{}", pass.name, textAt(part, "/name"), index);
      const bool exists = jobs.contains(child);
      if (exists) {
        const Json& job = jobs.at(child);
        progress.complete += hasCondition(job, "Complete") ? 1 : 0;
        const int pods = at(job, "/status/ready", 0) + at(job, "/status/succeeded", 0);
        progress.ready += pods >= at(job, "/spec/parallelism", 1) ? 1 : 0;
      }
      if (!starts && !(exists && suspended)) continue;
      Json job = part["template"];
      job["spec"].emplace("completionMode", "Indexed");
      pass.keepJob(jobs, child, job,
                   {{"jobset.sigs.k8s.io/jobset-name", pass.name},
                    {"jobset.sigs.k8s.io/replicatedjob-name", part["name"]},
                    {"jobset.sigs.k8s.io/job-index", std::to_string(index)}},
                   suspended);
    }
    statuses.push_back({{"name", part["name"]}, {"succeeded", progress.complete}});
  }
  pass.setStatus({{"replicatedJobsStatus", statuses}});
  if (std::ranges::all_of(parts, [](const auto& part) { return part.second.complete == part.second.jobs; }))
    pass.end("Completed", "");
}

/// For a TrainingRuntime with no MPI policy.
void reconcileTrainJob(Pass& pass) {
  if (hasCondition(pass.job, "Complete") || hasCondition(pass.job, "Failed")) return;
  // Nothing watches the JobSet.
  pass.settled = false;
  const Json runtime = pass.find({pass.kind.apiVersion, "TrainingRuntime", "trainingruntimes"},
                                 textAt(pass.job, "/spec/runtimeRef/name"));
  if (runtime.is_null()) return;
  const auto sets = pass.owned(operators::jobSets);
  if (const auto set = sets.find(pass.name); set != sets.end()) {
    if (hasCondition(set->second, "Completed")) return pass.end("Complete", "");
    if (hasCondition(set->second, "Failed")) return pass.end("Failed", "its JobSet has failed");
  }
  Json set = runtime["spec"]["template"];
  set.update({{"apiVersion", operators::jobSets.apiVersion}, {"kind", operators::jobSets.kind}});
  const int nodes = at(pass.job, "/spec/trainer/numNodes", at(runtime, "/spec/mlPolicy/numNodes", 1));
  for (Json& part : set["spec"]["replicatedJobs"]) {
    if (textAt(part, "/template/metadata/labels/trainer.kubeflow.org~1trainjob-ancestor-step") == "trainer")
      part["template"]["spec"].update({{"parallelism", nodes}, {"completions", nodes}});
  }
  pass.keep(operators::jobSets, sets, pass.name, set, Json::object(), at(pass.job, "/spec/suspend", false));
}

}  // namespace ebb::sandbox
