#include "controller/cluster/devices/allocations.h"

namespace ebb::controller {
namespace {

using namespace optimizer;

class AllocationReader {
 public:
  AllocationReader(const ClusterState& state, const Settings& settings, const Catalog& catalog,
                   const Allocations& before, Time now)
      : state_{state}, settings_{settings}, catalog_{catalog}, before_{before}, now_{now} {}

  Allocations read() && {
    result_.states = Table<DeviceId, DeviceState>{catalog_.entries.size()};
    result_.nodes = Table<NodeId, Allocations::OnNode>{catalog_.nodes.size()};
    result_.byPod.reserve(state_.resourceClaims.all().size());
    for (const auto& [key, claim] : state_.resourceClaims.all()) {
      if (claim->allocation) add(key, claim);
    }
    return std::move(result_);
  }

 private:
  struct Users {
    std::vector<Allocated*> bound;
    std::vector<PodPointer> abandoned;
    /// kube-scheduler is about to have ebb bind one, which is planned by its own request.
    bool offered = false;
    /// Any that neither a plan nor the claim controller will remove.
    bool others = false;
  };

  Users usersOf(const k8s::ResourceClaim& claim) {
    Users users;
    for (const k8s::ResourceClaim::User& user : claim.reservedFor) {
      users.others = users.others || !user.isPod;
      key_.assign(claim.meta.ns).append(1, '/').append(user.name);
      const PodPointer pod = user.isPod ? state_.pods.find(key_) : nullptr;
      if (!pod || (!pod->meta.uid.empty() && pod->meta.uid != user.uid)) continue;
      const bool planned = !settings_.shadow && settings_.schedules(*pod->spec);
      const bool extended = settings_.extender.serves(pod->spec->schedulerName);
      if (pod->finished()) {
        // The claim controller of Kubernetes 1.34 overlooks a pod whose only claim a scheduler has made.
        if (planned && !extended && pod->spec->resourceClaims.empty()) users.abandoned.push_back(pod);
      } else if (const auto node = catalog_.nodeIds.find(pod->nodeName); node != catalog_.nodeIds.end()) {
        users.bound.push_back(&result_.byPod.try_emplace(key_, Allocated{node->second}).first->second);
      } else if (!pod->nodeName.empty() || !planned) {
        users.others = true;
      } else if (extended) {
        users.offered = true;
      } else if (!pod->terminating()) {
        users.abandoned.push_back(pod);
      }
    }
    return users;
  }

  void add(const std::string& key, const ResourceClaimPointer& claim) {
    const Users users = usersOf(*claim);
    const bool unused = users.bound.empty() && !users.others;
    if (unused && users.offered) return;
    if (!users.abandoned.empty()) {
      result_.abandoned.push_back(
          {claim, users.abandoned,
           claim->hasFinalizer && users.abandoned.size() == claim->reservedFor.size()});
    }
    if (unused && claim->hasFinalizer && !claim->reservedFor.empty()) {
      const auto known = before_.leavingSince.find(key);
      result_.leavingSince[key] = known == before_.leavingSince.end() ? now_ : known->second;
    }
    for (Allocated* holder : users.bound) {
      holder->claims.push_back(claim.get());
      if (users.bound.size() > 1 || users.others) result_.nodes[holder->node].irregular = true;
    }
    const bool leaves = unused && result_.isLeaving(*claim, now_);
    for (const std::string& device : claim->allocation->devices) {
      const auto id = catalog_.ids.find(device);
      if (id != catalog_.ids.end()) addDevice(id->second, users, leaves);
      if (id == catalog_.ids.end() && !users.bound.empty()) addUnpublished(device, *users.bound.front());
    }
  }

  void addDevice(DeviceId id, const Users& users, bool leaves) {
    const Catalog::Entry& entry = catalog_.entries[id];
    DeviceState& state = result_.states[id];
    // Two other schedulers may have raced for it.
    const bool twice = state != DeviceState::free;
    if (twice && entry.node) result_.nodes[*entry.node].irregular = true;
    const int gpus = entry.kind == DeviceKind::gpu && !twice ? 1 : 0;
    std::vector<Allocated*> holders = users.bound;
    if (leaves && entry.node)
      holders.push_back(&result_.leaving.try_emplace(*entry.node, Allocated{*entry.node}).first->second);
    state = std::max(state, holders.empty() || users.others ? DeviceState::taken : DeviceState::held);
    if (holders.empty() && entry.node) result_.nodes[*entry.node].extraGpus -= gpus;
    if (!holders.empty()) holders.front()->gpus += gpus;
    for (Allocated* holder : holders) {
      holder->devices.push_back(id);
      holder->anyGpu = holder->anyGpu || entry.kind != DeviceKind::other;
      if (entry.node == holder->node) continue;
      result_.nodes[holder->node].irregular = true;
      if (entry.node) result_.nodes[*entry.node].irregular = true;
    }
  }

  /// While a driver restarts, its pods keep their GPUs.
  void addUnpublished(const std::string& device, Allocated& holder) {
    if (!device.starts_with(gpuDriverOf(settings_.gpuResource) + '/')) return;
    holder.anyGpu = true;
    if (device.find("mig", device.rfind('/')) != std::string::npos) return;
    ++holder.gpus;
    ++result_.nodes[holder.node].extraGpus;
    result_.nodes[holder.node].irregular = true;
  }

  const ClusterState& state_;
  const Settings& settings_;
  const Catalog& catalog_;
  const Allocations& before_;
  Time now_;
  Allocations result_;
  std::string key_;
};

}  // namespace

bool Allocations::isLeaving(const k8s::ResourceClaim& claim, Time now) const {
  const auto since = leavingSince.empty() ? leavingSince.end() : leavingSince.find(claim.meta.key());
  return since != leavingSince.end() && now < since->second + patience;
}

Allocations readAllocations(const ClusterState& state, const Settings& settings, const Catalog& catalog,
                            const Allocations& before, Time now) {
  return AllocationReader{state, settings, catalog, before, now}.read();
}

}  // namespace ebb::controller
