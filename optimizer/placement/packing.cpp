#include "optimizer/placement/packing.h"

#include <algorithm>

#include "optimizer/placement/gathering.h"
#include "optimizer/sizing/payoff.h"
#include "optimizer/sizing/sizes.h"

namespace ebb::optimizer {
namespace {

/// After this many failures, every job takes its provisional seats.
constexpr int attempts = 3;

using Pinned = Table<JobId, char>;

template <typename Visit>
void forEachGranted(const Round& round, JobId job, const Visit& visit) {
  for (const TaskRef task : placingOrder(round.snapshot, job)) {
    for (ReplicaRef ref{task, 0}; ref.index < round.seating.extent(task); ++ref.index) {
      if (round.seating.at(ref).granted()) visit(ref);
    }
  }
}

/// One try at packing, with some jobs on their provisional seats.
class Attempt {
 public:
  Attempt(const Round& round, const Ledger& empty, std::span<const JobId> order, const Pinned& pinned)
      : seating{round.snapshot, empty}, round_{round} {
    seating.ledger().adoptRules(round.seating.ledger());
    for (const JobId job : order) seatFixed(job, pinned[job] != 0);
    for (const JobId job : order) keepRunning(job);
    holdLeaving();
    for (const JobId job : largestFirst(order)) placeRest(job);
  }

  Seating seating;
  /// The jobs that did not fit.
  std::vector<JobId> failed;

 private:
  /// Seats that are final, and running pods that the round left where they are.
  void seatFixed(JobId job, bool pinned) {
    const bool final = pinned || round_.snapshot.jobs[job].role == Role::inference;
    forEachGranted(round_, job, [&](ReplicaRef ref) {
      if (final || round_.seating.stays(ref)) seating.set(ref, round_.seating.at(ref));
    });
  }

  /// Running pods that only a provisional seat displaced.
  void keepRunning(JobId job) {
    std::optional<int> movedTask;
    forEachGranted(round_, job, [&](ReplicaRef ref) {
      const auto node = seating.boundNode(ref);
      if (!node || seating.at(ref).granted() || round_.seating.at(ref).ousted || movedTask == ref.task)
        return;
      if (seating.ledger().canKeep(seating.shapeOf(ref), *node)) {
        seating.grant(ref, *node);
      } else {
        movedTask = ref.task;
      }
    });
  }

  void holdLeaving() {
    const Snapshot& snapshot = round_.snapshot;
    for (const Resident& resident : snapshot.residents) {
      if (resident.terminating) seating.ledger().hold(resident.shape, resident.node, 1);
    }
    for (const JobId job : snapshot.jobs.ids()) {
      forEachReplica(snapshot, job, [&](ReplicaRef ref, const Replica& replica) {
        if (replica.node && !seating.stays(ref)) seating.ledger().hold(replica.shape, *replica.node, 1);
      });
    }
  }

  /// Jobs that can use fewer nodes go before those that can use any.
  std::vector<JobId> largestFirst(std::span<const JobId> order) const {
    std::vector<std::pair<std::tuple<bool, std::int64_t, int>, JobId>> ranked;
    for (const JobId job : order) {
      std::int64_t gpus = 0;
      int replicas = 0;
      forEachGranted(round_, job, [&](ReplicaRef ref) {
        if (seating.at(ref).granted()) return;
        gpus = std::max(gpus, round_.snapshot.shapes[seating.shapeOf(ref)].request.gpus);
        ++replicas;
      });
      if (replicas > 0) ranked.push_back({{!round_.snapshot.jobs[job].preemptible, gpus, replicas}, job});
    }
    std::ranges::stable_sort(ranked, std::greater{}, [](const auto& entry) { return entry.first; });
    std::vector<JobId> jobs;
    for (const auto& entry : ranked) jobs.push_back(entry.second);
    return jobs;
  }

  void placeRest(JobId job) {
    bool fits = true;
    forEachGranted(round_, job, [&](ReplicaRef ref) {
      if (!fits || seating.at(ref).granted()) return;
      seating.set(ref, {.ousted = seating.boundNode(ref).has_value()});
      fits = seating.place(ref, round_.requestOf(ref), round_.seating.size(ref) - seating.size(ref), true);
    });
    if (!fits) failed.push_back(job);
  }

  const Round& round_;
};

/// Whether a job that keeps its size, and that nothing ousted, would have to move.
bool movesUnchangedJob(const Round& round, const Seating& seating) {
  bool moves = false;
  for (const JobId job : round.snapshot.jobs.ids()) {
    forEachReplica(round.snapshot, job, [&](ReplicaRef ref, const Replica& replica) {
      if (replica.node && seating.size(ref) == seating.task(ref).count() && !round.seating.at(ref).ousted &&
          seating.at(ref).node != *replica.node) {
        moves = true;
      }
    });
  }
  return moves;
}

}  // namespace

Packing pack(const Round& round, const Ledger& empty, std::span<const JobId> order) {
  Pinned pinned{round.snapshot.jobs.size()};
  std::vector<std::pair<JobId, int>> shortfalls;
  for (int i = 1;; ++i) {
    Attempt attempt{round, empty, order, pinned};
    if (attempt.failed.empty()) {
      Packing packing{std::move(attempt.seating)};
      if (!shortfalls.empty() && movesUnchangedJob(round, packing.seating)) packing.caps = shortfalls;
      gather(round, packing.seating, order);
      for (const auto& cap : fruitlessChanges(round, packing.seating, order)) packing.caps.push_back(cap);
      return packing;
    }
    for (const JobId job : attempt.failed) {
      pinned[job] = 1;
      const auto workers = taskOf(round.snapshot.jobs[job], TaskKind::worker);
      if (i > 1 || !workers) continue;
      const int fitted =
          std::max(attempt.seating.size({job, *workers}), round.seating.task({job, *workers}).min);
      if (fitted < round.seating.size({job, *workers})) shortfalls.emplace_back(job, fitted);
    }
    if (i == attempts) pinned = Pinned{round.snapshot.jobs.size(), 1};
  }
}

}  // namespace ebb::optimizer
