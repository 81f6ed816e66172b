#pragma once

#include <optional>
#include <span>
#include <vector>

#include "optimizer/model/devices.h"
#include "optimizer/model/plan.h"

namespace ebb::optimizer {

/// Which devices are in use, and what that leaves of each counter. The inventory must outlive it.
class DeviceUse {
 public:
  /// Starts with none in use.
  explicit DeviceUse(const Inventory& inventory)
      : inventory_{&inventory}, users_{inventory.states.size()}, left_{inventory.hardware->counters} {}

  const Inventory& inventory() const { return *inventory_; }
  const Hardware& hardware() const { return *inventory_->hardware; }
  int users(DeviceId device) const { return users_[device]; }
  /// Whether its counters have what it draws.
  bool affords(DeviceId device) const;
  /// A negative number takes users away.
  void add(DeviceId device, int users);

 private:
  const Inventory* inventory_;
  Table<DeviceId, int> users_;
  Table<CounterId, std::int64_t> left_;
};

/// Free devices for all the claims at once, or nothing. `Pick::claim` is a position in `claims`. The search
/// is bounded, and leaves `use` as it was.
std::optional<std::vector<Pick>> findDevices(DeviceUse& use, NodeId node,
                                             std::span<const DeviceClaim* const> claims);

}  // namespace ebb::optimizer
