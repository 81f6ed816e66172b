#include "optimizer/check/check.h"

#include <algorithm>
#include <set>
#include <span>

#include <fmt/core.h>

#include "optimizer/check/device_check.h"
#include "optimizer/model/affinity.h"
#include "optimizer/model/placed.h"
#include "optimizer/model/protection.h"
#include "optimizer/model/sizes.h"

namespace ebb::optimizer {
namespace {

/// What is wrong with resizing an inference job, if anything.
const char* loanFault(const Job& job, Action action, const std::vector<int>& lent) {
  const Lending& lending = *job.lending;
  action.from *= job.tasks[action.task].groupSize;
  action.to *= job.tasks[action.task].groupSize;
  if (action.from != lending.count || action.to > lending.declared) return "it may not be resized";
  const int withdrawn = lent.empty() ? lending.withdrawn : 0;
  if (std::ssize(lent) != std::max(action.from - action.to - withdrawn, 0) ||
      lent.size() > lending.wakeRates.size())
    return "it cannot spare that many replicas";
  for (const int index : lent) {
    if (job.tasks[action.task].replicas[index].state != InferenceState::sleep && !lending.lendsAwake)
      return "a lent replica is awake";
    if (lending.lastOnly && index < action.to) return "its owner would remove another replica";
  }
  return nullptr;
}

/// What is wrong with the types and domains of the nodes that a job's pods are bound to, if anything.
const char* siteFault(const Snapshot& snapshot, const Job& job, std::span<const Action> actions) {
  std::optional<NodeId> anchor = anchorOf(job);
  for (const Action& action : actions) {
    if (action.type != ActionType::bind) continue;
    const Task& task = job.tasks[action.task];
    if (snapshot.shapes[task.replicas[action.replica].shape].request.gpus > 0 &&
        !job.site.allows(snapshot.nodes[action.node].gpuType))
      return "it cannot use that type of GPU";
    if (!job.site.required || task.outsideTopology) continue;
    const auto& domain = snapshot.levels[*job.site.required].topology->domain;
    anchor = anchor.value_or(action.node);
    if (domain[action.node] == Topology::none || domain[action.node] != domain[*anchor])
      return "a pod would be outside the job's required domain";
  }
  return nullptr;
}

class Checker {
 public:
  Checker(const Snapshot& snapshot, const PlannerOptions& options, std::optional<NodeId> emptied)
      : snapshot_{snapshot},
        emptied_{emptied},
        wholeNodes_{options.protection == Protection::node},
        pooled_{protectsOnlyPool(snapshot)},
        protectors_{findProtectors(snapshot)},
        affinity_{snapshot},
        devices_{snapshot},
        budgets_{snapshot.budgets} {
    for (const Node& node : snapshot.nodes) free_.add(node.allocatable);
    for (const Resident& resident : snapshot.residents)
      add(resident.shape, resident.node, resident.terminating);
    for (const Job& job : snapshot.jobs) {
      for (const Task& task : job.tasks) {
        for (const Replica& replica : task.replicas) {
          if (replica.node) add(replica.shape, *replica.node, false);
        }
      }
    }
  }

  /// Checks the actions of one job. What they use stays counted even if they fail, which errs on the safe
  /// side.
  std::optional<Violation> check(std::span<const Action> actions, const JobPlan& target) {
    const Job& job = snapshot_.jobs[actions.front().job];
    std::set<std::pair<int, int>> bound;
    for (const Action& action : actions) {
      const bool binds = action.type == ActionType::bind;
      if (auto violation = binds ? checkBinding(job, action) : checkChange(job, action, target))
        return violation;
      if (binds && !bound.emplace(action.task, action.replica).second) {
        return Violation{action.job, "constraint", "a pod is bound twice"};
      }
    }
    if (const char* fault = siteFault(snapshot_, job, actions))
      return Violation{actions.front().job, "constraint", fault};
    if (!job.gang || bound.empty()) return std::nullopt;
    for (int t = 0; t < std::ssize(job.tasks); ++t) {
      const Task& task = job.tasks[t];
      int running = 0;
      for (int i = 0; i < task.count(); ++i) {
        const Replica& replica = task.replicas[i];
        running += replica.node || replica.done || replica.later || bound.contains({t, i}) ? 1 : 0;
      }
      if (running < task.min) {
        return Violation{actions.front().job, "gang",
                         fmt::format("{} of {} replicas would run", running, task.min)};
      }
    }
    return std::nullopt;
  }

 private:
  void add(ShapeId shape, NodeId node, bool terminating) {
    free_[node] -= snapshot_.shapes[shape].request;
    affinity_.add(snapshot_.shapes[shape], node, 1, terminating);
  }

