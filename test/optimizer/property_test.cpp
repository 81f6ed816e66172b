#include <algorithm>
#include <cmath>
#include <numeric>

#include <catch2/catch.hpp>
#include <fmt/core.h>

#include "optimizer/model/protection.h"
#include "optimizer/model/sizes.h"
#include "optimizer/planner/policy/value.h"
#include "test/optimizer/random_cluster.h"

using namespace ebb::test;
using namespace ebb::optimizer;

namespace {

bool isOvercommitted(const Snapshot& snapshot) {
  Table<NodeId, Resources> used{snapshot.nodes.size()};
  for (const Resident& resident : snapshot.residents)
    used[resident.node] += snapshot.shapes[resident.shape].request;
  for (const Job& job : snapshot.jobs) {
    for (const Replica& replica : job.tasks[0].replicas) {
      if (replica.node) used[*replica.node] += snapshot.shapes[replica.shape].request;
    }
  }
  for (const NodeId node : snapshot.nodes.ids()) {
    const Resources& most = snapshot.nodes[node].allocatable;
    if (used[node].gpus > most.gpus || used[node].milliCpu > most.milliCpu) return true;
  }
  return false;
}

bool hasHalfAMinimum(const Snapshot& snapshot) {
  return std::ranges::any_of(snapshot.jobs, [](const Job& job) {
    const int bound = boundReplicas(job.tasks[0]);
    return job.gang && bound > 0 && bound < job.tasks[0].min;
  });
}

bool bindsTrainingOnProtectedNode(const Planned& planned) {
  const Protectors protectors = findProtectors(after(planned));
  return std::ranges::any_of(planned.plan.actions, [&](const Action& action) {
    return action.type == ActionType::bind && planned.snapshot.jobs[action.job].role == Role::training &&
           protectors[action.node];
  });
}

/// The same cluster, with its nodes, jobs and residents in another order.
Snapshot shuffled(Snapshot snapshot, Dice& dice) {
  std::vector<std::uint32_t> to(snapshot.nodes.size());
  std::iota(to.begin(), to.end(), 0);
  std::ranges::shuffle(to, dice.engine());
  const auto moved = [&](NodeId node) { return NodeId{to[node.value]}; };
  const auto reorder = [&](auto& table) {
    const auto before = table;
    for (const NodeId node : before.ids()) table[moved(node)] = before[node];
  };
  reorder(snapshot.nodes);
  for (Level& level : snapshot.levels) {
    auto topology = std::make_shared<Topology>(*level.topology);
    reorder(topology->domain);
    level.topology = topology;
  }
  for (Shape& shape : snapshot.shapes) {
    if (!shape.nodes) continue;
    auto rule = std::make_shared<NodeRule>(*shape.nodes);
    reorder(rule->refusal);
    shape.nodes = rule;
  }
  for (Resident& resident : snapshot.residents) resident.node = moved(resident.node);
  for (Job& job : snapshot.jobs) {
    for (Replica& replica : job.tasks[0].replicas) {
      if (replica.node) replica.node = moved(*replica.node);
    }
  }
  std::ranges::shuffle(snapshot.residents, dice.engine());
  std::ranges::shuffle(snapshot.jobs, dice.engine());
  return snapshot;
}

/// The greatest sum of values over all ways to give the jobs from `next` on at most `gpus` GPUs.
double bestValue(const Snapshot& snapshot, Policy policy, std::uint32_t next, int gpus) {
  if (next == snapshot.jobs.size()) return 0;
  const Job& job = snapshot.jobs[JobId{next}];
  double best = -std::numeric_limits<double>::infinity();
  for (int k = 1; k <= std::min(gpus, job.tasks[0].max); ++k) {
    best = std::max(
        best, Valuation{snapshot, job, policy}.at({k}) + bestValue(snapshot, policy, next + 1, gpus - k));
  }
  return best;
}

constexpr int seeds = 1500;

/// With these, some have types of GPU and racks.
constexpr int allSeeds = 2 * seeds + 600;

/// Those from `seeds` to twice that are shared between teams, and every other one above.
Snapshot anyCluster(Dice& dice, int seed) {
  Snapshot snapshot = randomCluster(dice, optionsFor(seed), seed < 2 * seeds ? Nodes::alike : Nodes::mixed);
  if (seed >= seeds && (seed < 2 * seeds || seed % 2 == 1)) dealToTeams(snapshot, dice);
  return snapshot;
}

/// Whether the job could be bound at once, on GPUs that nobody has and nothing protects.
bool fitsIdleRoom(const Planned& planned, const Job& job) {
  const Snapshot& snapshot = planned.snapshot;
  Table<NodeId, Resources> idle;
  for (const Node& node : snapshot.nodes) idle.add(node.allocatable);
  for (const Resident& resident : snapshot.residents)
    idle[resident.node] -= snapshot.shapes[resident.shape].request;
  for (const Job& other : snapshot.jobs) {
    for (const Replica& replica : other.tasks[0].replicas) {
      if (replica.node) idle[*replica.node] -= snapshot.shapes[replica.shape].request;
    }
  }
  const Task& task = job.tasks[0];
  const Shape& shape = snapshot.shapes[task.shape];
  const Protectors protectors = findProtectors(snapshot);
  std::int64_t lacking = job.gang ? task.min : 1;
  for (const NodeId node : snapshot.nodes.ids()) {
    const bool barred = protectors[node] || (shape.nodes && shape.nodes->refusal[node] != 0) ||
                        (snapshot.nodes[node].pool && !(job.preemptible && task.budgets.empty()));
    if (!barred) lacking -= timesThatFit(shape.request, idle[node], lacking);
  }
  return lacking == 0;
}

/// Whether somebody else gets a place on the node, or it is protected.
bool isNeeded(const Planned& planned, JobId victim, NodeId node) {
  if (std::ranges::count(planned.plan.protectedNodes, node) > 0) return true;
  for (const JobId id : planned.snapshot.jobs.ids()) {
    const auto& replicas = planned.snapshot.jobs[id].tasks[0].replicas;
    if (id != victim && std::ranges::count(planned.plan.jobs[id].tasks[0].nodes, node) >
                            std::ranges::count(replicas, node, &Replica::node))
      return true;
  }
  return false;
}

}  // namespace

