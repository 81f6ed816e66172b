#pragma once

#include <memory>
#include <string>
#include <vector>

#include "optimizer/model/resources.h"
#include "optimizer/model/units.h"

// What a pod asks of a node and of its neighbours, with every label already matched.
namespace ebb::optimizer {

using NodeId = Id<struct NodeTag>;
using ShapeId = Id<struct ShapeTag>;
using TermId = Id<struct TermTag>;
using DeviceId = Id<struct DeviceTag>;

struct DeviceNeeds;
struct HeldDevices;

/// The nodes that a pod may use, whatever else runs on them.
struct NodeRule {
  /// 0 where the pod may go; elsewhere, one more than a position in `reasons`.
  Table<NodeId, std::uint8_t> refusal;
  /// Worded to follow a count of nodes: "not matching the node selector".
  std::vector<std::string> reasons;
  /// Higher is better. Empty if the pod has no preference.
  Table<NodeId, int> preference;
};

/// A division of the nodes into domains, such as zones.
struct Topology {
  static constexpr int none = -1;
  /// Numbered from 0, or `none` for a node whose pods are not counted.
  Table<NodeId, int> domain;
  int domains = 0;
};

/// A set of pods, counted in each domain. A shape says whether its pods are in the set.
struct Term {
  std::shared_ptr<const Topology> topology;
  /// Why a node is refused, worded as in `NodeRule::reasons`.
  std::string reason;
  bool countsTerminating = true;
  /// As an affinity, it holds only once it counts a pod, whatever the shape's other terms say.
  bool onceCounted = false;
};

/// The term's count in the chosen domain may exceed the least count by `maxSkew`. The least count is 0 while
/// there are fewer than `minDomains` domains. A node in no domain is refused.
struct Spread {
  TermId term;
  int maxSkew = 1;
  int minDomains = 1;
  bool operator==(const Spread&) const = default;
};

/// Adds `weight` to a node's preference for each pod of the term in its domain.
struct Attraction {
  TermId term;
  int weight = 0;
  bool operator==(const Attraction&) const = default;
};

struct Shape {
  Resources request;
  /// One of its other resources is a part of a GPU: a MIG slice, or a renamed share.
  bool partOfGpu = false;
  /// Null allows every node.
  std::shared_ptr<const NodeRule> nodes;
  /// If not empty, why no node will do: a missing claim, or a constraint that ebb does not implement.
  std::string blocked;

  /// The terms that count a pod of this shape.
  std::vector<TermId> countedBy;
  /// Each needs a counted pod in the node's domain, unless none of them counts a pod anywhere and all would
  /// count this one.
  std::vector<TermId> affinity;
  /// Each needs no counted pod in the node's domain. Host ports are terms too, and so are the pods whose own
  /// anti-affinity selects this one.
  std::vector<TermId> antiAffinity;
  std::vector<Spread> spread;
  std::vector<Attraction> attractions;

  /// What its resource claims ask for. Null if it has none.
  std::shared_ptr<const DeviceNeeds> claims;
  /// The devices of one bound pod. Null where counts tell all.
  std::shared_ptr<const HeldDevices> held;

  bool usesGpu() const { return request.gpus > 0 || partOfGpu; }
};

}  // namespace ebb::optimizer
