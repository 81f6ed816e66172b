#pragma once

#include "optimizer/planner/board/board.h"

// A replica is lent by taking its seat away, so a loan is rolled back like any other change of seats.
namespace ebb::optimizer {

/// A sleeping replica that is dearer than this is kept at training's expense. Otherwise services in steady
/// use would pass a few GPUs round among themselves, with a cold start each time.
constexpr double coldPrice = 0.05;

/// What lending the replica is expected to cost, in seconds of a job's time each second: its cold start and
/// the borrower's `restart`, as often as it would be missed. Nothing if it cannot be lent now.
std::optional<double> priceOf(const Board& board, ReplicaRef sleeper, Seconds restart);

/// Lends the replica, and the rest of its group if it has one.
void lend(Board& board, ReplicaRef sleeper);

/// Lends other services' replicas on the node, cheapest first and none dearer than `limit`, until the
/// inference replica fits there or none is left. Returns their price.
double lendForReplica(Board& board, ReplicaRef ref, NodeId node, double limit);

/// Seats a training replica on GPUs that sleeping replicas give up, the coldest first, if together they cost
/// less than `gain`. Only training that inference could take them back from may borrow.
bool borrow(Board& board, ReplicaRef ref, double gain);

/// Whether the pool would keep its headroom with one more pod of this shape.
bool leavesHeadroom(const Board& board, const Ledger& ledger, ShapeId shape);

/// Gives back the seats of lent replicas whose GPUs nobody has in the end.
void cancelUnusedLoans(const Board& board, Seating& packed, std::span<const JobId> order);

}  // namespace ebb::optimizer
