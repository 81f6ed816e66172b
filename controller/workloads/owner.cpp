#include "controller/workloads/owner.h"

#include <algorithm>

#include "text/numbers.h"
#include "text/strings.h"

namespace ebb::controller {
namespace {

using optimizer::Stop;

void adaptJob(const k8s::Workload& job, Owner& owner, OwnerPart& part) {
  // Evicting a Job's pod counts as a failure, or completes its index. A suspension counts as nothing.
  owner.stop = Stop::suspend;
  owner.suspendField = "/spec/suspend";
  owner.suspended = job.suspend;
  owner.finished = job.status.finished;
  owner.successful = job.status.successful;
  owner.succeeded = job.status.succeeded;
  owner.failed = job.status.failed;
  owner.completedIndexes = job.status.completedIndexes;
  part.countFields = {"/spec/parallelism"};
  if (!job.indexed) {
    part.most = job.completions.value_or(part.most);
  } else if (job.completions == job.replicas) {
    // Parallelism alone could remove index 0.
    part.countFields.emplace_back("/spec/completions");
    part.indexed = owner.gang = true;
    part.least = std::max({1, job.maxFailedIndexes.value_or(0), job.successPolicySize});
  } else {
    part.most = job.completions.value_or(part.most);
    part.fixed =
        "it is an Indexed Job whose completions differ from its parallelism, so a resize would drop work";
  }
  if (!job.managedBy.empty() && job.managedBy != "kubernetes.io/job-controller") {
    part.fixed = "it is managed by " + text::quote(job.managedBy);
    owner.stop = Stop::never;
  }
}

void adaptReplicated(const k8s::Workload& workload, Owner& owner, OwnerPart& part) {
  owner.stop = Stop::scaleToZero;
  part.countFields = {"/spec/replicas"};
  if (workload.kind == "Deployment") owner.rollingOut = workload.status.updated < workload.status.active;
  if (workload.kind != "StatefulSet") return;
  part.indexed = true;
  part.firstIndex = workload.firstOrdinal;
  owner.startsInOrder = !workload.parallelPodManagement;
  if (workload.deletesClaimsWhenScaled) {
    part.fixed = "it deletes its volume claims when it is scaled down (whenScaled: Delete)";
  }
}

}  // namespace

const std::vector<k8s::Resource>& builtInOwnerKinds() {
  using namespace k8s::resources;
  static const std::vector<k8s::Resource> kinds{jobs, statefulSets, deployments, replicaSets};
  return kinds;
}

Owner Owner::read(k8s::JsonView object, std::string_view kind) {
  k8s::Workload workload = k8s::Workload::read(object, kind);
  Owner owner{.meta = std::move(workload.meta)};
  const auto resource = std::ranges::find(builtInOwnerKinds(), workload.kind, &k8s::Resource::kind);
  if (resource == builtInOwnerKinds().end()) return owner;
  owner.resource = *resource;
  OwnerPart& part = owner.parts.emplace_back(
      OwnerPart{.podTemplate = std::move(workload.podTemplate), .count = std::max(workload.replicas, 0)});
  workload.kind == "Job" ? adaptJob(workload, owner, part) : adaptReplicated(workload, owner, part);
  return owner;
}

std::optional<int> Owner::partOf(const k8s::Pod& pod) const {
  if (partLabel.empty()) return parts.empty() ? std::nullopt : std::optional{0};
  const std::string name = text::lower(pod.meta.labels[partLabel]);
  const auto part = std::ranges::find(parts, name, [](const OwnerPart& p) { return text::lower(p.name); });
  return part == parts.end() ? std::nullopt : std::optional{static_cast<int>(part - parts.begin())};
}

std::optional<int> indexOf(const k8s::Pod& pod) {
  const std::string_view name = pod.meta.name;
  const bool numberedByName = pod.meta.controller && pod.meta.controller->kind == "StatefulSet";
  for (const std::string_view text : {pod.meta.annotations["batch.kubernetes.io/job-completion-index"],
                                      pod.meta.labels["batch.kubernetes.io/job-completion-index"],
                                      pod.meta.labels["apps.kubernetes.io/pod-index"],
                                      pod.meta.labels["training.kubeflow.org/replica-index"],
                                      numberedByName ? name.substr(name.rfind('-') + 1) : ""}) {
    const auto index = text::parseInteger(text);
    if (index && *index >= 0 && *index <= std::numeric_limits<int>::max()) return static_cast<int>(*index);
  }
  return std::nullopt;
}

bool listsIndex(std::string_view completedIndexes, int index) {
  return !completedIndexes.empty() &&
         std::ranges::any_of(text::split(completedIndexes, ','), [&](std::string_view range) {
           const auto ends = text::split(range, '-');
           return text::parseInteger(ends.front()).value_or(index + 1) <= index &&
                  index <= text::parseInteger(ends.back()).value_or(-1);
         });
}

}  // namespace ebb::controller
