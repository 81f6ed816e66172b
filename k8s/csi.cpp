#include "k8s/csi.h"

#include "k8s/quantity.h"

namespace ebb::k8s {

CsiNode CsiNode::read(JsonView node) {
  CsiNode result{.meta = ObjectMeta::read(node["metadata"])};
  for (const JsonView driver : node["spec"]["drivers"].items()) {
    if (const auto limit = driver["allocatable"]["count"].int32())
      result.attachLimits[driver["name"].string()] = *limit;
  }
  return result;
}

CsiDriver CsiDriver::read(JsonView driver) {
  return {.meta = ObjectMeta::read(driver["metadata"]),
          .reportsCapacity = driver["spec"]["storageCapacity"].boolean()};
}

CsiStorageCapacity CsiStorageCapacity::read(JsonView capacity) {
  const JsonView largest = capacity["maximumVolumeSize"];
  return {.meta = ObjectMeta::read(capacity["metadata"]),
          .className = capacity["storageClassName"].string(),
          .nodes = LabelSelector::read(capacity["nodeTopology"]),
          .largestVolumeBytes = Quantity::read(largest ? largest : capacity["capacity"]).units()};
}

}  // namespace ebb::k8s
