#include "k8s/shared.h"

#include <future>
#include <random>

#include <catch2/catch.hpp>

namespace ebb::k8s {
namespace {

/// Many numbers have the same hash.
struct Number {
  unsigned value = 0;

  std::size_t hash() const { return value % 3; }
  bool operator==(const Number&) const = default;
};

TEST_CASE("equal values are stored once, for as long as one of them is held") {
  Shared<Number> kept;
  {
    const Shared<Number> one{Number{1}};
    const Shared<Number> four{Number{4}};
    CHECK(one.get() == Shared<Number>{Number{1}}.get());
    CHECK(one != four);
    CHECK(Shared<Number>::stored() == 2);
    kept = four;
  }
  CHECK(kept->value == 4);
  CHECK(Shared<Number>::stored() == 1);
  kept = {};
  CHECK(Shared<Number>::stored() == 0);
}

TEST_CASE("threads that take and drop the same values see each whole, and leave none behind") {
  const auto churn = [](unsigned seed) {
    std::minstd_rand random{seed};
    int wrong = 0;
    for (int i = 0; i < 20'000; ++i) {
      const Number number{static_cast<unsigned>(random() % 5)};
      const std::vector<Shared<Number>> copies(random() % 3 + 1, number);
      wrong += *copies.back() == number && copies.front() == number ? 0 : 1;
    }
    return wrong;
  };
  std::vector<std::future<int>> threads;
  for (unsigned seed = 1; seed <= 4; ++seed) threads.push_back(std::async(std::launch::async, churn, seed));
  for (auto& thread : threads) CHECK(thread.get() == 0);
  CHECK(Shared<Number>::stored() == 0);
}

}  // namespace
}  // namespace ebb::k8s
