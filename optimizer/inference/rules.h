#pragma once

#include "optimizer/model/units.h"

namespace ebb::optimizer {

/// When inference sleeps, how long it is left alone, and when it wants replicas back.
struct SharingRules {
  /// Protect time is `min(protectTime + protectTimePerHit × hits, maxProtectTime)`.
  Seconds protectTime{30};
  Seconds protectTimePerHit{15};
  Seconds maxProtectTime{120};
  /// Activity that was measured longer ago than this is stale.
  Seconds staleAfter{60};
  /// How long a replica keeps its state without activity data.
  Seconds gracePeriod{120};

  /// How long what was taken back from training must be quiet before training may have it again. Each repeat
  /// doubles it.
  Seconds holdTime{120};
  Seconds maxHoldTime{960};

  /// A lent replica returns while the ready ones are busy for more than this share of `loadWindow`.
  double loadThreshold = 0.7;
  Seconds loadWindow{10};
  /// How many waiting requests call for one more replica.
  double queuePerReplica = 4;
  /// How long after a service last changed size a lent replica may return to a GPU that nobody is using.
  Seconds refillAfter{300};

  /// How long a new replica takes to become ready, until that has been seen.
  Seconds coldStart{30};
  /// How many seconds of a training job's time one second of a cold start is worth.
  double coldStartWeight = 4;
  /// How long before an autoscaler's daily scale-up training leaves the GPUs that it will need.
  Seconds clearAhead{120};
};

}  // namespace ebb::optimizer
