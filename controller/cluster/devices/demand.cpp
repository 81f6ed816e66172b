#include "controller/cluster/devices/demand.h"

#include <algorithm>

#include "text/strings.h"

namespace ebb::controller {
namespace {

using namespace optimizer;

class DemandBuilder {
 public:
  explicit DemandBuilder(DemandSources& sources) : sources_{sources}, catalog_{sources.matcher.catalog()} {}

  DeviceDemand build(const DeviceQuery& query) && {
    demand_.blocked = query.blocked;
    for (const ClaimUse& use : query.claims) {
      const Result<> added = add(use);
      if (!added && demand_.blocked.empty())
        demand_.blocked =
            fmt::format("the resource claim {}: {}", text::quote(use.entry), added.error().message);
    }
    if (const Result<> added = addExtended(query.extended); !added && demand_.blocked.empty())
      demand_.blocked = "the DeviceClass of an extended resource: " + added.error().message;
    needs_.gpus = demand_.gpus = std::max<std::int64_t>(demand_.gpus, query.heldGpus);
    demand_.partOfGpu = demand_.gpus == 0 && (demand_.partOfGpu || query.holdsAnyGpu);
    if (!demand_.blocked.empty()) {
      needs_.claims.clear();
      requests_.clear();
    }
    for (const NodeId node : catalog_.nodes.ids()) judge(node, query.needsPlugin);
    if (!needs_.claims.empty() || needs_.gpus > 0)
      demand_.needs = std::make_shared<const DeviceNeeds>(std::move(needs_));
    return std::move(demand_);
  }

 private:
  struct Option {
    DeviceOption plain;
    const Selection* selection;
    /// The fewest whole GPUs that it takes.
    int gpus = 0;
    std::string_view unsupported;
  };

  Result<Option> optionOf(const k8s::ExactRequest& request) {
    const auto deviceClass = sources_.state.deviceClasses.find(request.className);
    if (!deviceClass) return fail("there is no DeviceClass {}", text::quote(request.className));
    std::vector<std::string> selectors = deviceClass->selectors;
    selectors.insert(selectors.end(), request.selectors.begin(), request.selectors.end());
    const auto found = sources_.matcher.select(selectors, request.tolerations);
    if (!found) return failure(found);
    const Selection& selection = **found;
    Option option{{selection.matches, static_cast<int>(request.count), request.all, request.adminAccess},
                  &selection};
    if (request.adminAccess) return option;
    demand_.partOfGpu = demand_.partOfGpu || selection.gpus || selection.parts;
    // With no device to go by, as before the first node has come, the class's name tells.
    if (selection.parts || selection.others || (!selection.gpus && request.className != sources_.gpuDriver))
      return option;
    option.gpus = option.plain.count;
    if (!request.all || !selection.gpus) return option;
    option.gpus = DeviceClaim::mostDevices;
    for (const Selection::OnNode& there : selection.nodes) {
      if (there.selected > 0) option.gpus = std::min(option.gpus, there.selected);
    }
    return option;
  }

  Result<> add(const ClaimUse& use) {
    if (use.spec == nullptr) {
      const k8s::Allocation& allocation = *use.claim->allocation;
      if (allocation.nodes) demand_.confinements.push_back(*allocation.nodes);
      for (const std::string& device : allocation.devices)
        demand_.partOfGpu = demand_.partOfGpu || device.starts_with(sources_.gpuDriver + '/');
      return {};
    }
    if (!use.spec->unsupported.empty())
      return fail("it uses {}, which ebb does not implement", text::quote(use.spec->unsupported));
    DeviceClaim& claim = needs_.claims.emplace_back();
    if (use.claim != nullptr) {
      const SharedClaimId next{static_cast<std::uint32_t>(sources_.sharedIds.size())};
      claim.shared = sources_.sharedIds.try_emplace(use.claim, next).first->second;
    }
    for (const auto& constraint : use.spec->constraints)
      claim.attributes.push_back(sources_.matcher.valuesOf(constraint.attribute));
    simple_ = simple_ && !claim.shared && claim.attributes.empty();
    std::int64_t devices = 0;
    for (const std::vector<k8s::ExactRequest>& alternatives : use.spec->requests) {
      std::vector<Option>& options = requests_.emplace_back();
      claim.requests.emplace_back();
      for (const k8s::ExactRequest& request : alternatives) {
        auto option = optionOf(request);
        if (!option) return failure(option);
        for (int i = 0; i < std::ssize(use.spec->constraints); ++i) {
          if (request.isAmong(use.spec->constraints[i].requests)) option->plain.agreesIn.push_back(i);
        }
        simple_ = simple_ && alternatives.size() == 1 && !request.all && !request.adminAccess;
        claim.requests.back().push_back(options.emplace_back(std::move(*option)).plain);
      }
      if (use.charged) demand_.gpus += std::ranges::min(options, {}, &Option::gpus).gpus;
      devices += std::ranges::min(alternatives, {}, &k8s::ExactRequest::count).count;
    }
    if (devices > k8s::mostDevicesInClaim)
      return fail("it asks for more than {} devices", k8s::mostDevicesInClaim);
    return {};
  }

