#pragma once

#include <map>
#include <string>

#include "sandbox/pod_files.h"

namespace ebb::sandbox {

/// Stands for a container image: this machine's /usr, and what is added to it.
struct HostImage {
  /// What pods call it.
  std::string name;
  /// This machine's files and folders, by their path in the container. They are read-only there.
  std::map<std::string, std::string> files;
  Variables variables{{"PATH", "/usr/bin:/bin"}};
  std::string workingFolder = "/";
};

/// Runs the command of each pod with that image as a real process, with its variables and volumes, in mount,
/// PID and host name namespaces that the program `bubblewrap` makes. A pod has one container and a `command`.
/// One that cannot start exits with 128, and its log says why.
///
/// Each host name gets a loopback address, and a headless Service gives its pods their DNS names. Pods share
/// this program's network, so two cannot listen on one port of every address. Since they may listen anywhere,
/// this fails unless loopback is the only network there is.
///
/// The client, an administrator's, and the workspace must outlive the runtime and its containers.
Result<Runtime> processRuntime(const k8s::Client& client, const Workspace& workspace, std::string bubblewrap,
                               HostImage image);

/// The file with the output of every run of a pod's program.
std::string logFileOf(const Workspace& workspace, const k8s::ObjectMeta& pod);

}  // namespace ebb::sandbox
