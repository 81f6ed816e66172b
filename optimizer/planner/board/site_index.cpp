#include "optimizer/planner/board/site_index.h"

#include <numeric>

namespace ebb::optimizer {

template <typename Visit>
void SiteIndex::forEachRow(NodeId node, const Visit& visit) const {
  visit(0);
  for (const LevelId level : snapshot_->levels.ids()) {
    const Domain domain = domainOf(*snapshot_, level, node);
    if (domain.index != Topology::none) visit(rowOf(domain));
  }
}

SiteIndex::SiteIndex(const Snapshot& snapshot, const std::vector<NodeId>& ranked) : snapshot_{&snapshot} {
  const auto layout =
      std::make_shared<Layout>(Layout{Table<GpuTypeId, GpuIndex::Mask>{snapshot.gpuTypes.size()}});
  layout_ = layout;
  std::size_t rows = 1;
  for (const Level& level : snapshot.levels) {
    layout->firstDomain.add(rows + 1);
    rows += level.topology->domains + 1;
  }
  layout->domains.resize(rows);
  gpus_.fill(std::vector<std::int64_t>(rows * snapshot.gpuTypes.size()));
  for (std::uint32_t rank = 0; rank < ranked.size(); ++rank) {
    const Node& node = snapshot.nodes[ranked[rank]];
    layout->types[node.gpuType].append(rank);
    forEachRow(ranked[rank], [&](std::size_t row) { layout->domains[row].append(rank); });
    for (const Room room : {Room::spare, Room::free}) add(room, ranked[rank], node.allocatable.gpus);
  }
}

void SiteIndex::add(Room room, NodeId node, std::int64_t gpus) {
  const std::size_t types = layout_->types.size();
  const std::size_t type = types > 1 ? snapshot_->nodes[node].gpuType.value : 0;
  forEachRow(node, [&](std::size_t row) { gpus_[static_cast<int>(room)][row * types + type] += gpus; });
}

std::int64_t SiteIndex::gpus(Room room, const Site& site) const {
  const std::int64_t* row = &gpus_[static_cast<int>(room)][rowOf(site.domain) * layout_->types.size()];
  return site.type ? row[site.type->value] : std::reduce(row, row + layout_->types.size());
}

GpuIndex::Masks SiteIndex::masksOf(const Site& site) const {
  return {site.type ? &layout_->types[*site.type] : nullptr,
          site.domain ? &layout_->domains[rowOf(site.domain)] : nullptr};
}

}  // namespace ebb::optimizer
