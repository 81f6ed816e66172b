#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

namespace ebb::sandbox {

/// Long enough for anything that will ever happen, even on a busy machine.
constexpr std::chrono::seconds patience{90};

/// Polls until `condition()` holds. False if it still does not after `limit`.
template <typename Condition>
[[nodiscard]] bool waitUntil(Condition condition, std::chrono::milliseconds limit = patience) {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + limit;
  for (auto pause = 2ms; !condition(); pause = std::min(2 * pause, 100ms)) {
    if (std::chrono::steady_clock::now() >= deadline) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

}  // namespace ebb::sandbox
