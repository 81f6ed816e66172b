#include "controller/cluster/devices/device_claims.h"

#include <algorithm>
#include <limits>

namespace ebb::controller {

using namespace optimizer;

void DeviceClaims::begin(const ClusterState& state, const Settings& settings,
                         const std::vector<std::shared_ptr<const k8s::Node>>& nodes, Time now, bool live) {
  now_ = now;
  live_ = live;
  expires_.reset();
  confined_.clear();
  demands_.clear();
  sources_.emplace(DemandSources{state, matcher_, settings.gpuResource, gpuDriverOf(settings.gpuResource)});
  matcher_.update({nodes, state.slices.values(), state.deviceTaintRules.values()}, sources_->gpuDriver);
  for (const auto& node : nodes)
    sources_->pluginGpus.add(k8s::amountIn(node->allocatable, settings.gpuResource));
  allocations_ = readAllocations(state, settings, catalog(), allocations_, now);
  for (const auto& [claim, since] : allocations_.leavingSince) lookAgainAt(since + Allocations::patience);
  findBackings(nodes);
  findSharers();
  noteGpus();
}

void DeviceClaims::lookAgainAt(Time time) {
  if (time > now_) expires_ = std::min(expires_.value_or(time), time);
}

void DeviceClaims::findBackings(const std::vector<std::shared_ptr<const k8s::Node>>& nodes) {
  // Without a device, nothing is to be had by a claim, and pods need hear only of the resource.
  if (catalog().entries.empty()) return;
  for (const auto& [name, deviceClass] : state().deviceClasses.all()) {
    if (deviceClass->extendedResource.empty()) continue;
    auto& chosen = sources_->backings[deviceClass->extendedResource].deviceClass;
    if (!chosen || chosen->meta.creationTime < deviceClass->meta.creationTime) chosen = deviceClass;
  }
  for (auto& [resource, backing] : sources_->backings) {
    Table<NodeId, char> plugins;
    for (const auto& node : nodes) plugins.add(k8s::amountIn(node->allocatable, resource) > 0 ? 1 : 0);
    backing.plugins = std::make_shared<const Table<NodeId, char>>(std::move(plugins));
  }
}

void DeviceClaims::noteGpus() {
  if (std::exchange(noted_, catalog().hardware) == catalog().hardware) return;
  std::erase_if(published_, [&](const auto& entry) { return !catalog().nodeIds.contains(entry.first); });
  const std::string& driver = sources_->gpuDriver;
  for (const auto& [name, node] : catalog().nodeIds) {
    const auto first = catalog().nodes[node].firstGpu;
    if (!first) continue;
    const k8s::SliceDevice& gpu = *catalog().entries[*first].device;
    std::string product{
        k8s::findQualified(gpu.attributes, driver, driver, "productName").value_or("s").substr(1)};
    std::ranges::replace(product, ' ', '-');
    const auto memory =
        k8s::Quantity::parse(k8s::findQualified(gpu.capacity, driver, driver, "memory").value_or(""));
    published_[std::string{name}] = {
        std::move(product), std::clamp<std::int64_t>(memory ? memory->units() >> 20 : 0, 0, 1 << 30)};
  }
}

const PublishedGpus* DeviceClaims::publishedGpus(const std::string& node) const {
  const auto found = published_.find(node);
  return found == published_.end() ? nullptr : &found->second;
}

bool DeviceClaims::concerns(const k8s::PodSpec& spec) const {
  return sources_ &&
         (!spec.resourceClaims.empty() || (!spec.extendedRequests.empty() && !catalog().entries.empty()));
}

const DeviceDemand* DeviceClaims::intern(DeviceQuery query) {
  const auto [entry, isNew] = demands_.try_emplace(std::move(query));
  if (isNew) entry->second = demandOf(entry->first, *sources_);
  return &entry->second;
}

const DeviceDemand* DeviceClaims::demandOfPod(const k8s::Pod& pod) {
  return concerns(*pod.spec) ? intern(queryOf(pod.meta.ns, *pod.spec, &pod)) : nullptr;
}

const DeviceDemand* DeviceClaims::demandOfTemplate(const std::string& space, const k8s::PodSpec& spec) {
  return concerns(spec) ? intern(queryOf(space, spec, nullptr)) : nullptr;
}

const DeviceDemand* DeviceClaims::demandOfResident(const k8s::Pod& pod) {
  if (!concerns(*pod.spec)) return nullptr;
  const Allocated* held = allocatedTo(pod);
  // A manifest may have a bound pod without its claims.
  if (held == nullptr) return pod.spec->resourceClaims.empty() || live_ ? nullptr : demandOfPod(pod);
  DeviceQuery query;
  addHeld(pod, *held, query);
  return intern(std::move(query));
}

std::int64_t DeviceClaims::gpusOf(const std::string& space, const k8s::PodSpec& spec) {
  if (!sources_ || spec.resourceClaims.empty()) return 0;
  DeviceQuery query = queryOf(space, spec, nullptr);
  for (ClaimUse& use : query.claims) {
    if (use.claim != nullptr) use = {use.entry, use.claim->spec.get()};
  }
  return intern(std::move(query))->gpus;
}

void DeviceClaims::confine(Shape& shape, const DeviceDemand& demand) {
  const auto [entry, isNew] = confined_.try_emplace({shape.nodes.get(), &demand});
  Shape& confined = entry->second;
  if (isNew) {
    NodeRule rule = *shape.nodes;
    const auto error =
        std::ranges::find_if(demand.errors, [&](const auto& each) { return rule.refusal[each.first] == 0; });
    confined.blocked = error == demand.errors.end() ? demand.blocked : error->second;
    constexpr std::size_t most = std::numeric_limits<std::uint8_t>::max();
    const std::size_t first = rule.reasons.size();
    rule.reasons.insert(rule.reasons.end(), demand.rule.reasons.begin(), demand.rule.reasons.end());
    for (const NodeId node : rule.refusal.ids()) {
      if (rule.refusal[node] == 0 && demand.rule.refusal[node] != 0)
        rule.refusal[node] = static_cast<std::uint8_t>(std::min(first + demand.rule.refusal[node], most));
    }
    confined.nodes =
        demand.rule.reasons.empty() ? shape.nodes : std::make_shared<const NodeRule>(std::move(rule));
  }
  shape.nodes = confined.nodes;
  if (shape.blocked.empty()) shape.blocked = confined.blocked;
}

/// The search for devices is exact, so the count has only to be high enough.
void DeviceClaims::addBackedResources(Snapshot& snapshot) {
  for (std::size_t kind = 0; kind < snapshot.otherResources.size(); ++kind) {
    const auto backing = sources_->backings.find(snapshot.otherResources[kind]);
    if (backing == sources_->backings.end()) continue;
    const auto selection = matcher_.select(backing->second.deviceClass->selectors, {});
    for (const NodeId node : snapshot.nodes.ids()) {
      if (!selection || (*backing->second.plugins)[node] != 0) continue;
      std::vector<std::int64_t>& amounts = snapshot.nodes[node].allocatable.other;
      amounts.resize(std::max(amounts.size(), kind + 1));
      amounts[kind] = (*selection)->nodes[node].selected;
    }
  }
}

void DeviceClaims::finish(Snapshot& snapshot) {
  if (!sources_ || (demands_.empty() && catalog().entries.empty())) return;
  Inventory inventory{catalog().hardware, allocations_.states};
  for (const NodeId node : snapshot.nodes.ids()) {
    const Catalog::NodeFacts& facts = catalog().nodes[node];
    const std::int64_t plugin = sources_->pluginGpus[node];
    snapshot.nodes[node].allocatable += {.gpus = facts.gpus + allocations_.nodes[node].extraGpus};
    const bool mixed = plugin > 0 && facts.gpus > 0;
    inventory.nodes.add({!mixed && !facts.partitioned && !allocations_.nodes[node].irregular, plugin});
  }
  for (const auto& [query, demand] : demands_) {
    for (const NodeId node : demand.searched) inventory.nodes[node].countsDecide = false;
  }
  addBackedResources(snapshot);
  for (const auto& [node, leaving] : allocations_.leaving) {
    const ShapeId shape = snapshot.shapes.add(
        {.request = {.gpus = leaving.gpus},
         .claims = std::make_shared<const DeviceNeeds>(DeviceNeeds{.gpus = leaving.gpus}),
         .held = std::make_shared<const HeldDevices>(HeldDevices{node, leaving.devices})});
    snapshot.residents.push_back({.node = node, .shape = shape, .terminating = true});
  }
  snapshot.inventory = std::make_shared<const Inventory>(std::move(inventory));
}

void DeviceClaims::pin(Snapshot& snapshot, ShapeId& shape, NodeId node, const k8s::Pod& pod) const {
  if (!snapshot.inventory || snapshot.inventory->nodes[node].countsDecide) return;
  const Allocated* held = allocatedTo(pod);
  if (held == nullptr) return;
  Shape own = snapshot.shapes[shape];
  own.held = std::make_shared<const HeldDevices>(HeldDevices{node, held->devices});
  shape = snapshot.shapes.add(std::move(own));
}

}  // namespace ebb::controller
