#include "controller/state/manifest_state.h"

#include <filesystem>
#include <set>

#include "controller/state/loading.h"
#include "controller/survey/ownership.h"
#include "controller/workloads/annotations.h"
#include "text/strings.h"

namespace ebb::controller {
namespace {

template <typename Read, typename T>
Result<> put(const k8s::Manifest& manifest, std::string_view space, Store<T>& store,
             const Convert<Read, T>& convert, std::vector<std::string>& warnings) {
  auto object = manifest.as<Read>(space);
  if (!object) return failure(object);
  if (space.empty()) object->meta.ns.clear();
  if (store.find(object->meta.key())) {
    warnings.push_back(fmt::format("{}:{}: {} {} is given again, and replaces the earlier one", manifest.file,
                                   manifest.line, manifest.object.kind, object->meta.key()));
  }
  store.upsert(convert(std::make_shared<const Read>(std::move(*object))));
  return {};
}

int templatePodCount(const OwnerPart& part) {
  return std::max(std::min({part.count, part.most, maxReplicas}), 0);
}

void addTemplatePods(const Owner& owner, const OwnerPart& part, ClusterState& state) {
  const int count = templatePodCount(part);
  const std::vector<bool> completed = listedIndexes(owner.completedIndexes, count);
  for (int i = 0; i < count; ++i) {
    if (part.indexed && completed[i]) continue;
    const std::string index = std::to_string(part.firstIndex + i);
    k8s::Pod pod{
        .meta = part.podTemplate.meta, .spec = part.podTemplate.spec, .nodeName = part.podTemplate.nodeName};
    pod.meta.ns = owner.meta.ns;
    pod.meta.name = owner.meta.name + (part.name.empty() ? "-" : '-' + text::lower(part.name) + '-') + index;
    pod.meta.creationTime = owner.meta.creationTime;
    pod.meta.controller =
        k8s::OwnerReference{owner.resource.apiVersion, owner.resource.kind, owner.meta.name, owner.meta.uid};
    if (part.indexed) pod.meta.labels.set("apps.kubernetes.io/pod-index", index);
    if (!owner.partLabel.empty()) pod.meta.labels.set(owner.partLabel, part.name);
    if (owner.resource.kind == "Job") {
      for (const auto* label : {"job-name", "batch.kubernetes.io/job-name"})
        pod.meta.labels.set(label, owner.meta.name);
    }
    // A Job and a Deployment may have the same name.
    while (state.pods.find(pod.meta.key())) pod.meta.name += 'x';
    state.pods.upsert(std::make_shared<const k8s::Pod>(std::move(pod)));
  }
}

Result<> addMissingPods(ClusterState& state, const Settings& settings) {
  constexpr std::int64_t maxTemplatePods = 200'000;
  std::int64_t total = 0;
  std::vector<std::pair<const Owner*, const OwnerPart*>> parts;
  std::set<const Owner*> withPods;
  for (const auto& [key, pod] : state.pods.all()) withPods.insert(ownerOf(state, pod->meta).owner.get());
  for (const auto& [kind, store] : state.owners) {
    for (const auto& [key, owner] : store.all()) {
      if (withPods.contains(owner.get()) || owner->finished || owner->suspended ||
          ownerOf(state, owner->meta).owner)
        continue;
      for (const OwnerPart& part : owner->parts) {
        if (part.deferred) continue;
        if (!settings.schedules(*part.podTemplate.spec) && part.podTemplate.nodeName.empty()) continue;
        parts.emplace_back(owner.get(), &part);
        total += templatePodCount(part);
      }
    }
  }
  if (total > maxTemplatePods)
    return fail("the owners that have no pods stand for {} of them; the limit is {}", total, maxTemplatePods);
  for (const auto& [owner, part] : parts) addTemplatePods(*owner, *part, state);
  return {};
}

std::set<std::string> filesAt(const std::string& path) {
  std::error_code notAFolder;
  std::set<std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator{path, notAFolder}) {
    const std::string extension = text::lower(entry.path().extension().string());
    if (extension == ".yaml" || extension == ".yml" || extension == ".json") files.insert(entry.path());
  }
  return files.empty() ? std::set{path} : files;
}

}  // namespace

Result<> forEachManifest(const std::vector<std::string>& paths, const k8s::ManifestVisitor& visit) {
  for (const std::string& path : paths) {
    for (const std::string& file : filesAt(path)) {
      if (auto read = k8s::readManifests(file, visit); !read) return read;
    }
  }
  return {};
}

ManifestLoader::ManifestLoader(ClusterState& state, const std::string& space, const Settings& settings,
                               std::vector<std::string>& warnings)
    : state_{state}, settings_{settings} {
  forEachKind(state, settings, [&](const k8s::Resource& resource, auto& store, const auto& convert) {
    const std::string home = resource.namespaced ? space : "";
    kinds_.emplace_back(resource, [home, &store, convert, &warnings](const k8s::Manifest& manifest) {
      return put(manifest, home, store, convert, warnings);
    });
  });
}

Result<> ManifestLoader::add(const k8s::Manifest& manifest) const {
  const k8s::RawObject& object = manifest.object;
  bool known = false;
  for (const auto& [resource, store] : kinds_) {
    if (resource.kind != object.kind) continue;
    if (apiGroupOf(resource.apiVersion) == apiGroupOf(object.apiVersion)) return store(manifest);
    known = true;
  }
  if (known) return {};
  // Kubernetes would refuse these, and a plan without them would mislead.
  const std::string name = text::lower(object.kind);
  for (const auto& [resource, store] : kinds_) {
    if (const std::string meant = text::lower(resource.kind); name == meant || name == meant + 's') {
      return fail("{}:{}: kind is {}; expected {}", manifest.file, manifest.line, text::quote(object.kind),
                  resource.kind);
    }
  }
  return {};
}

Result<> ManifestLoader::finish() const { return addMissingPods(state_, settings_); }

Result<ClusterState> readClusterState(const std::vector<std::string>& paths, const std::string& space,
                                      const Settings& settings, std::vector<std::string>& warnings) {
  ClusterState state;
  const ManifestLoader loader{state, space, settings, warnings};
  const auto read =
      forEachManifest(paths, [&](const k8s::Manifest& manifest) { return loader.add(manifest); });
  if (!read) return failure(read);
  if (const auto finished = loader.finish(); !finished) return failure(finished);
  return state;
}

}  // namespace ebb::controller
