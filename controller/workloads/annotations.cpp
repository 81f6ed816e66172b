#include "controller/workloads/annotations.h"

#include <algorithm>

#include <fmt/core.h>

#include "controller/workloads/topology_annotations.h"
#include "k8s/objects.h"
#include "optimizer/forecast/speed/sync_mode_names.h"
#include "text/numbers.h"
#include "text/printable.h"
#include "text/strings.h"

namespace ebb::controller {
namespace {

using namespace optimizer;

constexpr int maxBatch = 1'000'000'000;
constexpr double maxSeconds = 1e6;
constexpr std::size_t maxNameBytes = 253;

constexpr std::string_view writtenKeys[] = {written::replicas,       written::servers,
                                            written::localBatchSize, written::accumulationSteps,
                                            written::status,         written::declaredReplicas,
                                            written::setReplicas,    written::suspended,
                                            written::history,        written::runId,
                                            written::fixedSize,      written::finished,
                                            written::demand,         asleepSinceAnnotation};

bool isUsers(std::string_view key) {
  if (!key.starts_with(annotationPrefix)) return isPeerTopologyAnnotation(key);
  return std::ranges::find(writtenKeys, key) == std::end(writtenKeys);
}

std::optional<int> whole(std::string_view text, int min, int max) {
  const auto number = text::parseInteger(text);
  return number && *number >= min && *number <= max ? std::optional{static_cast<int>(*number)} : std::nullopt;
}

std::optional<double> number(std::string_view text, double min, double max) {
  const auto value = text::parseNumber(text);
  return value && *value >= min && *value <= max ? value : std::nullopt;
}

std::optional<double> load(std::string_view text) {
  text = text::trim(text);
  if (!text.ends_with('%')) return number(text, 0.01, 1e6);
  const auto percent = number(text.substr(0, text.size() - 1), 1, 100);
  return percent ? std::optional{*percent / 100} : std::nullopt;
}

std::optional<Seconds> seconds(std::string_view text, double min) {
  const auto time = text::parseDuration(text);
  return time && time->count() >= min && time->count() <= maxSeconds ? time : std::nullopt;
}

template <typename T>
std::optional<T> word(std::string_view text, std::initializer_list<std::pair<std::string_view, T>> choices) {
  const std::string given = text::lower(text::trim(text));
  for (const auto& [name, value] : choices) {
    if (name == given) return value;
  }
  return std::nullopt;
}

template <typename T>
bool take(std::optional<T>& field, std::optional<T> value) {
  field = value;
  return value.has_value();
}

bool takeName(std::string& field, std::string_view text) {
  text = text::trim(text);
  if (text.size() <= maxNameBytes) field = text;
  return !field.empty();
}

/// None if there are too many. A trailing comma is let through.
std::vector<std::string_view> entries(std::string_view text) {
  if (static_cast<std::size_t>(std::ranges::count(text, ',')) > maxListEntries) return {};
  auto parts = text::split(text, ',');
  if (parts.back().empty()) parts.pop_back();
  return parts.size() > maxListEntries ? std::vector<std::string_view>{} : parts;
}

bool takeAllowed(Annotations& to, std::string_view text) {
  std::vector<int> sizes;
  for (const auto entry : entries(text)) {
    const auto size = whole(entry, 1, maxReplicas);
    if (!size) return false;
    sizes.push_back(*size);
  }
  std::ranges::sort(sizes);
  sizes.erase(std::unique(sizes.begin(), sizes.end()), sizes.end());
  to.allowedReplicas = std::move(sizes);
  return !to.allowedReplicas.empty();
}

using TypedEntries = std::vector<std::pair<std::string_view, std::string_view>>;

/// Each entry of "1,2;A100:3,4;T4:5" with its type, which the first two lack. None if they cannot be read.
TypedEntries typedEntries(std::string_view text) {
  TypedEntries all;
  for (const std::string_view part : text::split(text, ';')) {
    std::string_view type;
    const auto ofPart = entries(part);
    if (ofPart.empty() && !part.empty()) return {};
    for (std::string_view entry : ofPart) {
      if (const auto colon = entry.find(':'); colon != entry.npos) {
        type = text::trim(entry.substr(0, colon));
        entry.remove_prefix(colon + 1);
        if (type.empty() || type.size() > maxNameBytes) return {};
      }
      // After a semicolon, an entry without a type may have been meant for the type before.
      const bool adrift = type.empty() && part.data() != text::trim(text).data();
      if (adrift || all.size() == maxListEntries) return {};
      all.emplace_back(type, entry);
    }
  }
  return all;
}

bool takeStepSeconds(Annotations& to, std::string_view text) {
  std::map<std::string, std::map<int, Seconds>> steps;
  for (const auto& [type, entry] : typedEntries(text)) {
    const auto sides = text::split(entry, '=');
    const auto workers = whole(sides.front(), 1, maxReplicas);
    const auto time = seconds(sides.back(), 1e-6);
    if (sides.size() != 2 || !workers || !time || !steps[std::string{type}].emplace(*workers, *time).second)
      return false;
  }
  if (steps.empty()) return false;
  if (auto untyped = steps.extract("")) to.spec.stepSeconds = std::move(untyped.mapped());
  to.stepSecondsByType = std::move(steps);
  return true;
}

bool takeMaxLocalBatch(Annotations& to, std::string_view text) {
  std::map<std::string, int> sizes;
  for (const auto& [type, entry] : typedEntries(text)) {
    const auto size = whole(entry, 1, maxBatch);
    if (!size || !sizes.emplace(type, *size).second) return false;
  }
  if (sizes.empty()) return false;
  if (const auto untyped = sizes.extract("")) to.spec.maxLocalBatchSize = untyped.mapped();
  to.maxLocalBatchSizeByType = std::move(sizes);
  return true;
}

bool takeGpuTypes(Annotations& to, std::string_view text) {
  std::vector<std::string> types;
  for (const auto entry : entries(text)) {
    if (!takeName(types.emplace_back(), entry)) return false;
  }
  to.gpuTypes = std::move(types);
  return !to.gpuTypes.empty();
}

struct Key {
  std::string_view name;
  bool sizing;
  std::string_view expected;
  bool (*take)(Annotations&, std::string_view);
  /// The job must not run without it.
  bool demand = false;
};

constexpr std::string_view aBatch = "a whole number, such as 2048";
constexpr std::string_view aCount = "a whole number from 1 to 10000";
constexpr std::string_view aLabel = "a node label, such as topology.kubernetes.io/zone";

using A = Annotations;
using Text = std::string_view;

const Key keys[] = {
    {"batch-size", true, aBatch, [](A& a, Text t) { return take(a.spec.batchSize, whole(t, 1, maxBatch)); }},
    {"max-batch-size", true, aBatch,
     [](A& a, Text t) { return take(a.spec.maxBatchSize, whole(t, 1, maxBatch)); }},
    {"min-local-batch-size", true, aBatch,
     [](A& a, Text t) { return take(a.spec.minLocalBatchSize, whole(t, 1, maxBatch)); }},
    {"max-local-batch-size", true,
     "a whole number, such as 2048, or one for each type of GPU: A100:128;T4:32", takeMaxLocalBatch},
    {"target-epochs", true, "a positive number, such as 90, or auto",
     [](A& a, Text t) {
       a.spec.autoEpochs = text::lower(text::trim(t)) == "auto";
       return a.spec.autoEpochs || take(a.spec.targetEpochs, number(t, 1e-6, 1e9));
     }},
    {"target-steps", true, "a positive number, such as 10000",
     [](A& a, Text t) { return take(a.spec.targetSteps, number(t, 1, 1e13)); }},
    {"min-replicas", true, aCount,
     [](A& a, Text t) { return take(a.minReplicas, whole(t, 1, maxReplicas)); }},
    {"max-replicas", true, aCount,
     [](A& a, Text t) { return take(a.maxReplicas, whole(t, 1, maxReplicas)); }},
    {"allowed-replicas", true, "up to 256 whole numbers from 1 to 10000, such as 1,2,4,8", takeAllowed},
    {"dataset-size", true, "a number of samples, such as 50000",
     [](A& a, Text t) { return take(a.spec.datasetSize, number(t, 1, 1e15)); }},
    {"step-seconds", true,
     "up to 256 pairs of WORKERS=SECONDS, each count once, such as 1=0.80,2=0.42, "
     "or such a list for each type of GPU: A100:1=0.20,2=0.11;T4:1=0.90",
     takeStepSeconds},
    {"gpu-types", false, "up to 256 types of GPU, such as A100,H100", takeGpuTypes, true},
    {"required-topology", false, aLabel, [](A& a, Text t) { return takeLabel(a.requiredTopology, t); }, true},
    {"preferred-topology", false, aLabel, [](A& a, Text t) { return takeLabel(a.preferredTopology, t); }},
    {"restart-seconds", true, "a number of seconds, such as 30",
     [](A& a, Text t) { return take(a.spec.restart, seconds(t, 0)); }},
    {"min-resize-interval", false, "a time, such as 300 or 5m",
     [](A& a, Text t) { return take(a.minResizeInterval, seconds(t, 0)); }},
    {"sync-mode", true, "allreduce, ps-sync or ps-async",
     [](A& a, Text t) { return take(a.syncMode, syncModeNamed(text::lower(text::trim(t)))); }},
    {"task", true, "worker or ps",
     [](A& a, Text t) {
       return take(a.task, word<TaskKind>(t, {{"worker", TaskKind::worker}, {"ps", TaskKind::ps}}));
     }},
    {"progress", false, "a number of epochs, such as 12.5",
     [](A& a, Text t) {
       const auto epochs = number(t, 0, 1e9);
       a.spec.progress = epochs.value_or(0);
       return epochs.has_value();
     }},
    {"workload", false, "a name of up to 253 characters",
     [](A& a, Text t) { return takeName(a.workload, t); }},
    {"group", false, "a name of up to 253 characters", [](A& a, Text t) { return takeName(a.group, t); }},
    {"group-size", false, aCount, [](A& a, Text t) { return take(a.groupSize, whole(t, 1, maxReplicas)); }},
    {"preemptible", false, "true or false",
     [](A& a, Text t) {
       // When in doubt, running work is left alone.
       a.preemptible = text::parseBool(t).value_or(false);
       return text::parseBool(t).has_value();
     }},
    {"elastic", true, "true or false",
     [](A& a, Text t) { return take(a.statedElastic, text::parseBool(t)); }},
    {"hold", false, "true or false",
     [](A& a, Text t) {
       a.hold = text::parseBool(t).value_or(true);
       return text::parseBool(t).has_value();
     }},
    {"role", false, "training or inference",
     [](A& a, Text t) {
       return take(a.role, word<Role>(t, {{"training", Role::training}, {"inference", Role::inference}}));
     }},
    {"inference-state", false, "running, protect or sleep",
     [](A& a, Text t) {
       const auto state = word<InferenceState>(t, {{"running", InferenceState::running},
                                                   {"protect", InferenceState::protect},
                                                   {"sleep", InferenceState::sleep}});
       a.inferenceState = state.value_or(InferenceState::running);
       return state.has_value();
     }},
    {"min-warm-replicas", false, "a whole number from 0 to 10000",
     [](A& a, Text t) { return take(a.minWarmReplicas, whole(t, 0, maxReplicas)); }},
    {"target-load", false,
     "a replica's load, above 0: a share such as 0.7 or 70%, or running requests such as 16",
     [](A& a, Text t) { return take(a.targetLoad, load(t)); }},
};

std::string unknownKey(std::string_view name, std::string_view value) {
  std::vector<std::string_view> names;
  for (const Key& key : keys) names.push_back(key.name);
  const auto meant = text::closest(name, names);
  return fmt::format("{}{} is {}; expected one of ebb's annotations{}", annotationPrefix,
                     text::printable(name.substr(0, 63)), text::quote(value),
                     meant.empty() ? "" : fmt::format(", such as {}{}", annotationPrefix, meant));
}

void checkConsistency(Annotations& read) {
  const auto ordered = [&](std::string_view lowKey, std::optional<int> low, std::string_view highKey,
                           std::optional<int> high) {
    if (!low || !high || *low <= *high) return;
    read.problems.push_back(fmt::format("{0}{1} is \"{2}\"; expected at most {0}{3}, which is \"{4}\"",
                                        annotationPrefix, lowKey, *low, highKey, *high));
    read.sizingUnreadable = true;
  };
  ordered("min-replicas", read.minReplicas, "max-replicas", read.maxReplicas);
  ordered("min-local-batch-size", read.spec.minLocalBatchSize, "max-local-batch-size",
          read.spec.maxLocalBatchSize);
  ordered("batch-size", read.spec.batchSize, "max-batch-size", read.spec.maxBatchSize);
  const auto inRange = [&](int size) {
    return size >= read.minReplicas.value_or(1) && size <= read.maxReplicas.value_or(maxReplicas);
  };
  if (!read.sizingUnreadable && !read.allowedReplicas.empty() &&
      std::ranges::none_of(read.allowedReplicas, inRange)) {
    read.problems.push_back(
        fmt::format("{0}allowed-replicas goes from \"{1}\" to \"{2}\"; expected a size between "
                    "{0}min-replicas and {0}max-replicas",
                    annotationPrefix, read.allowedReplicas.front(), read.allowedReplicas.back()));
    read.sizingUnreadable = true;
  }
}

}  // namespace

bool Annotations::elastic() const {
  const bool hasTarget = spec.targetEpochs || spec.autoEpochs || spec.targetSteps;
  return !sizingUnreadable && statedElastic.value_or((spec.batchSize && hasTarget) || promisesElastic());
}

bool Annotations::promisesElastic() const {
  return statedElastic.value_or(minReplicas || maxReplicas || !allowedReplicas.empty());
}

Role Annotations::claimedRole() const {
  return role.value_or(inferenceState || minWarmReplicas || targetLoad ? Role::inference : Role::training);
}

bool isPlannedAnnotation(std::string_view key) {
  constexpr std::string_view others[] = {"alpha.jobset.sigs.k8s.io/exclusive-topology",
                                         "batch.kubernetes.io/job-completion-index",
                                         deletionCostAnnotation,
                                         "kueue.x-k8s.io/pod-group-name",
                                         "kueue.x-k8s.io/pod-group-total-count",
                                         "kueue.x-k8s.io/queue-name",
                                         "kueue.x-k8s.io/workload",
                                         "leaderworkerset.sigs.k8s.io/exclusive-topology",
                                         "leaderworkerset.sigs.k8s.io/size",
                                         "pv.kubernetes.io/bind-completed",
                                         "scheduling.k8s.io/group-name",
                                         volcanoTask,
                                         "volume.beta.kubernetes.io/storage-class",
                                         k8s::selectedNodeAnnotation};
  return key.starts_with(annotationPrefix) || std::ranges::count(others, key) > 0 ||
         isPeerTopologyAnnotation(key);
}

Annotations readAnnotations(const k8s::StringMap& annotations) {
  constexpr std::size_t maxProblems = 10;
  Annotations read;
  for (const auto& [fullKey, value] : annotations) {
    if (!fullKey.starts_with(annotationPrefix) || !isUsers(fullKey)) continue;
    const std::string_view name = fullKey.substr(annotationPrefix.size());
    const Key* key = std::ranges::find(keys, name, &Key::name);
    if (key == std::end(keys)) {
      if (read.problems.size() < maxProblems) read.problems.push_back(unknownKey(name, value));
    } else if (!key->take(read, value)) {
      read.problems.push_back(
          fmt::format("{} is {}; expected {}", fullKey, text::quote(value), key->expected));
      read.sizingUnreadable = read.sizingUnreadable || key->sizing;
      if (key->demand) read.unmetDemand = read.problems.back();
    }
  }
  readPeerTopology(annotations, read);
  checkConsistency(read);
  return read;
}

k8s::StringMap overlay(const k8s::StringMap& under, const k8s::StringMap& over) {
  std::vector<k8s::StringMap::Entry> entries;
  for (const k8s::StringMap* map : {&under, &over}) {
    for (const auto& entry : *map) {
      if (isUsers(entry.first)) entries.push_back(entry);
    }
  }
  return k8s::StringMap{std::move(entries)};
}

}  // namespace ebb::controller
