#include "controller/cluster/devices/catalog.h"

#include <algorithm>
#include <map>
#include <set>

namespace ebb::controller {
namespace {

using namespace optimizer;
using Pool = std::vector<SlicePointer>;

bool isWhole(const Pool& pool) {
  std::set<std::string_view> names;
  for (const SlicePointer& slice : pool) {
    if (slice->slicesInPool != std::ssize(pool)) return false;
    for (const k8s::SliceDevice& device : slice->devices) {
      if (!names.insert(device.name).second) return false;
    }
  }
  return true;
}

class CatalogBuilder {
 public:
  CatalogBuilder(Catalog& catalog, Hardware& hardware, const std::string& gpuDriver)
      : catalog_{catalog}, hardware_{hardware}, gpuDriver_{gpuDriver} {}

  void addPool(const Pool& pool) {
    if (!isWhole(pool)) {
      for (const SlicePointer& slice : pool) {
        for (const NodeId node : nodesOf(slice->access)) catalog_.nodes[node].unsettled = true;
      }
      return;
    }
    counters_.clear();
    // Before Kubernetes 1.35 a slice has its own counters, and from then on a pool has them.
    for (const SlicePointer& slice : pool) addCounters(*slice);
    for (const SlicePointer& slice : pool) {
      if (!slice->devices.empty()) addCounters(*slice);
      const std::vector<NodeId> nodes = nodesOf(slice->access);
      for (const k8s::SliceDevice& device : slice->devices)
        addDevice(slice, device, device.access ? nodesOf(*device.access) : nodes);
    }
  }

 private:
  void addCounters(const k8s::ResourceSlice& slice) {
    for (const k8s::CounterAmount& counter : slice.counters) {
      const auto [entry, isNew] = known_.try_emplace(&counter);
      if (isNew) entry->second = hardware_.counters.add(counter.milli);
      counters_[{counter.set, counter.name}] = entry->second;
    }
  }

  std::vector<NodeId> nodesOf(const k8s::NodeAccess& access) const {
    std::vector<NodeId> nodes;
    if (!access.node.empty()) {
      const auto found = catalog_.nodeIds.find(access.node);
      if (found != catalog_.nodeIds.end()) nodes.push_back(found->second);
      return nodes;
    }
    for (const NodeId id : catalog_.nodes.ids()) {
      const k8s::ObjectMeta& meta = catalog_.sources.nodes[id.value]->meta;
      if (!access.selector || access.selector->matches(meta.name, meta.labels)) nodes.push_back(id);
    }
    return nodes;
  }

  DeviceKind kindOf(const Catalog::Entry& entry) const {
    if (entry.slice->driver != gpuDriver_) return DeviceKind::other;
    const std::string_view type =
        k8s::findQualified(entry.device->attributes, gpuDriver_, gpuDriver_, "type").value_or("s").substr(1);
    const bool whole = type != "mig" && type != "vfio" && !type.ends_with("partition");
    return whole && entry.node ? DeviceKind::gpu : DeviceKind::part;
  }

  void addTaints(Catalog::Entry& entry) const {
    const auto bars = [](const k8s::Taint& taint) {
      return taint.effect == "NoSchedule" || taint.effect == "NoExecute";
    };
    std::ranges::copy_if(entry.device->taints, std::back_inserter(entry.taints), bars);
    const auto fits = [](const std::string& wanted, const std::string& name) {
      return wanted.empty() || wanted == name;
    };
    for (const auto& rule : catalog_.sources.taintRules) {
      if (!rule->selects || !bars(rule->taint) || !fits(rule->driver, entry.slice->driver) ||
          !fits(rule->pool, entry.slice->pool) || !fits(rule->device, entry.device->name))
        continue;
      if (rule->unsupported.empty()) entry.taints.push_back(rule->taint);
      if (!rule->unsupported.empty()) entry.unsupported = rule->unsupported;
    }
  }

  void addDevice(const SlicePointer& slice, const k8s::SliceDevice& device,
                 const std::vector<NodeId>& nodes) {
    Catalog::Entry entry{.slice = slice, .device = &device, .unsupported = device.unsupported};
    if (!entry.access().node.empty() && !nodes.empty()) entry.node = nodes.front();
    entry.kind = kindOf(entry);
    addTaints(entry);
    Device plain{.local = entry.node.has_value()};
    for (const k8s::CounterAmount& amount : device.consumes) {
      const auto [counter, isUnknown] = counters_.try_emplace({amount.set, amount.name});
      if (isUnknown) counter->second = hardware_.counters.add(0);
      // So that no sum over a counter's devices overflows.
      plain.draws.push_back({counter->second, std::min(amount.milli, std::int64_t{1} << 54)});
    }
    const DeviceId id = hardware_.devices.add(std::move(plain));
    for (const NodeId node : nodes) hardware_.reach[node].push_back(id);
    if (entry.kind == DeviceKind::gpu) {
      Catalog::NodeFacts& facts = catalog_.nodes[*entry.node];
      if (facts.gpus++ == 0) facts.firstGpu = id;
      facts.partitioned = facts.partitioned || !device.consumes.empty();
    }
    catalog_.ids.emplace(k8s::deviceKey(slice->driver, slice->pool, device.name), id);
    catalog_.entries.add(std::move(entry));
  }

  Catalog& catalog_;
  Hardware& hardware_;
  const std::string& gpuDriver_;
  std::map<const k8s::CounterAmount*, CounterId> known_;
  /// Of one pool, by set and name.
  std::map<std::pair<std::string_view, std::string_view>, CounterId> counters_;
};

}  // namespace

std::string gpuDriverOf(std::string_view resource) {
  const std::string domain{resource.substr(0, resource.find('/'))};
  return domain.starts_with("gpu.") ? domain : "gpu." + domain;
}

bool Catalog::Sources::areLike(const Sources& other) const {
  return slices == other.slices && taintRules == other.taintRules &&
         std::ranges::equal(nodes, other.nodes, [](const auto& a, const auto& b) {
           return a == b || (a->meta.name == b->meta.name && a->meta.labels == b->meta.labels);
         });
}

Catalog::Catalog(Sources from, const std::string& gpuDriver) : sources{std::move(from)} {
  Hardware built;
  for (const auto& node : sources.nodes) {
    nodeIds.emplace(node->meta.name, nodes.add({}));
    built.reach.add({});
  }
  std::map<std::pair<std::string_view, std::string_view>, Pool> pools;
  for (const SlicePointer& slice : sources.slices) {
    Pool& pool = pools[{slice->driver, slice->pool}];
    if (!pool.empty() && pool.front()->generation < slice->generation) pool.clear();
    if (pool.empty() || pool.front()->generation == slice->generation) pool.push_back(slice);
  }
  CatalogBuilder builder{*this, built, gpuDriver};
  for (const auto& [name, pool] : pools) builder.addPool(pool);
  hardware = std::make_shared<const Hardware>(std::move(built));
}

}  // namespace ebb::controller