  /// The pod's requests have these GPUs already.
  Result<> addExtended(const std::vector<k8s::ExtendedRequest>& extended) {
    if (extended.empty()) return {};
    DeviceClaim& claim = needs_.claims.emplace_back();
    std::int64_t devices = 0;
    for (const k8s::ExtendedRequest& request : extended) {
      const Backing& backing = sources_.backings.at(request.resource);
      const std::int64_t count = std::min<std::int64_t>(request.count, k8s::mostDevicesInClaim + 1);
      auto option = optionOf({.className = backing.deviceClass->meta.name, .count = count});
      if (!option) return failure(option);
      option->plain.waived = backing.plugins;
      if (request.init) option->unsupported = "an init container's extended resource";
      simple_ = simple_ && (devices += count) <= k8s::mostDevicesInClaim;
      if (request.resource != sources_.gpuResource) option->gpus = 0;
      claim.requests.push_back({option->plain});
      requests_.push_back({std::move(*option)});
    }
    return {};
  }

  /// Why the node can never meet the request, or nothing.
  std::string lack(const std::vector<Option>& options, NodeId node) {
    std::string_view unsupported;
    bool possible = false;
    for (const Option& option : options) {
      if (const auto error = option.selection->errors.find(node); error != option.selection->errors.end())
        demand_.errors.insert(*error);
      const Selection::OnNode& there = option.selection->nodes[node];
      if (!there.unsupported.empty()) unsupported = there.unsupported;
      if (there.selected > 0 && !option.unsupported.empty()) unsupported = option.unsupported;
      const bool enough = option.plain.all ? there.usable > 0 && there.usable == there.selected &&
                                                 !catalog_.nodes[node].unsettled
                                           : there.usable >= option.plain.count;
      possible = possible || (enough && option.unsupported.empty());
    }
    if (possible) return {};
    if (unsupported.empty()) return "without the devices that it asks for";
    return fmt::format("with devices that need what ebb does not implement ({})", unsupported);
  }

  void judge(NodeId node, bool needsPlugin) {
    const int gpus = catalog_.nodes[node].gpus;
    std::string reason;
    if (needsPlugin && gpus > 0 && sources_.pluginGpus[node] == 0)
      reason = "with GPUs only for resource claims";
    bool searched = false;
    for (const std::vector<Option>& options : requests_) {
      const Option& first = options.front();
      if (first.plain.isWaivedOn(node)) continue;
      if (std::string why = lack(options, node); reason.empty()) reason = std::move(why);
      const Selection::OnNode& there = first.selection->nodes[node];
      searched = searched || !simple_ || first.gpus == 0 || there.gpus != gpus || there.usable != gpus;
    }
    if (reason.empty()) {
      demand_.rule.refusal.add(0);
      // A shared claim that asks for nothing is still looked up.
      if (searched || (!simple_ && requests_.empty())) demand_.searched.push_back(node);
      return;
    }
    std::vector<std::string>& reasons = demand_.rule.reasons;
    const auto place = std::ranges::find(reasons, reason) - reasons.begin();
    if (place == std::ssize(reasons)) reasons.push_back(std::move(reason));
    demand_.rule.refusal.add(static_cast<std::uint8_t>(place + 1));
  }

  DemandSources& sources_;
  const Catalog& catalog_;
  DeviceDemand demand_;
  DeviceNeeds needs_;
  /// Of all its claims.
  std::vector<std::vector<Option>> requests_;
  /// Each request is for a number of devices, and no more.
  bool simple_ = true;
};

}  // namespace

void DeviceDemand::addTo(Shape& shape) const {
  shape.claims = needs;
  shape.request += {.gpus = gpus};
  shape.partOfGpu = shape.partOfGpu || partOfGpu;
}

DeviceDemand demandOf(const DeviceQuery& query, DemandSources& sources) {
  return DemandBuilder{sources}.build(query);
}

}  // namespace ebb::controller
