#include <catch2/catch.hpp>

#include "optimizer/inference/demand.h"

using namespace ebb::optimizer;

namespace {

const SharingRules rules;
constexpr auto running = InferenceState::running;
constexpr auto protect = InferenceState::protect;

/// A replica that is measured every second, from the moment it is ready.
struct Measured {
  explicit Measured(PodFacts facts = {.ready = false}) : life{facts, now, rules} {
    facts.ready = true;
    life.update(facts, now);
    measure();
  }

  void measure(double load = 0, double queue = 0) { life.record(Activity{now, requests, load, queue}, now); }
  void pass(int seconds, double load = 0, double queue = 0) {
    for (int i = 0; i < seconds; ++i) {
      now += Seconds{1};
      measure(load, queue);
    }
  }
  void serve() {
    ++requests;
    pass(1);
  }
  int secondsUntilSleep() {
    int seconds = 0;
    for (; state() != InferenceState::sleep && seconds < 1000; ++seconds) pass(1);
    return seconds;
  }
  InferenceState state() const { return life.state(now); }

  Time now{Seconds{1000}};
  double requests = 10;
  Lifecycle life;
};

Lending lendingOf(const std::vector<const Lifecycle*>& replicas, Time now, OwnerFacts owner,
                  bool draining = false) {
  Demand demand{now, rules};
  demand.update(owner, replicas, now);
  return demand.lending(replicas, draining, now);
}

}  // namespace

TEST_CASE("a replica runs while it works, is protected when idle, and then sleeps") {
  Measured replica;
  replica.pass(100, 1);
  CHECK(replica.state() == running);
  replica.pass(1);
  CHECK(replica.state() == protect);
  CHECK(replica.secondsUntilSleep() == 45);
  replica.pass(1, 1);
  CHECK(replica.state() == running);
}

TEST_CASE("each hit lengthens the protect time up to its limit, and sleep resets it") {
  const auto [hits, expected] = GENERATE(table<int, int>({{0, 30}, {1, 45}, {4, 90}, {6, 120}, {50, 120}}));
  Measured replica;
  for (int i = 0; i < hits; ++i) replica.serve();
  CHECK(replica.secondsUntilSleep() == expected);
  replica.serve();
  CHECK(replica.secondsUntilSleep() == 30);
}

TEST_CASE("a counter that falls is traffic, not idleness") {
  Measured replica;
  replica.secondsUntilSleep();
  replica.requests = 0;
  replica.pass(1);
  CHECK(replica.state() == protect);
}

TEST_CASE("a counter that appears with the first request is traffic") {
  Lifecycle life{{.recordedAsleep = true}, Time{}, rules};
  life.record(Activity{.load = 0}, Time{});
  REQUIRE(life.state(Time{}) == InferenceState::sleep);
  life.record(Activity{.requests = 1, .load = 0}, Time{});
  CHECK(life.state(Time{}) == protect);
}

TEST_CASE("a replica that ran before ebb did gets the longest protect time, unless its sleep was recorded") {
  CHECK(Measured{{.ready = true}}.secondsUntilSleep() == 120);
  CHECK(Measured{{.ready = true, .recordedAsleep = true}}.state() == InferenceState::sleep);
}

TEST_CASE("without data a replica keeps its state for the grace period, and then runs") {
  Measured replica;
  replica.secondsUntilSleep();
  const Activity last{replica.now, replica.requests, 0};
  const bool stale = GENERATE(false, true);
  const auto pass = [&](int seconds) {
    for (int i = 0; i < seconds; ++i)
      replica.life.record(stale ? std::optional{last} : std::nullopt, replica.now += Seconds{1});
  };
  pass(stale ? 60 : 1);
  CHECK(replica.life.sight(replica.now) == Sight::lost);
  pass(119);
  CHECK(replica.state() == InferenceState::sleep);
  pass(1);
  CHECK(replica.life.sight(replica.now) == Sight::blind);
  CHECK(replica.state() == running);
  replica.pass(1);
  CHECK(replica.secondsUntilSleep() == 30);
}

TEST_CASE("time without data does not count as idle") {
  Measured replica;
  replica.pass(20);
  replica.life.record(std::nullopt, replica.now += Seconds{50});
  CHECK(replica.state() == protect);
  replica.pass(1);
  CHECK(replica.secondsUntilSleep() == 30);
}

