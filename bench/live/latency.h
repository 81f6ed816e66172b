#pragma once

#include <chrono>
#include <optional>

#include "bench/scale/scoreboard.h"

namespace ebb::bench {

using Milliseconds = std::chrono::duration<double, std::milli>;

/// The times that one run measured. There must be one.
using Latencies = std::vector<Milliseconds>;

/// Prints each run's percentiles, and puts their medians on the board.
void scoreLatencies(Scoreboard& board, const std::string& measure, const std::vector<Latencies>& runs,
                    std::optional<Milliseconds> targetAtP99 = std::nullopt);

}  // namespace ebb::bench
