#pragma once

#include <array>
#include <deque>

#include "test/chaos/replica.h"
#include "test/chaos/traffic.h"

namespace ebb::test {

/// Two replicas under traffic, and the faults that befall them. The seed fixes the order of the faults and
/// the random choices; the moments that they hit are up to the machine.
class Storm {
 public:
  /// With `claims`, GPUs are allocated through resource claims.
  Storm(Scenario& scenario, unsigned seed, bool claims);

  /// Injects at least `least` faults, and one of each kind. A fault counts only if it was seen to strike. It
  /// stops early at a violation.
  void rage(int least);
  /// Ends the faults and the traffic.
  void calm();
  /// Each kind of fault with its count, and what was done meanwhile.
  std::string summary() const;

  Checker checker;
  std::array<Replica, 2> replicas;

 private:
  using Matcher = std::function<bool(const Call&)>;
  struct Kind {
    std::string name;
    /// How many of it are in each shuffle after the first.
    int weight = 1;
    /// False if it found nothing to strike.
    std::function<bool()> inject;
    /// In its place: a fault that lies in wait in the proxies while the next ones are injected.
    std::function<Fault()> ambush;
    int count = 0;
  };
  /// One in each replica's proxy.
  using Armed = std::array<std::shared_ptr<ArmedFault>, 2>;

  std::vector<Kind> catalogue();
  void count(Kind& kind);
  /// Counts and disarms the ambushes that have struck. Returns how many still wait.
  std::size_t collectAmbushes();
  void disarm(const Armed& armed);
  int between(int low, int high) { return std::uniform_int_distribution{low, high}(random_); }
  /// The traffic goes on meanwhile.
  bool await(const std::function<bool()>& condition, Clock::duration limit = sandbox::patience);
  void pass(Clock::duration time);
  /// Waits for one. Without, the test ends.
  Replica& leader();
  Replica& anyReplica() { return replicas.at(between(0, 1)); }
  /// Arms each replica's proxy until one has struck. Returns that replica, if any.
  Replica* strike(const std::function<Fault(Replica&)>& faultFor);
  /// Notes how long it takes from `since` until another replica leads.
  void awaitSuccessor(const Replica& last, Clock::time_point since, const std::string& cause);

  bool killAt(const Matcher& moment, int spared = 0);
  bool killAny();
  bool stopLeader();
  bool freezeLeader();
  bool cutOffFromLease();
  bool restartServer(bool etcd);
  bool compact();
  bool silenceWatches();
  bool loseReplyInSilence();
  bool rotateToken();
  bool rotateAuthority();
  bool recreatePod();
  bool jumpClock();
  bool cordonNode();
  bool loseNode();

  Scenario& scenario_;
  Traffic traffic_;
  std::mt19937 random_;
  std::vector<Kind> kinds_;
  std::vector<std::pair<Kind*, Armed>> ambushes_;
  int struck_ = 0;
  std::map<std::string, std::vector<double>> takeovers_;
  const Clock::time_point began_ = Clock::now();
};

}  // namespace ebb::test
