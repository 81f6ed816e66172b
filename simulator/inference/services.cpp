#include "simulator/inference/services.h"

#include <algorithm>
#include <utility>

#include "text/strings.h"

namespace ebb::simulator {
namespace {

using optimizer::Activity;
using optimizer::NodeId;
using optimizer::Time;

/// Keeps rounding from leaving a replica just short of its protect time.
constexpr Seconds instant{1e-3};

optimizer::SharingRules rulesFor(const Settings& settings) {
  optimizer::SharingRules rules = settings.sharing;
  // A replica is measured whenever it changes, so what was measured last still holds.
  rules.staleAfter = Seconds{1e12};
  rules.queuePerReplica = 1;
  return rules;
}

}  // namespace

optimizer::Snapshot emptyCluster(const Cluster& cluster) {
  optimizer::Snapshot snapshot;
  for (int node = 0; node < cluster.nodes; ++node) {
    snapshot.nodes.add({.name = fmt::format("node-{:05}", node),
                        .allocatable = {.gpus = cluster.gpusPerNode, .pods = cluster.gpusPerNode},
                        .pool = node >= cluster.withoutPool().nodes});
  }
  return snapshot;
}

Services::Services(const Trace& trace, const Settings& settings)
    : trace_{trace}, settings_{settings}, fleet_{rulesFor(settings)} {
  for (const ServiceSpec& spec : trace.services)
    services_.push_back({spec.name, settings.coldStart.of(spec.application)});
  optimizer::NodeRule rule{.reasons = {"outside the inference pool"}};
  for (const auto& node : emptyCluster(settings.cluster).nodes) rule.refusal.add(node.pool ? 0 : 1);
  poolOnly_ = std::make_shared<const optimizer::NodeRule>(std::move(rule));
}

std::optional<Seconds> Services::nextEvent() const {
  std::optional<Seconds> next;
  if (!events_.empty()) next = events_.begin()->first;
  if (nextRequest_ < trace_.requests.size())
    next = std::min(trace_.requests[nextRequest_].at, next.value_or(Seconds::max()));
  return next;
}

bool Services::advance(Seconds now) {
  std::set<std::size_t> due;
  for (; !events_.empty() && events_.begin()->first <= now; events_.erase(events_.begin()))
    due.insert(events_.begin()->second);
  for (; nextRequest_ < trace_.requests.size() && trace_.requests[nextRequest_].at <= now; ++nextRequest_) {
    const std::size_t service = trace_.requests[nextRequest_].service;
    services_[service].waiting.push_back(nextRequest_);
    due.insert(service);
  }
  bool needsPlan = false;
  for (const std::size_t service : due) needsPlan = advance(services_[service], now) || needsPlan;
  return needsPlan || fleet_.changed(Time{now});
}

bool Services::advance(Service& service, Seconds now) {
  bool becameReady = false;
  for (Replica& replica : service.replicas) {
    if (!replica.ready && replica.readyAt <= now) replica.ready = becameReady = true;
    if (!replica.request || replica.doneAt > now) continue;
    replica.request.reset();
    ++replica.served;
  }
  // Measured before it takes new requests too, so that one that finds it in PROTECT is a hit.
  measure(service, now);
  dispatch(service, now);
  measure(service, now);
  return std::exchange(service.resized, false) || becameReady || !service.waiting.empty();
}

void Services::dispatch(Service& service, Seconds now) {
  const auto index = static_cast<std::size_t>(&service - services_.data());
  while (!service.waiting.empty()) {
    Replica* chosen = nullptr;
    for (Replica& replica : service.replicas) {
      if (!replica.request && (chosen == nullptr || replica.readyAt < chosen->readyAt)) chosen = &replica;
    }
    if (chosen == nullptr) return;
    chosen->request = service.waiting.front();
    service.waiting.pop_front();
    const RequestSpec& request = trace_.requests[*chosen->request];
    const Seconds start = std::max(now, chosen->readyAt);
    chosen->doneAt = start + request.duration;
    events_.emplace(chosen->doneAt, index);
    outcome_.requests.push_back({request.at, start - request.at, chosen->ready && start == request.at});
  }
}

void Services::measure(const Service& service, Seconds now) {
  const auto index = static_cast<std::size_t>(&service - services_.data());
  auto queue = static_cast<double>(service.waiting.size());
  for (const Replica& replica : service.replicas) {
    if (!replica.ready) queue += replica.request ? 1 : 0;
    fleet_.recordPod(replica.key, Activity{Time{now}, replica.served, replica.request ? 1.0 : 0.0},
                     Time{now});
    const optimizer::Lifecycle* lifecycle = fleet_.find(replica.key);
    if (const auto asleep = lifecycle != nullptr ? lifecycle->asleepAt() : std::nullopt) {
      events_.emplace(asleep->time_since_epoch() + instant, index);
    }
  }
  fleet_.recordQueue(service.name, Activity{.at = Time{now}, .queue = queue}, Time{now});
}

void Services::describe(optimizer::Snapshot& snapshot) {
  const optimizer::ShapeId shape =
      snapshot.shapes.add({.request = {.gpus = 1, .pods = 1}, .nodes = poolOnly_});
  std::vector<optimizer::TrackedService> tracked;
  for (Service& service : services_) {
    const int count = static_cast<int>(service.replicas.size());
    const int poolGpus = settings_.cluster.gpus() - settings_.cluster.withoutPool().gpus();
    const auto needed = std::min<std::size_t>(service.replicas.size() + service.waiting.size(),
                                              static_cast<std::size_t>(poolGpus) + 1);
    service.declared = std::max(service.declared, static_cast<int>(needed));
    optimizer::Task task{.stop = optimizer::Stop::evict,
                         .ownerKind = "Deployment",
                         .shape = shape,
                         .min = count,
                         .max = count};
    optimizer::TrackedService facts{.key = service.name, .owner = {count, service.declared, 0, true}};
    for (const Replica& replica : service.replicas) {
      task.replicas.push_back({.pod = "pod", .shape = shape, .node = replica.node});
      facts.pods.push_back({replica.key, {.ready = replica.ready}});
    }
    facts.job = snapshot.jobs.add({.name = service.name,
                                   .role = optimizer::Role::inference,
                                   .gang = false,
                                   .tasks = {std::move(task)}});
    tracked.push_back(std::move(facts));
  }
  fleet_.track(std::move(tracked), {}, snapshot.now);
  for (const Service& service : services_) measure(service, snapshot.now.time_since_epoch());
  fleet_.describe(snapshot);
}

void Services::carryOut(const optimizer::Snapshot& snapshot, const optimizer::Plan& plan) {
  const Seconds now = snapshot.now.time_since_epoch();
  fleet_.planned(snapshot, plan);
  std::set<optimizer::JobId> victims;
  for (const optimizer::Clearing& clearing : plan.clearings) victims.insert(clearing.job);
  outcome_.trainingDisturbed += static_cast<int>(victims.size());

  const std::size_t first = snapshot.jobs.size() - services_.size();
  for (std::size_t i = 0; i < services_.size(); ++i) {
    Service& service = services_[i];
    const optimizer::JobPlan& target = plan.jobs[{static_cast<std::uint32_t>(first + i)}];
    const auto& nodes = target.tasks.front().nodes;
    for (std::size_t added = service.replicas.size(); added < nodes.size(); ++added) {
      service.replicas.push_back({std::to_string(++started_), *nodes[added], now + service.coldStart});
      events_.emplace(now + service.coldStart, i);
    }
    for (auto lent = target.lent.rbegin(); lent != target.lent.rend(); ++lent) {
      service.replicas.erase(service.replicas.begin() + *lent);
    }
    dispatch(service, now);
    if (target.size.workers == snapshot.jobs[{static_cast<std::uint32_t>(first + i)}].tasks.front().count())
      continue;
    service.resized = true;
    events_.emplace(now, i);
  }
}

void Services::planAlone(Seconds now) {
  optimizer::Snapshot snapshot = emptyCluster(settings_.cluster);
  snapshot.now = Time{now};
  describe(snapshot);
  carryOut(snapshot, planInference(snapshot, settings_.planner));
}

std::vector<int> Services::gpusByNode() const {
  std::vector<int> gpus(static_cast<std::size_t>(settings_.cluster.nodes));
  for (const Service& service : services_) {
    for (const Replica& replica : service.replicas) ++gpus[replica.node.value];
  }
  return gpus;
}

Result<InferenceOutcome> Services::outcome() const {
  for (const Service& service : services_) {
    if (!service.waiting.empty())
      return fail("a request to {} never gets a replica", text::quote(service.name));
  }
  return outcome_;
}

}  // namespace ebb::simulator
