#include "controller/workloads/topology_annotations.h"

#include <algorithm>

#include <fmt/core.h>

#include "text/numbers.h"
#include "text/strings.h"

namespace ebb::controller {
namespace {

constexpr std::string_view requiredKeys[] = {"kueue.x-k8s.io/podset-required-topology",
                                             "kai.scheduler/topology-required-placement"};
constexpr std::string_view preferredKeys[] = {"kueue.x-k8s.io/podset-preferred-topology",
                                              "kai.scheduler/topology-preferred-placement"};
constexpr std::string_view sliceKey = "kueue.x-k8s.io/podset-slice-required-topology";
constexpr std::string_view sliceSizeKey = "kueue.x-k8s.io/podset-slice-size";
constexpr std::string_view sliceLayersKey = "kueue.x-k8s.io/podset-slice-required-topology-constraints";
constexpr std::string_view volcanoModeKey = "volcano.sh/network-topology-mode";

/// Empty if the annotation is absent, or is a problem.
std::string labelIn(const k8s::StringMap& annotations, std::string_view key, bool required,
                    Annotations& read) {
  std::string label;
  const auto value = annotations.find(key);
  if (!value || takeLabel(label, *value)) return label;
  read.problems.push_back(fmt::format("{} is {}; expected a node label, such as topology.kubernetes.io/zone",
                                      key, text::quote(*value)));
  if (required) read.unmetDemand = read.problems.back();
  return label;
}

void refuse(Annotations& read, std::string why) {
  read.problems.push_back(why);
  read.unmetDemand = std::move(why);
}

}  // namespace

bool isPeerTopologyAnnotation(std::string_view key) {
  return std::ranges::count(requiredKeys, key) > 0 || std::ranges::count(preferredKeys, key) > 0 ||
         key == sliceKey || key == sliceSizeKey || key == sliceLayersKey || key == volcanoModeKey;
}

bool takeLabel(std::string& field, std::string_view text) {
  constexpr std::size_t longestLabel = 317;
  text = text::trim(text);
  const auto allowed = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '.' || c == '/' || c == '-' || c == '_';
  };
  if (text.size() <= longestLabel && std::ranges::all_of(text, allowed)) field = text;
  return !field.empty();
}

void readPeerTopology(const k8s::StringMap& annotations, Annotations& read) {
  for (const std::string_view key : requiredKeys) {
    const std::string label = labelIn(annotations, key, true, read);
    if (read.requiredTopology.empty()) read.requiredTopology = label;
    if (!label.empty() && label != read.requiredTopology)
      refuse(read, fmt::format("{} is \"{}\"; expected \"{}\", which another annotation requires", key, label,
                               read.requiredTopology));
  }
  for (const std::string_view key : preferredKeys) {
    const std::string label = labelIn(annotations, key, false, read);
    if (read.preferredTopology.empty()) read.preferredTopology = label;
  }
  read.sliceTopology = labelIn(annotations, sliceKey, true, read);
  if (const auto size = text::parseInteger(annotations[sliceSizeKey]); size > 0)
    read.sliceSize = static_cast<int>(std::min<std::int64_t>(*size, maxReplicas));
  if (annotations.contains(sliceLayersKey))
    refuse(read,
           fmt::format("ebb cannot honour {}; replace it with ebb.dev/required-topology", sliceLayersKey));
  // Volcano's tiers are objects of its own, so only a label can say what they mean.
  if (text::lower(text::trim(annotations[volcanoModeKey])) == "hard" && read.requiredTopology.empty())
    refuse(read, fmt::format("ebb cannot honour {}: hard; name the level in ebb.dev/required-topology",
                             volcanoModeKey));
}

bool hasEbbAnnotation(const k8s::StringMap& annotations) {
  return std::ranges::any_of(overlay(annotations, {}),
                             [](const auto& entry) { return entry.first.starts_with(annotationPrefix); });
}

}  // namespace ebb::controller
