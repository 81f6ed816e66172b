#include "controller/cluster/constraints/node_matcher.h"

#include <algorithm>
#include <limits>
#include <unordered_map>

namespace ebb::controller {
namespace {

using optimizer::NodeId;
using optimizer::NodeRule;
using optimizer::Topology;

/// A PreferNoSchedule taint outweighs the strongest preferred affinity, as with kube-scheduler's weights.
constexpr int softTaintPenalty = 150;

/// Heartbeats and changes of capacity leave every answer as it was.
bool matchesAlike(const k8s::Node& a, const k8s::Node& b) {
  return &a == &b || (a.meta.name == b.meta.name && a.meta.labels == b.meta.labels && a.taints == b.taints &&
                      a.unschedulable == b.unschedulable && a.ready == b.ready &&
                      a.declaredFeatures == b.declaredFeatures);
}

const k8s::Taint* untoleratedTaint(const NodeFilter& filter, const k8s::Node& node) {
  const auto found = std::ranges::find_if(node.taints, [&](const k8s::Taint& taint) {
    return taint.effect != "PreferNoSchedule" && !k8s::tolerates(filter.tolerations, taint);
  });
  return found == node.taints.end() ? nullptr : &*found;
}

/// Why the node's labels or name rule it out, or an empty view.
std::string_view mismatch(const NodeFilter& filter, const k8s::Node& node) {
  for (const auto [key, value] : filter.nodeSelector) {
    if (node.meta.labels.find(key) != value) return "not matching the node selector";
  }
  if (filter.affinity && !filter.affinity->matches(node.meta.name, node.meta.labels))
    return "not matching the node affinity";
  return {};
}

bool reaches(const VolumeReach& volume, const k8s::Node& node) {
  if (const auto* selector = std::get_if<k8s::NodeSelector>(&volume.nodes))
    return selector->matches(node.meta.name, node.meta.labels);
  return std::ranges::binary_search(std::get<std::vector<std::string>>(volume.nodes), node.meta.name);
}

std::string refusalOf(const RuleQuery& query, const k8s::Node& node) {
  // Kubernetes turns both states into taints, but only after a while.
  const auto tolerates = [&](const char* key) {
    return k8s::tolerates(query.filter.tolerations, {.key = key, .effect = "NoSchedule"});
  };
  if (node.unschedulable && !tolerates("node.kubernetes.io/unschedulable")) return "cordoned";
  if (!node.ready && !tolerates("node.kubernetes.io/not-ready")) return "not ready";
  if (const k8s::Taint* taint = untoleratedTaint(query.filter, node))
    return "with the untolerated taint " + taint->key;
  if (const std::string_view reason = mismatch(query.filter, node); !reason.empty())
    return std::string{reason};
  for (const std::string& feature : query.features) {
    if (std::ranges::count(node.declaredFeatures, feature) == 0)
      return "not declaring the feature " + feature;
  }
  for (const VolumeReach& volume : query.volumes) {
    if (!reaches(volume, node)) return volume.reason;
  }
  return {};
}

int preferenceOf(const RuleQuery& query, const k8s::Node& node) {
  int preference = 0;
  for (const k8s::PreferredNodes& preferred : query.preferred) {
    if (preferred.term.matches(node.meta.name, node.meta.labels))
      preference += std::clamp(preferred.weight, 0, 100);
  }
  for (const k8s::Taint& taint : node.taints) {
    if (taint.effect == "PreferNoSchedule" && !k8s::tolerates(query.filter.tolerations, taint))
      preference -= softTaintPenalty;
  }
  return preference;
}

/// The value for `NodeRule::refusal`. The last one that fits stands for all reasons past it.
std::uint8_t codeFor(std::string_view reason, std::vector<std::string>& reasons) {
  if (reason.empty()) return 0;
  constexpr std::size_t most = std::numeric_limits<std::uint8_t>::max();
  const std::size_t place = std::ranges::find(reasons, reason) - reasons.begin();
  if (place == reasons.size() && place < most)
    reasons.emplace_back(place + 1 < most ? reason : "ruled out otherwise");
  return static_cast<std::uint8_t>(std::min(place + 1, most));
}

bool isCounted(const TopologyQuery& query, const k8s::Node& node) {
  const auto hasLabel = [&](const std::string& label) { return node.meta.labels.contains(label); };
  return hasLabel(query.label) && std::ranges::all_of(query.neededLabels, hasLabel) &&
         mismatch(query.filter, node).empty() &&
         (!query.honorsTaints || untoleratedTaint(query.filter, node) == nullptr);
}

void forgetUnasked(auto& answers) {
  std::erase_if(answers, [](const auto& entry) { return !entry.second.asked; });
  for (auto& entry : answers) entry.second.asked = false;
}

}  // namespace

void NodeMatcher::setNodes(std::vector<std::shared_ptr<const k8s::Node>> nodes) {
  forgetUnasked(rules_);
  forgetUnasked(topologies_);
  changed_ =
      !std::ranges::equal(nodes, nodes_, [](const auto& a, const auto& b) { return matchesAlike(*a, *b); });
  if (changed_) {
    std::unordered_map<std::string_view, std::uint32_t> places;
    for (std::uint32_t place = 0; place < nodes_.size(); ++place)
      places.emplace(nodes_[place]->meta.name, place);
    lastPlace_.clear();
    for (const auto& node : nodes) {
      const auto last = places.find(node->meta.name);
      const bool same = last != places.end() && matchesAlike(*node, *nodes_[last->second]);
      lastPlace_.push_back(same ? std::optional{NodeId{last->second}} : std::nullopt);
    }
  }
  nodes_ = std::move(nodes);
}

template <typename Query, typename T>
std::shared_ptr<const T> NodeMatcher::answer(std::map<Query, Answer<T>>& answers, Query query) {
  auto& [stored, known] = *answers.try_emplace(std::move(query)).first;
  if (!known.value || (changed_ && !known.asked))
    known.value = std::make_shared<const T>(compute(stored, known.value.get()));
  known.asked = true;
  return known.value;
}

std::shared_ptr<const NodeRule> NodeMatcher::rule(RuleQuery query) {
  return answer(rules_, std::move(query));
}

std::shared_ptr<const Topology> NodeMatcher::topology(TopologyQuery query) {
  return answer(topologies_, std::move(query));
}

NodeRule NodeMatcher::compute(const RuleQuery& query, const NodeRule* last) {
  NodeRule rule;
  for (std::size_t place = 0; place < nodes_.size(); ++place) {
    if (last != nullptr && lastPlace_[place]) {
      const NodeId was = *lastPlace_[place];
      rule.refusal.add(
          last->refusal[was] == 0 ? 0 : codeFor(last->reasons[last->refusal[was] - 1], rule.reasons));
      rule.preference.add(last->preference.empty() ? 0 : last->preference[was]);
    } else {
      ++matches_;
      const NodeId node = rule.refusal.add(codeFor(refusalOf(query, *nodes_[place]), rule.reasons));
      rule.preference.add(rule.refusal[node] == 0 ? preferenceOf(query, *nodes_[place]) : 0);
    }
  }
  if (std::ranges::all_of(rule.preference, [](int preference) { return preference == 0; }))
    rule.preference = {};
  return rule;
}

Topology NodeMatcher::compute(const TopologyQuery& query, const Topology* last) {
  Topology topology;
  std::unordered_map<std::string_view, int> domains;
  for (std::size_t place = 0; place < nodes_.size(); ++place) {
    const k8s::Node& node = *nodes_[place];
    std::string_view name =
        query.domain == TopologyQuery::Domain::node ? std::string_view{node.meta.name} : "";
    if (query.domain == TopologyQuery::Domain::label) {
      const bool known = last != nullptr && lastPlace_[place];
      if (!known) ++matches_;
      if (known ? last->domain[*lastPlace_[place]] == Topology::none : !isCounted(query, node)) {
        topology.domain.add(Topology::none);
        continue;
      }
      name = node.meta.labels[query.label];
    }
    topology.domain.add(domains.try_emplace(name, static_cast<int>(domains.size())).first->second);
  }
  topology.domains = static_cast<int>(domains.size());
  return topology;
}

}  // namespace ebb::controller
