#include "simulator/trace/cluster.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "text/csv.h"
#include "text/strings.h"

namespace ebb::simulator {
namespace {

constexpr int mostNodes = 10'000;
constexpr int mostGpusPerNode = 128;
constexpr std::size_t mostTypes = 32;

/// Letter case does not matter, so each type is spelled as in its first row. By the name in lower case.
Result<std::map<std::string, std::string>> readTypes(const text::Csv& csv) {
  std::map<std::string, std::string> spellings;
  for (const auto& row : csv.rows) {
    if (!row.has("gpu_type")) return row.refuse("gpu_type", "the name of a type, such as a100");
    spellings.try_emplace(text::lower(row.text("gpu_type")), row.text("gpu_type"));
    if (spellings.size() > mostTypes)
      return fail("{}: more than the limit of {} types", row.where(), mostTypes);
  }
  return spellings;
}

}  // namespace

int Cluster::gpus() const {
  if (machines.empty()) return nodes * gpusPerNode;
  const std::vector<int> each = gpusByNode();
  return std::accumulate(each.begin(), each.end(), 0);
}

std::vector<int> Cluster::gpusByNode() const {
  std::vector<int> each;
  for (int node = 0; node < nodes; ++node) each.push_back(machine(node).gpus);
  return each;
}

int Cluster::gpusPerNodeOf(GpuTypeId type) const {
  int most = machines.empty() ? gpusPerNode : 1;
  for (const Machine& each : machines) most = std::max(most, each.type == type ? each.gpus : 0);
  return most;
}

std::vector<GpuTypeId> Cluster::typesOf(const Placement& placement) const {
  std::vector<GpuTypeId> found;
  for (const int node : placement) {
    if (std::ranges::count(found, machine(node).type) == 0) found.push_back(machine(node).type);
  }
  std::ranges::sort(found);
  return found;
}

std::string Cluster::describe() const {
  if (types.empty())
    return fmt::format("{} of {}", text::counted(nodes, "node"), text::counted(gpusPerNode, "GPU"));
  std::vector<int> counts(types.size());
  for (const Machine& each : machines) counts[each.type.value] += each.gpus;
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < types.size(); ++i) parts.push_back(fmt::format("{} {}", counts[i], types[i]));
  return fmt::format("{} GPUs in {}", text::join(parts, " and "), text::counted(nodes, "node"));
}

Cluster Cluster::withoutPool() const {
  Cluster rest = *this;
  rest.nodes -= std::exchange(rest.inferenceNodes, 0);
  return rest;
}

Cluster Cluster::withoutTypes() const {
  Cluster alike = *this;
  alike.types.clear();
  for (Machine& each : alike.machines) each.type = {};
  return alike;
}

Result<Cluster> readCluster(const std::string& path) {
  const auto csv = text::readCsv(path, {"gpu_type", "nodes", "gpus_per_node"});
  if (!csv) return failure(csv);
  if (csv->rows.empty()) return fail("{}: no nodes under the header", csv->name);
  const auto spellings = readTypes(*csv);
  if (!spellings) return failure(spellings);
  Cluster cluster{.nodes = 0, .gpusPerNode = 1};
  for (const auto& [lower, name] : *spellings) cluster.types.push_back(name);
  std::ranges::sort(cluster.types);
  for (const auto& row : csv->rows) {
    const auto nodes = row.integer("nodes", {.min = 1, .max = mostNodes});
    if (!nodes) return failure(nodes);
    const auto gpus = row.integer("gpus_per_node", {.min = 1, .max = mostGpusPerNode});
    if (!gpus) return failure(gpus);
    cluster.nodes += *nodes;
    if (cluster.nodes > mostNodes) return fail("{}: more than the limit of {} nodes", row.where(), mostNodes);
    cluster.gpusPerNode = std::max(cluster.gpusPerNode, *gpus);
    const auto type = std::ranges::find(cluster.types, spellings->at(text::lower(row.text("gpu_type"))));
    cluster.machines.resize(static_cast<std::size_t>(cluster.nodes),
                            {*gpus, {static_cast<std::uint32_t>(type - cluster.types.begin())}});
  }
  return cluster;
}

}  // namespace ebb::simulator
