#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "k8s/object.h"

// Pods and nodes as a kubelet reads them. They share no arithmetic with ebb's own types, so that the sandbox
// is a second opinion on what fits.
namespace ebb::sandbox {

/// By resource name, in thousandths for "cpu" and in units for the rest.
using Amounts = std::map<std::string, std::int64_t>;

struct Pod {
  struct Image {
    std::string container;
    std::string image;
    bool init = false;
    /// An init container that keeps running.
    bool sidecar = false;
  };

  k8s::ObjectMeta meta;
  std::string node;
  std::string phase;
  std::string restartPolicy;
  std::chrono::seconds deletionGrace{0};
  k8s::StringMap nodeSelector;
  /// With one of "pods".
  Amounts requests;
  std::vector<Image> images;
  /// The whole object, for whatever else a runtime needs.
  std::string json;

  bool finished() const { return phase == "Succeeded" || phase == "Failed"; }
  static Pod read(k8s::JsonView object);
};

struct Node {
  k8s::ObjectMeta meta;
  Amounts allocatable;
  /// False while its Ready condition is Unknown: the kubelet is down, and does nothing.
  bool alive = true;

  static Node read(k8s::JsonView object);
};

}  // namespace ebb::sandbox
