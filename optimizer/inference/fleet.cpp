#include "optimizer/inference/fleet.h"

#include <algorithm>
#include <set>
#include <utility>

namespace ebb::optimizer {
namespace {

/// A replica runs on a node that would no longer take it, as one that is cordoned.
bool mustLeave(const Snapshot& snapshot, const Replica& replica) {
  const auto& rule = snapshot.shapes[replica.shape].nodes;
  return replica.node && rule && rule->refusal[*replica.node] != 0;
}

/// Lending uses up a disruption budget, and a drain would then wait for ever.
bool blocksDrain(const Snapshot& snapshot, const Task& task) {
  return std::ranges::any_of(task.replicas,
                             [&](const Replica& replica) { return mustLeave(snapshot, replica); }) &&
         std::ranges::any_of(task.budgets, [&](BudgetId budget) { return snapshot.budgets[budget] <= 0; });
}

/// The replicas with no node that a shrink would remove: an owner takes those first, or else its last.
int pendingReplicas(const Task& task, bool lastOnly) {
  const auto bound = [](const Replica& replica) { return replica.node.has_value(); };
  const auto last = task.replicas.rbegin();
  return static_cast<int>(lastOnly ? std::find_if(last, task.replicas.rend(), bound) - last
                                   : task.count() - std::ranges::count_if(task.replicas, bound));
}

/// Whether training makes way for a replica that the plan adds to the service.
bool movesTraining(const Plan& plan, JobId service, int count) {
  const auto& nodes = plan.jobs[service].tasks.front().nodes;
  const auto added = nodes.begin() + std::min<std::ptrdiff_t>(count, std::ssize(nodes));
  return std::ranges::any_of(plan.clearings, [&](const Clearing& clearing) {
    return std::find(added, nodes.end(), clearing.node) != nodes.end();
  });
}

std::set<std::string> nodesOf(const Snapshot& snapshot, const Job& job) {
  std::set<std::string> names;
  for (const Task& task : job.tasks) {
    for (const Replica& replica : task.replicas) {
      if (replica.node) names.insert(snapshot.nodes[*replica.node].name);
    }
  }
  return names;
}

}  // namespace

void Fleet::track(std::vector<TrackedService> services, std::vector<TrackedResident> residents, Time now) {
  tracked_ = std::move(services);
  residents_ = std::move(residents);
  auto oldPods = std::exchange(pods_, {});
  auto oldServices = std::exchange(services_, {});
  const auto trackPod = [&](const TrackedPod& pod) {
    if (pod.key.empty()) return;
    if (auto known = oldPods.extract(pod.key)) {
      if (const auto startup = known.mapped().lifecycle.update(pod.facts, now))
        known.mapped().startup = startup;
      pods_.insert(std::move(known));
    } else {
      pods_.emplace(pod.key, Pod{{pod.facts, now, rules_}});
    }
  };
  for (const TrackedResident& resident : residents_) trackPod(resident.pod);
  for (const TrackedService& service : tracked_) {
    std::ranges::for_each(service.pods, trackPod);
    services_.insert(oldServices.extract(service.key));
    if (services_.contains(service.key)) continue;
    const SavedDemand saved = service.saved ? *service.saved : SavedDemand{};
    services_.emplace(service.key, Service{.demand = {now, rules_, saved}, .savedHolds = saved.nodeHolds});
  }
}

void Fleet::recordPod(const std::string& key, const std::optional<Activity>& activity, Time now) {
  if (const auto pod = pods_.find(key); pod != pods_.end()) pod->second.lifecycle.record(activity, now);
}

void Fleet::recordQueue(const std::string& service, const std::optional<Activity>& queue, Time now) {
  if (const auto found = services_.find(service); found != services_.end())
    found->second.demand.recordQueue(queue, now);
}

void Fleet::measured(Time now) {
  for (const TrackedService& tracked : tracked_)
    services_.at(tracked.key).demand.measured(lifecyclesOf(tracked), now);
}

const Lifecycle* Fleet::find(const std::string& pod) const {
  const auto found = pods_.find(pod);
  return found == pods_.end() ? nullptr : &found->second.lifecycle;
}

std::vector<const Lifecycle*> Fleet::lifecyclesOf(const TrackedService& service) const {
  std::vector<const Lifecycle*> lifecycles;
  for (const TrackedPod& pod : service.pods) lifecycles.push_back(find(pod.key));
  return lifecycles;
}

void FleetState::applyTo(Snapshot& snapshot) const {
  for (const auto& [id, service] : services) {
    Job& job = snapshot.jobs[id];
    job.lending = service.lending;
    job.expectedReplicas = service.expectedReplicas;
    auto state = service.states.begin();
    for (Task& task : job.tasks) {
      for (Replica& replica : task.replicas) replica.state = *state++;
    }
  }
  for (const auto& [resident, awake] : residentsAwake) snapshot.residents[resident].protects = awake;
  for (const NodeId id : snapshot.nodes.ids()) {
    Node& node = snapshot.nodes[id];
    const auto found = closedNodes.find(id);
    node.closed = found != closedNodes.end();
    node.justCleared = node.closed && found->second.justCleared;
    node.holdServed = node.closed && found->second.holdServed;
  }
}

FleetState Fleet::observe(const Snapshot& snapshot) {
  FleetState state;
  for (const TrackedResident& resident : residents_) {
    Pod& pod = pods_.at(resident.pod.key);
    pod.asleep = pod.lifecycle.state(snapshot.now) == InferenceState::sleep;
    state.residentsAwake[resident.resident] = !pod.asleep;
  }
  std::vector<std::pair<RegularUse, Lending*>> regulars;
  for (const TrackedService& service : tracked_) {
    observeService(snapshot, service, state);
    if (auto& lending = state.services[service.job].lending) {
      const Demand& demand = services_.at(service.key).demand;
      regulars.emplace_back(demand.regularUse(lifecyclesOf(service), *lending, snapshot.now), &*lending);
    }
  }
  spendAllowance(regulars, snapshot, rules_);
  observeNodes(snapshot, state);
  return state;
}

void Fleet::observeService(const Snapshot& snapshot, const TrackedService& tracked, FleetState& state) {
  const Time now = snapshot.now;
  const Job& job = snapshot.jobs[tracked.job];
  auto& [states, lending, expected] = state.services[tracked.job];
  Service& service = services_.at(tracked.key);
  const std::vector<const Lifecycle*> lifecycles = lifecyclesOf(tracked);
  service.demand.update(tracked.owner, lifecycles, now);
  service.needed = service.demand.needed(lifecycles, now);
  service.sight = service.demand.sight(lifecycles, now);
  service.wanted = service.demand.wanted(lifecycles, now);
  service.pending = service.withdrawn = 0;
  if (job.tasks.size() == 1 && !job.gang) expected = service.demand.expected(now);
  restoreHolds(snapshot, job, service);

  ServiceNews& news = state.news.emplace_back(ServiceNews{.wanted = service.wanted});
  const bool lends = tracked.owner.resizable && job.tasks.size() == 1 && !job.gang &&
                     (tracked.owner.minWarm || tracked.owner.count < tracked.owner.declared);
  bool allBound = true;
  auto next = tracked.pods.begin();
  for (const Task& task : job.tasks) {
    for (const Replica& replica : task.replicas) {
      allBound = allBound && replica.node;
      states.push_back(InferenceState::running);
      const auto found = next == tracked.pods.end() ? pods_.end() : pods_.find((next++)->key);
      if (found == pods_.end()) continue;
      Pod& pod = found->second;
      const bool wasAsleep = std::exchange(pod.asleep, pod.lifecycle.state(now) == InferenceState::sleep);
      // A replica that ebb itself asked for is wanted, whatever its template says.
      if (replica.node || !lends || !service.demand.recalling()) states.back() = pod.lifecycle.state(now);
      if (wasAsleep && pod.lifecycle.inUse(now)) ++news.warmStarts;
      if (const auto startup = std::exchange(pod.startup, std::nullopt)) {
        service.demand.recordColdStart(*startup);
        news.coldStarts.push_back(*startup);
      }
    }
  }
  if (!lends) return;
  const bool draining = blocksDrain(snapshot, job.tasks.front());
  lending = service.demand.lending(lifecycles, draining, now);
  if (failing_ || !allBound || !job.blocked.empty()) lending->wakeRates.clear();
  if (!failing_ && !draining) service.pending = pendingReplicas(job.tasks.front(), tracked.owner.lastOnly);
  lending->withdrawn = service.withdrawn = service.demand.withdrawn(lifecycles, service.pending, now);
}

/// A service's owner can edit what was saved, so it closes only nodes that the service could protect anyway.
void Fleet::restoreHolds(const Snapshot& snapshot, const Job& job, Service& service) {
  if (service.savedHolds.empty()) return;
  const std::set<std::string> nodes = nodesOf(snapshot, job);
  for (const auto& [name, hold] : std::exchange(service.savedHolds, {})) {
    if (nodes.contains(name)) holds_.try_emplace(name, NodeHold{{hold, snapshot.now, rules_}});
  }
}

SavedDemand Fleet::saved(const Snapshot& snapshot, const TrackedService& service) const {
  SavedDemand saved = services_.at(service.key).demand.saved(snapshot.now);
  if (holds_.empty()) return saved;
  for (const std::string& name : nodesOf(snapshot, snapshot.jobs[service.job])) {
    const auto found = holds_.find(name);
    if (found == holds_.end()) continue;
    if (const auto hold =
            found->second.hold.saved(found->second.protectedAt.has_value(), snapshot.now, rules_))
      saved.nodeHolds[name] = *hold;
  }
  return saved;
}

void Fleet::observeNodes(const Snapshot& snapshot, FleetState& state) {
  const Time now = snapshot.now;
  for (auto& [name, node] : holds_) {
    if (node.protectedAt) node.hold.prolong(*node.protectedAt, now);
  }
  std::erase_if(holds_, [&](const auto& entry) { return entry.second.hold.forgotten(now, rules_); });
  for (const NodeId id : snapshot.nodes.ids()) {
    const auto found = holds_.find(snapshot.nodes[id].name);
    if (found == holds_.end() || !found->second.hold.active(now)) continue;
    const Hold& hold = found->second.hold;
    state.closedNodes[id] = {now - hold.started() < rules_.refillAfter, hold.served(now)};
  }
}

void Fleet::planned(const Snapshot& snapshot, const Plan& plan) {
  const Time now = snapshot.now;
  for (const Clearing& clearing : plan.clearings) {
    if (clearing.wholeNode) holds_[snapshot.nodes[clearing.node].name].hold.start(now, rules_);
  }
  for (auto& [name, node] : holds_) {
    node.protectedAt.reset();
    if (plan.emptied && snapshot.nodes[*plan.emptied].name == name) node.hold.release(now);
  }
  for (const NodeId node : plan.protectedNodes) {
    if (const auto found = holds_.find(snapshot.nodes[node].name); found != holds_.end())
      found->second.protectedAt = now;
  }
  for (const TrackedService& tracked : tracked_) {
    const auto& lending = snapshot.jobs[tracked.job].lending;
    Service& service = services_.at(tracked.key);
    if (lending && std::max(lending->wanted, plan.jobs[tracked.job].size.workers) > lending->count) {
      service.demand.recalled(service.needed, movesTraining(plan, tracked.job, lending->count), now);
    }
  }
}

bool Fleet::changed(Time now) const {
  const auto podChanged = [&](const auto& entry) {
    return entry.second.asleep != (entry.second.lifecycle.state(now) == InferenceState::sleep);
  };
  const auto serviceChanged = [&](const TrackedService& tracked) {
    const Service& service = services_.at(tracked.key);
    const std::vector<const Lifecycle*> lifecycles = lifecyclesOf(tracked);
    const Demand& demand = service.demand;
    const bool followsLoad = tracked.owner.targetLoad || tracked.owner.autoscaled;
    return demand.needed(lifecycles, now) > service.needed ||
           demand.sight(lifecycles, now) != service.sight ||
           (followsLoad && demand.wanted(lifecycles, now) != service.wanted) ||
           demand.withdrawn(lifecycles, service.pending, now) != service.withdrawn;
  };
  return std::ranges::any_of(pods_, podChanged) || std::ranges::any_of(tracked_, serviceChanged);
}

std::optional<Time> Fleet::nextChange(Time now) const {
  std::optional<Time> next;
  const auto consider = [&](std::optional<Time> time) {
    if (time && *time > now && (!next || *time < *next)) next = time;
  };
  for (const auto& [key, pod] : pods_) consider(pod.lifecycle.blindAt());
  for (const auto& [key, service] : services_) consider(service.demand.nextChange(now));
  for (const auto& [name, node] : holds_) {
    if (!node.protectedAt) consider(node.hold.end());
  }
  return next;
}

}  // namespace ebb::optimizer
