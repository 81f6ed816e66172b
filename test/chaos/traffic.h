#pragma once

#include <random>

#include "test/chaos/checker.h"
#include "test/fixture/scenario.h"

namespace ebb::test {

/// An endless Indexed Job that gains from every GPU, up to 4. A step takes 8.4 s on one.
Workload elasticJob(const std::string& name);

/// Keeps a small cluster so busy that a scheduler always has something to bind, resize, lend or take back:
/// short jobs of several kinds come and go beside endless ones, and inference sleeps and wakes. Every job
/// fits once inference sleeps.
class Traffic {
 public:
  /// The settings under which ebb answers it within seconds.
  static const char* const settings;

  /// Adds the nodes and the endless workloads. Both must outlive it.
  Traffic(Scenario& scenario, const Checker& checker, unsigned seed, bool claims);

  /// Makes the next change if one is due. The API server may be away.
  void step();
  /// Puts all inference to sleep.
  void rest();
  /// The next change is a pod called "bare-N", which runs for a second.
  void orderBarePod() { barePodOrdered_ = true; }
  /// Deletes such a pod and makes one of the same name, but with other needs. From any thread.
  bool recreate(const std::string& name) const;
  /// A node of one GPU that only the job "roamer" can use.
  bool addRemoteNode(const std::string& name) const;

 private:
  int between(int low, int high) { return std::uniform_int_distribution{low, high}(random_); }
  Workload nextJob();
  void submit();
  void setState(const std::string& app, const std::string& state);
  Workload adapted(const Workload& workload) const;
  bool apply(const Workload& workload) const;

  Scenario& scenario_;
  const Checker& checker_;
  std::mt19937 random_;
  bool claims_;
  Clock::time_point due_;
  int made_ = 0;
  bool barePodOrdered_ = false;
  std::map<std::string, bool> asleep_;
};

}  // namespace ebb::test
