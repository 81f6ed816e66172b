#pragma once

#include <string>
#include <vector>

#include "simulator/simulation.h"

namespace ebb::bench {

/// The workloads and the mixed cluster of Jayaram Subramanya et al., "Sia" (SOSP 2023).
struct Sia {
  std::vector<simulator::Trace> traces;
  /// The paper's rules.
  simulator::Settings settings;
};

/// Throws if a file cannot be read.
Sia readSia(const std::string& folder);

}  // namespace ebb::bench
