#include "controller/release.h"

#include <algorithm>

#include "controller/inference/sharing.h"
#include "controller/state/fetch.h"
#include "controller/survey/ownership.h"
#include "controller/survey/roll_call.h"
#include "controller/survey/size_range.h"
#include "k8s/calls.h"

namespace ebb::controller {
namespace {

/// An owner that changes under a write is read again, this many times.
constexpr int attempts = 10;

bool isPodOrOwner(const ClusterState& state, const k8s::Resource& resource) {
  return resource == k8s::resources::pods || state.owners.contains(resource.kind);
}

std::string whyCountStays(const TaskSource& task) {
  const Owner& owner = *task.owner;
  if (hasSucceeded(task)) return "one of its workers has succeeded";
  const auto fixed = std::ranges::find_if(owner.parts, [&](const OwnerPart& part) {
    return !part.fixed.empty() && part.count != task.record.declared[&part - owner.parts.data()];
  });
  return fixed == owner.parts.end() ? "" : fixed->fixed;
}

k8s::ApiResult<> removeAnnotations(const k8s::Client& client, const k8s::Pod& pod,
                                   std::initializer_list<std::string_view> keys) {
  AnnotationChanges removals;
  for (const auto key : keys) {
    const auto& annotations = pod.meta.annotations;
    const bool users = key == deletionCostAnnotation && annotations[key] != lentDeletionCost;
    if (annotations.contains(key) && !users) removals.emplace(key, std::nullopt);
  }
  if (removals.empty() || pod.finished() || pod.terminating()) return {};
  const auto patched = k8s::patch(client, k8s::resources::pods.path(pod.meta.ns, pod.meta.name),
                                  k8s::PatchType::merge, annotationPatch(pod.meta, removals));
  if (!patched && !patched.error().notFound()) return failure(patched);
  return {};
}

/// A shape that is no longer kept true would mislead the program.
k8s::ApiResult<> clearShapes(const k8s::Client& client, const std::vector<PodPointer>& pods) {
  for (const PodPointer& pod : pods) {
    auto removed = removeAnnotations(
        client, *pod,
        {written::replicas, written::servers, written::localBatchSize, written::accumulationSteps});
    if (!removed) return removed;
  }
  return {};
}

/// Left in place, these would tell a later ebb that a busy pod sleeps, and its ReplicaSet to remove it first.
void clearInferenceMarks(const k8s::Client& client, const ClusterState& state,
                         std::map<std::string, Released>& results) {
  for (const auto& [key, pod] : state.pods.all()) {
    const auto removed = removeAnnotations(client, *pod, {asleepSinceAnnotation, deletionCostAnnotation});
    const std::string name = "Pod/" + pod->meta.key();
    results.erase(name);
    if (!removed)
      results[name] = {
          .space = pod->meta.ns, .kind = "Pod", .name = pod->meta.name, .error = removed.error().message};
  }
}

/// Nothing if ebb has left no trace on the owner. Sets `stale` if it has changed since it was read.
std::optional<Released> releaseOwner(const k8s::Client& client, const TaskSource& task, bool dryRun,
                                     bool& stale) {
  const Owner& owner = *task.owner;
  Released released{owner.meta.ns, owner.resource.kind, owner.meta.name};
  if (!releaseOf(owner, false).counts.empty()) released.keptBecause = whyCountStays(task);
  const OwnerChange change = releaseOf(owner, !released.keptBecause.empty());
  if (change.empty() && released.keptBecause.empty()) return std::nullopt;
  for (int part = 0; part < std::ssize(owner.parts); ++part) {
    released.from += owner.parts[part].count;
    released.to += change.counts.contains(part) ? change.counts.at(part) : owner.parts[part].count;
  }
  released.resumed = change.suspended.has_value();
  if (dryRun || change.empty()) return released;
  auto outcome = k8s::patch(client, owner.path(), k8s::PatchType::merge, change.mergePatch(owner))
                     .map([](const std::string&) {});
  if (outcome && !change.counts.empty()) outcome = clearShapes(client, task.all);
  if (!outcome && outcome.error().notFound()) return std::nullopt;
  if (!outcome) released.error = outcome.error().message;
  stale = stale || (!outcome && outcome.error().conflict());
  return released;
}

}  // namespace

Result<std::vector<Released>> release(const k8s::Client& client, const Settings& settings,
                                      const std::string& space) {
  std::map<std::string, Released> results;
  bool stale = true;
  for (int attempt = 0; stale && attempt < attempts; ++attempt) {
    stale = false;
    const auto state = fetchClusterState(client, settings, space, isPodOrOwner);
    if (!state) return failure(state);
    std::map<const Owner*, std::vector<PodPointer>> pods;
    for (const auto& [key, pod] : state->pods.all())
      pods[ownerOf(*state, pod->meta).owner.get()].push_back(pod);
    for (const auto& [kind, store] : state->owners) {
      for (const auto& [key, owner] : store.all()) {
        // A Deployment copies its annotations to its ReplicaSets.
        if (const Ownership above = ownerOf(*state, owner->meta);
            owner->finished || above.owner || above.unseen)
          continue;
        if (results.contains(owner->key()) && results[owner->key()].error.empty()) continue;
        results.erase(owner->key());
        TaskSource task;
        task.owner = owner;
        task.record = Record::of(*owner);
        task.all = std::move(pods[owner.get()]);
        if (auto released = releaseOwner(client, task, settings.dryRun, stale))
          results[owner->key()] = std::move(*released);
      }
    }
    if (!settings.dryRun) clearInferenceMarks(client, *state, results);
  }
  std::vector<Released> all;
  all.reserve(results.size());
  for (auto& [key, released] : results) all.push_back(std::move(released));
  return all;
}

}  // namespace ebb::controller
