#pragma once

#include <algorithm>
#include <optional>

#include "optimizer/inference/rules.h"

namespace ebb::optimizer {

struct SavedHold {
  Time started;
  Seconds length{0};
  /// Unset while what it holds is in use, since it then moves on all the time.
  std::optional<Time> end;

  bool operator==(const SavedHold&) const = default;
};

/// Keeps what was taken back from training until it has been quiet for a while. Taking it back again within
/// the longest hold time of its release doubles that while.
class Hold {
 public:
  Hold() = default;
  /// Whatever was saved, it is no longer than one that began now could be.
  Hold(const SavedHold& saved, Time now, const SharingRules& rules)
      : length_{std::min(saved.length, rules.maxHoldTime)},
        started_{std::min(saved.started, now)},
        end_{std::min(saved.end.value_or(Time::max()), now + length_)} {}

  /// Nothing once it has no more effect.
  std::optional<SavedHold> saved(bool inUse, Time now, const SharingRules& rules) const {
    if (length_ == Seconds{0} || forgotten(now, rules)) return std::nullopt;
    return SavedHold{started_, length_, inUse && active(now) ? std::nullopt : std::optional{end_}};
  }

  void start(Time now, const SharingRules& rules) {
    if (active(now)) return;
    const bool repeat = length_ > Seconds{0} && !forgotten(now, rules);
    length_ = std::min(repeat ? 2 * length_ : rules.holdTime, rules.maxHoldTime);
    started_ = now;
    end_ = now + length_;
  }

  /// It has been in use ever since `since`, so the quiet time starts anew.
  void prolong(Time since, Time now) {
    if (active(since)) end_ = now + length_;
  }

  /// Ends it early. A repeat still doubles.
  void release(Time now) { end_ = std::min(end_, now); }

  /// It would have ended, had it never been prolonged.
  bool served(Time now) const { return now >= started_ + length_; }
  bool active(Time now) const { return now < end_; }
  bool forgotten(Time now, const SharingRules& rules) const { return now >= end_ + rules.maxHoldTime; }
  Time started() const { return started_; }
  Time end() const { return end_; }

 private:
  Seconds length_{0};
  Time started_;
  Time end_;
};

}  // namespace ebb::optimizer
