// The part of DeviceClaims that finds a pod's claims.

#include <algorithm>

#include "controller/cluster/devices/device_claims.h"
#include "text/strings.h"

namespace ebb::controller {
namespace {

using namespace optimizer;

/// Room is held for so long for a pod whose claim the claim controller has yet to make.
constexpr Seconds claimGrace{30};

}  // namespace

void DeviceClaims::findSharers() {
  sharers_.clear();
  if (state().resourceClaims.all().empty()) return;
  for (const auto& [key, pod] : state().pods.all()) {
    for (const k8s::PodClaim& entry : pod->spec->resourceClaims) {
      if (entry.claimName.empty() || pod->finished()) continue;
      Sharers& sharers = sharers_[pod->meta.ns + '/' + entry.claimName];
      ++sharers.pods;
      if (sharers.first.empty() && !pod->terminating()) sharers.first = pod->meta.name;
    }
  }
}

const Allocated* DeviceClaims::allocatedTo(const k8s::Pod& pod) const {
  if (pod.nodeName.empty() || allocations_.byPod.empty()) return nullptr;
  const auto found = allocations_.byPod.find(pod.meta.key());
  return found == allocations_.byPod.end() ? nullptr : &found->second;
}

Result<DeviceClaims::Found> DeviceClaims::fromTemplate(const std::string& space,
                                                       const k8s::PodClaim& entry) const {
  const auto found = state().claimTemplates.find(space + '/' + entry.templateName);
  if (!found) return fail("ebb sees no ResourceClaimTemplate {}", text::quote(entry.templateName));
  return Found{{entry.name, found->spec.get()}};
}

Result<DeviceClaims::Found> DeviceClaims::useOf(const k8s::PodClaim& entry, const k8s::ResourceClaim& claim,
                                                const k8s::Pod* pod) const {
  const bool bound = pod != nullptr && !pod->nodeName.empty();
  if (claim.meta.deletionTime && !bound) return fail("it is being deleted");
  Found found{{entry.name, claim.spec.get()}, &claim};
  bool shared = false;
  if (entry.claimName.empty()) {
    if (!bound && (!claim.meta.controller || claim.meta.controller->uid != pod->meta.uid))
      return fail("it was not made for this pod");
  } else {
    const auto sharers = sharers_.find(claim.meta.key());
    const bool known = pod != nullptr && sharers != sharers_.end();
    // An owner may make more pods that name it.
    shared = !known || pod->meta.controller || sharers->second.pods > 1;
    found.use.charged = !shared || (known && sharers->second.first == pod->meta.name);
  }
  // If a bound pod is to move, a claim that only it has is allocated anew.
  if (claim.allocation && (shared || !bound) && !allocations_.isLeaving(claim, now_)) {
    if (!bound && claim.reservedFor.size() >= k8s::mostClaimUsers)
      return fail("it has {} pods already", k8s::mostClaimUsers);
    found.use.spec = nullptr;
  }
  if (shared || found.use.spec == nullptr) found.use.claim = &claim;
  return found;
}

Result<std::vector<DeviceClaims::Found>> DeviceClaims::find(const std::string& space,
                                                            const k8s::PodSpec& spec, const k8s::Pod* pod,
                                                            const Allocated* held) const {
  const auto named = [&](std::string_view name) -> const k8s::ResourceClaim* {
    if (held != nullptr) {
      const auto own = std::ranges::find(
          held->claims, name, [](const auto* claim) { return std::string_view{claim->meta.name}; });
      if (own != held->claims.end()) return *own;
    }
    return state().resourceClaims.find(space + '/' + std::string{name}).get();
  };
  const auto findOne = [&](const k8s::PodClaim& entry, std::string_view name) -> Result<Found> {
    if (const auto* claim = name.empty() ? nullptr : named(name)) return useOf(entry, *claim, pod);
    if (entry.templateName.empty()) return fail("ebb sees no ResourceClaim {}", text::quote(name));
    auto expected = fromTemplate(space, entry);
    if (expected && pod != nullptr && live_ && now_ >= Time{pod->meta.creationTime} + claimGrace)
      return fail("Kubernetes has not made it from its template; the pod's Events may say why");
    return expected;
  };
  std::vector<Found> all;
  for (const k8s::PodClaim& entry : spec.resourceClaims) {
    const auto made = pod != nullptr ? pod->status.claims.find(entry.name) : std::nullopt;
    // The claim controller has found that the pod needs none.
    if (made && made->empty()) continue;
    const auto found = findOne(entry, made.value_or(entry.claimName));
    if (!found) return fail("the resource claim {}: {}", text::quote(entry.name), found.error().message);
    if (found->claim == nullptr || std::ranges::count(all, found->claim, &Found::claim) == 0)
      all.push_back(*found);
  }
  return all;
}

Result<std::vector<DeviceClaims::Found>> DeviceClaims::claimsOf(const k8s::Pod& pod) const {
  return find(pod.meta.ns, *pod.spec, &pod, nullptr);
}

std::vector<k8s::ExtendedRequest> DeviceClaims::backedRequests(const k8s::PodSpec& spec) const {
  std::vector<k8s::ExtendedRequest> backed;
  for (const k8s::ExtendedRequest& request : spec.extendedRequests) {
    if (sources_->backings.contains(request.resource)) backed.push_back(request);
  }
  return backed;
}

void DeviceClaims::addHeld(const k8s::Pod& pod, const Allocated& held, DeviceQuery& query) const {
  const std::int64_t requested =
      sources_->pluginGpus[held.node] > 0 ? 0 : k8s::amountIn(pod.spec->requests, sources_->gpuResource);
  query.heldGpus = static_cast<int>(std::max<std::int64_t>(held.gpus - requested, 0));
  query.holdsAnyGpu = held.anyGpu && held.gpus == 0;
}

DeviceQuery DeviceClaims::queryOf(const std::string& space, const k8s::PodSpec& spec, const k8s::Pod* pod) {
  DeviceQuery query{.extended = backedRequests(spec),
                    .needsPlugin = spec.requests.contains(sources_->gpuResource) &&
                                   !sources_->backings.contains(sources_->gpuResource)};
  for (k8s::ExtendedRequest& request : query.extended) request.container.clear();
  const Allocated* held = pod != nullptr ? allocatedTo(*pod) : nullptr;
  const auto claims = find(space, spec, pod, held);
  if (!claims) query.blocked = claims.error().message;
  for (const Found& found : claims ? std::span{*claims} : std::span<const Found>{}) {
    query.claims.push_back(found.use);
    if (found.claim == nullptr && pod != nullptr && live_)
      lookAgainAt(Time{pod->meta.creationTime} + claimGrace);
  }
  if (held != nullptr) addHeld(*pod, *held, query);
  return query;
}

}  // namespace ebb::controller
