#include <algorithm>

#include "controller/workloads/adapters.h"

// JobSet, and the TrainJob that makes one.
namespace ebb::controller::adapters {
namespace {

using k8s::JsonView;

constexpr std::string_view exclusiveTopology = "alpha.jobset.sigs.k8s.io/exclusive-topology";

OwnerPart partOf(JsonView job, JsonView status) {
  const JsonView spec = job["template"]["spec"];
  const JsonView metadata = job["template"]["metadata"];
  const int jobs = countIn(job["replicas"], 1);
  const int parallelism = countIn(spec["parallelism"], 1);
  const int completions = countIn(spec["completions"], parallelism);
  OwnerPart part{.name = job["name"].string(),
                 .count = jobs * std::min(parallelism, completions),
                 .deferred = !job["dependsOn"].items().empty(),
                 .firstPodFirst = static_cast<bool>(metadata["annotations"][exclusiveTopology])};
  part.readTemplate(spec["template"]);
  readJobPolicies(spec, part);
  if (metadata["labels"]["trainer.kubeflow.org/trainjob-ancestor-step"].text().ends_with("-initializer"))
    part.kind = optimizer::TaskKind::other;
  part.completed = std::ranges::any_of(status["replicatedJobsStatus"].items(), [&](JsonView each) {
    return each["name"].text() == part.name && countIn(each["succeeded"], 0) >= jobs;
  });
  // Only then does a pod's index say where it stands among all of the part's.
  part.indexed = part.immutable =
      jobs == 1 && parallelism == completions && spec["completionMode"].text("Indexed") == "Indexed";
  if (part.immutable) {
    part.most = part.count;
  } else {
    part.fixed =
        "its counts cannot change, and ebb binds only some of the pods only of one Indexed Job; give the "
        "part "
        "replicas: 1, and as many completions as its parallelism";
  }
  return part;
}

/// The other pods of a Job follow its first into its domain, so that must have room for all. A job has one
/// domain, so this is only for a set with one such Job.
void requireDomain(JsonView jobs, Owner& owner) {
  if (std::ranges::count_if(owner.parts, &OwnerPart::firstPodFirst) != 1) return;
  const auto part = std::ranges::find_if(owner.parts, &OwnerPart::firstPodFirst);
  const JsonView job = jobs.items()[part - owner.parts.begin()];
  k8s::StringMap& annotations = part->podTemplate.meta.annotations;
  if (countIn(job["replicas"], 1) != 1 || annotations.contains("ebb.dev/required-topology")) return;
  annotations.set("ebb.dev/required-topology",
                  job["template"]["metadata"]["annotations"][exclusiveTopology].text(
                      owner.meta.annotations[exclusiveTopology]));
}

}  // namespace

void jobSet(JsonView object, Owner& owner) {
  const JsonView spec = object["spec"];
  const bool inOrder = spec["startupPolicy"]["startupPolicyOrder"].text() == "InOrder";
  for (const JsonView job : spec["replicatedJobs"].items()) {
    OwnerPart part = partOf(job, object["status"]);
    part.deferred = part.deferred || (inOrder && !owner.parts.empty());
    part.firstPodFirst = part.firstPodFirst || owner.meta.annotations.contains(exclusiveTopology);
    for (const JsonView dependency : job["dependsOn"].items()) {
      const auto earlier = std::ranges::find(owner.parts, dependency["name"].text(), &OwnerPart::name);
      if (earlier != owner.parts.end() && dependency["status"].text() == "Complete") earlier->prepares = true;
    }
    owner.parts.push_back(std::move(part));
  }
  requireDomain(spec["replicatedJobs"], owner);
  owner.partLabel = "jobset.sigs.k8s.io/replicatedjob-name";
  owner.gang = true;
  owner.successful = hasCondition(object, "Completed");
  owner.finished = owner.successful || hasCondition(object, "Failed");
  stopsBySuspending(object, owner);
  heedManager(spec["managedBy"].text(), "jobset.sigs.k8s.io/jobset-controller", owner);
}

void trainJob(JsonView object, Owner& owner) {
  const JsonView runtime = object["spec"]["runtimeRef"];
  owner.actsThroughChild = true;
  if (runtime)
    owner.runtime =
        fmt::format("{} {}", runtime["kind"].text("ClusterTrainingRuntime"), runtime["name"].text());
  if (const auto percent = object["status"]["trainerStatus"]["progressPercentage"].number())
    owner.progress = std::clamp(*percent / 100, 0.0, 1.0);
  owner.successful = hasCondition(object, "Complete");
  owner.finished = owner.successful || hasCondition(object, "Failed");
  stopsBySuspending(object, owner);
  heedManager(object["spec"]["managedBy"].text(), "trainer.kubeflow.org/trainjob-controller", owner);
}

}  // namespace ebb::controller::adapters
