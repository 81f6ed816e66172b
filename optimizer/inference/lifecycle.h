#pragma once

#include <optional>

#include "optimizer/inference/rules.h"
#include "optimizer/model/snapshot.h"

namespace ebb::optimizer {

/// One measurement of a replica, or of a service's queue.
struct Activity {
  Time at;
  /// A counter. Any change is traffic, a reset included.
  std::optional<double> requests;
  /// Above 0 while it works, and 1 when it is fully busy. Without it, a moving counter counts as 1.
  std::optional<double> load;
  double queue = 0;
  /// The time between its samples.
  Seconds interval{0};
  /// Its load is a share of its GPUs' time, and so never above 1.
  bool loadIsShare = false;

  /// Not before one sample has been missed and the next is overdue.
  Time staleAt(const SharingRules& rules) const;
};

enum class Sight {
  seen,
  /// Its data is missing or stale, so nothing more is lent.
  lost,
  /// And has been for the grace period, so what was lent returns.
  blind,
};

/// A series of measurements, which may break off.
class Feed {
 public:
  explicit Feed(Time now) : lostAt_{now} {}

  /// Without a measurement, notes that one was looked for and not found.
  void record(const std::optional<Activity>& activity, Time now, const SharingRules& rules);
  /// Nothing was to be expected before now.
  void excuse(Time now) { lostAt_ = std::max(lostAt_, now); }

  Sight sight(Time now, const SharingRules& rules) const;
  Time blindAt(const SharingRules& rules) const { return lostAt_ + rules.gracePeriod; }
  const std::optional<Activity>& last() const { return last_; }

 private:
  std::optional<Activity> last_;
  Time lostAt_;
};

/// What the cluster says of an inference pod.
struct PodFacts {
  /// What it says of itself.
  std::optional<InferenceState> stated;
  bool ready = true;
  /// An earlier run of ebb saw it fall asleep.
  bool recordedAsleep = false;
};

///            requests              idle              protect time passes
///  (new) ─────────────► RUNNING ─────────► PROTECT ──────────────────────► SLEEP
///                          ▲◄──── a hit ──────┘                              │
///                          └◄──────── requests, or no data for too long ─────┘
///
/// Only a measurement puts a replica to sleep, never the clock alone. A replica that states its own state has
/// that one, unless its traffic says that it is more awake.
class Lifecycle {
 public:
  Lifecycle(const PodFacts& facts, Time now, const SharingRules& rules);

  /// Returns how long it took to start, when it has just become ready for the first time.
  std::optional<Seconds> update(const PodFacts& facts, Time now);
  void record(const std::optional<Activity>& activity, Time now);

  InferenceState state(Time now) const;
  Sight sight(Time now) const;
  Seconds protectTime() const;
  /// It is awake because it is used, and not because it is new.
  bool inUse(Time now) const;
  /// The recent share of its time that it was busy, if that is known.
  std::optional<double> load(Time now) const;
  /// The latest measurement, while it is fresh.
  std::optional<Activity> activity(Time now) const;
  bool ready() const { return facts_.ready; }
  Time lastReadinessChange() const { return readinessChanged_; }
  /// In PROTECT, the time from which a measurement without traffic puts it to sleep.
  std::optional<Time> asleepAt() const;
  /// When it goes blind if no measurement comes.
  std::optional<Time> blindAt() const;

 private:
  bool takenAtItsWord() const { return !feed_.last() && (facts_.stated || !facts_.ready); }

  const SharingRules* rules_;
  PodFacts facts_;
  Feed feed_;
  Time readinessChanged_;
  bool everReady_;
  /// What the measurements say.
  InferenceState measured_ = InferenceState::running;
  Time idleSince_;
  double hits_ = 0;
  /// Traffic was measured since it last slept.
  bool served_ = false;
  /// It states RUNNING, and stated something else before.
  bool woke_ = false;
  double latestLoad_ = 0;
  double averageLoad_ = 0;
};

}  // namespace ebb::optimizer
