#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "k8s/api_error.h"
#include "k8s/json.h"

namespace ebb::k8s {

/// A custom resource can hold what the parser refuses, such as a 30-digit number. It still exists, so it is
/// read from its metadata alone.
JsonView parseLeniently(JsonParser& parser, std::string_view object);

struct WatchEvent {
  /// A bookmark, or an event that names no object, only tells a version.
  enum class Type { changed, deleted, progress };
  Type type = Type::progress;
  JsonView object;
  std::string_view json;
};

/// Turns the body of one watch, in pieces of any size, into events.
class WatchStream {
 public:
  /// Far above the 1.5 MiB that etcd stores by default.
  static constexpr std::size_t maxEventBytes = 64 << 20;

  /// Calls `visit` for each event that the piece completes; its views last for that call. An ERROR event, or
  /// text that is no event, ends the stream with an error.
  ApiResult<> feed(std::string_view piece, const std::function<void(const WatchEvent&)>& visit);

 private:
  ApiResult<> read(std::string_view line, const std::function<void(const WatchEvent&)>& visit);

  JsonParser parser_;
  std::string pending_;
};

}  // namespace ebb::k8s
