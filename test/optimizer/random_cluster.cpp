#include "test/optimizer/random_cluster.h"

#include <fmt/core.h>

#include "test/optimizer/site_builder.h"

namespace ebb::test {

using namespace optimizer;

namespace {

void addSites(ClusterBuilder& cluster, Dice& dice) {
  Lines types;
  Lines racks;
  for (std::size_t i = 0; i < cluster.snapshot.nodes.size(); ++i) {
    types.push_back(fmt::format("type{}", dice.between(0, 2)));
    racks.push_back(dice.oneIn(8) ? "" : fmt::format("rack{}", dice.between(0, 2)));
  }
  setTypes(cluster, types);
  addLevel(cluster, "rack", racks);
}

void askForSites(ClusterBuilder& cluster, Dice& dice) {
  std::map<std::string, double> ratios;
  Lines usable;
  for (const GpuType& type : cluster.snapshot.gpuTypes) {
    ratios[type.name] = dice.between(10, 50) / 10.0;
    if (!dice.oneIn(3)) usable.push_back(type.name);
  }
  if (!dice.oneIn(3)) fasterOn(cluster, ratios);
  if (dice.oneIn(5)) limitTypes(cluster, usable);
  if (dice.oneIn(3)) cluster.job().site.required = LevelId{};
  if (dice.oneIn(6)) cluster.job().site.preferred = LevelId{};
}

}  // namespace

void addRandomJob(ClusterBuilder& cluster, Dice& dice) {
  const std::string name = fmt::format("job{}", cluster.snapshot.jobs.size());
  const int kind = dice.between(0, 9);
  if (kind == 0) {
    cluster.inference(name, InferenceState::running, Lines(dice.between(1, 3)));
  } else if (kind <= 3) {
    cluster.gang(name, dice.between(1, 5)).preemptible(dice.oneIn(2));
    if (kind == 1) cluster.oneByOne();
  } else {
    const int min = dice.between(1, 3);
    std::map<int, double> steps{{1, 1.0}};
    for (const int k : {2, 4, 8}) steps[k] = steps[k / 2] * dice.between(50, 110) / 100;
    cluster.training(name, {min, min + dice.between(0, 8)})
        .stepSeconds(steps)
        .needs(Seconds{dice.between(1, 300) * 300});
    if (kind == 4) cluster.bare().preemptible(dice.oneIn(2));
    if (kind == 5) cluster.declared(min);
    if (kind == 6 && cluster.task().max > min) cluster.allowed({min, cluster.task().max});
  }
  cluster.requesting({dice.oneIn(4) ? dice.between(0, 3) : 1, dice.oneIn(4) ? 24'000 : 1000, 1 << 30, 1});
  if (dice.oneIn(4)) cluster.priority(dice.between(-1, 2));
  if (dice.oneIn(8)) cluster.budget(dice.between(0, 2));
  if (dice.oneIn(5)) {
    Lines nodes;
    for (const Node& node : cluster.snapshot.nodes) {
      if (dice.oneIn(2)) nodes.push_back(node.name);
    }
    cluster.onlyOn(nodes);
  }
}

Snapshot randomCluster(Dice& dice, const PlannerOptions& options, Nodes nodes) {
  ClusterBuilder cluster;
  const bool pooled = dice.oneIn(2);
  for (int i = dice.between(1, nodes == Nodes::mixed ? 9 : 6); i > 0; --i) {
    const std::string name = fmt::format("node{}", i);
    const Gpus gpus{dice.between(1, 4) * 2};
    pooled&& dice.oneIn(2) ? cluster.poolNode(name, gpus) : cluster.node(name, gpus);
    if (dice.oneIn(4)) cluster.foreignPod(name, Gpus{1});
    if (dice.oneIn(4)) cluster.terminatingPod(name, Gpus{1});
  }
  if (nodes == Nodes::mixed) addSites(cluster, dice);
  for (int wave = dice.between(1, 3); wave > 0; --wave) {
    for (int cycles = dice.between(1, 4); cycles > 0; --cycles)
      cluster.snapshot = after(plan(cluster, options));
    cluster.snapshot.now += Seconds{dice.between(0, 900)};
    for (Job& job : cluster.snapshot.jobs) {
      for (Replica& replica : job.tasks[0].replicas)
        replica.state = dice.oneIn(2) ? InferenceState::sleep : InferenceState::running;
    }
    for (int jobs = dice.between(1, 4); jobs > 0; --jobs) {
      addRandomJob(cluster, dice);
      if (nodes == Nodes::mixed) askForSites(cluster, dice);
    }
  }
  return cluster.snapshot;
}

PlannerOptions optionsFor(int seed) { return {.policy = seed % 4 == 0 ? Policy::optimus : Policy::ebb}; }

void dealToTeams(Snapshot& snapshot, Dice& dice) {
  const int teams = dice.between(2, 4);
  const bool declared = !dice.oneIn(3);
  for (int i = 0; declared && i < teams; ++i) {
    snapshot.teams.add({fmt::format("team{}", i), dice.between(0, 6),
                        dice.oneIn(4) ? std::optional{dice.between(4, 12)} : std::nullopt,
                        static_cast<double>(dice.between(1, 3)), static_cast<double>(dice.between(0, 4))});
  }
  for (Team& team : snapshot.teams) {
    if (snapshot.gpuTypes.size() == 1 || dice.oneIn(2)) continue;
    team.guaranteedByType = Table<GpuTypeId, std::int64_t>{snapshot.gpuTypes.size()};
    team.guaranteedByType[{static_cast<std::uint32_t>(dice.between(0, 1))}] =
        dice.between(0, static_cast<int>(team.guaranteed));
  }
  for (Job& job : snapshot.jobs) {
    job.team.value = dice.between(0, teams - 1);
    job.space = fmt::format("team{}", job.team.value);
  }
}

}  // namespace ebb::test
