#include "bench/mixed/loads.h"

#include <algorithm>
#include <cmath>

#include "simulator/trace/demand.h"

namespace ebb::bench {

using namespace simulator;

Settings mixedSettings(bool tuneBatch) {
  struct Costs {
    const char* application;
    double restart;
    double coldStart;
  };
  Settings settings{.cluster = {.nodes = 16, .gpusPerNode = 4, .inferenceNodes = 8}, .tuneBatch = tuneBatch};
  for (const auto& [application, restart, coldStart] : {Costs{"bert", 103, 8},
                                                        {"cifar10", 24, 6},
                                                        {"deepspeech2", 18, 4},
                                                        {"imagenet", 35, 6},
                                                        {"ncf", 25, 4},
                                                        {"yolov3", 26, 6}}) {
    settings.restart.named[application] = Seconds{restart};
    settings.coldStart.named[application] = Seconds{coldStart};
  }
  return settings;
}

Settings demandSettings(std::size_t services, Scaling scaling) {
  Settings settings{.coldStart = {Seconds{90}}, .scaling = scaling};
  const int nodes = (static_cast<int>(services) * declaredReplicas(settings.replicasAtPeak) + 3) / 4;
  settings.cluster = {.nodes = nodes, .gpusPerNode = 4, .inferenceNodes = nodes};
  return settings;
}

Result<Trace> readMixedTrace(const std::string& traces) {
  return readTrace(
      {.workload = traces + "/deepboot/mixed-small.csv", .profiles = traces + "/pollux/profiles"});
}

Trace multiplied(Trace trace, int times, int splits) {
  const auto services = std::exchange(trace.services, {});
  const auto requests = std::exchange(trace.requests, {});
  for (int split = 0; split < splits; ++split) {
    for (const ServiceSpec& service : services) {
      trace.services.push_back({fmt::format("{}-{}", service.name, split), service.application});
    }
  }
  const double span = requests.back().at.count() + 1;
  std::size_t dealt = 0;
  for (int copy = 0; copy < times; ++copy) {
    for (RequestSpec request : requests) {
      request.at = Seconds{std::fmod(request.at.count() + span * copy / times, span)};
      request.service += services.size() * (dealt++ % static_cast<std::size_t>(splits));
      trace.requests.push_back(request);
    }
  }
  std::ranges::stable_sort(trace.requests, {}, &RequestSpec::at);
  return trace;
}

}  // namespace ebb::bench
