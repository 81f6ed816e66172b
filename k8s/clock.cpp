#include "k8s/clock.h"

#include <algorithm>
#include <ctime>
#include <mutex>
#include <optional>
#include <utility>

namespace ebb::k8s {
namespace {

using std::chrono::system_clock;

/// A date has whole seconds, and a reply may be slow.
constexpr std::chrono::seconds tolerance{10};

class SmoothClock {
 public:
  static SmoothClock& instance() {
    static SmoothClock clock;
    return clock;
  }

  system_clock::time_point now() {
    const std::scoped_lock lock{mutex_};
    const BootClock::duration passed = BootClock::now() - asked_;
    asked_ += passed;
    told_ += std::clamp<BootClock::duration>(target() - told_, passed - passed / 10, passed + passed / 10);
    return told_;
  }

  void note(system_clock::time_point date) {
    const std::scoped_lock lock{mutex_};
    const BootClock::time_point now = BootClock::now();
    if (std::exchange(bootedByServer_, date - now.time_since_epoch())) return;
    asked_ = now;
    told_ = target();
  }

 private:
  system_clock::time_point target() const {
    const system_clock::time_point own = system_clock::now();
    const system_clock::time_point server =
        bootedByServer_ ? *bootedByServer_ + asked_.time_since_epoch() : own;
    return std::chrono::abs(own - server) < tolerance ? own : server;
  }

  std::mutex mutex_;
  BootClock::time_point asked_ = BootClock::now();
  system_clock::time_point told_ = system_clock::now();
  /// When this machine booted, by the server's clock.
  std::optional<system_clock::time_point> bootedByServer_;
};

std::chrono::nanoseconds readClock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec};
}

}  // namespace

BootClock::time_point BootClock::now() { return time_point{readClock(CLOCK_BOOTTIME)}; }

std::chrono::nanoseconds threadCpuTime() { return readClock(CLOCK_THREAD_CPUTIME_ID); }

system_clock::time_point smoothNow() { return SmoothClock::instance().now(); }

void noteServerTime(system_clock::time_point date) { SmoothClock::instance().note(date); }

}  // namespace ebb::k8s
