#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "k8s/object.h"
#include "k8s/resource.h"
#include "k8s/selector.h"

// The Team resource. Its schema is in charts/ebb/crds.
namespace ebb::controller {

extern const k8s::Resource teamResource;

struct TeamCondition {
  std::string type;
  bool holds = true;
  std::string reason;
  std::string message;

  bool operator==(const TeamCondition&) const = default;
};

/// In GPUs.
struct TeamFigures {
  std::int64_t used = 0;
  /// Of `used`, those above its guarantee.
  std::int64_t borrowed = 0;
  /// Of its guarantee, those that other teams are using.
  std::int64_t lent = 0;
  std::int64_t waiting = 0;
  /// To one decimal.
  double share = 0;
  /// Of `used`, by the keys of `guaranteedByType`.
  std::map<std::string, std::int64_t> usedByType;

  bool operator==(const TeamFigures&) const = default;
};

struct TeamStatus {
  static constexpr int recentUseVersion = 1;

  std::int64_t observedGeneration = 0;
  TeamFigures figures;
  std::vector<TeamCondition> conditions;
  /// When each condition last changed.
  std::vector<k8s::Time> transitions;
  /// When it was written. With `figures.borrowed`, `recentUse` can be carried forward from then.
  std::optional<k8s::Time> at;
  double recentUse = 0;

  /// A merge patch for the Team with this UID.
  std::string patch(const std::string& uid) const;
};

struct TeamObject {
  k8s::ObjectMeta meta;
  std::vector<std::string> namespaces;
  std::optional<k8s::LabelSelector> selector;
  std::int64_t guaranteed = 0;
  std::optional<std::int64_t> limit;
  double weight = 1;
  /// What could not be read of its spec. That field has its default.
  std::string problem;
  TeamStatus status;
  /// Of `guaranteed`, by types of GPU as the administrator spells them.
  std::map<std::string, std::int64_t> guaranteedByType;

  static TeamObject read(k8s::JsonView object);
};

using TeamPointer = std::shared_ptr<const TeamObject>;

}  // namespace ebb::controller
