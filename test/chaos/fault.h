#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <limits>
#include <string>

namespace ebb::test {

using Clock = std::chrono::steady_clock;

/// A request that reached a proxy.
struct Call {
  std::string method;
  std::string path;
  std::string token;
  std::string contentType;
  std::string body;
  Clock::time_point arrived;

  bool has(std::string_view text) const { return path.find(text) != std::string::npos; }
  bool watches() const { return has("watch=true"); }
  bool readsPods() const { return method == "GET" && has("/pods?"); }
  bool watchesPods() const { return watches() && readsPods(); }
  bool says(std::string_view text) const { return body.find(text) != std::string::npos; }
  bool isOnLease() const { return has("/leases"); }
  bool claimsLease() const { return isOnLease() && method != "GET"; }
  bool writes() const { return method != "GET" && !isOnLease() && !has("/tokenreviews"); }
  bool binds() const { return has("/binding") && !has("dryRun"); }
  /// Sets an owner's count, or suspends or resumes it.
  bool resizes() const { return method == "PATCH" && (has("/batch/") || has("/apps/")) && says("\"spec\":"); }
  bool writesClaim() const { return writes() && has("/resourceclaims"); }
  bool acts() const { return binds() || writesClaim() || resizes() || has("/eviction"); }
};

/// What a proxy does to the next calls that match. The functions run on the proxy's threads.
struct Fault {
  enum class Effect {
    none,
    /// The proxy answers with `status`, and the server never hears of the call.
    refuse,
    /// The server takes the call, and then the connection breaks.
    loseReply,
    /// The server takes the call, and the proxy answers with `status` all the same.
    replaceReply,
    /// The server never hears of the call, and the connection breaks.
    drop,
    /// The server never hears of the call, and the connection stays open.
    swallow,
  };

  static constexpr int always = std::numeric_limits<int>::max();

  std::function<bool(const Call&)> matches;
  Effect effect = Effect::none;
  int status = 0;
  int retryAfter = 0;
  int times = 1;
  std::function<void(Call&)> before;
  /// Before the caller hears, with the server's status, or 0 if it gave none.
  std::function<void(int)> after;
};

/// It strikes until it has used up its times, or is disarmed.
struct ArmedFault {
  explicit ArmedFault(Fault what) : fault{std::move(what)}, left{fault.times} {}

  const Fault fault;
  std::atomic<int> left;
  /// The calls that it has begun, and finished, dealing with.
  std::atomic<int> begun = 0;
  std::atomic<int> struck = 0;
};

}  // namespace ebb::test
