#include "controller/cluster/survey/adoption.h"

#include <algorithm>
#include <map>

#include "controller/workloads/topology_annotations.h"

namespace ebb::controller {
namespace {

void countOtherMembers(const ClusterState& state, const Settings& settings, std::vector<FoundJob>& jobs) {
  std::map<std::string_view, std::map<std::string, FoundJob*>> groups;
  for (FoundJob& found : jobs) {
    if (found.groupSize) groups[found.space][found.name] = &found;
  }
  if (groups.empty()) return;
  for (const auto& [key, pod] : state.pods.all()) {
    const auto space = groups.find(pod->meta.ns);
    if (space == groups.end() || settings.schedules(*pod->spec) || pod->terminating() ||
        pod->status.phase == k8s::PodPhase::failed)
      continue;
    const std::string declared = readAnnotations(pod->meta.annotations).group;
    const auto group = space->second.find(declared.empty() ? conventionalGroup(pod->meta) : declared);
    if (group != space->second.end()) --*group->second->groupSize;
  }
}

void leaveUnannotated(const Settings& settings, std::vector<FoundJob>& jobs,
                      std::vector<PodPointer>& foreign) {
  const auto unannotated = [&](const TaskSource& task) {
    const auto plain = [](const PodPointer& pod) { return !hasEbbAnnotation(pod->meta.annotations); };
    // A job that ebb has suspended stays its own, or nobody would resume it.
    return settings.extender.serves(task.spec().schedulerName) && !hasEbbAnnotation(task.userAnnotations) &&
           std::ranges::all_of(task.all, plain) &&
           !(task.owner && task.owner->meta.annotations.contains(written::suspended));
  };
  std::erase_if(jobs, [&](const FoundJob& found) {
    if (!std::ranges::all_of(found.tasks, unannotated)) return false;
    for (const TaskSource& task : found.tasks) {
      std::ranges::copy_if(task.all, std::back_inserter(foreign),
                           [](const PodPointer& pod) { return !pod->nodeName.empty() && !pod->finished(); });
    }
    return true;
  });
}

}  // namespace

void adjustAdopted(const ClusterState& state, const Settings& settings, std::vector<FoundJob>& jobs,
                   std::vector<PodPointer>& foreign) {
  if ((settings.extender.enabled || settings.shadow) && !settings.extender.protectUnannotated)
    leaveUnannotated(settings, jobs, foreign);
  countOtherMembers(state, settings, jobs);
}

}  // namespace ebb::controller
