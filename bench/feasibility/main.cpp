// Compares ebb's feasible nodes with the real kube-scheduler's.
// Usage: bench_feasibility [claims] [CASES [FIRST_SEED]]

#include <cstdio>
#include <exception>

#include "test/feasibility/comparison.h"
#include "text/numbers.h"

int main(int count, char** arguments) try {
  using namespace ebb;
  const bool claims = count > 1 && arguments[1] == std::string_view{"claims"};
  const auto subject = claims ? test::Subject::claims : test::Subject::constraints;
  if (claims) --count, ++arguments;
  const auto cases = count > 1 ? text::parseInteger(arguments[1]) : 10'000;
  const auto seed = count > 2 ? text::parseInteger(arguments[2]) : 1'000;
  if (count > 3 || !cases || !seed || *cases < 1 || *cases > 1'000'000 || *seed < 0) {
    fmt::print(stderr, "usage: bench_feasibility [claims] [CASES [FIRST_SEED]]\n");
    return 2;
  }
  const test::FilterSpy spy;
  const auto plane = sandbox::ControlPlane::start(test::comparisonOptions(spy, subject));
  if (!plane) throw std::runtime_error{plane.error().message};
  std::size_t shown = 0;
  const auto progress = [&](const test::Comparison& sofar) {
    while (shown < sofar.disagreements.size()) fmt::print(stderr, "{}\n", sofar.disagreements[shown++]);
    if (sofar.cases % 500 == 0) fmt::print(stderr, "{} of {} cases\n", sofar.cases, *cases);
  };
  const auto result = test::compareWithKubeScheduler(**plane, spy, subject, static_cast<unsigned>(*seed),
                                                     static_cast<int>(*cases), progress);
  fmt::print("{} cases from seed {}, {} with a feasible node\n", result.cases, *seed, result.placeable);
  fmt::print("{} nodes judged, {} feasible\n", result.nodesJudged, result.nodesFeasible);
  fmt::print("{} answers of kube-scheduler changed once its caches had caught up\n", result.corrected);
  fmt::print("{} disagreements\n", result.disagreements.size());
  return result.disagreements.empty() ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
