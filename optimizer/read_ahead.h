#pragma once

#include <span>
#include <vector>

#include "optimizer/round.h"

namespace ebb::optimizer {

inline std::vector<JobId> allJobs(const Snapshot& snapshot) {
  std::vector<JobId> jobs;
  jobs.reserve(snapshot.jobs.size());
  for (const JobId job : snapshot.jobs.ids()) jobs.push_back(job);
  return jobs;
}

/// What a visit reads of a job. Fetching more costs as much as waiting for it.
enum class Reach { seats, all };

/// Has the processor fetch the parts of a job. Each `depth` follows pointers in what the one before has
/// fetched.
void readAhead(const Round& round, const Seating& seating, JobId job, int depth, Reach reach);

/// The jobs of `order` that `test` takes. It is called in the order of memory, which is quicker.
template <typename Test>
std::vector<JobId> jobsThat(const Snapshot& snapshot, std::span<const JobId> order, const Test& test) {
  Table<JobId, char> taken{snapshot.jobs.size()};
  for (const JobId job : order) taken[job] = 1;
  for (const JobId job : snapshot.jobs.ids()) taken[job] = taken[job] != 0 && test(job) ? 1 : 0;
  std::vector<JobId> jobs;
  for (const JobId job : order) {
    if (taken[job] != 0) jobs.push_back(job);
  }
  return jobs;
}

/// Visits the jobs, and fetches those that come next meanwhile. Their parts are scattered in memory, and
/// waiting for each takes longer than most visits.
template <Reach reach = Reach::all, typename Visit>
void forEachReadAhead(const Round& round, const Seating& seating, std::span<const JobId> jobs,
                      const Visit& visit) {
  // A small cluster is in the cache already.
  constexpr std::size_t fewest = 256;
  constexpr int depths = 3;
  constexpr std::size_t stride = 2;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    for (int depth = 0; depth < depths && jobs.size() >= fewest; ++depth) {
      if (const std::size_t ahead = i + stride * (depths - depth); ahead < jobs.size())
        readAhead(round, seating, jobs[ahead], depth, reach);
    }
    visit(jobs[i]);
  }
}

}  // namespace ebb::optimizer
