#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace ebb::optimizer {

/// Amounts of every resource, as whole numbers. `other` is in the order of `Snapshot::otherResources`; past
/// its end, amounts are 0.
struct Resources {
  std::int64_t gpus = 0;
  std::int64_t milliCpu = 0;
  std::int64_t memory = 0;
  std::int64_t pods = 0;
  std::vector<std::int64_t> other;

  /// The four named resources and the others, by one index.
  static constexpr std::size_t named = 4;
  std::size_t kinds() const { return named + other.size(); }
  std::int64_t operator[](std::size_t kind) const {
    if (kind < named) return kind == 0 ? gpus : kind == 1 ? milliCpu : kind == 2 ? memory : pods;
    return kind < kinds() ? other[kind - named] : 0;
  }

  /// Sums saturate, so an absurd request cannot wrap round to a small one.
  Resources& operator+=(const Resources& more);
  Resources& operator-=(const Resources& less);
  bool operator==(const Resources&) const = default;
};

/// The first kind of which `request` wants more than `free` has. What is not asked for is never short, even
/// on an overcommitted node.
std::optional<std::size_t> shortage(const Resources& request, const Resources& free);

/// The largest fraction of any resource in `total` that `request` takes.
double dominantShare(const Resources& request, const Resources& total);

}  // namespace ebb::optimizer
