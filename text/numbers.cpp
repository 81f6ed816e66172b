#include "text/numbers.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include <fmt/core.h>

#include "text/strings.h"

namespace ebb::text {
namespace {

template <typename T>
std::optional<T> parseWhole(std::string_view text) {
  text = trim(text);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::optional<double> secondsIn(std::string_view unit) {
  constexpr std::pair<std::string_view, double> units[] = {
      {"ms", 0.001}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}};
  for (const auto& [name, seconds] : units) {
    if (name == unit) return seconds;
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::int64_t> parseInteger(std::string_view text) { return parseWhole<std::int64_t>(text); }

std::optional<double> parseNumber(std::string_view text) {
  const auto value = parseWhole<double>(text);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

std::optional<bool> parseBool(std::string_view text) {
  const std::string word = lower(trim(text));
  if (word != "true" && word != "false") return std::nullopt;
  return word == "true";
}

std::optional<std::chrono::duration<double>> parseDuration(std::string_view text) {
  using Seconds = std::chrono::duration<double>;
  if (const auto bare = parseNumber(text)) return *bare >= 0 ? std::optional{Seconds{*bare}} : std::nullopt;
  constexpr std::string_view digits = "0123456789.";
  text = trim(text);
  Seconds total{0};
  do {
    const auto unitStart = std::min(text.find_first_not_of(digits), text.size());
    const auto unitEnd = std::min(text.find_first_of(digits, unitStart), text.size());
    const auto amount = parseNumber(text.substr(0, unitStart));
    const auto unit = secondsIn(trim(text.substr(unitStart, unitEnd - unitStart)));
    if (!amount || !unit) return std::nullopt;
    total += Seconds{*amount * *unit};
    text.remove_prefix(unitEnd);
  } while (!text.empty());
  return std::isfinite(total.count()) ? std::optional{total} : std::nullopt;
}

std::string formatDuration(std::chrono::duration<double> duration) {
  const long long s = std::llround(std::clamp(duration.count(), 0.0, 1e15));
  if (s < 60) return fmt::format("{}s", s);
  if (s < 3600) return fmt::format("{}m{:02}s", s / 60, s % 60);
  if (s < 86400) return fmt::format("{}h{:02}m", s / 3600, s % 3600 / 60);
  return fmt::format("{}d{:02}h", s / 86400, s % 86400 / 3600);
}

}  // namespace ebb::text
