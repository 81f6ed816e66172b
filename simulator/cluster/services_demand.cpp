// The part of `Services` for those whose demand is a rate.

#include <algorithm>
#include <cmath>

#include "simulator/cluster/services.h"
#include "simulator/trace/demand.h"

namespace ebb::simulator {

void Services::startDemand() {
  std::tie(demandStart_, demandEnd_) = spanOf(trace_.services);
  nextScrape_ = nextPlan_ = trainingSince_ = demandStart_;
  const int declared = declaredReplicas(settings_.replicasAtPeak);
  // ebb finds them running, packed into the pool.
  std::vector<optimizer::NodeId> gpus;
  const optimizer::Snapshot cluster = emptyCluster(settings_.cluster);
  for (const optimizer::NodeId id : cluster.nodes.ids()) {
    if (cluster.nodes[id].pool) gpus.insert(gpus.end(), cluster.nodes[id].allocatable.gpus, id);
  }
  for (Service& service : services_) {
    const std::size_t index = indexOf(service);
    service.traffic.emplace(trace_.services[index], settings_, index, demandStart_);
    if (settings_.scaling == Scaling::hpa || settings_.scaling == Scaling::metric)
      service.autoscaler.emplace(declared, declared, demandStart_);
    service.declared = service.wanted = declared;
    for (int i = 0; i < declared; ++i, ++started_)
      service.replicas.push_back({std::to_string(started_ + 1), gpus.at(started_), Seconds{0}, true});
  }
  undeclaredGpus_ = static_cast<int>(gpus.size() - started_);
}

int Services::Service::readyReplicas() const {
  return static_cast<int>(std::ranges::count(replicas, true, &Replica::ready));
}

void Services::passTraffic(Seconds now) {
  for (Service& service : services_) {
    if (service.traffic)
      service.traffic->passUntil(std::min(now, demandEnd_), service.readyReplicas(), outcome_.minutes);
  }
}

void Services::trainingHolds(int poolGpus, Seconds now) {
  const double from = (trainingSince_ - demandStart_) / std::chrono::minutes{1};
  const double to = (std::clamp(now, demandStart_, demandEnd_) - demandStart_) / std::chrono::minutes{1};
  const double end = std::min(to, std::floor((demandEnd_ - demandStart_) / std::chrono::minutes{1}));
  std::vector<DemandMinute>& minutes = outcome_.minutes;
  minutes.resize(std::max(minutes.size(), static_cast<std::size_t>(std::ceil(end))));
  for (double minute = std::floor(from); minute < end; ++minute) {
    minutes[static_cast<std::size_t>(minute)].freedGpus +=
        freedGpus_ * (std::min(end, minute + 1) - std::max(from, minute));
  }
  trainingSince_ = std::clamp(now, demandStart_, demandEnd_);
  freedGpus_ = std::max(poolGpus - undeclaredGpus_, 0);
}

bool Services::scrapeTraffic(Service& service, Seconds now) {
  const Traffic::Scrape scrape = service.traffic->scrape(now, service.readyReplicas());
  for (const Replica& replica : service.replicas) {
    if (replica.ready) unread_.push_back({replica.key, false, scrape.replica});
  }
  if (!service.autoscaler || now == demandStart_) return false;
  const int count = static_cast<int>(service.replicas.size());
  const double need =
      settings_.scaling == Scaling::hpa ? scrape.offered / settings_.targetLoad : service.wanted;
  const int next = service.autoscaler->sync(count, need, now);
  while (std::ssize(service.replicas) < next) service.replicas.push_back({std::to_string(++started_)});
  if (next < count) remove(service, firstToGo(service, count - next), now);
  return next != count;
}

/// As a ReplicaSet chooses: one with no node, one that is not ready, the one with most others on its node,
/// the newest.
std::vector<int> Services::firstToGo(const Service& service, int replicas) {
  std::vector<std::tuple<bool, bool, std::ptrdiff_t, int>> ranks;
  for (const Replica& replica : service.replicas) {
    ranks.emplace_back(!replica.node, !replica.ready,
                       std::ranges::count(service.replicas, replica.node, &Replica::node), ranks.size());
  }
  std::ranges::sort(ranks, std::greater{});
  std::vector<int> going;
  for (const auto& rank : std::span{ranks}.first(replicas)) going.push_back(std::get<3>(rank));
  std::ranges::sort(going);
  return going;
}

/// The services are deleted, so that the rest of the training can end.
void Services::endDemand() {
  for (Service& service : services_) service = {service.name, service.coldStart, service.space, service.team};
  nextScrape_ = Seconds::max();
}

}  // namespace ebb::simulator
