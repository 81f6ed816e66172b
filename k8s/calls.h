#pragma once

#include <optional>
#include <string>
#include <vector>

#include "k8s/client.h"
#include "k8s/object.h"
#include "k8s/resource.h"

// Single calls to the API server. Those that return text return the object as the server now has it.
namespace ebb::k8s {

/// Nothing if the server does not serve that kind in that version.
ApiResult<std::optional<Resource>> discover(const Client& client, std::string_view apiVersion,
                                            std::string_view kind, const std::stop_token& stop = {});

/// Whether a request failed with `error` because the server lacks the kind. It asks, since the server says
/// "forbidden" before it says "not found". An optional kind that is forbidden counts as lacking.
bool isNotInstalled(const Client& client, const Resource& resource, const ApiError& error);

/// `path` is a collection's, from `Resource::path`.
ApiResult<std::string> create(const Client& client, std::string path, std::string json,
                              const std::stop_token& stop = {});

enum class PatchType { merge, strategic, json };

/// `path` is an object's or its subresource's. A `metadata.resourceVersion` in the patch is a precondition.
ApiResult<std::string> patch(const Client& client, std::string path, PatchType type, std::string json,
                             const std::stop_token& stop = {});

struct DeleteOptions {
  std::string uid;  ///< A precondition.
  std::optional<int> gracePeriodSeconds;
};
/// What the object owns is deleted in the background.
ApiResult<> remove(const Client& client, std::string path, const DeleteOptions& options = {},
                   const std::stop_token& stop = {});

/// Server-side apply, taking over fields in conflict. An object with no namespace goes to the client's.
ApiResult<std::string> apply(const Client& client, const RawObject& object, std::string_view fieldManager,
                             const std::stop_token& stop = {});

struct PodIdentity {
  std::string ns;
  std::string name;
  std::string uid;  ///< Keeps the call from hitting a later pod of the same name.
};

/// The server copies `annotations` to the pod. 409 if it is bound, gated, terminating or of another UID.
Request bindingRequest(const PodIdentity& pod, std::string_view node, const StringMap& annotations = {});

/// 429 if a disruption budget forbids it.
Request evictionRequest(const PodIdentity& pod);

struct TokenReview {
  bool authenticated = false;  ///< And meant for the audience.
  std::string error;
  std::string username;
  std::optional<PodIdentity> pod;  ///< The one that the token was projected into.
};
ApiResult<TokenReview> reviewToken(const Client& client, std::string_view token, std::string_view audience,
                                   const std::stop_token& stop = {});

}  // namespace ebb::k8s
