#pragma once

#include <chrono>

namespace ebb::k8s {

/// Waking a thread costs more than handling one event. So a reader that events keep waking lets them gather
/// for a moment, and takes many at once. A short burst is not delayed, and nor is a reader that is behind.
class Batcher {
 public:
  static constexpr std::chrono::milliseconds moment{20};
  /// So many short waits in a row are a stream.
  static constexpr int burst = 64;

  /// How long to pause, after a wait for events that took this long.
  std::chrono::milliseconds pauseAfter(std::chrono::nanoseconds waited) {
    constexpr std::chrono::microseconds noWait{100};
    if (waited > moment) shortWaits_ = 0;
    if (waited > moment || waited < noWait) return {};
    if (shortWaits_ == burst) return moment;
    ++shortWaits_;
    return {};
  }

 private:
  int shortWaits_ = 0;
};

}  // namespace ebb::k8s
