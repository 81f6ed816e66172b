#pragma once

#include "simulator/simulation.h"
#include "test/support/paths.h"

namespace ebb::test {

/// Files for the application "toy", whose times can be worked out by hand. A sample takes 0.01 s, leaving a
/// node adds 0.1 s to a step, and a job is two epochs of 500 steps at batch 100, or of 400 at batch 200.
class ToyFiles {
 public:
  /// `jobs` are rows of name,time,application,num_replicas,batch_size.
  explicit ToyFiles(std::string_view jobs) {
    folder.write("jobs.csv", fmt::format("name,time,application,num_replicas,batch_size\n{}", jobs));
    std::string placements = "placement,local_bsz,step_time,sync_time\n";
    for (const int placement : {1, 2, 3, 4, 11, 44}) {
      const double sync = placement > 10 ? 0.1 : 0;
      for (const int local : {10, 100}) {
        placements += fmt::format("{},{},{},{}\n", placement, local, local * 0.01 + sync, sync);
      }
    }
    folder.write("profiles/toy/placements.csv", placements);
    const std::string header = "progress,iteration,grad_sqr,grad_var\n";
    folder.write("profiles/toy/validation-100.csv", header + "500,500,3,2\n1000,1000,3,2\n");
    folder.write("profiles/toy/validation-200.csv", header + "501,400,3,2\n1001,800,3,2\n");
  }

  Result<simulator::Trace> read() const {
    return simulator::readTrace({.workload = folder.path("jobs.csv"), .profiles = folder.path("profiles")});
  }

  Result<simulator::Outcome> run(std::string_view policy, const simulator::Settings& settings) const {
    return simulate(read().value(), settings, simulator::findPolicy(policy).value());
  }

  ScratchFolder folder;
};

}  // namespace ebb::test
