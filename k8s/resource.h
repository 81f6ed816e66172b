#pragma once

#include <string>
#include <string_view>

namespace ebb::k8s {

/// A kind of object, and where the API server keeps it.
struct Resource {
  std::string apiVersion;  ///< "v1", "batch/v1"
  std::string kind;
  std::string plural;
  bool namespaced = true;
  /// A cluster that does not serve it, or does not let ebb read it, is taken to have none.
  bool optional = false;

  /// The path of a collection, an object or its subresource, escaped. No namespace means all of them.
  std::string path(std::string_view ns = "", std::string_view name = "",
                   std::string_view subresource = "") const;

  bool operator==(const Resource&) const = default;
};

/// "/api/v1" or "/apis/GROUP/VERSION".
std::string apiPath(std::string_view apiVersion);

/// Percent-encodes a path segment or a query value.
std::string escapeUrl(std::string_view text);

namespace resources {
extern const Resource pods, nodes, namespaces, events, persistentVolumeClaims, persistentVolumes;
extern const Resource jobs, cronJobs, deployments, replicaSets, statefulSets;
extern const Resource podDisruptionBudgets, horizontalPodAutoscalers, priorityClasses, storageClasses, leases;
extern const Resource csiNodes, csiDrivers, csiStorageCapacities, resourceQuotas, runtimeClasses;
}  // namespace resources

}  // namespace ebb::k8s
