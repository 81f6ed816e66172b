#include "bench/plan/claims.h"

#include "k8s/dra/objects.h"
#include "sandbox/gpu_slice.h"
#include "text/must.h"

namespace ebb::bench {
namespace {

using namespace controller;
using Spec = k8s::Shared<k8s::PodSpec>;

constexpr auto gpuResource = "nvidia.com/gpu";

template <typename T>
void put(Store<T>& store, T object) {
  store.upsert(std::make_shared<const T>(std::move(object)));
}

/// Returns the template that the spec now names, if it asked for GPUs.
std::optional<k8s::ResourceClaimTemplate> rewrite(Spec& spec, const std::string& space, ClusterState& state) {
  const std::int64_t gpus = k8s::amountIn(spec->requests, gpuResource);
  if (gpus == 0) return std::nullopt;
  auto made = must(k8s::parseObject<k8s::ResourceClaimTemplate>(fmt::format(
      R"({{"metadata":{{"name":"gpus-{0}","namespace":"{1}"}},"spec":{{"spec":{{"devices":{{"requests":)"
      R"([{{"name":"gpu","exactly":{{"deviceClassName":"gpu.nvidia.com","count":{0}}}}}]}}}}}}}})",
      gpus, space)));
  k8s::PodSpec changed = *spec;
  changed.requests.erase(gpuResource);
  changed.extendedRequests.clear();
  changed.resourceClaims = {{.name = "gpu", .templateName = made.meta.name}};
  spec = {std::move(changed), std::hash<const k8s::PodSpec*>{}(spec.get())};
  put(state.claimTemplates, made);
  return made;
}

}  // namespace

void useClaims(ClusterState& state) {
  // The old specs keep their addresses, by which the new ones are shared.
  const ClusterState before = state;
  put(state.deviceClasses, must(k8s::parseObject<k8s::DeviceClass>(sandbox::gpuClass())));
  for (const auto& [name, old] : before.nodes.all()) {
    k8s::Node node = *old;
    const auto gpus = static_cast<int>(k8s::amountIn(node.allocatable, gpuResource));
    put(state.slices, must(k8s::parseObject<k8s::ResourceSlice>(sandbox::gpuSlice(name, gpus))));
    node.allocatable.erase(gpuResource);
    put(state.nodes, std::move(node));
  }
  for (const auto& [kind, store] : before.owners) {
    for (const auto& [key, old] : store.all()) {
      Owner owner = *old;
      for (OwnerPart& part : owner.parts) rewrite(part.podTemplate.spec, owner.meta.ns, state);
      put(state.owners[kind], std::move(owner));
    }
  }
  std::map<std::string, int> used;
  for (const auto& [key, old] : before.pods.all()) {
    k8s::Pod pod = *old;
    const auto made = rewrite(pod.spec, pod.meta.ns, state);
    if (!made) continue;
    k8s::ResourceClaim claim{.meta = {.name = pod.meta.name + "-gpu", .ns = pod.meta.ns}, .spec = made->spec};
    claim.meta.controller = k8s::OwnerReference{"v1", "Pod", pod.meta.name, pod.meta.uid};
    pod.status.claims.set("gpu", claim.meta.name);
    if (!pod.nodeName.empty() && !pod.finished()) {
      claim.hasFinalizer = true;
      claim.reservedFor = {{pod.meta.name, pod.meta.uid}};
      claim.allocation.emplace();
      for (std::int64_t i = 0; i < made->spec->requests[0][0].count; ++i) {
        claim.allocation->devices.push_back(
            k8s::deviceKey("gpu.nvidia.com", pod.nodeName, fmt::format("gpu-{}", used[pod.nodeName]++)));
      }
    }
    put(state.resourceClaims, std::move(claim));
    put(state.pods, std::move(pod));
  }
}

}  // namespace ebb::bench
