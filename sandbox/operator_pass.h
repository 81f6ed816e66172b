#pragma once

#include <algorithm>
#include <map>

#include <nlohmann/json.hpp>

#include "k8s/calls.h"
#include "sandbox/operator_rules.h"

// What the rules of every stand-in operator are written with.
namespace ebb::sandbox {

using Json = nlohmann::json;

template <typename T>
T at(const Json& json, const std::string& pointer, const T& fallback) {
  return json.value(Json::json_pointer{pointer}, fallback);
}

inline std::string textAt(const Json& json, const std::string& pointer) {
  return at<std::string>(json, pointer, "");
}

inline bool hasCondition(const Json& object, std::string_view type) {
  return std::ranges::any_of(at(object, "/status/conditions", Json::array()), [&](const Json& each) {
    return each["type"] == type && each["status"] == "True";
  });
}

/// A job, and the means to make and remove what it owns.
class Pass {
 public:
  Pass(const k8s::Client& client, const k8s::Resource& resource, Json object)
      : kind{resource},
        job{std::move(object)},
        name{textAt(job, "/metadata/name")},
        client_{client},
        space_{textAt(job, "/metadata/namespace")},
        uid_{textAt(job, "/metadata/uid")} {}

  const k8s::Resource& kind;
  const Json job;
  const std::string name;
  bool settled = true;

  /// By name.
  std::map<std::string, Json> owned(const k8s::Resource& resource) {
    const auto reply =
        client_.get(fmt::format("{}?labelSelector={}%3D{}", resource.path(space_), operatedLabel, uid_));
    blind_ = blind_ || !reply;
    settled = settled && reply;
    std::map<std::string, Json> objects;
    for (const Json& item : Json::parse(reply.value_or("{}")).value("items", Json::array()))
      objects[textAt(item, "/metadata/name")] = item;
    return objects;
  }

  void create(const k8s::Resource& resource, const std::string& child, Json object, const Json& labels) {
    Json& meta = object["metadata"];
    meta["name"] = child;
    meta["labels"].update(labels);
    meta["labels"][operatedLabel] = uid_;
    meta["ownerReferences"] = Json::array({{{"apiVersion", kind.apiVersion},
                                            {"kind", kind.kind},
                                            {"name", name},
                                            {"uid", uid_},
                                            {"controller", true}}});
    settled = !blind_ && k8s::create(client_, resource.path(space_), object.dump()) && settled;
  }

  /// Of the job's namespace. Null if it is not there.
  Json find(const k8s::Resource& resource, const std::string& other) const {
    return Json::parse(client_.get(resource.path(space_, other)).value_or("null"));
  }

  void removePod(const Json& pod) {
    if (pod["metadata"].contains("deletionTimestamp")) return;
    settled =
        k8s::remove(client_, k8s::resources::pods.path(space_, textAt(pod, "/metadata/name"))) && settled;
  }

  /// Makes the child if it is not among those `present`, and suspends or resumes it.
  void keep(const k8s::Resource& resource, const std::map<std::string, Json>& present,
            const std::string& child, Json object, const Json& labels, bool suspended) {
    object["spec"]["suspend"] = suspended;
    const auto found = present.find(child);
    if (found == present.end()) return create(resource, child, std::move(object), labels);
    if (at(found->second, "/spec/suspend", false) != suspended && !hasCondition(found->second, "Complete"))
      patch(resource.path(space_, child), {{"spec", {{"suspend", suspended}}}});
  }

  void keepJob(const std::map<std::string, Json>& jobs, const std::string& child, Json object,
               const Json& labels, bool suspended) {
    object["spec"]["template"]["metadata"]["labels"].update(labels);
    keep(k8s::resources::jobs, jobs, child, std::move(object), labels, suspended);
  }

  void setStatus(const Json& status) {
    Json merged = job.value("status", Json::object());
    merged.merge_patch(status);
    if (merged != job.value("status", Json::object()))
      patch(kind.path(space_, name, "status"), {{"status", status}});
  }

  void end(std::string_view verdict, std::string_view why) {
    setStatus({{"conditions", Json::array({{{"type", verdict}, {"status", "True"}, {"message", why}}})}});
  }

 private:
  void patch(const std::string& path, const Json& change) {
    settled = !blind_ && k8s::patch(client_, path, k8s::PatchType::merge, change.dump()) && settled;
  }

  const k8s::Client& client_;
  std::string space_;
  std::string uid_;
  /// A list has failed, so nothing may be concluded from it.
  bool blind_ = false;
};

inline std::string phaseOf(const Json& pod) { return textAt(pod, "/status/phase"); }

void reconcileJobSet(Pass& pass);
void reconcileTrainJob(Pass& pass);
void reconcileRayCluster(Pass& pass);
void reconcileLeaderWorkerSet(Pass& pass);

}  // namespace ebb::sandbox
