#pragma once

#include "test/fixture/scenario.h"

// Step times by worker count. The first two are derived from the measurements of Qiao et al., "Pollux"
// (OSDI 2021), on nodes of four GPUs.
namespace ebb::test {

/// ImageNet at batch 1600.
constexpr auto scalesWell = "1=7.39,2=3.73,3=2.64,4=2.00,5=1.60,6=1.41,7=1.22,8=1.02";
/// CIFAR-10 at batch 256.
constexpr auto peaksAtFour = "1=0.187,2=0.115,3=0.083,4=0.068,5=0.174,6=0.187,7=0.167,8=0.185";
constexpr auto linear = "1=8.4,2=4.2,3=2.8,4=2.1,5=1.68,6=1.4,7=1.2,8=1.05";

/// An Indexed Job that gains from every GPU, up to 8.
inline Workload elasticJob(const std::string& name, int declared = 1) {
  return Workload::indexedJob(name, declared).trains(linear).range(1, 8);
}

/// Each of its pods holds its GPU for a moment after it is deleted, as a real one does.
inline Workload slowToStop(Workload workload) {
  return workload.annotate("sandbox.ebb.dev/stop-seconds", "0.3");
}

}  // namespace ebb::test
