#include "controller/survey/ownership.h"

namespace ebb::controller {

Ownership ownerOf(const ClusterState& state, const k8s::ObjectMeta& meta) {
  // References can be made to form a loop.
  constexpr int deepest = 8;
  const auto group = [](std::string_view apiVersion) {
    return apiVersion.substr(0, apiVersion.find('/') + 1);
  };
  Ownership found;
  const k8s::ObjectMeta* child = &meta;
  for (int depth = 0; child->controller && depth < deepest; ++depth) {
    const k8s::OwnerReference& reference = *child->controller;
    const auto store = state.owners.find(reference.kind);
    if (store == state.owners.end()) break;
    const OwnerPointer parent = store->second.find(meta.ns + '/' + reference.name);
    if (parent && !reference.apiVersion.empty() &&
        group(reference.apiVersion) != group(parent->resource.apiVersion))
      break;
    // Manifests need not have UIDs.
    if (!parent ||
        (!parent->meta.uid.empty() && !reference.uid.empty() && parent->meta.uid != reference.uid)) {
      found.unseen = true;
      break;
    }
    found.owner = parent;
    child = &parent->meta;
  }
  return found;
}

}  // namespace ebb::controller
