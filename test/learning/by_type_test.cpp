#include <catch2/catch.hpp>

#include "controller/observe/learning/knowledge.h"
#include "optimizer/forecast/speed/declared_types.h"

namespace ebb::controller {
namespace {

using optimizer::Forecast;
using optimizer::GpuTypeId;
using optimizer::Seconds;

constexpr GpuTypeId a100{0};
constexpr GpuTypeId t4{1};
constexpr GpuTypeId v100{2};

/// A cluster of three types, in which one job at a time runs on four workers.
struct MixedCluster {
  std::vector<std::string> types{"A100", "T4", "V100"};
  Knowledge knowledge{{}};
  optimizer::Time now{Seconds{1.7e9}};
  TrainingJob job;
  double step = 0;
  int submitted = 0;

  MixedCluster& submit(std::string ns, std::string workload) {
    job = {.key = std::to_string(++submitted),
           .ns = std::move(ns),
           .workload = std::move(workload),
           .spec = {.batchSize = 100, .targetEpochs = 1000, .declaredWorkers = 4},
           .unstarted = true};
    step = 0;
    return *this;
  }

  MixedCluster& on(GpuTypeId type) {
    job.gpuType = types[type.value];
    job.size = {4};
    job.batch = {100, 25, 1};
    job.changed = now;
    cycle();
    return *this;
  }

  MixedCluster& train(double stepSeconds) {
    for (int i = 0; i < 30; ++i) {
      step += 100;
      now += Seconds{100 * stepSeconds};
      knowledge.report(job.key, {.time = now,
                                 .step = step,
                                 .epoch = step / 100,
                                 .stepTime = Seconds{stepSeconds},
                                 .datasetSize = 10000});
      cycle();
    }
    return *this;
  }

  /// A workload runs on both, and takes `times` as long on T4s as on A100s.
  void show(const std::string& ns, const std::string& workload, double times) {
    submit(ns, workload).on(t4).train(times).on(a100).train(1);
  }

  Forecast cycle() {
    Knowledge::Fits fits = knowledge.takeFits();
    fits.run();
    knowledge.finish(fits);
    return knowledge.forecasts(now, {&job, 1}, types).front();
  }

  double seconds(GpuTypeId type) { return cycle().at({.workers = 4, .type = type}).time.count(); }
  bool knows(GpuTypeId type) { return cycle().byType[type].known; }

