#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Each parser takes the whole of its text, white space aside, whatever the locale.
namespace ebb::text {

std::optional<std::int64_t> parseInteger(std::string_view text);

/// A finite decimal number.
std::optional<double> parseNumber(std::string_view text);

/// "true" or "false", in any letter case.
std::optional<bool> parseBool(std::string_view text);

/// Bare seconds ("90"), or parts with the units ms, s, m, h and d ("1m30s"). Never negative.
std::optional<std::chrono::duration<double>> parseDuration(std::string_view text);

/// For people, to two units: "45s", "12m30s", "3h05m", "2d04h".
std::string formatDuration(std::chrono::duration<double> duration);

}  // namespace ebb::text
