#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <vector>

namespace ebb::optimizer {

/// Sorts the numbers from 0 to `size` into levels by a count of GPUs, so that finding a node with about the
/// right room does not visit every node. Counts above the top level share it.
class GpuIndex {
 public:
  static constexpr int top = 32;

  /// A set of items, as the words from its lowest to its highest.
  struct Mask {
    std::size_t first = 0;
    std::vector<std::uint64_t> words;

    /// In ascending order.
    void append(std::uint32_t item) {
      if (words.empty()) first = item / 64;
      words.resize(item / 64 - first + 1);
      words.back() |= std::uint64_t{1} << (item % 64);
    }
  };
  /// Null is every item.
  using Masks = std::array<const Mask*, 2>;

  explicit GpuIndex(std::size_t size) : words_{(size + 63) / 64}, bits_(words_ * (top + 1)) {}

  static int levelOf(std::int64_t gpus) { return static_cast<int>(std::clamp<std::int64_t>(gpus, 0, top)); }

  void insert(std::uint32_t item, std::int64_t gpus) { flip(item, levelOf(gpus), 1); }
  void move(std::uint32_t item, std::int64_t from, std::int64_t to) {
    flip(item, levelOf(from), -1);
    flip(item, levelOf(to), 1);
  }

  /// The lowest item of the level, in both masks, that `accept` takes.
  template <typename Accept>
  std::optional<std::uint32_t> find(int level, Masks masks, const Accept& accept) const {
    if (population_[level] == 0) return std::nullopt;
    while (bits_[level * words_ + firstWord_[level]] == 0) ++firstWord_[level];
    std::size_t first = firstWord_[level];
    std::size_t end = words_;
    for (const Mask* mask : masks) {
      if (mask != nullptr) first = std::max(first, mask->first);
      if (mask != nullptr) end = std::min(end, mask->first + mask->words.size());
    }
    for (std::size_t word = first; word < end; ++word) {
      std::uint64_t bits = bits_[level * words_ + word];
      for (const Mask* mask : masks) bits &= mask != nullptr ? mask->words[word - mask->first] : bits;
      for (; bits != 0; bits &= bits - 1) {
        const auto item = static_cast<std::uint32_t>(word * 64 + std::countr_zero(bits));
        if (accept(item)) return item;
      }
    }
    return std::nullopt;
  }

 private:
  void flip(std::uint32_t item, int level, int change) {
    bits_[level * words_ + item / 64] ^= std::uint64_t{1} << (item % 64);
    population_[level] += change;
    firstWord_[level] = std::min<std::size_t>(firstWord_[level], item / 64);
  }

  std::size_t words_;
  std::vector<std::uint64_t> bits_;
  std::array<int, top + 1> population_{};
  /// No earlier word of the level has an item.
  mutable std::array<std::size_t, top + 1> firstWord_{};
};

}  // namespace ebb::optimizer
