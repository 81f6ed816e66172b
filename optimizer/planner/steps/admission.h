#pragma once

#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <vector>

#include "optimizer/planner/policy/queue.h"
#include "optimizer/planner/reclaim/unit.h"

namespace ebb::optimizer {

/// Seats minimums, turn by turn: gangs that have lost a member first, then by urgency. A job that does not
/// fit claims what it is entitled to. Failing that it blocks nothing behind it, except that the first large
/// one reserves nodes. One that only its team's share holds back comes again in a later turn.
class Admission {
 public:
  /// `order` is the queue's. All must outlive it.
  Admission(Board& board, Shares& shares, const Entitlement& entitlement, Appraisals& appraisals,
            std::span<const JobId> order);

  void admit(const Turn& turn);

 private:
  /// Units that ask for the same fail in the same way, until somebody gives up seats.
  using Demand = std::tuple<std::vector<ShapeId>, bool, bool, bool, bool, Site, std::optional<LevelId>,
                            std::vector<GpuTypeId>>;
  struct Failure {
    /// Not all the seats that might be claimed would do.
    bool hopeless = false;
    /// Unset stands for any team that has no rights as one.
    std::set<std::optional<TeamId>> claimedFor;
    std::optional<Wait> wait;
  };

  Demand demandOf(const Unit& unit) const;
  void admitJob(JobId job, bool lastTurn);
  std::optional<Wait> admitUnit(const Unit& unit);
  bool claim(const Unit& unit, Failure& failure);
  bool claimType(const Unit& unit, GpuTypeId type);
  void requeue(const std::vector<Victim>& victims, int priority);
  std::optional<std::vector<Victim>> pack(const Unit& unit);
  Wait waitForRoom(const Unit& unit);
  void settleIncomplete(JobId job);
  void forgetFailures();

  Board& board_;
  Shares& shares_;
  const Entitlement& entitlement_;
  Appraisals& appraisals_;
  std::span<const JobId> order_;
  /// By job: it has been told why it waits.
  Table<JobId, char> refused_;
  /// Of each team, the first job that is put off to a later turn. Those behind it reserve nothing against it.
  std::map<TeamId, JobId> putOff_;
  std::vector<JobId> queue_;
  std::map<Demand, Failure> failed_;
  std::size_t claims_ = 0;
  std::optional<RoomWithout> afterClaims_;
  std::optional<RoomWithout> afterEndings_;
};

}  // namespace ebb::optimizer
