#pragma once

#include <map>
#include <string>
#include <vector>

#include "k8s/client.h"
#include "sandbox/container.h"
#include "sandbox/process.h"

// What a kubelet gives a container: its variables, its command and its volumes.
namespace ebb::sandbox {

using Variables = std::map<std::string, std::string>;

/// Replaces each `$(NAME)` that is defined, and `$$` by `$`.
std::string expandReferences(std::string_view text, const Variables& variables);

/// A container's `env`: plain values, and the pod's name, namespace, UID, node, labels and annotations.
Result<Variables> variablesOf(const Pod& pod, k8s::JsonView container);

/// The volumes of one pod, as folders of a workspace: downwardAPI, projected tokens, emptyDir, and claims. A
/// claim's folder is shared by its pods and outlasts them. The client and the workspace must outlive it.
class PodVolumes {
 public:
  struct Mount {
    std::string folder;
    std::string path;
    bool readOnly = false;
  };

  PodVolumes(const k8s::Client& client, const Workspace& workspace)
      : client_{client}, workspace_{workspace} {}

  /// Fills the container's volumes. Fails on any other kind. The API server's own token is left out.
  Result<std::vector<Mount>> mount(const Pod& pod, k8s::JsonView spec, k8s::JsonView container);

  /// Brings downward API files up to date and renews tokens. A reader sees a file whole, old or new.
  Result<> refresh(const Pod& pod, Clock::time_point now);

 private:
  Result<std::string> prepare(const Pod& pod, k8s::JsonView volume);

  const k8s::Client& client_;
  const Workspace& workspace_;
  /// Each by the path of its file.
  std::map<std::string, std::string> fields_;
  std::map<std::string, std::string> audiences_;
  std::string writtenVersion_;
  Clock::time_point renewal_;
};

}  // namespace ebb::sandbox
