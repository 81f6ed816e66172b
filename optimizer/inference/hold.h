#pragma once

#include <algorithm>

#include "optimizer/inference/rules.h"

namespace ebb::optimizer {

/// Keeps what was taken back from training until it has been quiet for a while. Taking it back again within
/// the longest hold time of its release doubles that while.
class Hold {
 public:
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
