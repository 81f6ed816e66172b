#pragma once

#include <functional>
#include <string>
#include <vector>

#include "sandbox/control_plane.h"
#include "test/feasibility/filter_spy.h"

namespace ebb::test {

struct Comparison {
  int cases = 0;
  int nodesJudged = 0;
  int nodesFeasible = 0;
  /// Cases in which kube-scheduler found a node.
  int placeable = 0;
  /// Cases that kube-scheduler answered differently when asked again, because its caches had been behind.
  int corrected = 0;
  std::vector<std::string> disagreements;
};

/// What the random clusters and pods vary in.
enum class Subject { constraints, claims };

/// For a control plane of the comparison's own.
sandbox::ControlPlaneOptions comparisonOptions(const FilterSpy& spy, Subject subject);

/// Gives kube-scheduler and ebb the same random clusters and pods, and compares the set of feasible nodes for
/// each pod. ebb judges the pod as the API server stored it, and again as a template; and its planner must
/// bind it to one of those nodes, with devices that pass the check. Throws if the control plane fails.
Comparison compareWithKubeScheduler(const sandbox::ControlPlane& plane, const FilterSpy& spy, Subject subject,
                                    unsigned firstSeed, int cases,
                                    const std::function<void(const Comparison&)>& progress = {});

}  // namespace ebb::test
