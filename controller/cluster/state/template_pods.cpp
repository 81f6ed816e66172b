#include "controller/cluster/state/template_pods.h"

#include <algorithm>
#include <set>

#include "controller/cluster/state/ownership.h"
#include "controller/workloads/annotations.h"
#include "text/strings.h"

namespace ebb::controller {
namespace {

constexpr std::int64_t maxTemplatePods = 200'000;

int replicasOf(const OwnerPart& part) { return std::max(std::min({part.count, part.most, maxReplicas}), 0); }

k8s::Pod podOf(const Owner& owner, const k8s::PodTemplate& podTemplate, const std::string& suffix) {
  k8s::Pod pod{.meta = podTemplate.meta, .spec = podTemplate.spec, .nodeName = podTemplate.nodeName};
  pod.meta.ns = owner.meta.ns;
  pod.meta.name = owner.meta.name + '-' + suffix;
  pod.meta.creationTime = owner.meta.creationTime;
  pod.meta.controller =
      k8s::OwnerReference{owner.resource.apiVersion, owner.resource.kind, owner.meta.name, owner.meta.uid};
  return pod;
}

void add(k8s::Pod pod, ClusterState& state) {
  // A Job and a Deployment may have the same name.
  while (state.pods.find(pod.meta.key())) pod.meta.name += 'x';
  state.pods.upsert(std::make_shared<const k8s::Pod>(std::move(pod)));
}

void addReplicas(const Owner& owner, const OwnerPart& part, ClusterState& state) {
  const int count = replicasOf(part);
  const std::vector<bool> completed = listedIndexes(owner.completedIndexes, count);
  for (int i = 0; i < count; ++i) {
    if (part.indexed && completed[i]) continue;
    const std::string index = std::to_string(part.firstIndex + i);
    // An operator's names count from 0, whatever its labels do.
    k8s::Pod pod = podOf(owner, part.podTemplate,
                         part.name.empty() ? index : fmt::format("{}-{}", text::lower(part.name), i));
    if (part.indexed) pod.meta.labels.set("apps.kubernetes.io/pod-index", index);
    if (!owner.partLabel.empty()) pod.meta.labels.set(owner.partLabel, part.name);
    if (owner.resource.kind == "Job") {
      for (const auto* label : {"job-name", "batch.kubernetes.io/job-name"})
        pod.meta.labels.set(label, owner.meta.name);
    }
    add(std::move(pod), state);
  }
}

void addGroups(const Owner& set, const OwnerPart& part, ClusterState& state) {
  for (int group = 0; group < replicasOf(part); ++group) {
    for (int member = 0; member < (part.deferred ? 1 : part.groupSize); ++member) {
      k8s::Pod pod = member == 0 ? podOf(set, *part.leaderTemplate, std::to_string(group))
                                 : podOf(set, part.podTemplate, fmt::format("{}-{}", group, member));
      pod.meta.labels.set("leaderworkerset.sigs.k8s.io/name", set.meta.name);
      pod.meta.labels.set("leaderworkerset.sigs.k8s.io/group-index", std::to_string(group));
      pod.meta.labels.set("leaderworkerset.sigs.k8s.io/worker-index", std::to_string(member));
      add(std::move(pod), state);
    }
  }
}

/// By `Owner::key`.
std::set<std::string> ownersWithPods(const ClusterState& state) {
  std::set<std::string> keys;
  for (const auto& [key, pod] : state.pods.all()) {
    const Ownership ownership = ownerOf(state, pod->meta);
    if (ownership.owner) keys.insert(ownership.owner->key());
    if (const auto& unknown = ownership.unknownVersion)
      keys.insert(fmt::format("{}/{}/{}", unknown->kind, pod->meta.ns, unknown->name));
    if (const auto set = pod->meta.labels.find("leaderworkerset.sigs.k8s.io/name"))
      keys.insert(fmt::format("LeaderWorkerSet/{}/{}", pod->meta.ns, *set));
  }
  return keys;
}

bool makesPodsNow(const OwnerPart& part, const Settings& settings) {
  const auto matters = [&](const k8s::PodTemplate& podTemplate) {
    return settings.schedules(*podTemplate.spec) || !podTemplate.nodeName.empty();
  };
  if (part.groupSize > 0) return matters(part.podTemplate) || matters(*part.leaderTemplate);
  // Those of a LeaderWorkerSet's StatefulSets are made with their groups.
  return !part.deferred && !part.completed && matters(part.podTemplate) &&
         !part.podTemplate.meta.labels.contains("leaderworkerset.sigs.k8s.io/name");
}

}  // namespace

Result<> addTemplatePods(std::span<const Owner> others, const Settings& settings, ClusterState& state) {
  const std::set<std::string> withPods = ownersWithPods(state);
  std::int64_t total = 0;
  std::vector<std::pair<const Owner*, const OwnerPart*>> parts;
  const auto collect = [&](const Owner& owner) {
    const Ownership above = ownerOf(state, owner.meta);
    const Owner& top = above.owner ? *above.owner : owner;
    const bool makesPods =
        !above.owner || (top.actsThroughChild && owner.meta.controller->kind == top.resource.kind);
    if (!makesPods || withPods.contains(top.key()) || top.finished || top.suspended) return;
    for (const OwnerPart& part : owner.parts) {
      if (!makesPodsNow(part, settings)) continue;
      parts.emplace_back(&owner, &part);
      total += std::int64_t{replicasOf(part)} * std::max(part.groupSize, 1);
    }
  };
  for (const auto& [kind, store] : state.owners) {
    for (const auto& [key, owner] : store.all()) collect(*owner);
  }
  std::ranges::for_each(others, collect);
  if (total > maxTemplatePods)
    return fail("the workloads that have no pods yet would make {}; the limit is {}", total, maxTemplatePods);
  for (const auto& [owner, part] : parts)
    (part->groupSize > 0 ? addGroups : addReplicas)(*owner, *part, state);
  return {};
}

}  // namespace ebb::controller
