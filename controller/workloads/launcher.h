#pragma once

#include <optional>
#include <string>
#include <vector>

#include "k8s/pod_spec.h"

namespace ebb::controller {

/// What a pod's command and variables show of how its program takes a change of size.
struct Launcher {
  /// It is started by ebb's launcher.
  bool ebbs = false;
  /// It finds its peers anew when they change, as torchrun does with a range of nodes.
  bool regroups = false;
  /// That range, where it is written out.
  std::optional<int> leastNodes;
  std::optional<int> mostNodes;
  /// The word that fixes the number of its peers, such as "--nnodes=4".
  std::string fixedSize;
  bool readsIndex = false;
  /// Its pods do not work together: each reads its index, and has no peer or rank.
  bool sweep = false;
  /// Its command is `ebbrun` itself, and not another launcher of ebb's workers.
  bool runsEbbrun = false;

  /// If not empty, the evidence that the program cannot be resized. Follows "it has".
  std::string objection() const;

  static Launcher of(const k8s::PodSpec& spec);
};

/// Only those words of the command and variables that `Launcher::of` goes by, so nothing secret. As a pod's
/// arguments they give the same launcher again.
std::vector<std::string> launcherWords(const k8s::PodSpec& spec);

}  // namespace ebb::controller
