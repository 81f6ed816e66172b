#include <catch2/catch.hpp>

#include "bench/mixed/loads.h"
#include "simulator/simulation.h"
#include "test/support/paths.h"

using namespace ebb::simulator;
using Catch::Contains;

namespace {

/// One job that needs about `hours` on eight GPUs and gains from each, with these rows of requests.
ebb::Result<Trace> traceWith(const std::string& requests, int hours = 2) {
  const ebb::test::ScratchFolder folder;
  std::string placements = "placement,local_bsz,step_time,sync_time\n";
  for (const int placement : {1, 2, 3, 4, 11, 44})
    placements += fmt::format("{0},10,0.1,0\n{0},800,8,0\n", placement);
  folder.write("profiles/toy/placements.csv", placements);
  folder.write("profiles/toy/validation-800.csv",
               fmt::format("progress,iteration,grad_sqr,grad_var\n{0},{0},3,2\n", hours * 3600));
  folder.write("jobs.csv",
               "name,time,application,num_replicas,batch_size,duration\njob,0,toy,1,800,\n" + requests);
  return readTrace({.workload = folder.path("jobs.csv"), .profiles = folder.path("profiles")});
}

std::string request(int second, int duration = 2, int service = 1) {
  return fmt::format("r,{},infer-toy-{},1,1,{}\n", second, service, duration);
}

const Settings twoNodes{.cluster = {.nodes = 2, .gpusPerNode = 4, .inferenceNodes = 1},
                        .execution = Execution::instant,
                        .coldStart = {Seconds{5}}};
const Settings twoRealNodes{.cluster = twoNodes.cluster, .coldStart = twoNodes.coldStart};

Outcome run(const Trace& trace, const Settings& settings, std::string_view policy = "ebb") {
  const auto outcome = simulate(trace, settings, findPolicy(policy).value());
  if (!outcome) FAIL(outcome.error().message);
  return *outcome;
}

std::vector<double> waits(const Outcome& outcome) {
  std::vector<double> seconds;
  for (const auto& request : outcome.inference->requests) seconds.push_back(request.wait.count());
  return seconds;
}

}  // namespace

TEST_CASE("a request is warm on an idle replica, and otherwise waits for a new one") {
  const auto trace =
      traceWith(request(10, 10) + request(16) + request(30) + request(30) + request(30)).value();
  const auto outcome = run(trace, twoNodes, GENERATE("ebb", "optimus"));
  CHECK(waits(outcome) == std::vector<double>{5, 5, 0, 0, 5});
  CHECK(summarise(*outcome.inference).warmShare == 0.4);
}

TEST_CASE("requests beyond what the pool holds wait their turn, and another service waits for a sleeper") {
  std::string requests;
  for (int i = 0; i < 5; ++i) requests += request(10, 20);
  const auto all = waits(run(traceWith(requests + request(11, 1, 2)).value(), twoNodes));
  CHECK(std::vector(all.begin(), all.end() - 1) == std::vector<double>{5, 5, 5, 5, 25});
  CHECK(all.back() == Approx(35 + 30 + 5 - 11).margin(0.01));
}

TEST_CASE("a request takes a GPU from training at once, and training gets it again after a long quiet") {
  const auto outcome = run(traceWith(request(1810)).value(), twoNodes);
  CHECK(waits(outcome) == std::vector<double>{5});
  const auto& stints = outcome.jobs.begin()->stints;
  const auto cut = std::ranges::find(stints, Seconds{1810}, &Stint::from);
  REQUIRE(cut != stints.end());
  CHECK(std::prev(cut)->gpus == 8);
  CHECK(cut->gpus <= 4);
  CHECK(stints.back().gpus >= 7);
}

