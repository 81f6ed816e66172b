#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "controller/cluster/devices/allocations.h"
#include "controller/cluster/devices/demand.h"
#include "optimizer/model/snapshot.h"

namespace ebb::controller {

/// What a node's devices say of its GPUs.
struct PublishedGpus {
  /// As NVIDIA's label would have it: NVIDIA-H100-80GB-HBM3.
  std::string product;
  std::int64_t mebibytes = 0;
};

/// Turns resource claims, and the devices that they can get, into the optimizer's plain values. One object
/// lives across cycles. A cycle calls `begin`, then asks for demands, and then calls `finish` and `pin`.
class DeviceClaims {
 public:
  /// One of a pod's claims.
  struct Found {
    ClaimUse use;
    /// Null until the claim controller has made it.
    const k8s::ResourceClaim* claim = nullptr;
  };

  /// `nodes` are in the order of the snapshot's. The state must last until the cycle's writes are made.
  void begin(const ClusterState& state, const Settings& settings,
             const std::vector<std::shared_ptr<const k8s::Node>>& nodes, optimizer::Time now, bool live);

  /// Each is null if devices do not concern the pod, and otherwise valid for the cycle.
  const DeviceDemand* demandOfPod(const k8s::Pod& pod);
  const DeviceDemand* demandOfTemplate(const std::string& space, const k8s::PodSpec& spec);
  const DeviceDemand* demandOfResident(const k8s::Pod& pod);
  /// The whole GPUs that its claims give each pod with this spec.
  std::int64_t gpusOf(const std::string& space, const k8s::PodSpec& spec);

  /// Null unless it is bound and has claims.
  const Allocated* allocatedTo(const k8s::Pod& pod) const;

  /// Takes the nodes that lack the demand's devices out of a shape, or blocks it.
  void confine(optimizer::Shape& shape, const DeviceDemand& demand);

  /// Adds the inventory, the nodes' GPUs, and residents for the claims that are about to come free.
  void finish(optimizer::Snapshot& snapshot);
  /// Gives a bound pod a shape of its own, where it matters which devices it has.
  void pin(optimizer::Snapshot& snapshot, optimizer::ShapeId& shape, optimizer::NodeId node,
           const k8s::Pod& pod) const;

  /// Null if no driver has published a GPU of the node. It outlasts a restart of the driver.
  const PublishedGpus* publishedGpus(const std::string& node) const;
  /// When the same objects would give other answers.
  std::optional<optimizer::Time> expires() const { return expires_; }

  // For the writes.
  const Catalog& catalog() const { return matcher_.catalog(); }
  const std::vector<Abandoned>& abandoned() const { return allocations_.abandoned; }
  const ClusterState& state() const { return sources_->state; }
  Result<std::vector<Found>> claimsOf(const k8s::Pod& pod) const;
  /// Those of a pod's that a class backs, and that class.
  std::vector<k8s::ExtendedRequest> backedRequests(const k8s::PodSpec& spec) const;
  const k8s::DeviceClass& classBacking(const std::string& resource) const {
    return *sources_->backings.at(resource).deviceClass;
  }

 private:
  struct Sharers {
    int pods = 0;
    std::string first;
  };

  void findBackings(const std::vector<std::shared_ptr<const k8s::Node>>& nodes);
  void findSharers();
  void noteGpus();
  bool concerns(const k8s::PodSpec& spec) const;
  /// `pod` is null for a template.
  Result<std::vector<Found>> find(const std::string& space, const k8s::PodSpec& spec, const k8s::Pod* pod,
                                  const Allocated* held) const;
  Result<Found> fromTemplate(const std::string& space, const k8s::PodClaim& entry) const;
  Result<Found> useOf(const k8s::PodClaim& entry, const k8s::ResourceClaim& claim, const k8s::Pod* pod) const;
  DeviceQuery queryOf(const std::string& space, const k8s::PodSpec& spec, const k8s::Pod* pod);
  void addHeld(const k8s::Pod& pod, const Allocated& held, DeviceQuery& query) const;
  const DeviceDemand* intern(DeviceQuery query);
  void addBackedResources(optimizer::Snapshot& snapshot);
  void lookAgainAt(optimizer::Time time);

  DeviceMatcher matcher_;
  Allocations allocations_;
  std::map<std::string, PublishedGpus, std::less<>> published_;
  std::shared_ptr<const optimizer::Hardware> noted_;

  std::optional<DemandSources> sources_;
  optimizer::Time now_;
  bool live_ = false;
  std::optional<optimizer::Time> expires_;
  /// By the key of each claim that pods name.
  std::map<std::string, Sharers> sharers_;
  std::map<DeviceQuery, DeviceDemand> demands_;
  std::map<std::pair<const optimizer::NodeRule*, const DeviceDemand*>, optimizer::Shape> confined_;
};

}  // namespace ebb::controller
