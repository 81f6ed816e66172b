#pragma once

#include <limits>
#include <optional>

#include "optimizer/model/reason.h"

namespace ebb::optimizer {

/// The GPUs that each team has been granted, and may be. With no Team declared, each namespace is one, with
/// no guarantee and no limit.
class TeamAccounts {
 public:
  static constexpr std::int64_t unlimited = std::numeric_limits<std::int64_t>::max();

  struct Account {
    std::int64_t gpus = 0;
    /// Of those, the ones that ebb could not take back.
    std::int64_t firm = 0;
    std::int64_t guaranteed = 0;
    std::int64_t firmLimit = unlimited;
    std::int64_t limit = unlimited;
    /// What it may have in the present turn.
    std::int64_t allowance = unlimited;
  };
  struct TypeAccount {
    std::int64_t gpus = 0;
    std::int64_t firm = 0;
    std::int64_t guaranteed = 0;
  };

  /// The snapshot must outlive it. Starts with other schedulers' pods, and with the whole declared count of
  /// each service that runs.
  explicit TeamAccounts(const Snapshot& snapshot);

  TeamId of(JobId job) const { return teamOf_[job]; }
  const Table<TeamId, Account>& all() const { return accounts_; }
  const Account& operator[](TeamId team) const { return accounts_[team]; }
  /// The rule, if any, against so many more GPUs, `firm` of them for good.
  std::optional<reason::TeamFull> refusal(TeamId team, std::int64_t gpus, std::int64_t firm) const;

  bool hasSharedGpus() const { return hasSharedGpus_; }
  /// Whether any team is guaranteed GPUs of a type. Only then is there an account for each type.
  bool guaranteesTypes() const { return !byType_.empty(); }
  const TypeAccount& on(TeamId team, GpuTypeId type) const { return byType_[team][type]; }
  /// Whether so many more firm GPUs would leave the other teams what they are guaranteed of the type.
  bool allowsFirm(TeamId team, GpuTypeId type, std::int64_t gpus) const;

  /// Shares of a GPU count for nothing. What has no node yet is of no type.
  void charge(TeamId team, std::optional<NodeId> node, std::int64_t gpus, bool firm);
  void allow(TeamId team, std::int64_t gpus) { accounts_[team].allowance = gpus; }

 private:
  void readTeams(const Snapshot& snapshot);
  void readTypeGuarantees(const Snapshot& snapshot);

  const Snapshot* snapshot_;
  bool hasSharedGpus_;
  Table<JobId, TeamId> teamOf_;
  Table<TeamId, Account> accounts_;
  /// The GPUs that are guaranteed to nobody, less those that firm work has taken.
  std::int64_t unguaranteed_ = unlimited;
  Table<TeamId, Table<GpuTypeId, TypeAccount>> byType_;
  Table<GpuTypeId, std::int64_t> unguaranteedByType_;
};

/// What the node adds to the GPUs that teams share.
std::int64_t wholeGpusOf(const Snapshot& snapshot, const Node& node);

}  // namespace ebb::optimizer