TEST_CASE("with one request every three minutes for an hour, training is moved at most five times") {
  std::string requests;
  const int gap = GENERATE(180, 300);
  for (int second = 1810; second < 1810 + 3600; second += gap) requests += request(second);
  const auto [execution, coldStartWeight] = GENERATE(
      table<Execution, double>({{Execution::instant, 0}, {Execution::instant, 4}, {Execution::actions, 4}}));
  Settings settings = twoNodes;
  settings.execution = execution;
  settings.planner.protection = GENERATE(ebb::optimizer::Protection::node, ebb::optimizer::Protection::gpu);
  settings.sharing.coldStartWeight = coldStartWeight;
  const auto outcome = run(traceWith(requests, 4).value(), settings);
  CAPTURE(gap, settings.planner.protection, settings.sharing.coldStartWeight);
  const auto moves = std::ranges::count_if(outcome.jobs.begin()->stints, [](const Stint& stint) {
    return stint.from >= Seconds{1810} && stint.from <= Seconds{1810 + 3600};
  });
  CHECK(moves >= 1);
  CHECK(moves <= 5);
}

TEST_CASE("on a cluster, a request also waits for a scrape, and for training to leave") {
  const std::string policy = GENERATE("ebb", "optimus");
  Settings settings = twoRealNodes;
  settings.sharing.coldStartWeight = 0;
  settings.sharing.refillAfter = std::chrono::days{1};
  const auto all = waits(run(traceWith(request(0) + request(3001)).value(), settings, policy));
  // Under optimus nobody wants the GPU, so the replica keeps it.
  CHECK(all.back() == Approx(policy == "ebb" ? 14 + 2 + 5 + 5 : 0).margin(0.5));
}

TEST_CASE("requests that are spread over the replicas keep them all from training") {
  std::string requests = request(0, 60) + request(0, 60) + request(0, 60);
  for (int second = 200; second < 20'000; second += 5) requests += request(second, 1);
  const Trace trace = traceWith(requests).value();
  Settings settings = twoRealNodes;
  settings.planner.protection = ebb::optimizer::Protection::gpu;
  const auto lastSize = [&](bool spread) {
    settings.spreadRequests = spread;
    return run(trace, settings).jobs.begin()->stints.back().gpus;
  };
  CHECK(lastSize(true) < lastSize(false));
}

TEST_CASE("a bad request row, and requests without a pool, are refused with the cause") {
  CHECK_THAT(traceWith("r,5,infer-toy,1,1,2\n").error().message,
             Contains("row 3") && Contains("infer-APPLICATION-NUMBER"));
  CHECK_THAT(traceWith("r,5,infer-toy-1,1,1,\n").error().message, Contains("row 3") && Contains("duration"));
  const auto trace = traceWith(request(1)).value();
  CHECK_THAT(simulate(trace, {}, findPolicy("ebb").value()).error().message, Contains("--inference-nodes"));
  CHECK_THAT(simulate(trace, {.cluster = {2, 4, 3}}, findPolicy("ebb").value()).error().message,
             Contains("--inference-nodes"));
}

TEST_CASE("on the mixed workload training beats DeepBoot while requests hardly wait") {
  const auto folder = ebb::test::tracePath("deepboot");
  if (!folder) return;
  const auto [tuneBatch, execution, mostJct, mostWait] =
      GENERATE(table<bool, Execution, double, double>({{true, Execution::instant, 2150, 1},
                                                       {false, Execution::instant, 2550, 1},
                                                       {false, Execution::actions, 2700, 1}}));
  const auto trace = ebb::bench::readMixedTrace(*folder + "/..").value();
  Settings settings = ebb::bench::mixedSettings(tuneBatch);
  settings.execution = execution;
  const auto outcome = run(trace, settings);
  CHECK(summarise(outcome).meanJct.count() <= mostJct);
  CHECK(outcome.inference->requests.size() == trace.requests.size());
  CHECK(summarise(*outcome.inference).meanWait.count() <= mostWait);
  CHECK(summarise(*outcome.inference).warmShare >= 0.8);
}

TEST_CASE("thirty services leave training most of the pool that they can, and hardly wait") {
  const auto folder = ebb::test::tracePath("deepboot");
  if (!folder) return;
  const int times = GENERATE(1, 5);
  Settings settings = ebb::bench::mixedSettings(false);
  settings.execution = Execution::instant;
  const auto outcome =
      run(ebb::bench::multiplied(ebb::bench::readMixedTrace(*folder + "/..").value(), times, 5), settings);
  CAPTURE(times);
  CHECK(summarise(outcome).meanJct.count() <= 3500);
  CHECK(summarise(*outcome.inference).meanWait.count() <= 1);
}
