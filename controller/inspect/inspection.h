#pragma once

#include <vector>

#include "controller/decide/decision.h"
#include "controller/inspect/observer.h"

namespace ebb::controller {

/// One cycle that a command runs for itself, and what it went by.
struct Inspection {
  Settings settings;
  /// They must outlive the inspection, unchanged.
  const Objects* objects = nullptr;
  Coverage coverage;
  Decision decision;
  /// Owners' statuses tell of this very cluster, and so count for more than the plan.
  bool heedsStatuses = false;
};

/// Decides as the running scheduler would, going by stored profiles and by what it has written on objects.
/// With a client, also by past runs and by the settings' Prometheus. Where nodes cannot be read, it adds
/// stand-ins for those that pods are on.
Inspection inspect(Objects& objects, const Coverage& coverage, const Settings& settings,
                   const k8s::Client* client);

/// Decides for manifests, going by the profiles among them.
Inspection inspectManifests(const Objects& objects, const Settings& settings);

/// What the learner would forecast if it had just loaded these profiles.
std::vector<optimizer::Forecast> storedForecasts(const Objects& objects, const Settings& settings, Time now,
                                                 std::span<const TrainingJob> jobs, TypeNames types);

/// The profile that a job's forecast comes from. Null if nothing has been learned.
const LearnedWorkload* profileOf(const Objects& objects, const std::string& space, const JobSource& job);

}  // namespace ebb::controller
