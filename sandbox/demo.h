#pragma once

#include <chrono>
#include <string>

#include "text/result.h"

namespace ebb::sandbox {

struct DemoOptions {
  std::string ebbProgram;
  /// The project's manifests/ folder.
  std::string manifests;
  /// How long each picture stays before the next step.
  std::chrono::duration<double> pause{2};
};

/// Submits the examples to a real ebb on a real control plane, and prints the GPUs moving between them.
/// Without a control plane, it says so and shows the same examples through `ebb plan`.
Result<> runDemo(const DemoOptions& options);

}  // namespace ebb::sandbox
