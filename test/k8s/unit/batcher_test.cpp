#include "k8s/batcher.h"

#include <catch2/catch.hpp>

namespace ebb::k8s {
namespace {

using namespace std::chrono_literals;

TEST_CASE("events gather under a steady stream, and not in a burst, a backlog or after a lull") {
  Batcher batcher;
  for (int i = 0; i < Batcher::burst; ++i) REQUIRE(batcher.pauseAfter(1ms) == 0ms);
  CHECK(batcher.pauseAfter(1ms) == Batcher::moment);
  CHECK(batcher.pauseAfter(5us) == 0ms);
  CHECK(batcher.pauseAfter(1ms) == Batcher::moment);
  CHECK(batcher.pauseAfter(1s) == 0ms);
  CHECK(batcher.pauseAfter(1ms) == 0ms);
}

}  // namespace
}  // namespace ebb::k8s
