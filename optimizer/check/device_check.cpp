#include "optimizer/check/device_check.h"

#include <algorithm>

namespace ebb::optimizer {

DeviceCheck::DeviceCheck(const Snapshot& snapshot) : inventory_{snapshot.inventory.get()} {
  if (inventory_ == nullptr) return;
  left_ = inventory_->hardware->counters;
  for (const DeviceId device : inventory_->states.ids()) {
    if (inventory_->states[device] != DeviceState::free) draw(device);
  }
}

bool DeviceCheck::draw(DeviceId device) {
  bool enough = true;
  for (const auto& [counter, amount] : inventory_->hardware->devices[device].draws)
    enough = (left_[counter] -= amount) >= 0 && enough;
  return enough;
}

const char* DeviceCheck::requestFault(const DeviceOption& option, NodeId node,
                                      const std::vector<Pick>& picks) {
  const auto selected = [&](DeviceId device) { return (*option.matches)[device] != Match::no; };
  const auto count =
      option.all ? std::ranges::count_if(inventory_->hardware->reach[node], selected) : option.count;
  if (std::ssize(picks) != count) return "a request gets the wrong number of devices";
  for (const Pick& pick : picks) {
    if (pick.option != picks.front().option || (*option.matches)[pick.device] != Match::yes)
      return "a request gets a device that it may not have";
    if (option.admin) continue;
    if (inventory_->states[pick.device] != DeviceState::free || !allocated_.insert(pick.device).second)
      return "a device would be allocated twice";
    if (!draw(pick.device)) return "a device overlaps one that is allocated";
  }
  return nullptr;
}

const char* DeviceCheck::claimFault(const DeviceClaim& claim, NodeId node, const std::vector<Pick>& picks) {
  std::map<int, int> values;
  for (int request = 0; request < std::ssize(claim.requests); ++request) {
    std::vector<Pick> own = picks;
    std::erase_if(own, [&](const Pick& pick) { return pick.request != request; });
    if (own.empty() && claim.requests[request].front().isWaivedOn(node)) continue;
    if (own.empty()) return "a request gets no device";
    const DeviceOption& option = claim.requests[request][own.front().option];
    if (const char* fault = requestFault(option, node, own)) return fault;
    for (const int attribute : option.agreesIn) {
      for (const Pick& pick : own) {
        const int value = (*claim.attributes[attribute])[pick.device];
        if (value == DeviceClaim::missing || values.try_emplace(attribute, value).first->second != value)
          return "its devices differ in an attribute that must match";
      }
    }
  }
  return nullptr;
}

const char* DeviceCheck::fault(const Shape& shape, const Action& binding) {
  if (!shape.claims) return nullptr;
  for (const Pick& pick : binding.devices) {
    if (!std::ranges::binary_search(inventory_->hardware->reach[binding.node], pick.device))
      return "the node cannot reach a device";
  }
  for (int position = 0; const DeviceClaim& claim : shape.claims->claims) {
    std::vector<Pick> picks;
    for (const Pick& pick : binding.devices) {
      if (pick.claim == position) picks.push_back({pick.device, 0, pick.request, pick.option});
    }
    ++position;
    const auto earlier = claim.shared ? shared_.find(*claim.shared) : shared_.end();
    if (earlier != shared_.end()) {
      if (earlier->second != picks) return "a shared claim would be allocated twice";
      continue;
    }
    if (const char* fault = claimFault(claim, binding.node, picks)) return fault;
    if (claim.shared) shared_.emplace(*claim.shared, std::move(picks));
  }
  return nullptr;
}

}  // namespace ebb::optimizer