TEST_CASE("no plan overcommits a node, half meets a minimum, or puts training on a protected node") {
  for (int seed = 0; seed < allSeeds; ++seed) {
    CAPTURE(seed);
    Dice dice{seed};
    Snapshot snapshot = anyCluster(dice, seed);
    for (int cycle = 0; cycle < 3; ++cycle) {
      const Planned planned{snapshot, optionsFor(seed)};
      snapshot = after(planned);
      REQUIRE_FALSE(isOvercommitted(snapshot));
      REQUIRE_FALSE(hasHalfAMinimum(snapshot));
      REQUIRE_FALSE(bindsTrainingOnProtectedNode(planned));
    }
  }
}

TEST_CASE("every cluster settles on its plan's target") {
  for (int seed = 0; seed < allSeeds; ++seed) {
    CAPTURE(seed);
    Dice dice{seed};
    const Planned settled = settle(anyCluster(dice, seed), optionsFor(seed));
    for (const Job& job : settled.snapshot.jobs) {
      CAPTURE(job.name);
      REQUIRE(settled.workersOf(job.name) == boundReplicas(job.tasks[0]));
    }
  }
}

TEST_CASE("the order of the input does not change the plan") {
  for (int seed = 0; seed < allSeeds; ++seed) {
    CAPTURE(seed);
    Dice dice{seed};
    const Planned planned{anyCluster(dice, seed), optionsFor(seed)};
    const Planned other{shuffled(planned.snapshot, dice), optionsFor(seed)};
    REQUIRE(other.actions() == planned.actions());
    for (const Job& job : planned.snapshot.jobs) {
      REQUIRE(other.nodesOf(job.name) == planned.nodesOf(job.name));
      REQUIRE(other.of(job.name).reason == planned.of(job.name).reason);
    }
  }
}

TEST_CASE("a job is stopped only if somebody takes its place") {
  int stops = 0;
  for (int seed = 0; seed < seeds; ++seed) {
    Dice dice{seed};
    const Planned planned{anyCluster(dice, seed), optionsFor(seed)};
    for (const JobId id : planned.snapshot.jobs.ids()) {
      const Job& job = planned.snapshot.jobs[id];
      if (boundReplicas(job.tasks[0]) < job.tasks[0].min || planned.plan.jobs[id].size.workers > 0) continue;
      CAPTURE(seed, job.name, planned.plan.jobs[id].reason);
      ++stops;
      REQUIRE(std::ranges::any_of(job.tasks[0].replicas, [&](const Replica& replica) {
        return replica.node && isNeeded(planned, id, *replica.node);
      }));
    }
  }
  CHECK(stops > 50);
}

