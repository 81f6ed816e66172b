#pragma once

#include "optimizer/forecast/learning/tracker.h"

// A job that looks short, or seems to scale well, goes first. So what it says of itself holds only until it
// is seen to be false.
namespace ebb::optimizer {

/// `spec`, less the claims that the job has contradicted or outlived. `own` is what it has measured itself.
TrainingSpec credibleClaims(TrainingSpec spec, const Tracker& tracker, const Profile& own);

/// The spec must have `stepSeconds`.
bool contradictsStepSeconds(const TrainingSpec& spec, const Profile& own);

Seconds timeRun(const Tracker& tracker);
/// The steps that the job's time at each size would have made.
double stepsRun(const TrainingSpec& spec, const Tracker& tracker, const SpeedCurve& curve);

/// Whether a job that does not report has run for far longer than the `steps` that it has left take.
bool outlives(double steps, const TrainingSpec& spec, const Tracker& tracker, const SpeedCurve& curve);

}  // namespace ebb::optimizer
