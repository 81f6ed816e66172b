#include "simulator/cluster/services.h"

#include <algorithm>
#include <utility>

#include "optimizer/check/check.h"
#include "simulator/trace/demand.h"
#include "text/strings.h"

namespace ebb::simulator {
namespace {

using optimizer::NodeId;
using optimizer::Time;

/// Keeps rounding from leaving a replica just short of its protect time.
constexpr Seconds moment{1e-3};
/// How long a scrape waits for ebb to read it, at the default `pollInterval`.
constexpr Seconds pollInterval{2};
/// A request that has waited this long after the last job, with no other taken meanwhile, waits for ever.
constexpr Seconds hopeless = std::chrono::hours{24};

optimizer::SharingRules rulesFor(const Settings& settings) {
  optimizer::SharingRules rules = settings.sharing;
  if (settings.execution == Execution::actions) return rules;
  // A replica is measured whenever it changes, so what was measured last still holds.
  rules.staleAfter = Seconds{1e12};
  rules.queuePerReplica = 1;
  return rules;
}

}  // namespace

optimizer::Snapshot emptyCluster(const Cluster& cluster) {
  optimizer::Snapshot snapshot;
  if (!cluster.types.empty()) snapshot.gpuTypes = {};
  for (const std::string& type : cluster.types) snapshot.gpuTypes.add({type});
  for (int node = 0; node < cluster.nodes; ++node) {
    const auto [gpus, type] = cluster.machine(node);
    snapshot.nodes.add({.name = fmt::format("node-{:05}", node),
                        .allocatable = {.gpus = gpus, .pods = gpus},
                        .pool = node >= cluster.nodes - cluster.inferenceNodes,
                        .gpuType = type});
  }
  return snapshot;
}

Services::Services(const Trace& trace, const Settings& settings)
    : trace_{trace}, settings_{settings}, fleet_{rulesFor(settings)} {
  for (const ServiceSpec& spec : trace.services)
    services_.push_back(
        {spec.name, settings.coldStart.of(spec.application), spec.team, settings.team(spec.team)});
  optimizer::NodeRule rule{.reasons = {"outside the inference pool"}};
  for (const auto& node : emptyCluster(settings.cluster).nodes) rule.refusal.add(node.pool ? 0 : 1);
  poolOnly_ = std::make_shared<const optimizer::NodeRule>(std::move(rule));
  if (hasDemand(trace)) {
    startDemand();
  } else if (!instant()) {
    nextScrape_ = nextPlan_ = trace.requests.front().at;
  }
}

std::optional<Seconds> Services::nextEvent() const {
  const bool arriving = nextRequest_ < trace_.requests.size();
  Seconds next = arriving ? trace_.requests[nextRequest_].at : Seconds::max();
  if (!events_.empty()) next = std::min(next, events_.begin()->first);
  if (!leaving_.empty()) next = std::min(next, leaving_.begin()->first);
  next = std::min({next, nextScrape_, nextPlan_, readAt_});
  const bool served = outcome_.requests.size() == trace_.requests.size() && !services_.front().traffic;
  if (next == Seconds::max() ||
      (windingDown_ && !arriving &&
       (served || (events_.empty() && next > std::max(lastRequest_, demandEnd_) + hopeless))))
    return std::nullopt;
  return next;
}

bool Services::advance(Seconds now) {
  passTraffic(now);
  std::set<std::size_t> due;
  for (; !events_.empty() && events_.begin()->first <= now; events_.erase(events_.begin()))
    due.insert(events_.begin()->second);
  for (; nextRequest_ < trace_.requests.size() && trace_.requests[nextRequest_].at <= now; ++nextRequest_) {
    const std::size_t service = trace_.requests[nextRequest_].service;
    services_[service].waiting.push_back(nextRequest_);
    due.insert(service);
    lastRequest_ = now;
  }
  bool needsPlan = std::erase_if(leaving_, [&](const auto& pod) { return pod.first <= now; }) > 0;
  for (const std::size_t service : due) needsPlan = advance(services_[service], now) || needsPlan;
  if (nextPlan_ <= now) {
    nextPlan_ = Seconds::max();
    needsPlan = true;
  }
  if (nextScrape_ <= now) needsPlan = scrape(now) || needsPlan;
  if (!instant() && readAt_ > now) return needsPlan;
  readAt_ = Seconds::max();
  read(now);
  fleet_.measured(Time{now});
  return needsPlan || fleet_.changed(Time{now});
}

/// Returns whether a count has changed.
bool Services::scrape(Seconds now) {
  if (services_.front().traffic && now >= demandEnd_) {
    endDemand();
    return true;
  }
  bool resized = false;
  for (Service& service : services_) {
    if (service.traffic) resized = scrapeTraffic(service, now) || resized;
    if (!service.traffic) measure(service, now);
  }
  nextScrape_ += settings_.scrapeInterval;
  readAt_ = std::min(readAt_, now + pollInterval);
  return resized;
}

optimizer::OwnerFacts Services::ownerOf(const Service& service) const {
  const int count = static_cast<int>(service.replicas.size());
  if (!service.traffic) return {count, service.declared, 0, true};
  const bool targeted = settings_.scaling == Scaling::ebb || settings_.scaling == Scaling::metric;
  return {.count = count,
          .declared = service.autoscaler ? count : service.declared,
          .minWarm = 1,
          .resizable = settings_.scaling == Scaling::ebb,
          .targetLoad = targeted ? std::optional{settings_.targetLoad} : std::nullopt,
          .autoscaled = service.autoscaler.has_value()};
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
  if (instant()) measure(service, now);
  dispatch(service, now);
  if (instant()) measure(service, now);
  const auto needed =
      std::ssize(service.waiting) + std::ranges::count_if(service.replicas, [](const Replica& replica) {
        return replica.request.has_value();
      });
  const int poolGpus = settings_.cluster.gpus() - settings_.cluster.withoutPool().gpus();
  const int declared = std::exchange(
      service.declared,
      std::max(service.declared, static_cast<int>(std::min<std::ptrdiff_t>(needed, poolGpus + 1))));
  return std::exchange(service.resized, false) || declared != service.declared || becameReady ||
         (instant() && !service.waiting.empty());
}

void Services::dispatch(Service& service, Seconds now) {
  const auto turn = [&](const Replica& replica) {
    return std::pair{settings_.spreadRequests ? std::max(replica.doneAt, replica.readyAt) : replica.readyAt,
                     &replica};
  };
  while (!service.waiting.empty()) {
    Replica* chosen = nullptr;
    for (Replica& replica : service.replicas) {
      if (replica.request || !(replica.ready || instant())) continue;
      if (chosen == nullptr || turn(replica) < turn(*chosen)) chosen = &replica;
    }
    if (chosen == nullptr) return;
    chosen->request = service.waiting.front();
    service.waiting.pop_front();
    const RequestSpec& request = trace_.requests[*chosen->request];
    const Seconds start = std::max(now, chosen->readyAt);
    chosen->doneAt = start + request.duration;
    events_.emplace(chosen->doneAt, indexOf(service));
    outcome_.requests.push_back({request.at, start - request.at, chosen->ready && start == request.at});
    lastRequest_ = now;
  }
}

void Services::measure(const Service& service, Seconds now) {
  const Seconds interval = instant() ? Seconds{0} : settings_.scrapeInterval;
  auto queue = static_cast<double>(service.waiting.size());
  for (const Replica& replica : service.replicas) {
    if (!replica.ready) queue += replica.request ? 1 : 0;
    unread_.push_back(
        {replica.key, false, {Time{now}, replica.served, replica.request ? 1.0 : 0.0, 0, interval}});
  }
  unread_.push_back({service.name, true, {.at = Time{now}, .queue = queue, .interval = interval}});
  if (!instant()) return;
  read(now);
  for (const Replica& replica : service.replicas) {
    const optimizer::Lifecycle* lifecycle = fleet_.find(replica.key);
    if (const auto asleep = lifecycle != nullptr ? lifecycle->asleepAt() : std::nullopt)
      events_.emplace(asleep->time_since_epoch() + moment, indexOf(service));
  }
}

void Services::read(Seconds now) {
  for (const auto& [key, ofQueue, activity] : std::exchange(unread_, {})) {
    if (ofQueue) fleet_.recordQueue(key, activity, Time{now});
    if (!ofQueue) fleet_.recordPod(key, activity, Time{now});
  }
}

void Services::describe(optimizer::Snapshot& snapshot) {
  const optimizer::ShapeId shape =
      snapshot.shapes.add({.request = {.gpus = 1, .pods = 1}, .nodes = poolOnly_});
  std::vector<optimizer::TrackedService> tracked;
  for (Service& service : services_) {
    const int count = static_cast<int>(service.replicas.size());
    optimizer::Task task{.stop = optimizer::Stop::evict,
                         .ownerKind = "Deployment",
                         .shape = shape,
                         .min = count,
                         .max = count};
    optimizer::TrackedService facts{.key = service.name, .owner = ownerOf(service)};
    for (const Replica& replica : service.replicas) {
      task.replicas.push_back({.pod = "pod", .shape = shape, .node = replica.node});
      facts.pods.push_back({replica.key, {.ready = replica.ready}});
    }
    facts.job = snapshot.jobs.add({.space = service.space,
                                   .name = service.name,
                                   .role = optimizer::Role::inference,
                                   .gang = false,
                                   .tasks = {std::move(task)},
                                   .team = service.team.value_or(optimizer::TeamId{})});
    tracked.push_back(std::move(facts));
  }
  fleet_.track(std::move(tracked), {}, snapshot.now);
  for (const auto& [goneAt, pod] : leaving_) snapshot.residents.emplace_back(pod).shape = shape;
  for (const Service& service : services_) {
    if (instant()) measure(service, snapshot.now.time_since_epoch());
  }
  const optimizer::FleetState state = fleet_.observe(snapshot);
  state.applyTo(snapshot);
  for (Service& service : services_) service.wanted = state.news[indexOf(service)].wanted;
}

void Services::carryOut(const optimizer::Snapshot& snapshot, const optimizer::Plan& plan,
                        bool trainingFollows) {
  const Seconds now = snapshot.now.time_since_epoch();
  passTraffic(now);
  fleet_.planned(snapshot, plan);
  countVictims(plan);
  const auto first = static_cast<std::uint32_t>(snapshot.jobs.size() - services_.size());
  if (!instant()) {
    for (const optimizer::Action& action : plan.actions) {
      if (action.job.value >= first)
        takeAction(services_[action.job.value - first], action, plan.jobs[action.job], now);
    }
    nextPlan_ = fleet_.nextChange(snapshot.now).value_or(Time::max()).time_since_epoch();
    return;
  }
  std::vector<optimizer::JobPlan> targets{plan.jobs.begin() + first, plan.jobs.end()};
  if (!trainingFollows) keepWhatIsWanted(snapshot, targets);
  for (Service& service : services_) takeTarget(service, targets[indexOf(service)], now);
}

void Services::keepWhatIsWanted(const optimizer::Snapshot& snapshot,
                                std::span<optimizer::JobPlan> targets) const {
  std::set<std::optional<NodeId>> needed;
  for (auto job = snapshot.jobs.end() - std::ssize(targets); optimizer::JobPlan & target : targets) {
    auto& nodes = target.tasks.front().nodes;
    const int count = job->tasks.front().count();
    nodes.resize(std::min<std::size_t>(nodes.size(), job->lending ? job->lending->wanted : count));
    for (auto i = static_cast<std::size_t>(count); i < nodes.size(); ++i) needed.insert(nodes[i]);
    ++job;
  }
  for (const Service& service : services_) {
    std::erase_if(targets[indexOf(service)].lent,
                  [&](int i) { return !needed.contains(service.replicas[i].node); });
  }
}

void Services::countVictims(const optimizer::Plan& plan) {
  std::set<optimizer::JobId> victims;
  for (const optimizer::Clearing& clearing : plan.clearings) victims.insert(clearing.job);
  outcome_.trainingDisturbed += static_cast<int>(victims.size());
}

void Services::takeTarget(Service& service, const optimizer::JobPlan& target, Seconds now) {
  const auto& nodes = target.tasks.front().nodes;
  const std::size_t count = service.replicas.size();
  for (std::size_t added = count; added < nodes.size(); ++added)
    start(service, service.replicas.emplace_back(Replica{std::to_string(++started_)}), *nodes[added], now);
  remove(service, target.lent, now);
  dispatch(service, now);
  if (service.replicas.size() == count) return;
  service.resized = true;
  events_.emplace(now, indexOf(service));
}

void Services::takeAction(Service& service, const optimizer::Action& action, const optimizer::JobPlan& target,
                          Seconds now) {
  if (action.type == optimizer::ActionType::bind)
    start(service, service.replicas[action.replica], action.node, now);
  if (action.type == optimizer::ActionType::resize) {
    remove(service, target.lent, now);
    if (const auto excess = static_cast<int>(service.replicas.size()) - action.to; excess > 0)
      remove(service, firstToGo(service, excess), now);
    while (std::ssize(service.replicas) < action.to) service.replicas.push_back({std::to_string(++started_)});
  }
  service.resized = true;
  events_.emplace(now + Settings::writeTime, indexOf(service));
}

void Services::start(Service& service, Replica& replica, NodeId node, Seconds now) {
  replica.node = node;
  replica.readyAt = now + service.coldStart;
  events_.emplace(replica.readyAt, indexOf(service));
}

void Services::remove(Service& service, std::span<const int> lent, Seconds now) {
  for (auto index = lent.rbegin(); index != lent.rend(); ++index) {
    const auto replica = service.replicas.begin() + *index;
    // One that has taken a request since it was last measured finishes that first.
    if (!instant() && replica->node) {
      leaving_.emplace(
          std::max(now + settings_.termination, replica->doneAt),
          optimizer::Resident{.node = *replica->node, .terminating = true, .team = service.team});
    }
    service.replicas.erase(replica);
  }
}

void Services::planAlone(Seconds now) {
  optimizer::Snapshot snapshot = emptyCluster(settings_.cluster);
  snapshot.now = Time{now};
  describe(snapshot);
  optimizer::Plan plan = makePlan(snapshot, settings_.planner);
  dropUnsafeActions(snapshot, settings_.planner, plan);
  carryOut(snapshot, plan);
}

std::vector<int> Services::gpusByNode() const {
  std::vector<int> gpus(static_cast<std::size_t>(settings_.cluster.nodes));
  for (const auto& [goneAt, pod] : leaving_) ++gpus[pod.node.value];
  for (const Service& service : services_) {
    for (const Replica& replica : service.replicas) {
      if (replica.node) ++gpus[replica.node->value];
    }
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
