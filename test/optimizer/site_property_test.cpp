// What holds on any cluster with several types of GPU and with racks.

#include <set>

#include <catch2/catch.hpp>

#include "optimizer/model/protection.h"
#include "optimizer/model/sizes.h"
#include "test/optimizer/random_cluster.h"

using namespace ebb::test;
using namespace ebb::optimizer;

namespace {

constexpr int seeds = 1200;

/// A third of them are shared between teams.
Snapshot anyCluster(int seed) {
  Dice dice{seed};
  Snapshot snapshot = randomCluster(dice, optionsFor(seed), Nodes::mixed);
  if (seed % 3 == 0) dealToTeams(snapshot, dice);
  return snapshot;
}

int requiredDomain(const Snapshot& snapshot, const Job& job, NodeId node) {
  return job.site.required ? snapshot.levels[*job.site.required].topology->domain[node] : 0;
}

/// Whether the room of one type, in one domain if that is required, holds the job's minimum.
bool fitsOneSite(const Snapshot& snapshot, const Job& job, const Table<NodeId, Resources>& room) {
  const Task& task = job.tasks[0];
  const Shape& shape = snapshot.shapes[task.shape];
  std::map<std::pair<GpuTypeId, int>, std::int64_t> pods;
  for (const NodeId node : snapshot.nodes.ids()) {
    const Node& facts = snapshot.nodes[node];
    const int domain = requiredDomain(snapshot, job, node);
    if ((shape.nodes && shape.nodes->refusal[node] != 0) || domain == Topology::none ||
        !job.site.allows(facts.gpuType) || (facts.pool && !(job.preemptible && task.budgets.empty())))
      continue;
    if ((pods[{facts.gpuType, domain}] += timesThatFit(shape.request, room[node], task.min)) >= task.min)
      return true;
  }
  return false;
}

Table<NodeId, Resources> allRoom(const Snapshot& snapshot) {
  Table<NodeId, Resources> room;
  for (const Node& node : snapshot.nodes) room.add(node.allocatable);
  return room;
}

Table<NodeId, Resources> idleRoom(const Snapshot& snapshot) {
  Table<NodeId, Resources> room = allRoom(snapshot);
  for (const Resident& resident : snapshot.residents)
    room[resident.node] -= snapshot.shapes[resident.shape].request;
  for (const Job& job : snapshot.jobs) {
    for (const Replica& replica : job.tasks[0].replicas) {
      if (replica.node) room[*replica.node] -= snapshot.shapes[replica.shape].request;
    }
  }
  const Protectors protectors = findProtectors(snapshot);
  for (const NodeId node : room.ids()) room[node] = protectors[node] ? Resources{} : room[node];
  return room;
}

}  // namespace

TEST_CASE("no job that fits on one type spans two, and none leaves its required domain") {
  int spanning = 0;
  int confined = 0;
  for (int seed = 0; seed < seeds; ++seed) {
    Snapshot snapshot = anyCluster(seed);
    for (int cycle = 0; cycle < 6; ++cycle) {
      snapshot = after(Planned{snapshot, optionsFor(seed)});
      snapshot.now += Seconds{cycle % 2 * 600};
      for (const Job& job : snapshot.jobs) {
        std::set<GpuTypeId> types;
        std::set<int> domains;
        for (const Replica& replica : job.tasks[0].replicas) {
          if (replica.node) domains.insert(requiredDomain(snapshot, job, *replica.node));
          if (replica.node && snapshot.shapes[replica.shape].request.gpus > 0)
            types.insert(snapshot.nodes[*replica.node].gpuType);
        }
        CAPTURE(seed, cycle, job.name);
        REQUIRE((domains.size() <= 1 && !domains.contains(Topology::none)));
        confined += job.site.required && boundReplicas(job.tasks[0]) > 1 ? 1 : 0;
        if (types.size() < 2 || !job.gang) continue;
        ++spanning;
        REQUIRE_FALSE(fitsOneSite(snapshot, job, allRoom(snapshot)));
      }
    }
  }
  CHECK(spanning > 100);
  CHECK(confined > 500);
}

TEST_CASE("a gang that fits in some domain, on some type, is placed") {
  int waits = 0;
  for (int seed = 0; seed < seeds; ++seed) {
    CAPTURE(seed);
    const Planned settled = settle(anyCluster(seed), optionsFor(seed));
    if (!settled.snapshot.teams.empty()) continue;
    for (const WaitingPod& pod : settled.plan.waiting) {
      const Job& job = settled.snapshot.jobs[pod.job];
      if (pod.wait.kind != WaitKind::capacity || !job.gang) continue;
      CAPTURE(job.name, pod.wait.message);
      ++waits;
      REQUIRE_FALSE(fitsOneSite(settled.snapshot, job, idleRoom(settled.snapshot)));
    }
  }
  CHECK(waits > 500);
}

TEST_CASE("as time passes and nothing else changes, jobs stop changing type") {
  int moves = 0;
  for (int seed = 0; seed < seeds; ++seed) {
    CAPTURE(seed);
    Snapshot snapshot = anyCluster(seed);
    int lastMove = 0;
    for (int hour = 1; hour <= 8; ++hour) {
      snapshot.now += Seconds{3600};
      for (const JobPlan& job : Planned{snapshot, {}}.plan.jobs) {
        if (job.reason.starts_with("moves to another type")) lastMove = hour;
      }
      snapshot = settle(snapshot).snapshot;
    }
    moves += lastMove > 0 ? 1 : 0;
    REQUIRE(lastMove < 6);
  }
  CHECK(moves > 20);
}
