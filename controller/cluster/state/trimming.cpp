#include "controller/cluster/state/trimming.h"

#include <algorithm>

#include "controller/workloads/annotations.h"

namespace ebb::controller {
namespace {

constexpr std::size_t mostAnnotations = 64;
constexpr std::size_t longestAnnotation = 8 * 1024;
constexpr std::size_t longestRecord = 32 * 1024;
constexpr std::size_t annotationBytes = 16 * 1024;
constexpr std::size_t mostLabels = 256;
constexpr std::size_t mostTermValues = 256;
constexpr std::size_t ruleBytes = 16 * 1024;

void trimAnnotations(k8s::StringMap& annotations) {
  std::vector<k8s::StringMap::Entry> kept;
  std::size_t room = annotationBytes;
  bool changed = false;
  for (auto [key, value] : annotations) {
    const bool wanted = isPlannedAnnotation(key) && kept.size() < mostAnnotations;
    const bool record = key == written::status || key == written::history || key == written::demand;
    const bool fits = value.size() <= (record ? longestRecord : std::min(room, longestAnnotation));
    changed = changed || !wanted || !fits;
    // A part of a value might be read as another value, and this is read as none.
    if (wanted) kept.emplace_back(key, fits ? value : "(too long)");
    if (wanted && fits && !record) room -= value.size();
  }
  if (changed) annotations = k8s::StringMap{std::move(kept)};
}

/// Mixes the terms into `hash`, and leaves out those past the limit.
void trimTerms(std::vector<k8s::PodAffinityTerm>& terms, std::size_t& hash) {
  std::size_t values = 0;
  std::erase_if(terms, [&](const k8s::PodAffinityTerm& term) {
    values += 1 + term.namespaces.size() + term.matchLabelKeys.size() + term.mismatchLabelKeys.size();
    for (const auto* selector : {&term.selector, &term.namespaceSelector}) {
      if (!*selector) continue;
      for (const k8s::Requirement& requirement : (*selector)->requirements) {
        values += 1 + requirement.values.size();
        if (!requirement.values.empty())
          hash = hash * 31 + std::hash<std::string>{}(requirement.values.front());
      }
    }
    return values > mostTermValues;
  });
}

bool mayWantGpus(const k8s::PodSpec& spec, const Settings& settings) {
  return k8s::amountIn(spec.requests, settings.gpuResource) > 0 || !spec.resourceClaims.empty();
}

/// Where a waiting pod may go. One whose rules are too long to keep may go nowhere.
void keepRules(const k8s::PodSpec& spec, k8s::PodSpec& kept) {
  std::size_t bytes = 0;
  const auto count = [&](std::string_view key, std::string_view value) {
    bytes += 2 * sizeof(std::string) + key.size() + value.size();
  };
  for (const auto [key, value] : spec.nodeSelector) count(key, value);
  for (const k8s::Toleration& each : spec.tolerations) count(each.key, each.value);
  const k8s::NodeSelector required = spec.requiredNodes.value_or(k8s::NodeSelector{});
  for (const k8s::NodeSelectorTerm& term : required.terms) {
    count({}, {});
    for (const auto* requirements : {&term.labels, &term.fields}) {
      for (const k8s::Requirement& each : *requirements) {
        count(each.key, {});
        for (const std::string& value : each.values) count({}, value);
      }
    }
  }
  if (bytes > ruleBytes) {
    kept.requiredNodes.emplace();
    return;
  }
  kept.nodeSelector = spec.nodeSelector;
  kept.tolerations = spec.tolerations;
  kept.requiredNodes = spec.requiredNodes;
  kept.podAffinity.required = spec.podAffinity.required;
  kept.extendedRequests = spec.extendedRequests;
  kept.nodeFeatures = spec.nodeFeatures;
}

}  // namespace

void trim(k8s::ObjectMeta& meta) {
  trimAnnotations(meta.annotations);
  // Only an administrator labels what is in no namespace.
  if (meta.ns.empty() && !meta.name.empty()) return;
  std::vector<k8s::StringMap::Entry> labels{meta.labels.begin(), meta.labels.end()};
  if (labels.size() <= mostLabels) return;
  labels.resize(mostLabels);
  meta.labels = k8s::StringMap{std::move(labels)};
}

bool isOutsider(const k8s::Pod& pod, const Settings& settings) {
  const auto& told = pod.status.scheduled;
  return pod.nodeName.empty() && told && told->reason == "Unschedulable" && !pod.terminating() &&
         !pod.finished() && !settings.schedules(*pod.spec) && mayWantGpus(*pod.spec, settings);
}

void trimForeign(const Settings& settings, k8s::Shared<k8s::PodSpec>& spec, bool waits) {
  // Every container has an image, so a spec without one is trimmed already.
  if (spec->image.empty() || settings.schedules(*spec)) return;
  k8s::PodSpec kept{.schedulerName = spec->schedulerName,
                    .priority = spec->priority,
                    .priorityClassName = spec->priorityClassName,
                    .requests = spec->requests,
                    .limits = spec->limits,
                    .activeDeadlineSeconds = spec->activeDeadlineSeconds,
                    .podAffinity = {.preferred = spec->podAffinity.preferred},
                    .podAntiAffinity = spec->podAntiAffinity,
                    .hostPorts = spec->hostPorts,
                    .volumeClaims = spec->volumeClaims,
                    .inlineDisks = spec->inlineDisks,
                    .resourceClaims = spec->resourceClaims};
  if (waits && mayWantGpus(*spec, settings)) keepRules(*spec, kept);
  std::size_t hash = std::hash<k8s::StringMap>{}(kept.nodeSelector);
  for (auto* terms : {&kept.podAffinity.required, &kept.podAffinity.preferred, &kept.podAntiAffinity.required,
                      &kept.podAntiAffinity.preferred})
    trimTerms(*terms, hash);
  for (const auto& [name, amount] : kept.requests) hash = hash * 31 + amount;
  for (const k8s::HostPort& port : kept.hostPorts) hash = hash * 31 + port.port;
  for (const k8s::VolumeClaim& claim : kept.volumeClaims)
    hash = hash * 31 + std::hash<std::string>{}(claim.name);
  for (const k8s::PodClaim& claim : kept.resourceClaims)
    hash = hash * 31 + std::hash<std::string>{}(claim.claimName + claim.templateName);
  spec = {std::move(kept), hash};
}

}  // namespace ebb::controller
