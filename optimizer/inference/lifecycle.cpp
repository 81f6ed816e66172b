#include "optimizer/inference/lifecycle.h"

#include <algorithm>
#include <cmath>

namespace ebb::optimizer {
namespace {

/// Measurements closer than this, with the same counter, are taken for one that was read twice.
constexpr Seconds sameMeasurement{1};
/// Enough hits for the longest protect time.
constexpr double manyHits = 1e9;

}  // namespace

Time Activity::staleAt(const SharingRules& rules) const {
  return at + std::max(rules.staleAfter, 2.5 * interval);
}

void Feed::record(const std::optional<Activity>& activity, Time now, const SharingRules& rules) {
  if (!activity) {
    lostAt_ = std::min(lostAt_, now);
    return;
  }
  last_ = activity;
  // Reading the same stale value again neither starts the grace period anew nor cuts it short.
  if (activity->staleAt(rules) > now) lostAt_ = activity->staleAt(rules);
}

Sight Feed::sight(Time now, const SharingRules& rules) const {
  return last_ && now < lostAt_ ? Sight::seen : now < blindAt(rules) ? Sight::lost : Sight::blind;
}

Lifecycle::Lifecycle(const PodFacts& facts, Time now, const SharingRules& rules)
    : rules_{&rules},
      facts_{facts},
      feed_{now},
      readinessChanged_{now},
      everReady_{facts.ready},
      idleSince_{now} {
  if (!facts.ready) return;
  if (facts.recordedAsleep || facts.stated == InferenceState::sleep) {
    measured_ = InferenceState::sleep;
  } else {
    // It ran before ebb did, and nobody knows how many hits it has had.
    hits_ = manyHits;
  }
}

std::optional<Seconds> Lifecycle::update(const PodFacts& facts, Time now) {
  std::optional<Seconds> startup;
  if (facts.ready && !everReady_) startup = now - readinessChanged_;
  if (!facts.ready || !facts_.ready) {
    measured_ = InferenceState::running;
    feed_.excuse(now);
  }
  if (facts.ready != facts_.ready) readinessChanged_ = now;
  woke_ = facts.stated == InferenceState::running &&
          (woke_ || facts_.stated.value_or(InferenceState::running) != InferenceState::running);
  everReady_ = everReady_ || facts.ready;
  facts_ = facts;
  return startup;
}

void Lifecycle::record(const std::optional<Activity>& activity, Time now) {
  if (!facts_.ready) return;
  const std::optional<Activity> last = feed_.last();
  const Sight before = sight(now);
  feed_.record(activity, now, *rules_);
  if (!activity || feed_.sight(now, *rules_) != Sight::seen) return;

  // Some servers export their counter only from their first request on.
  const bool moved = last && activity->requests && last->requests.value_or(0) != *activity->requests;
  const bool working = activity->load.value_or(0) > 0 || activity->queue > 0;
  const Seconds elapsed = last ? std::max(activity->at - last->at, Seconds{0}) : Seconds{0};
  averageLoad_ += (latestLoad_ - averageLoad_) * (1 - std::exp(-elapsed / rules_->loadWindow));
  if (activity->load || moved || elapsed >= sameMeasurement) {
    latestLoad_ = std::clamp(activity->load.value_or(moved ? 1 : 0), 0.0, 1.0);
  }

  if (moved || working) {
    if (measured_ == InferenceState::protect) ++hits_;
    measured_ = working ? InferenceState::running : InferenceState::protect;
    idleSince_ = std::max(idleSince_, activity->at);
    served_ = true;
  } else if (measured_ == InferenceState::running || before == Sight::blind ||
             (measured_ == InferenceState::protect && before == Sight::lost)) {
    // Time in which nothing was seen does not count as idle.
    measured_ = InferenceState::protect;
    idleSince_ = now;
  } else if (activity->at - idleSince_ >= protectTime()) {
    measured_ = InferenceState::sleep;
    hits_ = 0;
    served_ = false;
  }
}

InferenceState Lifecycle::state(Time now) const {
  if (sight(now) == Sight::blind) return InferenceState::running;
  if (!facts_.stated) return measured_;
  return served_ ? std::min(*facts_.stated, measured_) : *facts_.stated;
}

Sight Lifecycle::sight(Time now) const {
  return takenAtItsWord() || !facts_.ready ? Sight::seen : feed_.sight(now, *rules_);
}

Seconds Lifecycle::protectTime() const {
  return std::min(rules_->protectTime + hits_ * rules_->protectTimePerHit, rules_->maxProtectTime);
}

bool Lifecycle::inUse(Time now) const {
  return facts_.ready && state(now) != InferenceState::sleep && (served_ || takenAtItsWord());
}

std::optional<double> Lifecycle::load(Time now) const {
  if (activity(now)) return averageLoad_;
  if (!facts_.ready || !takenAtItsWord()) return std::nullopt;
  // RUNNING is also what a pod says by default, which tells nothing of its load.
  if (facts_.stated == InferenceState::running) return woke_ ? std::optional{1.0} : std::nullopt;
  return 0.0;
}

std::optional<Activity> Lifecycle::activity(Time now) const {
  return facts_.ready && feed_.sight(now, *rules_) == Sight::seen ? feed_.last() : std::nullopt;
}

std::optional<Time> Lifecycle::asleepAt() const {
  return measured_ == InferenceState::protect ? std::optional{idleSince_ + protectTime()} : std::nullopt;
}

std::optional<Time> Lifecycle::blindAt() const {
  return takenAtItsWord() || !facts_.ready ? std::nullopt : std::optional{feed_.blindAt(*rules_)};
}

}  // namespace ebb::optimizer