  std::optional<Violation> checkBinding(const Job& job, const Action& action) {
    const Replica& replica = job.tasks[action.task].replicas[action.replica];
    const Shape& shape = snapshot_.shapes[replica.shape];
    const Node& node = snapshot_.nodes[action.node];
    const auto broken = [&](const char* rule, const char* what) {
      return Violation{action.job, rule, fmt::format("{} on {}: {}", replica.pod, node.name, what)};
    };
    if (replica.pod.empty() || replica.node || replica.done)
      return broken("constraint", "the pod is not pending");
    if (!job.blocked.empty() || !shape.blocked.empty()) return broken("constraint", "the pod is blocked");
    if (node.lost || (shape.nodes && shape.nodes->refusal[action.node] != 0) ||
        affinity_.refusal(shape, action.node)) {
      return broken("constraint", "the pod may not use the node");
    }
    if (shortage(shape.request, free_[action.node]) || (node.lacksDevices && shape.request.hasDevices()))
      return broken("capacity", "the node has no room");
    if (const char* fault = devices_.fault(shape, action)) return broken("capacity", fault);
    if (job.role == Role::training) {
      if ((node.closed && !(node.holdServed && emptied_ == action.node)) ||
          (wholeNodes_ && protectors_[action.node]))
        return broken("protection", "the node is protected");
      if (node.pool && !job.preemptible)
        return broken("protection", "the pool takes only preemptible training");
    } else if (shape.usesGpu() && (node.pool || !pooled_)) {
      protectors_[action.node] = job.priority;
    }
    add(replica.shape, action.node, false);
    return std::nullopt;
  }

  std::optional<Violation> checkChange(const Job& job, const Action& action, const JobPlan& target) {
    const Task& task = job.tasks[action.task];
    const auto broken = [&](const char* rule, const char* what) { return Violation{action.job, rule, what}; };
    const auto guarded = [](const Replica& replica) { return replica.node && !replica.outsideBudget; };
    int going = 0;
    if (action.type == ActionType::evict) {
      if (task.stop != Stop::evict) return broken("stop", "its pods may not be evicted");
      going = guarded(task.replicas[action.replica]) ? 1 : 0;
    } else if (action.type == ActionType::suspend) {
      if (task.stop != Stop::suspend) return broken("stop", "it may not be suspended");
      going = static_cast<int>(std::ranges::count_if(task.replicas, guarded));
    } else if (action.type == ActionType::resume) {
      if (!task.suspended) return broken("stop", "ebb did not suspend it");
    } else if (job.lending) {
      if (const char* fault = loanFault(job, action, target.lent)) return broken("size", fault);
      going = static_cast<int>(target.lent.size());
    } else {
      if (task.control != Control::count || action.from != task.count())
        return broken("size", "it may not be resized");
      if (action.to == 0 ? task.stop != Stop::scaleToZero : sizeAtMost(task, action.to) != action.to) {
        return broken("size", "it cannot run at the new size");
      }
      const auto removed = std::span{task.replicas}.subspan(std::min(action.to, task.count()));
      going = static_cast<int>(std::ranges::count_if(removed, guarded));
      const bool running =
          std::ranges::any_of(removed, [](const Replica& replica) { return replica.node.has_value(); });
      if (action.to < action.from ? task.shrinkPause && running : task.growthPause && boundReplicas(task) > 0)
        return broken("size", "it may be resized only while it is suspended");
    }
    for (const BudgetId budget : task.budgets) {
      if (going > 0 && (budgets_[budget] -= going) < 0)
        return broken("budget", "a disruption budget forbids it");
    }
    return std::nullopt;
  }

  const Snapshot& snapshot_;
  std::optional<NodeId> emptied_;
  bool wholeNodes_;
  bool pooled_;
  Protectors protectors_;
  Affinity affinity_;
  DeviceCheck devices_;
  Table<BudgetId, int> budgets_;
  Table<NodeId, Resources> free_;
};

}  // namespace

std::vector<Violation> dropUnsafeActions(const Snapshot& snapshot, const PlannerOptions& options,
                                         Plan& plan) {
  if (plan.actions.empty()) return {};
  Checker checker{snapshot, options, plan.emptied};
  std::vector<Violation> violations;
  std::vector<Action> safe;
  const JobPlan noTarget;
  for (auto first = plan.actions.begin(); first != plan.actions.end();) {
    const auto end =
        std::find_if(first, plan.actions.end(), [&](const Action& a) { return a.job != first->job; });
    if (auto violation = checker.check(
            {first, end}, first->job.value < plan.jobs.size() ? plan.jobs[first->job] : noTarget)) {
      violations.push_back(std::move(*violation));
    } else {
      safe.insert(safe.end(), first, end);
    }
    first = end;
  }
  plan.actions = std::move(safe);
  return violations;
}

}  // namespace ebb::optimizer
