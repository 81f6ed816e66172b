#include "optimizer/planner/reclaim/site_choice.h"

#include <algorithm>

#include "optimizer/model/sizes.h"
#include "optimizer/planner/board/node_choice.h"
#include "optimizer/planner/board/trial.h"

namespace ebb::optimizer {
namespace {

using Replicas = std::span<const ReplicaRef>;

/// The first of those with the most GPUs.
ReplicaRef largestOf(const Board& board, Replicas unit) {
  return std::ranges::max(unit, {}, [&](ReplicaRef ref) { return board.gpusOf(ref); });
}

/// The sites of this type that the job's required topology allows and that have `gpus`, in no order.
std::vector<Site> sitesWith(const Ledger& ledger, const Snapshot& snapshot, const Job& job,
                            std::optional<GpuTypeId> type, std::int64_t gpus) {
  std::vector<Site> sites;
  const auto consider = [&](std::optional<Domain> domain) {
    if (ledger.sites().gpus(Room::free, {type, domain}) >= gpus) sites.push_back({type, domain});
  };
  const auto level = job.site.required;
  if (!level) consider(std::nullopt);
  for (int i = 0; level && i < snapshot.levels[*level].topology->domains; ++i) consider(Domain{*level, i});
  return sites;
}

/// Those that need nobody's GPUs first. Then a rigid job takes the fullest, and an elastic one the emptiest.
void rank(const Board& board, const Job& job, std::vector<Site>& sites) {
  if (sites.size() < 2) return;
  const std::int64_t wanted = gpusAtMinimum(board.snapshot(), job);
  const bool grows = isResizable(job) || job.role == Role::inference;
  std::ranges::stable_sort(sites, {}, [&](const Site& site) {
    const std::int64_t spare = board.ledger().sites().gpus(Room::spare, site);
    return std::pair{spare < wanted, grows || spare < wanted ? -spare : spare};
  });
}

bool fitsVacantSite(Board& board, Replicas minimum, const Site& site) {
  Ledger& vacant = board.vacant();
  std::vector<NodeId> nodes;
  for (const ReplicaRef& ref : minimum) {
    Request request = board.requestAt(ref, site);
    request.confinement->accounts = nullptr;
    const auto node = chooseNode(board.snapshot(), vacant, request, {1, nodes, nodes.size() - 1});
    if (!node) break;
    vacant.commit(request.shape, nodes.emplace_back(*node), 1);
  }
  for (std::size_t i = 0; i < nodes.size(); ++i) vacant.commit(board.shapeOf(minimum[i]), nodes[i], -1);
  return nodes.size() == minimum.size();
}

/// Whether the gang could never fit on one type, even if every GPU were free.
bool mustSpanTypes(Board& board, JobId id) {
  const Job& job = board.snapshot().jobs[id];
  if (board.snapshot().gpuTypes.size() == 1 || !keepsToOneType(job)) return false;
  std::optional<bool>& known = board.spansTypes()[id];
  if (known) return *known;
  std::vector<ReplicaRef> minimum;
  board.inPlacingOrder(id, [&](TaskRef task) {
    for (ReplicaRef ref{task, 0}; ref.index < board.minimum(task); ++ref.index) minimum.push_back(ref);
  });
  known = minimum.size() > 1;
  for (const GpuTypeId type : board.snapshot().gpuTypes.ids()) {
    if (!*known) break;
    const auto sites =
        sitesWith(board.vacant(), board.snapshot(), job, type, gpusAtMinimum(board.snapshot(), job));
    known =
        std::ranges::none_of(sites, [&](const Site& site) { return fitsVacantSite(board, minimum, site); });
  }
  return *known;
}

bool seatAt(Board& board, JobId id, const Site& site, const std::function<bool()>& seat) {
  const Job& job = board.snapshot().jobs[id];
  Trial trial{board};
  board.confine(id, site);
  if (!trial.keepIf(seat())) return false;
  if (!keepsToOneType(job)) board.confine(id, {std::nullopt, site.domain});
  if (!keepsToOneType(job) || site.type || board.snapshot().gpuTypes.size() == 1) return true;
  // A gang that spans types runs at the pace of the slowest, so it grows on that one.
  std::optional<GpuTypeId> slowest;
  board.forEachSeat(id, [&](ReplicaRef ref) {
    if (board.at(ref).granted() && board.gpusOf(ref) > 0)
      slowest = slowerType(job, slowest, board.snapshot().nodes[board.at(ref).node].gpuType);
  });
  board.confine(id, {slowest, site.domain});
  return true;
}

}  // namespace

std::vector<GpuTypeId> typesFor(const Board& board, Replicas unit) {
  const Snapshot& snapshot = board.snapshot();
  const ReplicaRef largest = largestOf(board, unit);
  const Job& job = snapshot.jobs[largest.job];
  if (snapshot.gpuTypes.size() == 1 || job.role != Role::training || board.gpusOf(largest) == 0) return {};
  const Request request = board.requestAt(largest, {});
  const auto chosen = board.state(largest.job).type;
  // If nothing else speaks for a type, the one on which the pods pack best.
  const auto packed =
      chosen ? std::nullopt : chooseNode(snapshot, board.ledger(), request, {static_cast<int>(unit.size())});
  const GpuTypeId tieBreak = packed ? snapshot.nodes[*packed].gpuType : GpuTypeId{};
  std::vector<std::tuple<bool, int, bool, double, bool, GpuTypeId>> ranked;
  for (const GpuTypeId type : snapshot.gpuTypes.ids()) {
    const Ledger::Outlook& outlook = board.ledger().outlook(request.shape, type);
    if (outlook.largestNodeGpus < board.gpusOf(largest) || request.confinement->faultOf(snapshot, type))
      continue;
    const double speed = job.forecast.byType.empty() ? 0 : job.forecast.at(smallestSize(job, type)).speed();
    ranked.emplace_back(type != chosen, -outlook.bestPreference, snapshot.gpuTypes[type].shares > 1, -speed,
                        type != tieBreak, type);
  }
  std::ranges::sort(ranked);
  std::vector<GpuTypeId> types;
  for (const auto& entry : ranked) types.push_back(std::get<GpuTypeId>(entry));
  return types;
}

bool seatOnType(Board& board, JobId id, std::optional<GpuTypeId> type, std::int64_t gpus,
                const std::function<bool()>& seat) {
  const Job& job = board.snapshot().jobs[id];
  std::vector<Site> sites{{type, board.site(id).domain}};
  if (!sites.front().domain) {
    sites = sitesWith(board.ledger(), board.snapshot(), job, type, gpus - board.lenders().gpus());
    rank(board, job, sites);
  }
  return std::ranges::any_of(sites, [&](const Site& site) { return seatAt(board, id, site, seat); });
}

bool seatAtSomeSite(Board& board, Replicas unit, std::int64_t gpus, const std::function<bool()>& seat) {
  const JobId id = unit.front().job;
  if (board.site(id).type) {
    if (seatOnType(board, id, board.site(id).type, 0, seat)) return true;
    return mustSpanTypes(board, id) && seatOnType(board, id, std::nullopt, gpus, seat);
  }
  const std::vector<GpuTypeId> types = typesFor(board, unit);
  if (std::ranges::any_of(types, [&](GpuTypeId type) { return seatOnType(board, id, type, gpus, seat); }))
    return true;
  return (types.empty() || mustSpanTypes(board, id)) && seatOnType(board, id, std::nullopt, gpus, seat);
}

void confineToRoomiest(Board& board, Replicas unit) {
  const JobId id = unit.front().job;
  const Job& job = board.snapshot().jobs[id];
  if (board.site(id) != Site{}) return;
  std::vector<Site> sites;
  const auto add = [&](std::optional<GpuTypeId> type) {
    std::ranges::copy(sitesWith(board.ledger(), board.snapshot(), job, type, 0), std::back_inserter(sites));
  };
  if (unit.size() > 1 && !mustSpanTypes(board, id)) std::ranges::for_each(typesFor(board, unit), add);
  if (sites.empty()) add(std::nullopt);
  // The room in a domain that the pods may not use is no room.
  const Request request = board.requestAt(largestOf(board, unit), {});
  std::map<Site, std::int64_t> room;
  for (const NodeId node : board.ledger().nodes()) {
    if (sites.size() < 2) break;
    if (board.ledger().barrier(request, node)) continue;
    Site site;
    if (sites.front().type) site.type = board.snapshot().nodes[node].gpuType;
    if (job.site.required) site.domain = domainOf(board.snapshot(), *job.site.required, node);
    room[site] += std::max<std::int64_t>(board.ledger().room(node, Room::free).gpus, 0);
  }
  const auto roomAt = [&](const Site& site) { return room.contains(site) ? room.at(site) : -1; };
  if (!sites.empty()) board.confine(id, std::ranges::max(sites, {}, roomAt));
}

}  // namespace ebb::optimizer