  void restartEbb() {
    Knowledge next{{}};
    for (const StoredProfile& written : knowledge.takeWrites(now, true)) {
      const StoredProfile stored = k8s::parseObject<StoredProfile>(written.json()).value();
      next.load(stored, optimizer::fit(stored.profile));
    }
    knowledge = std::move(next);
  }
};

TEST_CASE("with no evidence, types are alike, and only the one that was measured is known") {
  MixedCluster c;
  c.submit("team", "resnet").on(t4).train(2);
  CHECK(c.seconds(a100) == Approx(2));
  CHECK(c.knows(t4));
  CHECK_FALSE(c.knows(a100));
}

TEST_CASE("with one type, a forecast has nothing by type") {
  MixedCluster c{.types = {"A100"}};
  CHECK(c.submit("team", "resnet").on(a100).train(2).cycle().byType.empty());
}

TEST_CASE("a job that moves keeps its progress and what it measured, also when ebb restarts") {
  MixedCluster c;
  const Forecast before = c.submit("team", "resnet").on(t4).train(2).cycle();
  const Forecast moved = c.on(a100).cycle();
  CHECK(moved.timeKnown);
  CHECK(moved.remainingSteps == before.remainingSteps);
  c.train(0.5);
  if (GENERATE(false, true)) c.restartEbb();
  CHECK(c.seconds(t4) == Approx(2));
  CHECK(c.seconds(a100) == Approx(0.5));
  CHECK(c.cycle().epochsDone == Approx(60));
}

TEST_CASE("what is known on one type is the prior for another, scaled as other workloads have shown") {
  MixedCluster c;
  c.show("team", "first", 3);
  c.show("team", "second", 4);
  c.show("team", "odd", 30);
  c.submit("team", "new");
  CHECK(c.seconds(t4) / c.seconds(a100) == Approx(4));
  c.on(t4).train(2);
  CHECK(c.seconds(a100) == Approx(0.5));
  CHECK_FALSE(c.knows(a100));
  CHECK(c.seconds(v100) == Approx(2));
}

TEST_CASE("two types that no workload has shared are compared by way of a third") {
  MixedCluster c;
  c.show("team", "first", 4);
  c.submit("team", "second").on(v100).train(2).on(a100).train(1);
  CHECK(c.submit("team", "new").on(t4).train(8).seconds(v100) == Approx(4));
}

TEST_CASE("another namespace has one bounded vote on how types compare, whatever it reports") {
  MixedCluster c;
  for (int i = 0; i < 5; ++i) c.show("liar", std::to_string(i), 0.001);
  const auto ratio = [&] { return c.submit("team", "new").seconds(t4) / c.seconds(a100); };
  CHECK(ratio() == Approx(0.5));
  for (const char* ns : {"a", "b", "c"}) c.show(ns, "honest", 3);
  CHECK(ratio() == Approx(3));
  c.show("team", "own", 6);
  CHECK(ratio() == Approx(6));
  c.knowledge.forget({"team", "own", "T4"});
  CHECK(ratio() == Approx(3));
}

TEST_CASE("a job that is unlike its workload on one type neither uses nor spoils its times on another") {
  MixedCluster c;
  c.show("team", "sweep", 4);
  c.submit("team", "sweep").on(t4).train(40);
  CHECK(c.seconds(a100) == Approx(10));
  c.on(v100).train(20);
  if (GENERATE(false, true)) c.restartEbb();
  CHECK(c.seconds(t4) == Approx(40));
  CHECK(c.seconds(v100) == Approx(20));
  CHECK_FALSE(c.submit("team", "sweep").knows(v100));
}

TEST_CASE("the times of a job that spans types are its own, and of no type") {
  MixedCluster c;
  c.submit("team", "resnet").job.spansTypes = true;
  CHECK(c.on(a100).train(2).cycle().timeKnown);
  CHECK(c.seconds(t4) == Approx(2));
  CHECK(c.knowledge.takeWrites(c.now, true).empty());
}

TEST_CASE("a profile of a type that the cluster does not have is the prior for those that it has") {
  MixedCluster c{.types = {""}};
  c.submit("team", "resnet").on({}).train(2).restartEbb();
  c.types = {"A100", "T4"};
  CHECK(c.submit("team", "resnet").cycle().timeKnown);
  CHECK(c.on(t4).seconds(t4) == Approx(2));
}

TEST_CASE("declared speeds and local batches hold by type") {
  MixedCluster c;
  optimizer::TrainingSpec& spec = c.submit("team", "resnet").job.spec;
  spec.stepSecondsByType = {{"A100", {{4, Seconds{0.5}}}}, {"T4", {{4, Seconds{2}}}}};
  spec.maxLocalBatchSizeByType = {{"A100", 100}, {"T4", 20}};
  const Forecast forecast = GENERATE(false, true) ? c.cycle() : declaredForecast(spec, "", c.types);
  CHECK(forecast.at({4, 0, 1, a100}).time == Seconds{0.5});
  CHECK(forecast.at({4, 0, 1, t4}).time == Seconds{2});
  CHECK(forecast.at({4, 0, 1, v100}).time == Seconds{0.5});
  CHECK(forecast.at({1, 0, 1, a100}).batch == optimizer::Batch{100, 100, 1});
  CHECK(forecast.at({1, 0, 1, t4}).batch == optimizer::Batch{100, 20, 5});
  CHECK(forecast.byType[t4].known);
  CHECK_FALSE(forecast.byType[v100].known);
}

TEST_CASE("times that prove false on one type are believed on none") {
  MixedCluster c;
  c.submit("team", "resnet").job.spec.stepSecondsByType = {{"A100", {{4, Seconds{0.1}}}},
                                                           {"T4", {{4, Seconds{9}}}}};
  CHECK(c.on(t4).train(2).seconds(a100) == Approx(2));
  CHECK(c.on(a100).seconds(a100) == Approx(2));
}

TEST_CASE("time on slow GPUs does not count against a silent job's claims once it is on fast ones") {
  MixedCluster c;
  optimizer::TrainingSpec& spec = c.submit("team", "resnet").job.spec;
  spec.stepSecondsByType = {{"A100", {{4, Seconds{0.1}}}}, {"T4", {{4, Seconds{1}}}}};
  spec.targetEpochs = 10;
  spec.datasetSize = 100'000;
  c.on(t4).now += Seconds{5000};
  CHECK(c.on(a100).cycle().timeKnown);
  c.now += Seconds{5000};
  CHECK_FALSE(c.cycle().timeKnown);
}

TEST_CASE("the local batch that fits one type's memory is not assumed of another") {
  MixedCluster c;
  c.submit("team", "resnet").on(a100);
  c.knowledge.reportMemory(c.job.key, {.localBatchSize = 25, .peakBytes = 20, .bytes = 100});
  CHECK(c.cycle().at({1, 0, 1, a100}).batch.passes == 1);
  CHECK(c.cycle().at({1, 0, 1, t4}).batch.passes == 4);
  CHECK_FALSE(c.on(t4).knowledge.maxLocalBatchSize(c.job.key));
  CHECK(c.on(a100).knowledge.maxLocalBatchSize(c.job.key) == 100);
}

}  // namespace
}  // namespace ebb::controller
