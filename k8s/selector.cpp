#include "k8s/selector.h"

#include <algorithm>

#include "text/numbers.h"

namespace ebb::k8s {
namespace {

using Operator = Requirement::Operator;

Requirement readRequirement(JsonView expression) {
  const std::initializer_list<std::string_view> names{"In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"};
  const std::string_view name = expression["operator"].choice(names);
  if (name.empty()) expression.reject("one with an operator");
  return {.key = expression["key"].string(),
          .op = static_cast<Operator>(std::ranges::find(names, name) - names.begin()),
          .values = expression["values"].strings()};
}

bool allMatch(const std::vector<Requirement>& requirements, const StringMap& labels) {
  return std::ranges::all_of(requirements,
                             [&](const Requirement& each) { return each.matches(labels.find(each.key)); });
}

}  // namespace

bool Requirement::matches(std::optional<std::string_view> value) const {
  switch (op) {
    case Operator::in:
    case Operator::notIn:
      return (value && std::ranges::find(values, *value) != values.end()) == (op == Operator::in);
    case Operator::exists:
      return value.has_value();
    case Operator::doesNotExist:
      return !value;
    case Operator::greaterThan:
    case Operator::lessThan: {
      if (!value || values.size() != 1) return false;
      const auto actual = text::parseInteger(*value);
      const auto bound = text::parseInteger(values[0]);
      return actual && bound && (op == Operator::greaterThan ? *actual > *bound : *actual < *bound);
    }
    case Operator::unknown:
      break;
  }
  return false;
}

bool LabelSelector::matches(const StringMap& labels) const { return allMatch(requirements, labels); }

std::optional<LabelSelector> LabelSelector::read(JsonView selector) {
  if (!selector) return std::nullopt;
  LabelSelector result{selector["matchExpressions"].each(readRequirement)};
  for (const auto& [key, value] : selector["matchLabels"].members()) {
    result.requirements.push_back({.key = std::string{key}, .values = {value.string()}});
  }
  std::sort(result.requirements.begin(), result.requirements.end());
  return result;
}

bool NodeSelectorTerm::matches(std::string_view nodeName, const StringMap& nodeLabels) const {
  const auto fieldMatches = [&](const Requirement& field) {
    return field.matches(field.key == "metadata.name" ? nodeName : "");
  };
  return (!labels.empty() || !fields.empty()) && allMatch(labels, nodeLabels) &&
         std::ranges::all_of(fields, fieldMatches);
}

NodeSelectorTerm NodeSelectorTerm::read(JsonView term) {
  return {.labels = term["matchExpressions"].each(readRequirement),
          .fields = term["matchFields"].each(readRequirement)};
}

bool NodeSelector::matches(std::string_view nodeName, const StringMap& nodeLabels) const {
  return std::ranges::any_of(
      terms, [&](const NodeSelectorTerm& term) { return term.matches(nodeName, nodeLabels); });
}

std::optional<NodeSelector> NodeSelector::read(JsonView selector) {
  if (!selector) return std::nullopt;
  return NodeSelector{selector["nodeSelectorTerms"].each(NodeSelectorTerm::read)};
}

bool Toleration::tolerates(const Taint& taint) const {
  if ((!effect.empty() && effect != taint.effect) || (!key.empty() && key != taint.key)) return false;
  if (!above && !below) return anyValue || value == taint.value;
  return Requirement{key, above ? Operator::greaterThan : Operator::lessThan, {value}}.matches(taint.value);
}

bool tolerates(const std::vector<Toleration>& tolerations, const Taint& taint) {
  return std::ranges::any_of(tolerations, [&](const Toleration& each) { return each.tolerates(taint); });
}

}  // namespace ebb::k8s
