#include "controller/cluster/state/manifest_state.h"

#include <filesystem>
#include <set>

#include "controller/cluster/state/loading.h"
#include "controller/cluster/state/template_pods.h"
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

/// The path itself, unless it is a folder.
Result<std::set<std::string>> filesAt(const std::string& path, std::vector<std::string>& warnings) {
  std::error_code error;
  if (path == "-" || !std::filesystem::is_directory(path, error)) return std::set{path};
  std::set<std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator{path, error}) {
    const std::filesystem::path name = text::lower(entry.path().filename().string());
    const bool isManifest =
        name.extension() == ".yaml" || name.extension() == ".yml" || name.extension() == ".json";
    if (std::error_code ignored; !isManifest || name.string().starts_with('.') || entry.is_directory(ignored))
      continue;
    if (name.stem() != "kustomization") {
      files.insert(entry.path());
      continue;
    }
    warnings.push_back(fmt::format("{}: skipped; for what it builds, pipe kubectl kustomize {} into -f -",
                                   entry.path().string(), path));
  }
  if (error) return fail("{}: {}", path, error.message());
  if (files.empty()) return fail("{}: the folder has no .yaml, .yml or .json manifest", path);
  return files;
}

}  // namespace

Result<> forEachManifest(const std::vector<std::string>& paths, std::vector<std::string>& warnings,
                         const k8s::ManifestVisitor& visit) {
  for (const std::string& path : paths) {
    const auto files = filesAt(path, warnings);
    if (!files) return failure(files);
    for (const std::string& file : *files) {
      if (auto read = k8s::readManifests(file, visit); !read) return read;
    }
  }
  return {};
}

ManifestLoader::ManifestLoader(ClusterState& state, const std::string& space, const Settings& settings,
                               std::vector<std::string>& warnings)
    : state_{state}, space_{space}, settings_{settings}, warnings_{warnings}, implied_{space} {
  forEachKind(state, settings, [&](const k8s::Resource& resource, auto& store, const auto& convert) {
    const std::string home = resource.namespaced ? space : "";
    kinds_.push_back(resource);
    stores_.emplace_back([home, &store, convert, &warnings](const k8s::Manifest& manifest) {
      return put(manifest, home, store, convert, warnings);
    });
  });
}

Result<> ManifestLoader::add(const k8s::Manifest& manifest) {
  const k8s::RawObject& object = manifest.object;
  if (ImpliedObjects::reads(object)) return implied_.add(manifest, warnings_);
  const auto kind = std::ranges::find_if(kinds_, [&](const k8s::Resource& resource) {
    return resource.kind == object.kind && apiGroupOf(resource.apiVersion) == apiGroupOf(object.apiVersion);
  });
  if (kind == kinds_.end()) {
    unplanned_.add(manifest, kinds_);
    return {};
  }
  if (object.apiVersion != kind->apiVersion && kind->apiVersion.find('.') != std::string::npos &&
      std::ranges::count(knownOwnerKinds(), *kind) > 0) {
    warnings_.push_back(describeUnknownVersion(manifest, kind->apiVersion));
    if (auto owner = manifest.as<Owner>(space_)) {
      owner->resource.apiVersion = object.apiVersion;
      ofUnknownVersions_.push_back(std::move(*owner));
    }
    return {};
  }
  // Which versions of a custom resource there are depends on the cluster.
  const bool oneVersion =
      kind->apiVersion.find('.') == std::string::npos && !kind->apiVersion.starts_with("autoscaling/");
  if (oneVersion && object.apiVersion != kind->apiVersion) {
    warnings_.push_back(
        manifest.describe({{"apiVersion"},
                           fmt::format("is {}, which Kubernetes does not serve; it is read as {}",
                                       text::quote(object.apiVersion), kind->apiVersion)}));
  }
  return stores_[kind - kinds_.begin()](manifest);
}

Result<> ManifestLoader::finish() {
  return unplanned_.tell(warnings_)
      .and_then([&] {
        return implied_.make(state_, warnings_, [&](const k8s::Manifest& child) { return add(child); });
      })
      .and_then([&] { return addTemplatePods(ofUnknownVersions_, settings_, state_); });
}

Result<ClusterState> readClusterState(const std::vector<std::string>& paths, const std::string& space,
                                      const Settings& settings, std::vector<std::string>& warnings) {
  ClusterState state;
  ManifestLoader loader{state, space, settings, warnings};
  const auto read =
      forEachManifest(paths, warnings, [&](const k8s::Manifest& manifest) { return loader.add(manifest); });
  if (!read) return failure(read);
  if (const auto finished = loader.finish(); !finished) return failure(finished);
  return state;
}

}  // namespace ebb::controller
