#pragma once

#include <memory>
#include <string>
#include <vector>

#include "k8s/client.h"
#include "sandbox/container.h"

namespace ebb::sandbox {

/// Acts as the kubelet of every node, on a thread of its own. It admits a bound pod if it fits beside the
/// pods that still run there, terminating ones included, and otherwise fails it with "OutOfRESOURCE". A
/// deleted pod gets SIGTERM, its grace period and a terminal phase, and is then removed. Thread-safe. Pods
/// are named "NAMESPACE/NAME". The client must outlive it.
class Kubelet {
 public:
  explicit Kubelet(const k8s::Client& client);
  ~Kubelet();
  Kubelet(const Kubelet&) = delete;
  Kubelet& operator=(const Kubelet&) = delete;

  /// Is asked before the runtimes added earlier. The last resort is `scriptedRuntime`.
  void addRuntime(Runtime runtime);

  /// Makes the programs of these pods exit together, or as soon as each runs.
  void exit(const std::vector<std::string>& pods, int exitCode);
  /// While held, a deleted pod keeps running, and keeps its resources. With no name, holds every pod.
  void holdTermination(bool held, const std::string& pod = "");
  /// Forgets every added runtime, exit and hold.
  void reset();

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace ebb::sandbox
