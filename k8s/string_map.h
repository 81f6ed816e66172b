#pragma once

#include <initializer_list>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "k8s/shared.h"

namespace ebb::k8s {

/// Labels or annotations, in key order. They are packed in one block, which equal maps share, since most
/// of a pod's memory would otherwise go to them. Views into a map last until it is changed or moved.
class StringMap {
 public:
  using Entry = std::pair<std::string_view, std::string_view>;

  class Iterator {
   public:
    using iterator_category = std::input_iterator_tag;
    using value_type = Entry;
    using difference_type = std::ptrdiff_t;
    using reference = Entry;
    using pointer = void;

    Iterator() = default;
    explicit Iterator(const char* at) : at_{at} {}
    Entry operator*() const;
    Iterator& operator++();
    Iterator operator++(int) { return std::exchange(*this, ++Iterator{*this}); }
    bool operator==(const Iterator&) const = default;

   private:
    const char* at_ = nullptr;
  };

  StringMap() = default;
  /// Of entries with the same key, the last wins.
  explicit StringMap(std::vector<Entry> entries);
  StringMap(std::initializer_list<Entry> entries) : StringMap{std::vector<Entry>{entries}} {}

  Iterator begin() const { return Iterator{bytes().data()}; }
  Iterator end() const { return Iterator{bytes().data() + bytes().size()}; }
  bool empty() const { return !packed_; }

  std::optional<std::string_view> find(std::string_view key) const;
  bool contains(std::string_view key) const { return find(key).has_value(); }
  /// The value, or an empty view.
  std::string_view operator[](std::string_view key) const { return find(key).value_or(""); }
  void set(std::string_view key, std::string_view value);

  std::size_t hash() const;
  std::string json() const;
  bool operator==(const StringMap&) const = default;
  std::strong_ordering operator<=>(const StringMap& other) const { return bytes() <=> other.bytes(); }

 private:
  std::string_view bytes() const {
    return packed_ ? std::string_view{packed_->data(), packed_->size()} : std::string_view{};
  }

  /// None if there is no entry.
  Shared<std::vector<char>> packed_;
};

}  // namespace ebb::k8s

template <>
struct std::hash<ebb::k8s::StringMap> {
  std::size_t operator()(const ebb::k8s::StringMap& map) const { return map.hash(); }
};
