#include "optimizer/inference/serving.h"

#include <algorithm>

#include "optimizer/inference/clearing.h"
#include "optimizer/placement/node_choice.h"

namespace ebb::optimizer {
namespace {

/// What taking a node means. Less is better.
struct Offer {
  /// GPU-seconds of training that are wasted.
  double loss = 0;
  /// Its GPUs are still to be vacated.
  bool delayed = false;
  bool outsidePool = false;
  long long aversion = 0;
  enum class Company { inference, nobody, training };
  Company company = Company::nobody;
  std::int64_t spareGpus = 0;

  auto operator<=>(const Offer&) const = default;
};

class Serving {
 public:
  Serving(Round& round, ReplicaRef ref)
      : round_{round},
        ledger_{round.seating.ledger()},
        ref_{ref},
        job_{round.snapshot.jobs[ref.job]},
        request_{round.requestOf(ref)},
        shape_{round.snapshot.shapes[request_.shape]} {}

  bool seat() {
    if (!shape_.blocked.empty()) return false;
    auto node = bestNode(false);
    if (!node && job_.mayPreempt) node = bestNode(true);
    if (!node) return false;
    for (const JobId victim : vacate(*node)) {
      round_.standings[victim].oustedFor = "inference on " + round_.snapshot.nodes[*node].name;
    }
    round_.seating.grant(ref_, *node);
    if (protects(*node)) ledger_.protect(*node, job_.priority);
    return true;
  }

 private:
  bool protects(NodeId node) const { return shape_.request.gpus > 0 && ledger_.canBeProtected(node); }
  bool fits(NodeId node) const { return ledger_.fits(request_, node, Room::spare); }

  std::optional<NodeId> bestNode(bool disturbing) {
    std::optional<std::pair<Offer, NodeId>> best;
    for (const NodeId node : ledger_.nodes()) {
      if (ledger_.barrier(request_, node) || (!disturbing && !fits(node))) continue;
      const auto offer = offerOf(node);
      if (offer && (disturbing || offer->loss == 0) && (!best || *offer < best->first)) best = {*offer, node};
    }
    return best ? std::optional{best->second} : std::nullopt;
  }

  std::optional<Offer> offerOf(NodeId node) {
    Offer offer{.outsidePool = !round_.snapshot.nodes[node].pool,
                .aversion = -preferenceFor(shape_, ledger_, node),
                .spareGpus = ledger_.room(node, Room::spare).gpus};
    std::vector<std::pair<JobId, double>> costs;
    for (const ReplicaRef& other : round_.seating.on(node)) {
      if (round_.snapshot.jobs[other.job].role != Role::training) continue;
      // Training of higher priority is about to start here, and could not once the node is protected.
      if (!round_.seating.stays(other) && protects(node)) return std::nullopt;
      offer.company = Offer::Company::training;
      if (costs.empty() || costs.back().first != other.job)
        costs.emplace_back(other.job, stoppingCost(round_, other.job));
    }
    if (ledger_.protectors()[node]) offer.company = Offer::Company::inference;

    const Seating::Mark before = round_.seating.mark();
    const std::vector<JobId> victims = vacate(node);
    const bool fitsThen = fits(node);
    for (const auto& [job, cost] : costs) {
      // A shrink restarts the whole job, and gives up GPUs; a stop gives up all of them.
      if (std::ranges::find(victims, job) == victims.end()) continue;
      offer.loss += (round_.hasMinimum(job) ? 2 : 4) * cost - stoppingCost(round_, job) + 1;
    }
    round_.seating.rollBack(before);
    if (!fitsThen) return std::nullopt;

    Resources leaving = shape_.request;
    leaving += round_.leaving[node];
    offer.delayed = shortage(leaving, ledger_.room(node, Room::spare)).has_value();
    return offer;
  }

  /// Ousts the training that protection would move off, then, cheapest first, until the replica fits.
  std::vector<JobId> vacate(NodeId node) {
    std::vector<JobId> victims =
        protects(node) ? clearForInference(round_, node, job_.priority) : std::vector<JobId>{};
    if (fits(node)) return victims;
    std::vector<ReplicaRef> candidates = round_.seating.on(node);
    std::erase_if(candidates, [&](const ReplicaRef& other) {
      return !yieldsToInference(round_.snapshot.jobs[other.job], job_.priority);
    });
    std::ranges::stable_sort(candidates, {}, [&](const ReplicaRef& other) {
      return std::tuple{!round_.seating.at(other).held(), stoppingCost(round_, other.job), -other.index};
    });
    for (const ReplicaRef& other : candidates) {
      if (!fits(node) && round_.seating.stays(other) && round_.oust(other)) victims.push_back(other.job);
    }
    return victims;
  }

  Round& round_;
  Ledger& ledger_;
  ReplicaRef ref_;
  const Job& job_;
  Request request_;
  const Shape& shape_;
};

}  // namespace

void seatInference(Round& round, JobId id) {
  const Job& job = round.snapshot.jobs[id];
  Standing& standing = round.standings[id];
  if (!job.blocked.empty()) {
    standing.wait = Wait{WaitKind::blocked, job.blocked};
    return;
  }
  const Seating::Mark before = round.seating.mark();
  const std::optional<Ledger> rules =
      job.gang && !round.hasMinimum(id) ? std::optional{round.seating.ledger()} : std::nullopt;
  forEachReplica(round.snapshot, id, [&](ReplicaRef ref, const Replica& replica) {
    if (replica.node || replica.done || standing.wait) return;
    if (replica.state == InferenceState::sleep && !job.gang) return;
    if (standing.waitByShape.contains(replica.shape) || Serving{round, ref}.seat()) return;
    const Wait wait = round.seating.ledger().explain(round.requestOf(ref), Room::spare);
    if (job.gang) standing.wait = wait;
    standing.waitByShape.emplace(replica.shape, wait);
  });
  if (!standing.wait) return;
  round.seating.rollBack(before);
  round.seating.ledger().adoptRules(*rules);
}

}  // namespace ebb::optimizer
