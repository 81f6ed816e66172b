#pragma once

#include <string>
#include <vector>

#include "controller/prometheus/client.h"
#include "optimizer/inference/rules.h"

namespace ebb::controller {

/// PromQL for one kind of server. Each gives series labelled by `namespace` and `pod`, and may be empty.
struct ActivityQueries {
  /// A counter of requests.
  std::string requests;
  /// Above 0 while the pod is working, and `fullLoad` or more when it is fully busy.
  std::string load;
  /// How many requests are waiting.
  std::string queue;
  double fullLoad = 1;
};

struct InferenceSettings {
  InferenceSettings();

  optimizer::SharingRules rules;
  /// For `PlannerOptions::headroom`.
  int headroom = 0;
  /// From the file's own `prometheus:` section. Without it, states come from annotations alone.
  PrometheusSettings prometheus;
  optimizer::Seconds pollInterval{2};
  std::vector<ActivityQueries> queries;
  /// PromQL for the requests that wait for a whole service, labelled by `namespace` and its owner's `name`.
  std::string demandQuery;
};

/// Reads the `inference:` section of the settings file.
void readInferenceSettings(const Section& section, InferenceSettings& settings);

}  // namespace ebb::controller
