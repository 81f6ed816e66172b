#pragma once

#include <memory>
#include <set>
#include <string>

namespace ebb::test {

/// An extender on loopback. kube-scheduler shows it every node that passed its own filters, and it refuses
/// them all, so that no pod is bound and none affects the next.
class FilterSpy {
 public:
  FilterSpy();
  ~FilterSpy();

  /// The fields of a KubeSchedulerConfiguration that use it.
  std::string schedulerConfiguration() const;

  /// The nodes that were feasible at the pod's first try. Empty if the extender was not asked.
  std::set<std::string> feasibleNodes(const std::string& podUid) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ebb::test
