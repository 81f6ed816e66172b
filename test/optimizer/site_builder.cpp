#include "test/optimizer/site_builder.h"

#include <algorithm>
#include <set>

namespace ebb::test {

using namespace optimizer;

namespace {

struct Faster : SpeedCurve {
  Faster(std::shared_ptr<const SpeedCurve> slower, double times) : base{std::move(slower)}, ratio{times} {}
  Step at(Size size) const override { return {.time = base->at(size).time / ratio}; }
  std::shared_ptr<const SpeedCurve> base;
  double ratio;
};

}  // namespace

void setTypes(ClusterBuilder& cluster, const Lines& types) {
  Snapshot& snapshot = cluster.snapshot;
  snapshot.gpuTypes = {};
  for (const std::string& name : std::set(types.begin(), types.end())) snapshot.gpuTypes.add({name});
  for (const NodeId node : snapshot.nodes.ids())
    snapshot.nodes[node].gpuType = typeId(snapshot, types.at(node.value));
}

GpuTypeId typeId(const Snapshot& snapshot, const std::string& name) {
  const auto found = std::ranges::find(snapshot.gpuTypes, name, &GpuType::name);
  return {static_cast<std::uint32_t>(found - snapshot.gpuTypes.begin())};
}

LevelId addLevel(ClusterBuilder& cluster, const std::string& label, const Lines& values) {
  Level level{label};
  Topology topology;
  for (const std::string& value : values) {
    const auto index = static_cast<int>(std::ranges::find(level.values, value) - level.values.begin());
    if (index == std::ssize(level.values) && !value.empty()) level.values.push_back(value);
    topology.domain.add(value.empty() ? Topology::none : index);
  }
  topology.domains = static_cast<int>(level.values.size());
  level.topology = std::make_shared<Topology>(std::move(topology));
  return cluster.snapshot.levels.add(std::move(level));
}

void fasterOn(ClusterBuilder& cluster, const std::map<std::string, double>& ratios) {
  Forecast& forecast = cluster.job().forecast;
  for (const GpuType& type : cluster.snapshot.gpuTypes) {
    const double ratio = ratios.contains(type.name) ? ratios.at(type.name) : 1;
    forecast.byType.add({std::make_shared<Faster>(forecast.curve, ratio), true});
  }
}

void limitTypes(ClusterBuilder& cluster, const Lines& types) {
  for (const GpuType& type : cluster.snapshot.gpuTypes)
    cluster.job().site.allowedTypes.add(std::ranges::count(types, type.name) > 0 ? 1 : 0);
}

std::string typeOf(const Planned& planned, const std::string& job) {
  std::set<std::string> types;
  for (const auto& node : planned.of(job).tasks.front().nodes) {
    if (node) types.insert(planned.snapshot.gpuTypes[planned.snapshot.nodes[*node].gpuType].name);
  }
  return types.empty() ? "none" : types.size() > 1 ? "several" : *types.begin();
}

std::string domainOf(const Planned& planned, const std::string& job) {
  const auto domain = planned.of(job).domain;
  return domain ? planned.snapshot.levels[domain->level].values[domain->index] : "none";
}

}  // namespace ebb::test
