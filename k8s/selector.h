#pragma once

#include <optional>
#include <string>
#include <vector>

#include "k8s/json.h"
#include "k8s/string_map.h"

namespace ebb::k8s {

struct Requirement {
  /// `unknown` matches nothing.
  enum class Operator { in, notIn, exists, doesNotExist, greaterThan, lessThan, unknown };

  std::string key;
  Operator op = Operator::in;
  std::vector<std::string> values;

  /// `value` is that of the label `key`, if there is one.
  bool matches(std::optional<std::string_view> value) const;
  auto operator<=>(const Requirement&) const = default;
};

struct LabelSelector {
  /// All must hold, so with none it selects everything. `matchLabels` are here as `in`.
  std::vector<Requirement> requirements;

  bool matches(const StringMap& labels) const;
  auto operator<=>(const LabelSelector&) const = default;

  /// Nothing for a selector that is absent, which in Kubernetes selects nothing.
  static std::optional<LabelSelector> read(JsonView selector);
};

struct NodeSelectorTerm {
  std::vector<Requirement> labels;
  std::vector<Requirement> fields;

  /// An empty term matches no node.
  bool matches(std::string_view nodeName, const StringMap& nodeLabels) const;
  auto operator<=>(const NodeSelectorTerm&) const = default;

  static NodeSelectorTerm read(JsonView term);
};

struct NodeSelector {
  /// One must match.
  std::vector<NodeSelectorTerm> terms;

  bool matches(std::string_view nodeName, const StringMap& nodeLabels) const;
  auto operator<=>(const NodeSelector&) const = default;

  static std::optional<NodeSelector> read(JsonView selector);
};

struct Taint {
  std::string key;
  std::string value;
  std::string effect;

  auto operator<=>(const Taint&) const = default;
};

struct Toleration {
  std::string key;
  std::string value;
  std::string effect;
  bool anyValue = false;  ///< The operator is Exists.
  /// With the operators Gt and Lt, the taint's value is a whole number above, or below, `value`.
  bool above = false;
  bool below = false;

  bool tolerates(const Taint& taint) const;
  auto operator<=>(const Toleration&) const = default;
};

bool tolerates(const std::vector<Toleration>& tolerations, const Taint& taint);

}  // namespace ebb::k8s
