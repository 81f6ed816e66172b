#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "controller/act/writes/writes.h"
#include "controller/cluster/devices/device_claims.h"

namespace ebb::controller {

/// Gathers what the claims of one job's pods need before those are bound. In Kubernetes' order, that is the
/// finalizer, and then the allocation together with the reservation.
class ClaimWrites {
 public:
  ClaimWrites(const DeviceClaims& devices, Writes& writes) : devices_{devices}, writes_{writes} {}

  /// False if the pod cannot be bound yet: a claim of its has still to be made, written or given back.
  bool add(const PodPointer& pod, const std::string& node, std::span<const optimizer::Pick> picks);

  /// The claims for extended resources that are to be made. A later cycle allocates them.
  void create(std::vector<Write>& stage);
  /// Each stage must succeed before the next begins, and the second before the bindings.
  void allocate(std::vector<Write>& first, std::vector<Write>& second);

 private:
  struct Reservation {
    ResourceClaimPointer claim;
    /// As JSON. Empty if it has one.
    std::string allocation;
    std::vector<PodPointer> pods;
  };

  bool isReady(const k8s::ResourceClaim* claim, bool allocates) const;
  /// Null until the claim is there.
  ResourceClaimPointer extendedClaim(const PodPointer& pod, std::vector<optimizer::Pick>& picks,
                                     std::string& status);

  const DeviceClaims& devices_;
  Writes& writes_;
  /// By the claim's key.
  std::map<std::string, Reservation> reservations_;
  /// Each with JSON: a claim, or the pod's `extendedResourceClaimStatus`.
  std::vector<std::pair<PodPointer, std::string>> missing_;
  std::vector<std::pair<PodPointer, std::string>> statuses_;
};

/// Gives back the claims that are reserved for pods that were not bound after all, whichever ebb began it.
void giveBackClaims(const DeviceClaims& devices, Time now, Writes& writes, Sender& sender);

}  // namespace ebb::controller
