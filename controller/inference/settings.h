#pragma once

#include <string>
#include <vector>

#include "controller/config/section.h"
#include "k8s/cluster_config.h"
#include "optimizer/inference/rules.h"

namespace ebb::controller {

/// PromQL for one kind of server. Each gives series labelled by `namespace` and `pod`, and may be empty.
struct ActivityQueries {
  /// A counter of requests.
  std::string requests;
  /// Above 0 while the pod is working, and 1 or more when it is fully busy.
  std::string load;
  /// How many requests are waiting.
  std::string queue;
};

struct PrometheusSettings {
  /// The URL, token and TLS files. Without a `server`, states come from annotations alone.
  k8s::ClusterConfig endpoint;
  optimizer::Seconds interval{2};
  optimizer::Seconds timeout{5};
  std::vector<ActivityQueries> queries;
  /// PromQL for the requests that wait for a whole service, labelled by `namespace` and its owner's `name`.
  std::string demand;
};

struct InferenceSettings {
  optimizer::SharingRules rules;
  /// For `PlannerOptions::headroom`.
  int headroom = 0;
  PrometheusSettings prometheus;
};

/// Reads the `inference:` section of the settings file.
void readInferenceSettings(const Section& section, InferenceSettings& settings);

}  // namespace ebb::controller
