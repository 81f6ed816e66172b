#include "controller/inspect/snapshot/edits.h"

#include "controller/workloads/annotations.h"
#include "controller/workloads/record.h"

namespace ebb::controller {
namespace {

Owner edited(Owner saved, const Owner& manifest) {
  const Record record = Record::of(saved);
  k8s::StringMap annotations = manifest.meta.annotations;
  for (const auto key : {written::declaredReplicas, written::setReplicas, written::suspended,
                         written::history, written::fixedSize, written::demand}) {
    if (const auto value = saved.meta.annotations.find(key)) annotations.set(key, *value);
  }
  saved.meta.annotations = std::move(annotations);
  saved.deadline = manifest.deadline;
  saved.suspended = manifest.suspended || record.suspendedByEbb;
  for (std::size_t i = 0; i < saved.parts.size(); ++i) {
    const auto part = std::ranges::find(manifest.parts, saved.parts[i].name, &OwnerPart::name);
    if (part == manifest.parts.end()) continue;
    const int count = part->count != record.declared[i] ? part->count : saved.parts[i].count;
    saved.parts[i] = *part;
    saved.parts[i].count = count;
  }
  return saved;
}

void removeTemplatePods(const Owner& owner, Store<k8s::Pod>& pods) {
  for (const PodPointer& pod : pods.values()) {
    const auto& controller = pod->meta.controller;
    if (pod->meta.uid.empty() && pod->meta.ns == owner.meta.ns && controller &&
        controller->kind == owner.resource.kind && controller->name == owner.meta.name)
      pods.remove(pod->meta.key());
  }
}

}  // namespace

Edits::Edits(ClusterState& state) {
  for (auto& [kind, store] : state.owners) {
    std::ranges::move(store.values(), std::back_inserter(owners_));
    store.replace({});
  }
}

void Edits::applyTo(ClusterState& state) const {
  for (const OwnerPointer& owner : owners_) {
    Store<Owner>& store = state.owners[owner->resource.kind];
    const OwnerPointer saved = store.find(owner->meta.key());
    if (saved) removeTemplatePods(*owner, state.pods);
    store.upsert(saved ? std::make_shared<const Owner>(edited(*saved, *owner)) : owner);
  }
}

}  // namespace ebb::controller