TEST_CASE("traffic overrides a stated sleep, and idleness does not override a stated run") {
  Measured sleeper{{.stated = InferenceState::sleep}};
  CHECK(sleeper.state() == InferenceState::sleep);
  sleeper.pass(1, 1);
  CHECK(sleeper.state() == running);
  CHECK(sleeper.secondsUntilSleep() == 31);

  Measured runner{{.stated = running}};
  runner.pass(500);
  CHECK(runner.state() == running);
}

TEST_CASE("a hold doubles on each repeat up to its limit, and is forgotten after a long quiet") {
  Hold hold;
  Time now{Seconds{1000}};
  for (const double expected : {120, 240, 480, 960, 960}) {
    hold.start(now, rules);
    hold.start(now + Seconds{1}, rules);
    CHECK((hold.end() - now).count() == expected);
    now = hold.end() + Seconds{60};
  }
  hold.start(now += Seconds{1000}, rules);
  CHECK((hold.end() - now).count() == 120);
}

TEST_CASE("a service wants one replica back for sustained load, and more in proportion to a queue") {
  const OwnerFacts owner{.count = 1, .declared = 8, .minWarm = 1, .resizable = true};
  const auto [seconds, queue, wanted] =
      GENERATE(table<int, double, int>({{3, 0, 1}, {20, 0, 2}, {1, 1, 2}, {1, 12, 4}, {1, 1e300, 8}}));
  Measured replica;
  replica.pass(seconds, 1, queue);
  CHECK(lendingOf({&replica.life}, replica.now, owner).wanted == wanted);
}

TEST_CASE("a queue asks for no more while replicas that can take it are starting or idle") {
  Measured busy;
  Measured idle;
  busy.pass(1, 1, 2);
  idle.pass(1);
  const OwnerFacts owner{.count = 2, .declared = 8, .minWarm = 1, .resizable = true};
  CHECK(lendingOf({&busy.life, nullptr}, busy.now, owner).wanted == 2);
  CHECK(lendingOf({&busy.life, &idle.life}, busy.now, owner).wanted == 2);
}

TEST_CASE("a service is lent down to none only while its own queue can be seen") {
  Measured replica;
  replica.secondsUntilSleep();
  const std::vector<const Lifecycle*> replicas{&replica.life};
  Demand demand{replica.now, rules};
  demand.update({.count = 1, .declared = 3, .minWarm = 0, .resizable = true}, replicas, replica.now);
  CHECK(demand.lending(replicas, false, replica.now).wakeRates.empty());
  demand.recordQueue(Activity{replica.now}, replica.now);
  CHECK(demand.lending(replicas, false, replica.now).wakeRates.size() == 1);

  demand.update({.count = 0, .declared = 3, .minWarm = 0, .resizable = true}, {}, replica.now);
  demand.recordQueue(std::nullopt, replica.now);
  CHECK(demand.lending({}, false, replica.now + Seconds{119}).wanted == 0);
  CHECK(demand.lending({}, false, replica.now + Seconds{120}).wanted == 3);
}

TEST_CASE("a service lends nothing without a warm minimum, in a rollout, or while it holds up a drain") {
  Measured first{{.recordedAsleep = true}};
  Measured second{{.recordedAsleep = true}};
  const auto lending = [&](OwnerFacts owner, bool draining = false) {
    return lendingOf({&first.life, &second.life}, first.now, owner, draining);
  };
  CHECK(lending({.count = 2, .declared = 4, .minWarm = 1}).wakeRates.size() == 1);
  CHECK(lending({.count = 2, .declared = 4, .minWarm = 1, .rollingOut = true}).wakeRates.empty());
  CHECK(lending({.count = 2, .declared = 4}).wanted == 4);
  CHECK(lending({.count = 2, .declared = 4, .minWarm = 3}).wanted == 3);
  CHECK(lending({.count = 2, .declared = 4, .minWarm = 1}, true).wanted == 3);
}

TEST_CASE("a replica that says it runs asks for another only if it was seen to wake") {
  const Time now{Seconds{1000}};
  const OwnerFacts owner{.count = 1, .declared = 4, .minWarm = 1, .resizable = true};
  Lifecycle life{{.stated = running}, now, rules};
  CHECK(lendingOf({&life}, now, owner).wanted == 1);
  life.update({.stated = InferenceState::sleep}, now);
  life.update({.stated = running}, now);
  CHECK(lendingOf({&life}, now, owner).wanted == 2);
}
