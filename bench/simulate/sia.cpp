#include "bench/simulate/sia.h"

#include "text/must.h"

namespace ebb::bench {

using namespace simulator;

Sia readSia(const std::string& folder) {
  constexpr int workloads = 8;
  Sia sia{.settings = {.cluster = must(readCluster(folder + "/cluster.csv")),
                       .execution = Execution::instant,
                       .restart = {.named = {{"bert", Seconds{120}},
                                             {"cifar10", Seconds{50}},
                                             {"deepspeech2", Seconds{25}},
                                             {"imagenet", Seconds{250}},
                                             {"yolov3", Seconds{80}}}},
                       .tuneBatch = true}};
  for (int number = 1; number <= workloads; ++number) {
    sia.traces.push_back(
        must(readTrace({.workload = fmt::format("{}/workloads/workload-{}.csv", folder, number),
                        .profiles = folder + "/profiles",
                        .gpuTypes = sia.settings.cluster.types})));
  }
  return sia;
}

}  // namespace ebb::bench
