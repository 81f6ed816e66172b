#pragma once

#include <chrono>
#include <optional>
#include <stop_token>

namespace ebb::k8s {

/// Delays that double from `first` to `longest`. Each is cut by up to half at random, so that clients that
/// failed together do not return together.
class Backoff {
 public:
  using Duration = std::chrono::milliseconds;

  explicit Backoff(Duration first = Duration{200}, Duration longest = std::chrono::seconds{10})
      : first_{first}, longest_{longest}, current_{first} {}

  /// No shorter than a server's Retry-After, which is heeded up to five minutes.
  Duration next(std::optional<std::chrono::seconds> retryAfter = std::nullopt);
  void reset() { current_ = first_; }

 private:
  Duration first_;
  Duration longest_;
  Duration current_;
};

/// Between half of `duration` and all of it.
std::chrono::milliseconds jittered(std::chrono::milliseconds duration);

/// False if it was stopped.
bool sleepFor(std::chrono::milliseconds duration, const std::stop_token& stop);

}  // namespace ebb::k8s
