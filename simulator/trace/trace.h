#pragma once

#include <map>
#include <string>

#include "simulator/trace/profile.h"

namespace ebb::simulator {

struct Trace {
  /// In order of submission.
  optimizer::Table<JobId, JobSpec> jobs;
  /// Every application that has a profile.
  std::vector<std::string> applications;
  /// Of the applications that the jobs use.
  std::map<std::string, Profile> profiles;

  const Profile& profileOf(JobId job) const { return profiles.at(jobs[job].application); }
};

struct TraceFiles {
  /// Empty for the built-in example.
  std::string workload;
  /// A folder for each application. Empty for the example's.
  std::string profiles;
  /// Empty for applications.csv among the profiles, or else the built-in one.
  std::string applications;
};

/// Reads the workload, and the profiles that it uses.
Result<Trace> readTrace(const TraceFiles& files);

}  // namespace ebb::simulator
