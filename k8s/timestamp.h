#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "k8s/json.h"

namespace ebb::k8s {

using Time = std::chrono::system_clock::time_point;

/// RFC 3339, with any fraction and offset. Times before 1970 or after 2200 are clamped, so that differences
/// fit.
std::optional<Time> parseTime(std::string_view text);
std::optional<Time> readTime(JsonView value);

/// "2026-01-02T03:04:05Z"
std::string formatTime(Time time);
/// With the six fractional digits that a Lease needs.
std::string formatMicroTime(Time time);

}  // namespace ebb::k8s
