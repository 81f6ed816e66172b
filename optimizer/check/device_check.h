#pragma once

#include <map>
#include <set>

#include "optimizer/model/devices.h"
#include "optimizer/model/plan.h"

namespace ebb::optimizer {

/// Checks the devices that bindings name. The API server would take one device in two claims.
class DeviceCheck {
 public:
  /// The snapshot must outlive it.
  explicit DeviceCheck(const Snapshot& snapshot);

  /// What is wrong with them, or null. From then on they count as allocated.
  const char* fault(const Shape& shape, const Action& binding);

 private:
  const char* claimFault(const DeviceClaim& claim, NodeId node, const std::vector<Pick>& picks);
  const char* requestFault(const DeviceOption& option, NodeId node, const std::vector<Pick>& picks);
  /// False if a counter runs out.
  bool draw(DeviceId device);

  const Inventory* inventory_;
  std::set<DeviceId> allocated_;
  Table<CounterId, std::int64_t> left_;
  std::map<SharedClaimId, std::vector<Pick>> shared_;
};

}  // namespace ebb::optimizer
