#include "optimizer/planner/board/device_search.h"

#include <algorithm>

namespace ebb::optimizer {
namespace {

/// How many choices one search may take back.
constexpr int mostRetreats = 2000;

/// Depth first: claim by claim, request by request, and device by device.
class DeviceSearch {
 public:
  DeviceSearch(DeviceUse& use, NodeId node, std::span<const DeviceClaim* const> claims)
      : use_{use}, node_{node}, reach_{use.hardware().reach[node]}, claims_{claims} {
    // A device that a pod would have to give up is the last choice.
    std::ranges::stable_partition(
        reach_, [&](DeviceId device) { return use.inventory().states[device] == DeviceState::free; });
  }

  std::optional<std::vector<Pick>> run() {
    if (!meetFrom(0, 0)) return std::nullopt;
    std::vector<Pick> found = picks_;
    while (!picks_.empty()) drop();
    return found;
  }

 private:
  const DeviceOption& optionOf(const Pick& pick) const {
    return claims_[pick.claim]->requests[pick.request][pick.option];
  }

  /// Meets this request and all after it, or changes nothing.
  bool meetFrom(int claim, int request) {
    if (claim == std::ssize(claims_)) return true;
    const auto& requests = claims_[claim]->requests;
    if (request == std::ssize(requests)) return meetFrom(claim + 1, 0);
    for (Pick pick{{}, claim, request}; pick.option < std::ssize(requests[request]); ++pick.option) {
      const DeviceOption& option = optionOf(pick);
      const auto selected = [&](DeviceId device) { return (*option.matches)[device] != Match::no; };
      const auto count = option.all ? std::ranges::count_if(reach_, selected) : option.count;
      if (option.isWaivedOn(node_) ? meetFrom(claim, request + 1) : count > 0 && choose(pick, count, 0))
        return true;
    }
    return false;
  }

  /// Chooses `count` more devices for the request, from this place in the node's reach on.
  bool choose(Pick pick, std::ptrdiff_t count, std::size_t first) {
    if (count == 0) return meetFrom(pick.claim, pick.request + 1);
    std::vector<std::size_t> candidates;
    for (std::size_t place = first; place < reach_.size(); ++place) {
      pick.device = reach_[place];
      if (allows(pick)) candidates.push_back(place);
    }
    std::vector<DeviceId> failed;
    for (std::ptrdiff_t i = 0; i + count <= std::ssize(candidates) && retreats_ < mostRetreats; ++i) {
      pick.device = reach_[candidates[i]];
      if (std::ranges::any_of(failed, [&](DeviceId other) { return areAlike(pick.device, other); })) continue;
      take(pick);
      if (choose(pick, count - 1, candidates[i] + 1)) return true;
      drop();
      ++retreats_;
      failed.push_back(pick.device);
    }
    return false;
  }

  /// Admin access leaves the counters to other claims, but as in kube-scheduler its own devices do not
  /// overlap.
  bool affords(const Pick& pick) const {
    if (use_.hardware().devices[pick.device].draws.empty()) return true;
    const auto countAdmins = [&](int users) {
      for (const Pick& other : picks_) {
        if (other.claim == pick.claim && optionOf(other).admin) use_.add(other.device, users);
      }
    };
    countAdmins(1);
    const bool enough = use_.affords(pick.device);
    countAdmins(-1);
    return enough;
  }

  bool allows(const Pick& pick) const {
    const DeviceOption& option = optionOf(pick);
    if ((*option.matches)[pick.device] != Match::yes || (!option.admin && use_.users(pick.device) > 0) ||
        !affords(pick))
      return false;
    const auto valueOf = [&](int attribute, DeviceId device) {
      return (*claims_[pick.claim]->attributes[attribute])[device];
    };
    for (const int attribute : option.agreesIn) {
      if (valueOf(attribute, pick.device) == DeviceClaim::missing) return false;
    }
    int devices = 0;
    for (auto other = picks_.rbegin(); other != picks_.rend() && other->claim == pick.claim; ++other) {
      if (other->device == pick.device || ++devices == DeviceClaim::mostDevices) return false;
      for (const int attribute : option.agreesIn) {
        if (valueOf(attribute, pick.device) != valueOf(attribute, other->device) &&
            std::ranges::count(optionOf(*other).agreesIn, attribute) > 0)
          return false;
      }
    }
    return true;
  }

  /// No claim tells them apart, so where one has failed the other would.
  bool areAlike(DeviceId a, DeviceId b) const {
    const auto& devices = use_.hardware().devices;
    if (use_.users(a) != use_.users(b) || devices[a].draws != devices[b].draws) return false;
    const auto same = [&](const auto& table) { return (*table)[a] == (*table)[b]; };
    return std::ranges::all_of(claims_, [&](const DeviceClaim* claim) {
      return std::ranges::all_of(claim->attributes, same) &&
             std::ranges::all_of(claim->requests, [&](const auto& options) {
               return std::ranges::all_of(options, same, &DeviceOption::matches);
             });
    });
  }

  void take(const Pick& pick) {
    picks_.push_back(pick);
    if (!optionOf(pick).admin) use_.add(pick.device, 1);
  }
  void drop() {
    if (!optionOf(picks_.back()).admin) use_.add(picks_.back().device, -1);
    picks_.pop_back();
  }

  DeviceUse& use_;
  NodeId node_;
  std::vector<DeviceId> reach_;
  std::span<const DeviceClaim* const> claims_;
  std::vector<Pick> picks_;
  int retreats_ = 0;
};

}  // namespace

bool DeviceUse::affords(DeviceId device) const {
  return std::ranges::all_of(hardware().devices[device].draws,
                             [&](const Draw& draw) { return draw.amount <= left_[draw.counter]; });
}

void DeviceUse::add(DeviceId device, int users) {
  const bool wasUsed = users_[device] > 0;
  if (wasUsed == ((users_[device] += users) > 0)) return;
  for (const Draw& draw : hardware().devices[device].draws)
    left_[draw.counter] += wasUsed ? draw.amount : -draw.amount;
}

std::optional<std::vector<Pick>> findDevices(DeviceUse& use, NodeId node,
                                             std::span<const DeviceClaim* const> claims) {
  return DeviceSearch{use, node, claims}.run();
}

}  // namespace ebb::optimizer
