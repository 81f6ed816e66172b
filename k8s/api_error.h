#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "text/result.h"

namespace ebb::k8s {

struct ApiError {
  /// The HTTP status, or 0 when no reply came.
  int status = 0;
  /// The server's ("NotFound", "Conflict"), or Unreachable, Timeout, Tls, Credentials, Stopped, Fenced or
  /// BadReply.
  std::string reason;
  /// One line. A refusal names the missing permission, and a failure to connect names the server.
  std::string message;
  std::optional<std::chrono::seconds> retryAfter;
  /// A write may have been made all the same, or may yet be.
  bool inDoubt = false;

  /// The fence kept the write from being sent.
  bool fenced() const { return reason == "Fenced"; }
  bool notFound() const { return status == 404; }
  bool conflict() const { return status == 409; }
  /// Whether the same request may well succeed later.
  bool transient() const { return status == 0 || status == 429 || status >= 500; }

  /// From a Status object, or whatever else a proxy replied with.
  static ApiError fromReply(int status, std::string_view body);
  /// For a success whose body cannot be used.
  static ApiError badReply(std::string why) { return {.reason = "BadReply", .message = std::move(why)}; }
};

template <typename T = void>
using ApiResult = tl::expected<T, ApiError>;

}  // namespace ebb::k8s
