// Compares ebb's feasible nodes with the real kube-scheduler's. Usage: bench_feasibility [CASES [FIRST_SEED]]

#include <cstdio>
#include <exception>

#include "test/feasibility/comparison.h"
#include "text/numbers.h"

int main(int count, char** arguments) try {
  using namespace ebb;
  const auto cases = count > 1 ? text::parseInteger(arguments[1]) : 10'000;
  const auto seed = count > 2 ? text::parseInteger(arguments[2]) : 1'000;
  if (count > 3 || !cases || !seed || *cases < 1 || *cases > 1'000'000 || *seed < 0) {
    fmt::print(stderr, "usage: bench_feasibility [CASES [FIRST_SEED]]\n");
    return 2;
  }
  const test::FilterSpy spy;
  const auto plane = sandbox::ControlPlane::start(test::comparisonOptions(spy));
  if (!plane) throw std::runtime_error{plane.error().message};
  const auto result =
      test::compareWithKubeScheduler(**plane, spy, static_cast<unsigned>(*seed), static_cast<int>(*cases));
  for (const std::string& disagreement : result.disagreements) fmt::print("{}\n", disagreement);
  fmt::print("{} cases from seed {}, {} with a feasible node\n", result.cases, *seed, result.placeable);
  fmt::print("{} nodes judged, {} feasible\n", result.nodesJudged, result.nodesFeasible);
  fmt::print("{} answers of kube-scheduler changed once its caches had caught up\n", result.corrected);
  fmt::print("{} disagreements\n", result.disagreements.size());
  return result.disagreements.empty() ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
