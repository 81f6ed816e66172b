#pragma once

#include <cstdint>
#include <limits>
#include <map>

namespace ebb::optimizer {

/// An auction of the GPUs of one type, by count alone. It says what more of them would cost those who have
/// them.
class TypeMarket {
 public:
  static constexpr double priceless = std::numeric_limits<double>::infinity();

  /// For one GPU. Any bid of a higher rank beats one of a lower.
  struct Bid {
    std::int64_t rank = 0;
    double value = 0;
    auto operator<=>(const Bid&) const = default;
  };

  void supply(std::int64_t gpus);
  void add(Bid bid, std::int64_t gpus);
  /// Of bids that were added.
  void withdraw(Bid bid, std::int64_t gpus);

  std::int64_t idle() const { return idle_; }
  /// What the cheapest `gpus` are worth to the bidders who would lose them to one of this rank.
  double cost(std::int64_t gpus, std::int64_t rank) const;

 private:
  void settle();

  std::int64_t idle_ = 0;
  std::map<Bid, std::int64_t> won_;
  std::map<Bid, std::int64_t> lost_;
};

}  // namespace ebb::optimizer
