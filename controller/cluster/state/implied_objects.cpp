#include "controller/cluster/state/implied_objects.h"

#include <algorithm>
#include <set>

#include "controller/cluster/state/trimming.h"
#include "controller/workloads/annotations.h"
#include "controller/workloads/training_runtime.h"
#include "k8s/json_writer.h"
#include "text/printable.h"
#include "text/strings.h"

namespace ebb::controller {
namespace {

using k8s::Json;

constexpr std::string_view trainer = "trainer.kubeflow.org/v1alpha1";
constexpr std::string_view clusterRuntime = "ClusterTrainingRuntime";
constexpr std::pair<std::string_view, std::string_view> versions[] = {
    {"CronJob", "batch/v1"}, {"RayJob", "ray.io/v1"},      {"RayService", "ray.io/v1"},
    {"TrainJob", trainer},   {"TrainingRuntime", trainer}, {clusterRuntime, trainer}};

std::string_view versionOf(std::string_view kind) {
  const auto* known = std::ranges::find(versions, kind, [](const auto& entry) { return entry.first; });
  return known == std::end(versions) ? "" : known->second;
}

/// The objects that have an unfinished child, as "KIND/NAMESPACE/NAME".
std::set<std::string> parentsIn(const ClusterState& state) {
  std::set<std::string> parents;
  for (const auto& [kind, store] : state.owners) {
    for (const auto& [key, owner] : store.all()) {
      const auto& controller = owner->meta.controller;
      if (controller && !(owner->finished && controller->kind == "CronJob"))
        parents.insert(fmt::format("{}/{}/{}", controller->kind, owner->meta.ns, controller->name));
    }
  }
  return parents;
}

Json jobOf(const k8s::Manifest& manifest, Json cron, std::vector<std::string>& warnings) {
  if (!overlay(manifest.object.meta.annotations, {}).empty()) {
    warnings.push_back(manifest.describe(
        {{"metadata", "annotations"}, "do not reach its Jobs; put ebb's in spec.jobTemplate.metadata"}));
  }
  Json job = cron["spec"]["jobTemplate"];
  job.update({{"apiVersion", "batch/v1"}, {"kind", "Job"}});
  if (cron["spec"]["suspend"] == true) job["spec"]["suspend"] = true;
  return job;
}

/// Null if it is to have none.
Json clusterOf(Json ray) {
  const Json status = ray["status"]["jobDeploymentStatus"];
  const Json spec = ray["spec"][ray["kind"] == "RayJob" ? "rayClusterSpec" : "rayClusterConfig"];
  if (spec.is_null() || !ray["spec"]["clusterSelector"].empty() || status == "Complete" || status == "Failed")
    return nullptr;
  Json cluster{{"apiVersion", ray["apiVersion"]},
               {"kind", "RayCluster"},
               {"metadata", ray["metadata"]},
               {"spec", spec}};
  if (ray["spec"]["suspend"] == true) cluster["spec"]["suspend"] = true;
  return cluster;
}

/// Null if it is to have none, or if its runtime is not among the manifests.
Json jobSetOf(const k8s::Manifest& manifest, Json job, const std::map<std::string, k8s::Manifest>& manifests,
              std::vector<std::string>& warnings) {
  const Json& reference = job["spec"]["runtimeRef"];
  const std::string kind =
      reference.contains("kind") ? reference["kind"].get<std::string>() : std::string{clusterRuntime};
  const std::string name = reference.contains("name") ? reference["name"].get<std::string>() : "";
  const auto runtime = manifests.find(
      fmt::format("{}/{}/{}", kind, kind == clusterRuntime ? "" : manifest.object.meta.ns, name));
  if (runtime != manifests.end()) return jobSetFor(std::move(job), Json::parse(runtime->second.object.json));
  warnings.push_back(manifest.describe(
      {{"spec", "runtimeRef"},
       fmt::format("names the {} {}, which is not in the files; without it, only the pods that are there are "
                   "placed, one by one as written",
                   text::printable(kind), text::quote(name))}));
  return nullptr;
}

k8s::Manifest asChild(Json child, const k8s::Manifest& parent, const std::string& name) {
  const k8s::RawObject& object = parent.object;
  Json& metadata = child["metadata"];
  metadata.update({{"name", name}, {"namespace", object.meta.ns}, {"uid", nullptr}});
  metadata["ownerReferences"] = Json::array({{{"apiVersion", object.apiVersion},
                                              {"kind", object.kind},
                                              {"name", object.meta.name},
                                              {"controller", true}}});
  return {{child["apiVersion"].get<std::string>(),
           child["kind"].get<std::string>(),
           {.name = name, .ns = object.meta.ns},
           k8s::dump(child)},
          parent.file,
          parent.line};
}

}  // namespace

std::string describeUnknownVersion(const k8s::Manifest& manifest, std::string_view known) {
  return manifest.describe(
      {{"apiVersion"},
       fmt::format("is {}, and ebb knows only {}; its pods are placed one by one as written",
                   text::quote(manifest.object.apiVersion), known)});
}

bool ImpliedObjects::reads(const k8s::RawObject& object) {
  const std::string_view known = versionOf(object.kind);
  return !known.empty() && apiGroupOf(known) == apiGroupOf(object.apiVersion);
}

Result<> ImpliedObjects::add(const k8s::Manifest& manifest, std::vector<std::string>& warnings) {
  // What is wrong in a template is found when the child is read.
  auto read = manifest.inspect([](k8s::JsonView object) {
    k8s::ObjectMeta::read(object["metadata"]);
    const k8s::JsonView spec = object["spec"];
    for (const auto* field : {"jobTemplate", "rayClusterSpec", "rayClusterConfig", "template"})
      spec[field].members();
    for (const auto* field : {"trainer", "mlPolicy"}) spec[field]["numNodes"].int32();
    spec["runtimeRef"]["name"].text();
    spec["runtimeRef"]["kind"].choice({clusterRuntime, "TrainingRuntime"});
  });
  if (!read) return read;
  k8s::Manifest kept = manifest;
  k8s::RawObject& object = kept.object;
  const std::string_view known = versionOf(object.kind);
  if (object.apiVersion != known) {
    warnings.push_back(object.kind == "CronJob" || object.kind.ends_with("Runtime")
                           ? manifest.describe({{"apiVersion"},
                                                fmt::format("is {}; it is read as {}",
                                                            text::quote(object.apiVersion), known)})
                           : describeUnknownVersion(manifest, known));
  }
  if (object.meta.ns.empty()) object.meta.ns = space_;
  const std::string key = fmt::format("{}/{}/{}", object.kind,
                                      object.kind == clusterRuntime ? "" : object.meta.ns, object.meta.name);
  if (!manifests_.insert_or_assign(key, std::move(kept)).second) {
    warnings.push_back(fmt::format("{}:{}: {} {} is given again, and replaces the earlier one", manifest.file,
                                   manifest.line, manifest.object.kind, manifest.object.meta.key()));
  }
  return {};
}

Result<> ImpliedObjects::make(ClusterState& state, std::vector<std::string>& warnings,
                              const k8s::ManifestVisitor& visit) const {
  const std::set<std::string> parents = parentsIn(state);
  for (const auto& [key, manifest] : manifests_) {
    const std::string& kind = manifest.object.kind;
    std::string name = manifest.object.meta.name;
    if (kind == "TrainJob" && manifest.object.apiVersion == trainer) {
      auto owner = manifest.as<Trimmed<Owner>>(space_);
      if (!owner) return failure(owner);
      const bool finished = owner->finished;
      state.owners[kind].upsert(std::make_shared<const Owner>(std::move(*owner)));
      if (finished) continue;
    }
    if (kind.ends_with("Runtime") || parents.contains(key)) continue;
    try {
      Json parent = Json::parse(manifest.object.json);
      const Json child = kind == "CronJob"    ? jobOf(manifest, std::move(parent), warnings)
                         : kind == "TrainJob" ? jobSetOf(manifest, std::move(parent), manifests_, warnings)
                                              : clusterOf(std::move(parent));
      if (child.is_null()) continue;
      while (state.owners[child["kind"].get<std::string>()].find(manifest.object.meta.ns + '/' + name))
        name += 'x';
      if (auto added = visit(asChild(child, manifest, name)); !added) return added;
    } catch (const Json::exception& error) {
      const std::string_view cause = error.what();
      return fail("{}", manifest.describe({{"spec"},
                                           fmt::format("has a value of the wrong type{}:{}",
                                                       kind == "TrainJob" ? ", or its runtime has" : "",
                                                       cause.substr(cause.find(']') + 1))}));
    }
  }
  return {};
}

}  // namespace ebb::controller
