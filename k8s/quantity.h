#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "k8s/json.h"

namespace ebb::k8s {

/// An amount such as "500m", "1.5Gi" or "12e6". Exact to a thousandth, to which the API server also rounds
/// up. Values past 64 bits saturate.
class Quantity {
 public:
  static std::optional<Quantity> parse(std::string_view text);
  /// From a string or a number. What is absent, negative or unreadable is 0, and the last two are rejected.
  static Quantity read(JsonView value);

  std::int64_t milli() const;
  /// Rounded away from zero.
  std::int64_t units() const;

  Quantity& operator+=(Quantity other);
  auto operator<=>(const Quantity&) const = default;

 private:
  __int128 milli_ = 0;
};

/// Amounts by resource name: "cpu" in thousandths, and every other resource in whole units. None is 0.
using ResourceList = std::map<std::string, std::int64_t, std::less<>>;

/// As `ResourceList` counts the resource `name`.
std::int64_t amountOf(std::string_view name, Quantity quantity);
std::int64_t amountIn(const ResourceList& list, std::string_view name);
ResourceList readResourceList(JsonView map);

}  // namespace ebb::k8s
