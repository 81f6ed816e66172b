#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "k8s/json_text.h"
#include "text/result.h"

namespace ebb::k8s {

/// A value that was not what its reader expected.
struct JsonProblem {
  JsonPath path;
  std::string cause;
};

class JsonView;

/// Owns parsed JSON. For one thread. Parsing again reuses the memory, and ends the life of earlier views.
class JsonParser {
 public:
  JsonParser();
  ~JsonParser();
  JsonParser(const JsonParser&) = delete;
  JsonParser& operator=(const JsonParser&) = delete;

  /// `text` need not outlive the call.
  Result<JsonView> parse(std::string_view text);

  /// The first value that was read as the wrong type, or rejected, since `parse`.
  std::optional<JsonProblem> problem() const;

 private:
  friend class JsonView;
  struct State;
  std::unique_ptr<State> state_;
};

/// A JSON value, cheap to copy. Reading never fails: what is absent or null reads as empty, and so does a
/// value of the wrong type, which is also noted as the parser's `problem()`.
class JsonView {
 public:
  enum class Type { null, boolean, number, string, array, object };

  Type type() const;
  /// Present, and not null.
  explicit operator bool() const { return state_ != nullptr; }

  JsonView operator[](std::string_view key) const;
  std::vector<JsonView> items() const;
  std::vector<std::pair<std::string_view, JsonView>> members() const;

  std::string_view text(std::string_view fallback = "") const;
  std::string string(std::string_view fallback = "") const { return std::string{text(fallback)}; }
  /// As `text`, but what is not one of `allowed` is also rejected. Empty text counts as absent.
  std::string_view choice(std::initializer_list<std::string_view> allowed,
                          std::string_view fallback = "") const;
  std::vector<std::string> strings() const;
  std::optional<std::int64_t> integer() const;
  std::optional<std::int32_t> int32() const;
  std::optional<double> number() const;
  bool boolean(bool fallback = false) const;

  /// What `read` makes of each item.
  template <typename Read>
  auto each(Read read) const {
    const std::vector<JsonView> views = items();
    std::vector<decltype(read(*this))> result;
    result.reserve(views.size());
    for (const JsonView& item : views) result.push_back(read(item));
    return result;
  }

  /// As compact JSON text.
  std::string dump() const;

  /// Notes a problem with this value: it "is VALUE; expected `expected`".
  void reject(std::string_view expected) const;

 private:
  friend class JsonParser;
  JsonParser::State* state_ = nullptr;
  std::array<std::uintptr_t, 2> element_{};
};

}  // namespace ebb::k8s
