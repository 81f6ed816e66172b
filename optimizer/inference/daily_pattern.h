#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "optimizer/model/units.h"

namespace ebb::optimizer {

/// How much a quantity usually rises at each time of day. Rises are kept, and not levels, so that a day that
/// is quieter than the last is not served as if it were as busy.
class DailyPattern {
 public:
  static constexpr Seconds slotLength{300};
  static constexpr std::size_t slots = 288;
  /// By slot from midnight UTC, how far its peak is above that of the slot before. Empty until one is known.
  using Rises = std::vector<std::optional<double>>;

  /// `rises` is empty or has `slots` entries.
  explicit DailyPattern(Rises rises = {}) : rises_{std::move(rises)} {}

  void record(double value, Time now);
  /// The most that the quantity, which is now `value`, is expected to be within the time `ahead`.
  double peakWithin(double value, Seconds ahead, Time now) const;
  /// When time alone may next change that.
  static Time nextChange(Seconds ahead, Time now);
  const Rises& rises() const { return rises_; }

 private:
  double riseIn(std::int64_t slot) const;

  Rises rises_;
  /// That of the last record, counted from the epoch.
  std::optional<std::int64_t> slot_;
  double peak_ = 0;
  std::optional<double> peakBefore_;
};

}  // namespace ebb::optimizer
