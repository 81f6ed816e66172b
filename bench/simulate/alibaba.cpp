#include "bench/simulate/alibaba.h"

#include <algorithm>
#include <random>

#include "optimizer/planner/board/node_choice.h"
#include "text/csv.h"
#include "text/must.h"

namespace ebb::bench {
namespace {

using namespace optimizer;
using Amounts = std::vector<Resources>;

Amounts readAmounts(const std::string& path, std::string_view gpus, std::int64_t pods) {
  Amounts all;
  const text::Csv csv = must(text::readCsv(path, {gpus, "cpu_milli", "memory_mib"}));
  for (const text::CsvRow& row : csv.rows) {
    all.push_back({must(row.integer(gpus)), must(row.integer("cpu_milli")),
                   std::int64_t{must(row.integer("memory_mib"))} << 20, pods});
  }
  return all;
}

double gpusOf(const Amounts& all) {
  double gpus = 0;
  for (const Resources& each : all) gpus += static_cast<double>(each.gpus);
  return gpus;
}

/// The standard library's shuffle and distributions differ between platforms. Its generator does not.
Amounts arrivals(const Alibaba& trace, std::uint64_t seed) {
  constexpr double load = 1.3;
  std::mt19937_64 random{seed};
  Amounts pods = trace.pods;
  for (std::size_t i = pods.size(); i > 1; --i) std::swap(pods[i - 1], pods[random() % i]);
  for (double lacking = load * gpusOf(trace.nodes) - gpusOf(pods); lacking > 0;)
    lacking -= static_cast<double>(pods.emplace_back(trace.pods[random() % trace.pods.size()]).gpus);
  return pods;
}

double byBestFit(Amounts free, const Amounts& pods) {
  const auto size = [](const Resources& room) {
    return static_cast<double>(room.milliCpu) / 128'000 + static_cast<double>(room.gpus) / 8;
  };
  const double all = gpusOf(free);
  for (const Resources& pod : pods) {
    Resources* best = nullptr;
    for (Resources& room : free) {
      if (!shortage(pod, room) && (best == nullptr || size(room) < size(*best))) best = &room;
    }
    if (best != nullptr) *best -= pod;
  }
  return 1 - gpusOf(free) / all;
}

/// Whole plans would take minutes, so this asks the planner's choice of node directly. Its snapshot has only
/// the jobs that have been placed, and is renewed after this many pods.
constexpr std::size_t podsPerSnapshot = 100;

double byEbb(const Amounts& nodes, const Amounts& pods) {
  Snapshot snapshot;
  for (const Resources& node : nodes) snapshot.nodes.add({fmt::format("{:05}", snapshot.nodes.size()), node});
  std::vector<std::pair<ShapeId, NodeId>> placed;
  double allocated = 0;
  for (std::size_t first = 0; first < pods.size(); first += podsPerSnapshot) {
    for (std::size_t i = snapshot.jobs.size(); i < placed.size(); ++i) {
      const auto [shape, node] = placed[i];
      snapshot.jobs.add({.tasks = {{.replicas = {{"pod", shape, node}}, .shape = shape}}});
    }
    std::vector<ShapeId> next;
    for (std::size_t i = first; i < std::min(first + podsPerSnapshot, pods.size()); ++i)
      next.push_back(snapshot.shapes.add({.request = pods[i]}));
    Ledger ledger{snapshot, Protection::node};
    for (const auto& [shape, node] : placed) ledger.commit(shape, node, 1);
    for (const ShapeId shape : next) {
      const std::optional<NodeId> node = chooseNode(snapshot, ledger, {shape}, {});
      if (!node) continue;
      ledger.commit(shape, *node, 1);
      placed.emplace_back(shape, *node);
      allocated += static_cast<double>(snapshot.shapes[shape].request.gpus);
    }
  }
  return allocated / gpusOf(nodes);
}

}  // namespace

Alibaba readAlibaba(const std::string& folder) {
  constexpr int kubeletPods = 110;
  return {readAmounts(folder + "/nodes.csv", "gpu", kubeletPods),
          readAmounts(folder + "/pods.csv", "num_gpu", 1)};
}

Packing meanPacking(const Alibaba& trace) {
  constexpr int seeds = 10;
  Packing mean;
  for (int seed = 1; seed <= seeds; ++seed) {
    const Amounts pods = arrivals(trace, seed);
    mean.ebb += byEbb(trace.nodes, pods) / seeds;
    mean.bestFit += byBestFit(trace.nodes, pods) / seeds;
  }
  return mean;
}

}  // namespace ebb::bench
