#include <deque>

#include <catch2/catch.hpp>

#include "controller/observe/inference/stored_demand.h"
#include "optimizer/inference/demand.h"

using namespace ebb::optimizer;
using namespace std::chrono_literals;
using ebb::controller::formatDemand;
using ebb::controller::parseDemand;

namespace {

const SharingRules rules;
constexpr Seconds scrape{15};

/// A service behind a load balancer, whose replicas are all equally busy. Its clock starts at midnight.
struct Balanced {
  explicit Balanced(int count, std::optional<double> target = 0.5, const SavedDemand& saved = {})
      : owner{.count = count, .declared = 20, .minWarm = 1, .resizable = true, .targetLoad = target},
        demand{now, rules, saved} {
    for (int i = 0; i < count; ++i) replicas.push_back(&lives.emplace_back(PodFacts{}, now, rules));
  }

  /// The load of all replicas together goes evenly from `from` to `to`.
  void pass(Seconds time, double from, double to, double queue = 0) {
    for (Seconds passed = scrape; passed <= time; passed += scrape) {
      now += scrape;
      const double each = std::lerp(from, to, passed / time) / static_cast<double>(lives.size());
      for (Lifecycle& life : lives) life.record(Activity{now, ++requests, each, queue, scrape, shares}, now);
      demand.update(owner, replicas, now);
    }
  }
  void pass(Seconds time, double load) { pass(time, load, load); }
  void recall(int count) {
    demand.recalled(count, true, now);
    replicas.resize(static_cast<std::size_t>(owner.count = count));
  }

  Lending lending() const { return demand.lending(replicas, false, now); }
  int lendable() const { return static_cast<int>(lending().wakeRates.size()); }
  int withdrawn() const {
    return demand.withdrawn(replicas, static_cast<int>(replicas.size() - lives.size()), now);
  }

