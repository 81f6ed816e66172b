#pragma once

#include "bench/scale/scoreboard.h"

namespace ebb::bench {

/// `runParts` for parts that start a control plane. Without its programs, it says so and succeeds.
int runLiveParts(const std::vector<std::string>& arguments, int runs, const std::vector<Part>& parts);

}  // namespace ebb::bench
