#include "optimizer/inference/daily_pattern.h"

#include <algorithm>
#include <cmath>

namespace ebb::optimizer {
namespace {

/// The weight of the latest day. A rise that does not repeat soon fades.
constexpr double dayGain = 0.4;

std::int64_t slotOf(Time time) {
  return static_cast<std::int64_t>(std::floor(time.time_since_epoch() / DailyPattern::slotLength));
}

std::size_t placeInDay(std::int64_t slot) { return static_cast<std::size_t>(slot) % DailyPattern::slots; }

}  // namespace

void DailyPattern::record(double value, Time now) {
  const std::int64_t slot = slotOf(now);
  if (slot == slot_) {
    peak_ = std::max(peak_, value);
    return;
  }
  const bool follows = slot - 1 == slot_;
  if (follows && peakBefore_) {
    rises_.resize(slots);
    std::optional<double>& usual = rises_[placeInDay(*slot_)];
    const double rise = peak_ - *peakBefore_;
    usual = usual ? *usual + dayGain * (rise - *usual) : rise;
  }
  peakBefore_ = follows ? std::optional{peak_} : std::nullopt;
  slot_ = slot;
  peak_ = value;
}

double DailyPattern::riseIn(std::int64_t slot) const {
  return rises_.empty() ? 0 : std::max(rises_[placeInDay(slot)].value_or(0), 0.0);
}

double DailyPattern::peakWithin(double value, Seconds ahead, Time now) const {
  const std::int64_t first = slotOf(now);
  // What it has gained since the last slot is a part of this one's rise.
  const double start = std::min(value, first == slot_ ? peakBefore_.value_or(value) : value);
  double peak = std::max(value, start + riseIn(first));
  for (std::int64_t slot = first + 1; slot <= slotOf(now + ahead); ++slot) peak += riseIn(slot);
  return peak;
}

Time DailyPattern::nextChange(Seconds ahead, Time now) {
  const auto nextSlot = [](Time time) { return Time{static_cast<double>(slotOf(time) + 1) * slotLength}; };
  return std::min(nextSlot(now), nextSlot(now + ahead) - ahead);
}

}  // namespace ebb::optimizer
