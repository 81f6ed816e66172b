#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ebb::k8s {

/// A version as semver.org has them: "1.2.3", "1.2.3-rc.1+build".
struct Semver {
  std::array<std::int64_t, 3> numbers{};
  std::string prerelease;

  static std::optional<Semver> parse(std::string_view text);
  std::strong_ordering operator<=>(const Semver& other) const;
};

}  // namespace ebb::k8s