TEST_CASE("no job waits for capacity that is idle") {
  int waits = 0;
  for (int seed = 0; seed < 2 * seeds; ++seed) {
    Dice dice{seed};
    const Planned settled = settle(anyCluster(dice, seed), optionsFor(seed));
    for (const WaitingPod& pod : settled.plan.waiting) {
      const Job& job = settled.snapshot.jobs[pod.job];
      if (pod.wait.kind != WaitKind::capacity || job.role != Role::training) continue;
      CAPTURE(seed, job.name, pod.wait.message);
      ++waits;
      REQUIRE_FALSE(fitsIdleRoom(settled, job));
    }
  }
  CHECK(waits > 500);
}

TEST_CASE("jobs that can never run change nothing for the others") {
  for (int seed = 0; seed < 2 * seeds; ++seed) {
    CAPTURE(seed);
    Dice dice{seed};
    ClusterBuilder cluster{};
    cluster.snapshot = anyCluster(dice, seed);
    const Planned alone = plan(cluster, optionsFor(seed));
    for (int i = dice.between(1, 40); i > 0; --i) {
      cluster.gang(fmt::format("never{}", i), dice.between(1, 3))
          .gpusEach(8 + i)
          .priority(dice.between(-1, 3));
      cluster.job().space = fmt::format("team{}", dice.between(0, 9));
    }
    REQUIRE(plan(cluster, optionsFor(seed)).actions() == alone.actions());
  }
}

TEST_CASE("inference gets back the GPUs that it has lent, whatever the borrowers say") {
  int recalls = 0;
  for (int seed = 0; seed < seeds; ++seed) {
    CAPTURE(seed);
    Dice dice{seed};
    const int gpus = dice.between(1, 6);
    auto cluster = ClusterBuilder{}.node("a", Gpus{dice.between(1, 4)}).poolNode("pool", Gpus{gpus});
    for (int jobs = dice.between(1, 5); jobs > 0; --jobs) {
      addRandomJob(cluster, dice);
      cluster.job().role = Role::training;
      cluster.job().priority = std::min(cluster.job().priority, 0);
    }
    cluster.snapshot = settle(cluster.snapshot).snapshot;
    for (Job& job : cluster.snapshot.jobs) {
      job.forecast.restart = Seconds{dice.between(1, 100'000)};
      job.minResizeInterval = Seconds{dice.between(0, 100'000)};
      job.recent.resting = dice.oneIn(2);
      // The controller ends a grace after `finishGrace`.
      job.graceless = true;
    }
    Lines changes;
    cluster.inference("chat", InferenceState::running, Lines(gpus)).onlyOn({"pool"});
    REQUIRE(settle(cluster.snapshot, {}, &changes).workersOf("chat") == gpus);
    recalls += changes.empty() ? 0 : 1;
  }
  CHECK(recalls > 500);
}

TEST_CASE("on concave curves, sizing equals an exhaustive search") {
  for (int seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    Dice dice{seed};
    const int gpus = dice.between(4, 12);
    const Policy policy = optionsFor(seed).policy;
    auto cluster = ClusterBuilder{}.node("a", Gpus{gpus});
    for (int jobs = dice.between(2, 4); jobs > 0; --jobs) {
      const double serial = dice.between(1, 60) / 100.0;
      std::map<int, double> amdahl;
      for (int k = 1; k <= gpus; ++k) amdahl[k] = serial + (1 - serial) / k;
      cluster.training(fmt::format("job{}", jobs), {1, dice.between(2, gpus)});
      cluster.stepSeconds(amdahl).needs(Seconds{dice.between(10, 500) * 1000});
    }

    const Planned planned = plan(cluster, {.policy = policy});

    double value = 0;
    for (const Job& job : planned.snapshot.jobs)
      value += Valuation{planned.snapshot, job, policy}.at(planned.of(job.name).size);
    REQUIRE(value == Approx(bestValue(planned.snapshot, policy, 0, gpus)).epsilon(1e-9));
  }
}
