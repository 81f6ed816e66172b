#include "controller/cluster/state/ownership.h"

namespace ebb::controller {

Ownership ownerOf(const ClusterState& state, const k8s::ObjectMeta& meta) {
  // References can be made to form a loop.
  constexpr int deepest = 8;
  Ownership found;
  const k8s::ObjectMeta* child = &meta;
  for (int depth = 0; child->controller && depth < deepest; ++depth) {
    const k8s::OwnerReference& reference = *child->controller;
    const auto store = state.owners.find(reference.kind);
    if (store == state.owners.end()) break;
    const std::string& known = state.ownerVersions.at(reference.kind);
    if (!reference.apiVersion.empty() && reference.apiVersion != known) {
      if (apiGroupOf(reference.apiVersion) == apiGroupOf(known)) found.unknownVersion = child->controller;
      break;
    }
    const OwnerPointer parent = store->second.find(meta.ns + '/' + reference.name);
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
