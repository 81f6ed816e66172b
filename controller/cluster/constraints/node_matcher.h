#pragma once

#include <map>
#include <memory>
#include <variant>
#include <vector>

#include "k8s/objects.h"
#include "optimizer/model/shape.h"

namespace ebb::controller {

/// The part of a pod's spec that picks nodes.
struct NodeFilter {
  k8s::StringMap nodeSelector;
  std::optional<k8s::NodeSelector> affinity;
  std::vector<k8s::Toleration> tolerations;

  auto operator<=>(const NodeFilter&) const = default;
};

/// The nodes from which a volume, or an allocated claim, can be used.
struct VolumeReach {
  /// A selector, or sorted names.
  std::variant<k8s::NodeSelector, std::vector<std::string>> nodes;
  std::string reason;

  auto operator<=>(const VolumeReach&) const = default;
};

struct RuleQuery {
  NodeFilter filter;
  std::vector<k8s::PreferredNodes> preferred;
  std::vector<VolumeReach> volumes;
  /// What the node must declare.
  std::vector<std::string> features;

  auto operator<=>(const RuleQuery&) const = default;
};

struct TopologyQuery {
  enum class Domain { label, node, cluster };

  Domain domain = Domain::label;
  std::string label;
  /// For topology spread, a node is in no domain unless it has these labels and passes the filter.
  std::vector<std::string> neededLabels;
  NodeFilter filter;
  bool honorsTaints = false;

  auto operator<=>(const TopologyQuery&) const = default;
};

/// Answers queries about nodes, and remembers the answers for as long as each cycle asks again. When nodes
/// change, only those are matched anew; when none does, an answer keeps its pointer.
class NodeMatcher {
 public:
  /// Starts a cycle.
  void setNodes(std::vector<std::shared_ptr<const k8s::Node>> nodes);
  const std::vector<std::shared_ptr<const k8s::Node>>& nodes() const { return nodes_; }

  std::shared_ptr<const optimizer::NodeRule> rule(RuleQuery query);
  std::shared_ptr<const optimizer::Topology> topology(TopologyQuery query);

  /// How often a query was matched against a node.
  std::size_t matches() const { return matches_; }

 private:
  template <typename T>
  struct Answer {
    std::shared_ptr<const T> value;
    bool asked = false;  ///< In this cycle.
  };

  template <typename Query, typename T>
  std::shared_ptr<const T> answer(std::map<Query, Answer<T>>& answers, Query query);
  optimizer::NodeRule compute(const RuleQuery& query, const optimizer::NodeRule* last);
  optimizer::Topology compute(const TopologyQuery& query, const optimizer::Topology* last);

  std::vector<std::shared_ptr<const k8s::Node>> nodes_;
  /// Each node's place in the last cycle, unless it is new or has changed.
  std::vector<std::optional<optimizer::NodeId>> lastPlace_;
  bool changed_ = false;
  std::size_t matches_ = 0;
  std::map<RuleQuery, Answer<optimizer::NodeRule>> rules_;
  std::map<TopologyQuery, Answer<optimizer::Topology>> topologies_;
};

}  // namespace ebb::controller
