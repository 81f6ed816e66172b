#include "optimizer/inference/fleet.h"

#include <algorithm>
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
    services_.try_emplace(service.key, Service{{now, rules_}});
  }
}

void Fleet::recordPod(const std::string& key, const std::optional<Activity>& activity, Time now) {
  if (const auto pod = pods_.find(key); pod != pods_.end()) pod->second.lifecycle.record(activity, now);
}

void Fleet::recordQueue(const std::string& service, const std::optional<Activity>& queue, Time now) {
  if (const auto found = services_.find(service); found != services_.end())
    found->second.demand.recordQueue(queue, now);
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
  for (const TrackedService& service : tracked_) observeService(snapshot, service, state);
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

  ServiceNews& news = state.news.emplace_back();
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
  lending = service.demand.lending(lifecycles, blocksDrain(snapshot, job.tasks.front()), now);
  if (failing_ || !allBound || !job.blocked.empty()) lending->wakeRates.clear();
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
      service.demand.recalled(service.needed, now);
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
    return service.demand.needed(lifecycles, now) > service.needed ||
           service.demand.sight(lifecycles, now) != service.sight;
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