  Time now{std::chrono::days{20'000}};
  OwnerFacts owner;
  Demand demand;
  std::deque<Lifecycle> lives;
  std::vector<const Lifecycle*> replicas;
  double requests = 0;
  bool shares = false;
};

}  // namespace

TEST_CASE(
    "with a target, a service lends what its load does not need, once it has been watched for a while") {
  Balanced service{10};
  service.pass(1min, 2);
  CHECK(service.lendable() == 0);
  service.pass(2min, 2);
  CHECK(service.lendable() == 6);
  CHECK(service.lending().lendsAwake);
  CHECK(service.demand.wanted(service.replicas, service.now) == 4);
}

TEST_CASE("with no target, or one that its load could never reach, no replica that is in use may be lent") {
  Balanced service{10, GENERATE(std::optional<double>{}, std::optional{16.0})};
  service.shares = true;
  service.pass(10min, 2);
  CHECK_FALSE(service.lending().lendsAwake);
  CHECK(service.demand.wanted(service.replicas, service.now) == 10);
}

TEST_CASE("a rising load calls replicas back before it reaches the target, and sooner if they start slowly") {
  const auto wantedWith = [](Seconds coldStart) {
    Balanced service{10};
    service.demand.recordColdStart(coldStart);
    service.pass(10min, 0, 4.5);
    return service.lending().wanted;
  };
  CHECK(wantedWith(0s) == 10);
  CHECK(wantedWith(90s) == 11);
  CHECK(wantedWith(280s) == 14);
}

TEST_CASE("a dip lends nothing, and requests that wait call for more than the forecast") {
  Balanced service{10};
  service.pass(10min, 5);
  service.pass(90s, 1);
  CHECK(service.lendable() == 0);
  service.pass(20min, 5);
  service.pass(scrape, 5, 5, 2);
  CHECK(service.lending().wanted == 15);
}

TEST_CASE("a replica without data stops the lending of the others, and in the end all come back") {
  Balanced service{10};
  service.pass(10min, 1);
  REQUIRE(service.lendable() == 8);
  const Lifecycle silent{{}, service.now, rules};
  service.replicas.back() = &silent;
  service.pass(scrape, 1);
  CHECK(service.lendable() == 0);
  CHECK(service.demand.wanted(service.replicas, service.now) == 10);
  service.pass(2min, 1);
  CHECK(service.lending().wanted == 20);
}

TEST_CASE("yesterday's step in the load is prepared for today, also by a new run of ebb") {
  Balanced yesterday{10};
  yesterday.pass(9h, 2);
  yesterday.pass(1h, 8);
  Balanced today{10, 0.5, parseDemand(formatDemand(yesterday.demand.saved(yesterday.now)))};
  today.pass(8h + 50min, 1);
  CHECK(today.lendable() == 8);
  today.pass(9min + 30s, 1);
  CHECK(today.lending().wanted == 14);
  // The step does not come.
  today.pass(10min, 1);
  CHECK(today.lendable() == 8);
}

TEST_CASE("an autoscaler's daily scale-up is expected shortly before, until it has happened") {
  Balanced service{2, std::nullopt};
  service.owner.autoscaled = true;
  for (const int day : {1, 2}) {
    service.owner.count = 2;
    service.pass(8h + 57min, 1);
    CHECK(service.demand.expected(service.now) == 0);
    service.pass(4min, 1);
    CHECK(service.demand.expected(service.now) == (day == 1 ? 0 : 3));
    service.owner.count = 5;
    service.pass(scrape, 1);
    CHECK(service.demand.expected(service.now) == 0);
    service.pass(14h + 59min - scrape, 1);
  }
}

TEST_CASE("replicas that were called back and have no node are withdrawn once the traffic has gone") {
  Balanced service{2, GENERATE(std::optional<double>{}, std::optional{0.5})};
  service.pass(5min, 2, 2, 6);
  service.recall(5);
  service.pass(5min, 2, 2, 6);
  CHECK(service.withdrawn() == 0);
  service.pass(scrape, 0.1);
  CHECK(service.withdrawn() == 0);
  service.pass(10min, 0.1);
  CHECK(service.withdrawn() == 3);
}

TEST_CASE("replicas that the user asked for are not withdrawn") {
  Balanced service{2};
  service.replicas.resize(static_cast<std::size_t>(service.owner.declared = service.owner.count = 5));
  service.pass(10min, 0.1);
  CHECK(service.withdrawn() == 0);
}

TEST_CASE("a hold that was stored goes on, and doubles, but is never longer than the settings allow") {
  const Time now{1000s};
  Hold hold;
  hold.start(now, rules);
  const auto stored = [&](bool inUse) {
    return parseDemand(formatDemand({.nodeHolds = {{"a", hold.saved(inUse, now, rules).value()}}}))
        .nodeHolds.at("a");
  };
  CHECK(Hold{stored(false), now + 60s, rules}.end() == now + 120s);
  Hold used{stored(true), now + 60s, rules};
  CHECK(used.end() == now + 180s);
  used.start(now + 200s, rules);
  CHECK(used.end() == now + 440s);
  CHECK(Hold{{now, 1000h, now + 1000h}, now, rules}.end() == now + rules.maxHoldTime);
}

TEST_CASE("stored demand that is damaged, or of another version, reads as nothing") {
  CHECK(
      parseDemand(R"({"version":1,"coldStartSeconds":90,"replicaHolds":{"3":{"started":5,"seconds":9}}})") ==
      SavedDemand{.coldStart = 90s, .replicaHolds = {{3, {Time{5s}, 9s}}}});
  for (const char* text :
       {"(too long)", "[]", R"({"version":2,"coldStartSeconds":90})",
        R"({"version":1,"coldStartSeconds":-1})", R"({"version":1,"loadRises":[1,2]})",
        R"({"version":1,"replicaHolds":{"99999999":{}}})", R"({"version":1,"nodeHolds":{"a":3}})"}) {
    CAPTURE(text);
    CHECK(parseDemand(text) == SavedDemand{});
  }
}
