#include "optimizer/planner/policy/type_market.h"

#include <algorithm>
#include <bit>

namespace ebb::optimizer {
namespace {

using Bids = std::map<TypeMarket::Bid, std::int64_t>;

/// A lower rank's loss counts only so far that idle GPUs of an equal type come first.
constexpr double lossOfLowerRank = 1e-9;

/// Bids within 2% of each other are one entry, which keeps a market of any size small.
TypeMarket::Bid rounded(TypeMarket::Bid bid) {
  constexpr std::uint64_t signExponentAndSixBits = ~std::uint64_t{0} << 46;
  return {bid.rank, std::bit_cast<double>(std::bit_cast<std::uint64_t>(bid.value) & signExponentAndSixBits)};
}

/// Takes up to `gpus` off the entry, and returns how many.
std::int64_t take(Bids& bids, Bids::iterator entry, std::int64_t gpus) {
  if (entry == bids.end()) return 0;
  gpus = std::min(gpus, entry->second);
  if ((entry->second -= gpus) == 0) bids.erase(entry);
  return gpus;
}

}  // namespace

void TypeMarket::supply(std::int64_t gpus) {
  idle_ += gpus;
  settle();
}

void TypeMarket::add(Bid bid, std::int64_t gpus) {
  bid = rounded(bid);
  if (idle_ == 0 && !won_.empty() && bid <= won_.begin()->first) {
    lost_[bid] += gpus;
    return;
  }
  won_[bid] += gpus;
  supply(-gpus);
}

void TypeMarket::withdraw(Bid bid, std::int64_t gpus) {
  bid = rounded(bid);
  gpus -= take(lost_, lost_.find(bid), gpus);
  if (gpus > 0) supply(take(won_, won_.find(bid), gpus));
}

void TypeMarket::settle() {
  while (idle_ < 0 && !won_.empty()) {
    const Bid bid = won_.begin()->first;
    const std::int64_t gpus = take(won_, won_.begin(), -idle_);
    lost_[bid] += gpus;
    idle_ += gpus;
  }
  while (idle_ > 0 && !lost_.empty()) {
    const Bid bid = lost_.rbegin()->first;
    const std::int64_t gpus = take(lost_, std::prev(lost_.end()), idle_);
    won_[bid] += gpus;
    idle_ -= gpus;
  }
}

double TypeMarket::cost(std::int64_t gpus, std::int64_t rank) const {
  double total = 0;
  gpus -= idle_;
  for (auto entry = won_.begin(); gpus > 0; ++entry) {
    if (entry == won_.end() || entry->first.rank > rank) return priceless;
    const auto& [bid, count] = *entry;
    const double each = bid.rank == rank ? bid.value : lossOfLowerRank;
    total += each * static_cast<double>(std::min(gpus, count));
    gpus -= count;
  }
  return total;
}

}  // namespace ebb::optimizer
