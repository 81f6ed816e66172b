#pragma once

#include <chrono>

namespace ebb::k8s {

/// Never jumps, and unlike `steady_clock` it also runs while the machine is suspended.
struct BootClock {
  using duration = std::chrono::nanoseconds;
  using rep = duration::rep;
  using period = duration::period;
  using time_point = std::chrono::time_point<BootClock>;
  static constexpr bool is_steady = true;

  static time_point now();
};

/// How long the calling thread has worked on a processor.
std::chrono::nanoseconds threadCpuTime();

/// The cluster's time of day, without jumps. It follows the system's clock while that is within seconds of
/// the API server's, and otherwise the server's. When the one that it follows is set, it runs a tenth faster
/// or slower until they agree again, so a timer neither fires at once nor hangs. Thread-safe.
std::chrono::system_clock::time_point smoothNow();

/// Takes the date of a reply. Only the first can make `smoothNow` jump.
void noteServerTime(std::chrono::system_clock::time_point date);

}  // namespace ebb::k8s
