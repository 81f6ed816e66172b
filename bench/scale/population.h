#pragma once

#include <functional>
#include <string>
#include <vector>

#include "bench/scale/objects.h"

namespace ebb::bench {

/// What a generated cluster holds. Each node has 8 GPUs.
struct Mix {
  int nodes = 5'000;
  /// ebb's.
  int jobs = 2 * nodes;
  /// The share of the GPUs that training is running on. The jobs that are left over wait.
  double running = 1;
  /// Multiplies the size of every training job. With 1 they ask for about nine tenths of the GPUs.
  int demand = 1;
  /// A fifth of the nodes are a pool, and a tenth of the jobs are services that mostly sleep on it.
  bool inference = false;
  /// Jobs have selectors, affinities, topology spread and priorities.
  bool choosy = false;
  /// Another scheduler's pods bring the number of pods on a node up to this.
  int podsPerNode = 0;
  /// Nodes have four types of GPU that differ in speed, and the `networkLevels`. One job in ten requires a
  /// rack.
  bool varied = false;
};

inline const std::vector<std::string> networkLevels{"example.com/hall", "example.com/block",
                                                    "example.com/rack"};

/// A cluster that is the same for the same mix.
class Population {
 public:
  struct Member {
    App app;
    /// Of each replica. Empty for one that waits.
    std::vector<std::string> nodes;
    /// How many of a service's last replicas sleep.
    int asleep = 0;
  };

  explicit Population(const Mix& mix);

  void forEachObject(const std::function<void(Object)>& visit) const;

  /// Makes it as if ebb had resized the job to run on these nodes.
  static void resize(Member& job, std::vector<std::string> nodes);

  const Mix& mix() const { return mix_; }

  /// ebb's jobs, and then the other scheduler's Deployments.
  std::vector<Member> members;

 private:
  Mix mix_;
};

}  // namespace ebb::bench
