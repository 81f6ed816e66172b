#pragma once

#include <map>
#include <string>

#include "simulator/trace/profile.h"

namespace ebb::simulator {

struct ServiceSpec {
  /// As the workload has it: "infer-bert-1".
  std::string name;
  std::string application;
};

struct RequestSpec {
  /// A position in `Trace::services`.
  std::size_t service = 0;
  Seconds at{0};
  Seconds duration{0};
};

struct Trace {
  /// In order of submission.
  optimizer::Table<JobId, JobSpec> jobs;
  /// Every application that has a profile.
  std::vector<std::string> applications;
  /// Of the applications that the jobs use.
  std::map<std::string, Profile> profiles;
  std::vector<ServiceSpec> services;
  /// In order of arrival.
  std::vector<RequestSpec> requests;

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
