#include "k8s/dra/semver.h"

#include <algorithm>
#include <tuple>

#include <re2/re2.h>

#include "text/strings.h"

namespace ebb::k8s {

std::optional<Semver> Semver::parse(std::string_view text) {
  static const re2::RE2 form{R"((0|[1-9]\d*)\.(0|[1-9]\d*)\.(0|[1-9]\d*))"
                             R"((?:-([0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*))?(?:\+[0-9A-Za-z.-]+)?)"};
  Semver version;
  auto& [major, minor, patch] = version.numbers;
  if (!re2::RE2::FullMatch(std::string{text}, form, &major, &minor, &patch, &version.prerelease))
    return std::nullopt;
  return version;
}

std::strong_ordering Semver::operator<=>(const Semver& other) const {
  if (numbers != other.numbers) return numbers <=> other.numbers;
  if (prerelease.empty() || other.prerelease.empty()) return prerelease.empty() <=> other.prerelease.empty();
  // Numbers come before words, and are ordered by their value.
  const auto rank = [](std::string_view part) {
    const bool word = part.find_first_not_of("0123456789") != part.npos;
    return std::tuple{word, word ? 0 : part.size(), part};
  };
  const auto ours = text::split(prerelease, '.');
  const auto theirs = text::split(other.prerelease, '.');
  return std::lexicographical_compare_three_way(ours.begin(), ours.end(), theirs.begin(), theirs.end(),
                                                [&](auto a, auto b) { return rank(a) <=> rank(b); });
}

}  // namespace ebb::k8s
