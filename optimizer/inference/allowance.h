#pragma once

#include <span>
#include <vector>

#include "optimizer/inference/rules.h"
#include "optimizer/model/snapshot.h"

// Priced one by one, replicas in regular use are either all worth keeping, and inference spreads over every
// node, or none is, and it is squeezed until most requests wait. So they share one allowance of waiting. As
// many count as cold as keep the mean wait of a wake-up within it, and the rest are kept warm. The allowance
// grows with what a GPU is worth to training.
namespace ebb::optimizer {

/// One service's replicas that are in regular use. Rates are wake-ups a second.
struct RegularUse {
  Seconds coldStart{0};
  std::vector<double> rates;
  /// How many of them are lent.
  int lent = 0;
  /// The rates of those that sleep and could be lent, with their positions in `Lending::wakeRates`.
  std::vector<std::pair<double, std::size_t>> sleepers;
};

/// Lowers the wake rates of the sleepers that add least to the wait, as many as the allowance has room for.
void spendAllowance(std::span<const std::pair<RegularUse, Lending*>> services, const Snapshot& snapshot,
                    const SharingRules& rules);

}  // namespace ebb::optimizer
