#include "k8s/object.h"

namespace ebb::k8s {

StringMap readStringMap(JsonView map) {
  const auto members = map.members();
  std::vector<StringMap::Entry> entries;
  entries.reserve(members.size());
  for (const auto& [key, value] : members) {
    if (key != "kubectl.kubernetes.io/last-applied-configuration") entries.emplace_back(key, value.text());
  }
  return StringMap{std::move(entries)};
}

ObjectMeta ObjectMeta::read(JsonView metadata) {
  ObjectMeta meta{.name = metadata["name"].string(),
                  .ns = metadata["namespace"].string(),
                  .uid = metadata["uid"].string(),
                  .resourceVersion = metadata["resourceVersion"].string(),
                  .generation = metadata["generation"].integer().value_or(0),
                  .creationTime = readTime(metadata["creationTimestamp"]).value_or(Time{}),
                  .deletionTime = readTime(metadata["deletionTimestamp"]),
                  .labels = readStringMap(metadata["labels"]),
                  .annotations = readStringMap(metadata["annotations"])};
  for (const JsonView owner : metadata["ownerReferences"].items()) {
    if (!owner["controller"].boolean()) continue;
    meta.controller = OwnerReference{.apiVersion = owner["apiVersion"].string(),
                                     .kind = owner["kind"].string(),
                                     .name = owner["name"].string(),
                                     .uid = owner["uid"].string()};
  }
  return meta;
}

RawObject RawObject::read(JsonView object) {
  return {.apiVersion = object["apiVersion"].string(),
          .kind = object["kind"].string(),
          .meta = ObjectMeta::read(object["metadata"]),
          .json = object.dump()};
}

}  // namespace ebb::k8s
