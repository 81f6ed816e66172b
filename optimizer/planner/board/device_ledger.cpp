#include "optimizer/planner/board/device_ledger.h"

#include <algorithm>
#include <utility>

namespace ebb::optimizer {
namespace {

bool takesDevice(const DeviceClaim& claim, const Pick& pick) {
  return !claim.requests[pick.request][pick.option].admin;
}

/// Moves those of claim `from` into `into`, as those of claim `to`.
void movePicks(std::vector<Pick>& picks, int from, int to, std::vector<Pick>& into) {
  std::erase_if(picks, [&](const Pick& pick) {
    if (pick.claim == from) into.push_back({pick.device, to, pick.request, pick.option});
    return pick.claim == from;
  });
}

}  // namespace

DeviceLedger::DeviceLedger(const Snapshot& snapshot)
    : snapshot_{&snapshot}, use_{*snapshot.inventory}, holders_{snapshot.inventory->states.size()} {
  for (const DeviceId device : holders_.ids()) {
    if (snapshot.inventory->states[device] != DeviceState::taken) continue;
    use_.add(device, 1);
    holders_[device] = 1;
  }
}

const HeldDevices* DeviceLedger::heldOn(const Shape& shape, NodeId node) const {
  return shape.held && shape.held->node == node ? shape.held.get() : nullptr;
}

std::int64_t DeviceLedger::pluginGpusOf(const Shape& shape, NodeId node) const {
  if (snapshot_->inventory->nodes[node].pluginGpus == 0) return 0;
  return shape.request.gpus - (shape.claims ? shape.claims->gpus : 0);
}

DeviceLedger::Claims DeviceLedger::waitingClaims(NodeId node) const {
  Claims claims;
  const auto account = accounts_.find(node);
  if (account == accounts_.end()) return claims;
  for (const ShapeId shape : account->second.waiting) {
    for (const DeviceClaim& claim : snapshot_->shapes[shape].claims->claims) {
      if (!claim.shared) claims.push_back(&claim);
    }
  }
  return claims;
}

void DeviceLedger::addClaims(const Shape& shape, Claims& claims) const {
  for (const DeviceClaim& claim : shape.claims->claims) {
    if (!claim.shared || !shared_.contains(*claim.shared)) claims.push_back(&claim);
  }
}

std::optional<std::vector<Pick>> DeviceLedger::solve(NodeId node, const Claims& claims) const {
  const auto account = accounts_.find(node);
  const auto promised = account == accounts_.end() ? std::span<const DeviceId>{} : account->second.promised;
  for (const DeviceId device : promised) use_.add(device, -1);
  auto picks = findDevices(use_, node, claims);
  for (const DeviceId device : promised) use_.add(device, 1);
  return picks;
}

bool DeviceLedger::canKeep(const HeldDevices& held) const {
  const auto isPromised = [&](DeviceId device) {
    return use_.users(device) > holders_[device] || (holders_[device] == 0 && !use_.affords(device));
  };
  if (std::ranges::any_of(held.devices, isPromised)) return false;
  const Claims claims = waitingClaims(held.node);
  if (claims.empty()) return true;
  for (const DeviceId device : held.devices) use_.add(device, 1);
  const bool othersFit = solve(held.node, claims).has_value();
  for (const DeviceId device : held.devices) use_.add(device, -1);
  // Going helps nobody who would not fit anyway.
  return othersFit || !solve(held.node, claims);
}

bool DeviceLedger::fits(ShapeId id, NodeId node) const {
  if (countsDecide(node)) return true;
  const Shape& shape = snapshot_->shapes[id];
  if (const std::int64_t gpus = pluginGpusOf(shape, node); gpus > 0) {
    const auto account = accounts_.find(node);
    const std::int64_t used = account == accounts_.end() ? 0 : account->second.pluginGpus;
    if (gpus > snapshot_->inventory->nodes[node].pluginGpus - used) return false;
  }
  if (const HeldDevices* held = heldOn(shape, node)) return canKeep(*held);
  if (!shape.claims || shape.claims->claims.empty()) return true;
  const auto reaches = [&](const Pick& pick) {
    return std::ranges::binary_search(use_.hardware().reach[node], pick.device);
  };
  for (const DeviceClaim& claim : shape.claims->claims) {
    const auto shared = claim.shared ? shared_.find(*claim.shared) : shared_.end();
    if (shared != shared_.end() && !std::ranges::all_of(shared->second.picks, reaches)) return false;
  }
  Claims claims = waitingClaims(node);
  addClaims(shape, claims);
  return solve(node, claims).has_value();
}

void DeviceLedger::addShared(const Shape& shape, NodeId node, int sign) {
  const auto& own = shape.claims->claims;
  if (std::ranges::none_of(own, [](const DeviceClaim& claim) { return claim.shared.has_value(); })) return;
  Claims claims = waitingClaims(node);
  addClaims(shape, claims);
  std::vector<Pick> picks =
      sign > 0 ? solve(node, claims).value_or(std::vector<Pick>{}) : std::vector<Pick>{};
  for (const DeviceClaim& claim : own) {
    if (!claim.shared) continue;
    SharedClaim& shared = shared_[*claim.shared];
    if (shared.pods == 0) {
      movePicks(picks, static_cast<int>(std::ranges::find(claims, &claim) - claims.begin()), 0, shared.picks);
      for (const Pick& pick : shared.picks) {
        if (takesDevice(claim, pick)) use_.add(shared.used.emplace_back(pick.device), 1);
      }
    }
    if ((shared.pods += sign) > 0) continue;
    for (const DeviceId device : shared.used) use_.add(device, -1);
    shared_.erase(*claim.shared);
  }
}

void DeviceLedger::promise(NodeId node) {
  const Hardware& hardware = use_.hardware();
  const auto isLocal = [&](DeviceId device) { return hardware.devices[device].local; };
  if (std::ranges::all_of(hardware.reach[node], isLocal)) return;
  std::vector<DeviceId>& promised = accounts_[node].promised;
  for (const DeviceId device : std::exchange(promised, {})) use_.add(device, -1);
  const Claims claims = waitingClaims(node);
  for (const Pick& pick : solve(node, claims).value_or(std::vector<Pick>{})) {
    if (!isLocal(pick.device) && takesDevice(*claims[pick.claim], pick))
      use_.add(promised.emplace_back(pick.device), 1);
  }
}

void DeviceLedger::add(ShapeId id, NodeId node, int pods) {
  if (countsDecide(node)) return;
  const Shape& shape = snapshot_->shapes[id];
  if (const std::int64_t gpus = pluginGpusOf(shape, node); gpus > 0)
    accounts_[node].pluginGpus += pods * gpus;
  if (const HeldDevices* held = heldOn(shape, node)) {
    for (const DeviceId device : held->devices) {
      use_.add(device, pods);
      holders_[device] += pods;
    }
    return;
  }
  if (!shape.claims) return;
  std::vector<ShapeId>& waiting = accounts_[node].waiting;
  for (int i = 0; i < pods; ++i) {
    addShared(shape, node, 1);
    waiting.push_back(id);
  }
  for (int i = 0; i > pods; --i) {
    waiting.erase(std::find(waiting.rbegin(), waiting.rend(), id).base() - 1);
    addShared(shape, node, -1);
  }
  promise(node);
}

void DeviceLedger::nameDevicesOn(NodeId node, const std::vector<Action*>& bindings, DeviceUse& inUse) const {
  const auto claimsOf = [&](const Action& action) -> const std::vector<DeviceClaim>& {
    const Replica& replica = snapshot_->jobs[action.job].tasks[action.task].replicas[action.replica];
    return snapshot_->shapes[replica.shape].claims->claims;
  };
  Claims claims = waitingClaims(node);
  if (countsDecide(node)) {
    for (const Action* action : bindings) {
      for (const DeviceClaim& claim : claimsOf(*action)) claims.push_back(&claim);
    }
  }
  auto picks = countsDecide(node) ? findDevices(inUse, node, claims) : solve(node, claims);
  if (!picks) return;
  for (Action* action : bindings) {
    for (int position = 0; const DeviceClaim& claim : claimsOf(*action)) {
      if (claim.shared) {
        std::vector<Pick> chosen = shared_.at(*claim.shared).picks;
        movePicks(chosen, 0, position, action->devices);
      } else {
        const auto entry = std::ranges::find(claims, &claim);
        movePicks(*picks, static_cast<int>(entry - claims.begin()), position, action->devices);
        *entry = nullptr;
      }
      ++position;
    }
  }
}

void DeviceLedger::nameDevices(std::vector<Action>& actions) const {
  std::map<NodeId, std::vector<Action*>> byNode;
  for (Action& action : actions) {
    if (action.type != ActionType::bind) continue;
    const Replica& replica = snapshot_->jobs[action.job].tasks[action.task].replicas[action.replica];
    if (snapshot_->shapes[replica.shape].claims) byNode[action.node].push_back(&action);
  }
  if (byNode.empty()) return;
  DeviceUse inUse{use_.inventory()};
  for (const DeviceId device : holders_.ids()) {
    if (snapshot_->inventory->states[device] != DeviceState::free) inUse.add(device, 1);
  }
  for (const auto& [node, bindings] : byNode) nameDevicesOn(node, bindings, inUse);
}

}  // namespace ebb::optimizer
