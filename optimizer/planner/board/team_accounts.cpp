#include "optimizer/planner/board/team_accounts.h"

#include <algorithm>
#include <cmath>
#include <string_view>
#include <unordered_map>

namespace ebb::optimizer {
namespace {

/// Adds to an account, and takes what it then holds for good above its guarantee out of `unguaranteed`.
template <typename Account>
void add(Account& account, std::int64_t gpus, bool firm, std::int64_t& unguaranteed) {
  account.gpus += gpus;
  if (!firm) return;
  unguaranteed += std::max<std::int64_t>(account.firm - account.guaranteed, 0);
  account.firm += gpus;
  unguaranteed -= std::max<std::int64_t>(account.firm - account.guaranteed, 0);
}

/// The most that the account may hold for good.
template <typename Account>
std::int64_t firmRoom(const Account& account, std::int64_t unguaranteed) {
  return std::max(account.firm, account.guaranteed) + std::max<std::int64_t>(unguaranteed, 0);
}

/// Guarantees that add up to more than there is are scaled down.
std::int64_t scaled(std::int64_t guaranteed, double promised, double gpus) {
  return promised > gpus ? static_cast<std::int64_t>(static_cast<double>(guaranteed) * gpus / promised)
                         : guaranteed;
}

}  // namespace

std::int64_t wholeGpusOf(const Snapshot& snapshot, const Node& node) {
  return node.lost || snapshot.gpuTypes[node.gpuType].shares > 1 ? 0 : node.allocatable.gpus;
}

TeamAccounts::TeamAccounts(const Snapshot& snapshot)
    : snapshot_{&snapshot},
      hasSharedGpus_{
          std::ranges::any_of(snapshot.gpuTypes, [](const GpuType& type) { return type.shares > 1; })} {
  teamOf_.reserve(snapshot.jobs.size());
  if (!snapshot.teams.empty()) {
    readTeams(snapshot);
    return;
  }
  std::unordered_map<std::string_view, TeamId> byNamespace;
  for (const Job& job : snapshot.jobs) {
    const auto [entry, isNew] = byNamespace.try_emplace(job.space);
    if (isNew) entry->second = accounts_.add({});
    teamOf_.add(entry->second);
  }
}

void TeamAccounts::readTeams(const Snapshot& snapshot) {
  double gpus = 0;
  double promised = 0;
  double weights = 0;
  for (const Node& node : snapshot.nodes) gpus += static_cast<double>(wholeGpusOf(snapshot, node));
  for (const Team& team : snapshot.teams) {
    promised += static_cast<double>(team.guaranteed);
    weights += team.weight;
  }
  const double rest = std::max(gpus - promised, 0.0);
  unguaranteed_ = std::llround(gpus);
  for (const Team& team : snapshot.teams) {
    const std::int64_t guaranteed = scaled(team.guaranteed, promised, gpus);
    unguaranteed_ -= guaranteed;
    // What scaling down has rounded away is guaranteed to nobody, too.
    const auto part = promised > gpus ? 1 : std::llround(std::ceil(rest * team.weight / weights - 1e-9));
    accounts_.add(
        {.guaranteed = guaranteed, .firmLimit = guaranteed + part, .limit = team.limit.value_or(unlimited)});
  }
  readTypeGuarantees(snapshot);
  for (const Resident& resident : snapshot.residents) {
    if (resident.team && !resident.terminating)
      charge(*resident.team, resident.node, snapshot.shapes[resident.shape].request.gpus, true);
  }
  for (const Job& job : snapshot.jobs) {
    teamOf_.add(job.team);
    if (!job.lending) continue;
    const Task& task = job.tasks.front();
    const std::int64_t each = snapshot.shapes[task.shape].request.gpus;
    for (const Replica& replica : task.replicas)
      charge(job.team, replica.node, replica.node ? each : 0, true);
    charge(job.team, std::nullopt, std::max(job.lending->declared - job.lending->count, 0) * each, true);
  }
}

void TeamAccounts::readTypeGuarantees(const Snapshot& snapshot) {
  Table<GpuTypeId, double> promised{snapshot.gpuTypes.size()};
  for (const Team& team : snapshot.teams) {
    for (const GpuTypeId type : team.guaranteedByType.ids())
      promised[type] += static_cast<double>(team.guaranteedByType[type]);
  }
  if (std::ranges::max(promised) == 0) return;
  Table<GpuTypeId, std::int64_t> gpus{promised.size()};
  for (const Node& node : snapshot.nodes) gpus[node.gpuType] += wholeGpusOf(snapshot, node);
  unguaranteedByType_ = gpus;
  for (const Team& team : snapshot.teams) {
    auto& accounts = byType_[byType_.add(Table<GpuTypeId, TypeAccount>{promised.size()})];
    for (const GpuTypeId type : team.guaranteedByType.ids()) {
      accounts[type].guaranteed =
          scaled(team.guaranteedByType[type], promised[type], static_cast<double>(gpus[type]));
      unguaranteedByType_[type] -= accounts[type].guaranteed;
    }
  }
}

bool TeamAccounts::allowsFirm(TeamId team, GpuTypeId type, std::int64_t gpus) const {
  const auto isGuaranteed = [&](const auto& accounts) { return accounts[type].guaranteed > 0; };
  return on(team, type).firm + gpus <= firmRoom(on(team, type), unguaranteedByType_[type]) ||
         std::ranges::none_of(byType_, isGuaranteed);
}

std::optional<reason::TeamFull> TeamAccounts::refusal(TeamId team, std::int64_t gpus,
                                                      std::int64_t firm) const {
  using Rule = reason::TeamFull::Rule;
  if (gpus == 0) return std::nullopt;
  const Account& account = accounts_[team];
  if (gpus > account.limit - account.gpus) return {{team, Rule::limit, account.limit}};
  if (firm > 0 && account.firmLimit != unlimited) {
    const std::int64_t most = std::min(account.firmLimit, firmRoom(account, unguaranteed_));
    if (firm > most - account.firm) return {{team, Rule::firmLimit, most}};
  }
  if (gpus > account.allowance - account.gpus) return {{team, Rule::share, account.allowance}};
  return std::nullopt;
}

void TeamAccounts::charge(TeamId team, std::optional<NodeId> node, std::int64_t gpus, bool firm) {
  if (node && (hasSharedGpus_ || guaranteesTypes())) {
    const GpuTypeId type = snapshot_->nodes[*node].gpuType;
    if (snapshot_->gpuTypes[type].shares > 1) return;
    if (guaranteesTypes()) add(byType_[team][type], gpus, firm, unguaranteedByType_[type]);
  }
  add(accounts_[team], gpus, firm, unguaranteed_);
}

}  // namespace ebb::optimizer
