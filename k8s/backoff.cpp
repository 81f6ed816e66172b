#include "k8s/backoff.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <random>

namespace ebb::k8s {

Backoff::Duration Backoff::next(std::optional<std::chrono::seconds> retryAfter) {
  const Duration delay = jittered(current_);
  current_ = std::min(current_ * 2, longest_);
  if (!retryAfter) return delay;
  return std::max<Duration>(delay, std::min<std::chrono::seconds>(*retryAfter, std::chrono::minutes{5}));
}

std::chrono::milliseconds jittered(std::chrono::milliseconds duration) {
  thread_local std::minstd_rand random{std::random_device{}()};
  return std::chrono::milliseconds{
      std::uniform_int_distribution{duration.count() / 2, duration.count()}(random)};
}

bool sleepFor(std::chrono::milliseconds duration, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock{mutex};
  std::condition_variable_any{}.wait_for(lock, stop, duration, [] { return false; });
  return !stop.stop_requested();
}

}  // namespace ebb::k8s
