#include "sandbox/pod.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

namespace ebb::sandbox {
namespace {

/// The API server has checked every quantity, and given it a canonical spelling.
Amounts readAmounts(k8s::JsonView list) {
  static const std::map<std::string, long double> units{
      {"n", 1e-9L},   {"u", 1e-6L},   {"m", 1e-3L},   {"", 1},       {"k", 1e3L},    {"M", 1e6L},
      {"G", 1e9L},    {"T", 1e12L},   {"P", 1e15L},   {"E", 1e18L},  {"Ki", 0x1p10}, {"Mi", 0x1p20},
      {"Gi", 0x1p30}, {"Ti", 0x1p40}, {"Pi", 0x1p50}, {"Ei", 0x1p60}};
  Amounts amounts;
  for (const auto& [name, quantity] : list.members()) {
    const std::string spelled = quantity.string();
    char* suffix = nullptr;
    long double value = std::strtold(spelled.c_str(), &suffix) * (name == "cpu" ? 1000 : 1);
    value *= units.at(suffix);
    amounts[std::string{name}] = static_cast<std::int64_t>(std::min(std::ceil(value - 1e-9L), 0x1p56L));
  }
  return amounts;
}

Amounts operator+(Amounts sum, const Amounts& more) {
  for (const auto& [name, amount] : more) sum[name] += amount;
  return sum;
}

Amounts largest(Amounts most, const Amounts& other) {
  for (const auto& [name, amount] : other) most[name] = std::max(most[name], amount);
  return most;
}

Amounts readRequests(k8s::JsonView spec) {
  const auto requestsOf = [](k8s::JsonView holder) { return readAmounts(holder["resources"]["requests"]); };
  Amounts running;
  Amounts starting;
  for (const auto init : spec["initContainers"].items()) {
    starting = largest(starting, running + requestsOf(init));
    if (init["restartPolicy"].text() == "Always") running = running + requestsOf(init);
  }
  for (const auto container : spec["containers"].items()) running = running + requestsOf(container);
  Amounts requests = largest(running, starting);
  for (const auto& [name, amount] : requestsOf(spec)) requests[name] = amount;
  return requests + readAmounts(spec["overhead"]) + Amounts{{"pods", 1}};
}

}  // namespace

Pod Pod::read(k8s::JsonView object) {
  const auto spec = object["spec"];
  Pod pod{.meta = k8s::ObjectMeta::read(object["metadata"]),
          .node = spec["nodeName"].string(),
          .phase = object["status"]["phase"].string(),
          .restartPolicy = spec["restartPolicy"].string(),
          .deletionGrace =
              std::chrono::seconds{object["metadata"]["deletionGracePeriodSeconds"].integer().value_or(0)},
          .nodeSelector = k8s::readStringMap(spec["nodeSelector"]),
          .requests = readRequests(spec),
          .json = object.dump()};
  // What a claim provides is not the node's to offer.
  for (const auto mapping : object["status"]["extendedResourceClaimStatus"]["requestMappings"].items())
    pod.requests.erase(mapping["resourceName"].string());
  for (const bool init : {true, false}) {
    for (const auto container : spec[init ? "initContainers" : "containers"].items()) {
      pod.images.push_back({container["name"].string(), container["image"].string(), init,
                            init && container["restartPolicy"].text() == "Always"});
    }
  }
  return pod;
}

Node Node::read(k8s::JsonView object) {
  Node node{.meta = k8s::ObjectMeta::read(object["metadata"]),
            .allocatable = readAmounts(object["status"]["allocatable"])};
  for (const auto condition : object["status"]["conditions"].items()) {
    if (condition["type"].text() == "Ready") node.alive = condition["status"].text() != "Unknown";
  }
  return node;
}

}  // namespace ebb::sandbox
