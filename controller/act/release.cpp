#include "controller/act/release.h"

#include <algorithm>

#include "controller/cluster/state/fetch.h"
#include "controller/cluster/state/ownership.h"
#include "controller/cluster/survey/grouping.h"
#include "controller/cluster/survey/task_pods.h"
#include "controller/decide/status.h"
#include "controller/settings/planning_settings.h"
#include "k8s/calls.h"

namespace ebb::controller {
namespace {

/// An owner that changes under a write is read again, this many times.
constexpr int attempts = 10;

bool isPodOrOwner(const ClusterState& state, const k8s::Resource& resource) {
  return resource == k8s::resources::pods || state.owners.contains(resource.kind);
}

bool runs(const PodPointer& pod) { return !pod->nodeName.empty() && !pod->finished() && !pod->terminating(); }

/// The count that one part of an owner is left with, and why if that is not the declared one.
std::pair<int, std::string> countAfterRelease(const TaskSource& task) {
  const Owner& owner = *task.owner;
  const OwnerPart& part = *task.ownerPart();
  const int declared = task.record.declared[task.part];
  const bool training = task.annotations->claimedRole() == optimizer::Role::training;
  const SafeResizes safe = safeResizes(task, {.training = training});
  if (!task.record.resized) return {part.count, ""};
  if (!safe.fixed.empty()) return {part.count, safe.fixed};
  if (hasSucceeded(task) || !owner.failedIndexes.empty()) return {part.count, "one of its workers has ended"};
  if (std::ranges::none_of(task.all, runs)) {
    const bool leaving = std::ranges::any_of(
        task.all, [](const PodPointer& pod) { return !pod->nodeName.empty() && !pod->finished(); });
    if (leaving && part.removal == Removal::harmlessIfSuspended)
      return {part.count, "its pods are still leaving"};
    return {declared, ""};
  }

  // With ebb gone, no pod that is not bound yet may ever be, and a job that must end would wait for it.
  if (owner.stop != optimizer::Stop::scaleToZero) {
    const TaskPods sorted = sortPods(task, true);
    const auto unbound =
        std::ranges::find_if(sorted.members, [](const PodPointer& pod) { return !pod || !runs(pod); });
    const bool noneAfter =
        std::none_of(unbound, sorted.members.end(), [](const PodPointer& pod) { return pod && runs(pod); });
    const int running =
        noneAfter ? std::max(static_cast<int>(unbound - sorted.members.begin()), part.least) : part.count;
    if (running < declared)
      return {std::min(running, part.count), "it runs, and more pods would need a scheduler"};
    if (running > declared && owner.deadline) return {running, "it has a deadline to meet"};
    if (running > declared &&
        (safe.shrink != Resize::live || part.removal != Removal::harmless || !part.name.empty()))
      return {running, "removing pods as it runs could complete or fail it"};
  }
  return {declared, ""};
}

/// The change that hands the owner back. Empty if ebb has left no trace on it.
OwnerChange releaseOf(const OwnerPointer& owner, const std::vector<PodPointer>& pods, Released& released) {
  const Record record = Record::of(*owner);
  OwnerChange change;
  bool held = false;
  for (int part = 0; part < std::ssize(owner->parts); ++part) {
    TaskSource task{.owner = owner, .part = part, .record = record};
    task.annotations = std::make_shared<const Annotations>(
        readAnnotations(overlay(task.ownerPart()->podTemplate.meta.annotations, owner->meta.annotations)));
    std::ranges::copy_if(pods, std::back_inserter(task.all),
                         [&](const PodPointer& pod) { return owner->partOf(*pod) == part; });
    const auto [count, why] = countAfterRelease(task);
    if (count != task.ownerPart()->count) change.counts[part] = count;
    if (count < task.ownerPart()->count && !task.ownerPart()->scaleStrategyField.empty()) {
      task.pods = sortPods(task, true).members;
      change.podsToDelete[part] = podsBeyond(task, count);
    }
    if (count != record.declared[part]) released.keptBecause = why;
    released.from += task.ownerPart()->count;
    released.to += count;
    held = held || task.annotations->hold;
  }
  if (record.suspendedByEbb && !held && !readAnnotations(owner->meta.annotations).hold)
    change.suspended = false;
  // What was declared stays on record for as long as the count is another.
  const bool kept = !released.keptBecause.empty();
  if (kept && !change.counts.empty()) change.recordCounts(*owner, record.declared);
  for (const auto key : {written::suspended, written::fixedSize, written::status, written::history,
                         written::demand, written::declaredReplicas, written::setReplicas}) {
    const bool stays = kept && (key == written::declaredReplicas || key == written::setReplicas);
    if (!stays && owner->meta.annotations.contains(key)) change.annotations[std::string{key}] = std::nullopt;
  }
  return change;
}

/// Whether the scheduler of these settings is the one that has left its marks on the owner.
bool isOurs(const Owner& owner, const std::vector<PodPointer>& pods, const Settings& settings) {
  // Its status also tells if that ebb was an extender, and so looked after another scheduler's pods.
  const auto status = Status::of(owner);
  const Settings writer = parsePlanningSettings(status ? status->settings : "", "").value_or(settings);
  const bool wrote = writer.schedulerName == settings.schedulerName && !writer.shadow;
  const auto schedules = [&](const k8s::PodSpec& spec) {
    return settings.schedules(spec) || (wrote && writer.schedules(spec));
  };
  // A LeaderWorkerSet copies its annotations to its StatefulSets.
  const auto names = [&](const OwnerPart& part) {
    return schedules(*part.podTemplate.spec) && !isOfLeaderWorkerSet(part.podTemplate.meta);
  };
  if (!owner.lacksTemplate && !owner.parts.empty()) return std::ranges::any_of(owner.parts, names);
  return pods.empty() ? wrote : schedules(*pods.front()->spec);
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
void clearInferenceMarks(const k8s::Client& client, const ClusterState& state, const Settings& settings,
                         std::map<std::string, Released>& results) {
  for (const auto& [key, pod] : state.pods.all()) {
    // Only another ebb gives the owner of another scheduler's pod a status.
    const OwnerPointer owner = ownerOf(state, pod->meta).owner;
    if (!settings.schedules(*pod->spec) && owner && owner->meta.annotations.contains(written::status))
      continue;
    const auto removed = removeAnnotations(client, *pod, {asleepSinceAnnotation, deletionCostAnnotation});
    const std::string name = "Pod/" + pod->meta.key();
    results.erase(name);
    if (!removed)
      results[name] = {
          .space = pod->meta.ns, .kind = "Pod", .name = pod->meta.name, .error = removed.error().message};
  }
}

/// Nothing if ebb has left no trace on the owner. Sets `stale` if it has changed since it was read.
std::optional<Released> releaseOwner(const k8s::Client& client, const OwnerPointer& owner,
                                     const std::vector<PodPointer>& pods, bool dryRun, bool& stale) {
  Released released{owner->meta.ns, owner->resource.kind, owner->meta.name};
  const OwnerChange change = releaseOf(owner, pods, released);
  if (change.empty() && released.keptBecause.empty()) return std::nullopt;
  released.resumed = change.suspended.has_value();
  if (dryRun || change.empty()) return released;
  const bool json = change.needsJsonPatch(*owner);
  auto outcome = k8s::patch(client, owner->path(), json ? k8s::PatchType::json : k8s::PatchType::merge,
                            json ? change.jsonPatch(*owner) : change.mergePatch(*owner))
                     .map([](const std::string&) {});
  if (outcome && !change.counts.empty()) outcome = clearShapes(client, pods);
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
            owner->finished || above.owner || above.unseen || !isOurs(*owner, pods[owner.get()], settings))
          continue;
        if (results.contains(owner->key()) && results[owner->key()].error.empty()) continue;
        results.erase(owner->key());
        if (auto released = releaseOwner(client, owner, pods[owner.get()], settings.dryRun, stale))
          results[owner->key()] = std::move(*released);
      }
    }
    if (!settings.dryRun) clearInferenceMarks(client, *state, settings, results);
  }
  std::vector<Released> all;
  all.reserve(results.size());
  for (auto& [key, released] : results) all.push_back(std::move(released));
  return all;
}

}  // namespace ebb::controller
