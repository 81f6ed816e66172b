#include "controller/observe/learning/knowledge.h"

#include <catch2/catch.hpp>

#include "controller/observe/learning/report_body.h"
#include "controller/observe/learning/token_cache.h"

namespace ebb::controller {
namespace {

using Catch::Contains;
using optimizer::Seconds;
using namespace std::chrono_literals;

/// Knowledge of one job on four workers, each step of which takes 0.25 s.
struct Situation {
  Knowledge knowledge{{.maxProfiles = 2}};
  optimizer::Time now{Seconds{1.7e9}};
  TrainingJob job{.key = "uid",
                  .ns = "team",
                  .name = "resnet-1",
                  .workload = "resnet",
                  .gpuType = "A100",
                  .spec = {.batchSize = 100, .targetEpochs = 50},
                  .size = {4},
                  .batch = {100, 25, 1},
                  .pods = {{"resnet-1-0", "pod-uid"}}};
  double step = 0;

  optimizer::Forecast cycle() {
    Knowledge::Fits fits = knowledge.takeFits();
    fits.run();
    knowledge.finish(fits);
    return knowledge.forecasts(now, {&job, 1}).front();
  }

  void train(int reports, double stepSeconds = 0.25) {
    cycle();
    for (int i = 0; i < reports; ++i) {
      step += 100;
      const double epoch = step / 100;
      knowledge.report(job.key, {.time = now,
                                 .step = step,
                                 .epoch = epoch,
                                 .stepTime = Seconds{stepSeconds},
                                 .loss = 1 / (0.2 * epoch + 0.5),
                                 .datasetSize = 10000});
    }
  }

  void load(const std::string& json) {
    const StoredProfile stored = k8s::parseObject<StoredProfile>(json).value();
    knowledge.load(stored, optimizer::fit(stored.profile));
  }
  std::string written() { return knowledge.takeWrites(now, true).at(0).json(); }
};

TEST_CASE("after a restart, a job's speed, progress and loss curve come back from its profile") {
  Situation before;
  before.job.spec = {.batchSize = 100, .autoEpochs = true};
  before.train(10);
  CHECK(before.cycle().remainingSteps == Approx(2500));

  Situation after;
  after.job.spec = before.job.spec;
  after.load(before.written());
  CHECK(after.cycle().curve->at({4}).time.count() == Approx(0.25));
  CHECK(after.cycle().remainingSteps == Approx(2500));
  CHECK(after.knowledge.takeWrites(after.now, true).empty());
}

TEST_CASE("what is learned stays within a namespace") {
  Situation s;
  s.train(10);
  s.job.key = "next";
  SECTION("another namespace") {
    s.job.ns = "other";
    CHECK_FALSE(s.cycle().timeKnown);
  }
  SECTION("a job with no nodes yet goes by the latest type") {
    s.job.gpuType = "";
    s.job.size = {};
    CHECK(s.cycle().timeKnown);
  }
}

TEST_CASE("a report that names another size than is bound counts as progress, and not as speed") {
  Situation s;
  s.job.changed = s.now;
  s.cycle();
  const auto reportTen = [&](int replicas, double seconds) {
    for (int i = 0; i < 10; ++i) {
      optimizer::Report report =
          parseReport(fmt::format(R"({{"step":{},"epoch":0,"stepSeconds":{},"replicas":{}}})", s.step += 10,
                                  seconds, replicas))
              ->report;
      report.time = s.now;
      s.knowledge.report(s.job.key, report);
    }
  };
  reportTen(1, 0.8);
  CHECK(s.knowledge.lastProgress(s.job.key) == s.now);
  CHECK(s.knowledge.takeWrites(s.now, true).empty());
  reportTen(4, 0.25);
  CHECK(s.cycle().curve->at({4}).time.count() == Approx(0.25));
}

TEST_CASE("work is counted in steps, by the annotation or else by the reported total") {
  Situation s;
  s.job.spec = {.batchSize = 100};
  s.cycle();
  for (int step = 100; step <= 1000; step += 100)
    s.knowledge.report(s.job.key,
                       {.time = s.now, .step = 1.0 * step, .stepTime = Seconds{0.25}, .totalSteps = 5000});
  CHECK(s.cycle().remainingSteps == Approx(4000));
  CHECK(s.cycle().timeKnown);
  s.job.spec.targetSteps = 3000;
  CHECK(s.cycle().remainingSteps == Approx(2000));
}

TEST_CASE("a resize in place costs only the pause that the job reports") {
  const auto [field, cost] = GENERATE(table<std::string, double>({{R"(,"resizeSeconds":2)", 2}, {"", 40}}));
  Situation s;
  const auto reportTen = [&](double seconds, const std::string& more) {
    s.cycle();
    for (int i = 0; i < 10; ++i) {
      optimizer::Report report = parseReport(fmt::format(R"({{"step":{},"epoch":0,"stepSeconds":{}{}}})",
                                                         s.step += 10, seconds, more))
                                     ->report;
      report.time = s.now += Seconds{10 * seconds};
      s.knowledge.report(s.job.key, report);
    }
  };
  reportTen(0.5, "");
  s.job.size = {8};
  s.job.changed = s.now;
  s.now += Seconds{40};
  reportTen(0.25, field);
  CHECK(s.cycle().restart.count() == Approx(cost));
}

TEST_CASE("the largest local batch is learned from the GPU's memory, unless its user has given it") {
  Situation s;
  s.job.spec.declaredWorkers = 4;
  CHECK(s.cycle().curve->at({1}).batch.passes == 4);
  const auto report = [&](int peak) {
    const auto body = parseReport(fmt::format(
        R"({{"step":1,"epoch":0,"stepSeconds":1,"localBatchSize":25,"peakMemoryBytes":{},"memoryBytes":100}})",
        peak));
    s.knowledge.reportMemory(s.job.key, body->memory.value());
    return s.knowledge.maxLocalBatchSize(s.job.key);
  };
  CHECK(report(95) == 25);
  CHECK(report(40) == 50);
  CHECK(s.cycle().curve->at({1}).batch.passes == 2);
  s.job.spec.maxLocalBatchSize = 10;
  CHECK(s.cycle().curve->at({1}).batch.passes == 10);
  CHECK_FALSE(report(40));
}

TEST_CASE("writes are coalesced, and a failed one is made again") {
  Situation s;
  s.train(10);
  const auto first = s.knowledge.takeWrites(s.now, false);
  REQUIRE(first.size() == 1);
  s.train(50, 0.5);
  CHECK(s.knowledge.takeWrites(s.now + 9s, false).empty());
  CHECK(s.knowledge.takeWrites(s.now + 10s, false).size() == 1);
  CHECK(s.knowledge.takeWrites(s.now + 20s, false).empty());
  s.knowledge.writeFailed(first[0].key);
  CHECK(s.knowledge.takeWrites(s.now + 20s, false).size() == 1);
}

TEST_CASE("the echo of a write does not undo what was learned since, but a deletion does") {
  Situation s;
  s.train(10);
  const std::string json = s.written();
  s.train(100, 0.5);
  s.load(json);
  CHECK(s.cycle().curve->at({4}).time.count() > 0.45);
  s.knowledge.forget({"team", "resnet", "A100"});
  CHECK_FALSE(s.cycle().timeKnown);
}

TEST_CASE("a profile that is read late is merged with what was learned meanwhile") {
  Situation before;
  before.train(10);
  Situation s;
  s.job.size = {2};
  s.job.batch = {100, 50, 1};
  s.train(10, 0.4);
  s.load(before.written());
  CHECK(s.cycle().curve->at({4}).time.count() == Approx(0.25));
  CHECK(s.cycle().curve->at({2}).time.count() == Approx(0.4));
}

TEST_CASE("profiles expire when they are old or too many, but not while a job uses them") {
  Situation s;
  for (const std::string name : {"a", "b", "c"}) {
    s.job.key = s.job.workload = name;
    s.job.gpuType = "";
    s.now += 1h;
    s.train(10);
    s.load(s.written());
  }
  CHECK(s.knowledge.takeExpired(s.now).at(0).name == "a");
  CHECK(s.knowledge.takeExpired(s.now).empty());
  const auto old = s.knowledge.takeExpired(s.now + 31 * 24h);
  REQUIRE(old.size() == 1);
  CHECK(old[0].name == "b");
}

TEST_CASE("a profile of a later format is neither overwritten nor deleted") {
  Situation s;
  s.load(
      R"({"metadata":{"namespace":"team","name":"x"},"spec":{"formatVersion":2,"workload":"resnet","gpuType":"A100"}})");
  s.train(10);
  CHECK(s.cycle().timeKnown);
  CHECK(s.knowledge.takeWrites(s.now, true).empty());
  s.knowledge.forecasts(s.now, {});
  CHECK(s.knowledge.takeExpired(s.now + 1000 * 24h).empty());
}

TEST_CASE("nonsense in a stored profile is left out") {
  const auto stored =
      k8s::parseObject<StoredProfile>(R"({"spec":{"datasetSize":-1,"restartSeconds":[1e99,"x",7],"points":[3,
      {"syncMode":"allreduce","workers":0,"ps":0,"nodes":1,"localBatchSize":8,"passes":1,"stepSeconds":1},
      {"syncMode":"allreduce","workers":2,"ps":0,"nodes":1,"localBatchSize":8,"passes":1,"stepSeconds":0},
      {"syncMode":"ps-async","workers":2,"ps":1,"nodes":1,"localBatchSize":8,"passes":1,"stepSeconds":1}]}})");
  CHECK(stored->profile.points.size() == 1);
  CHECK(stored->profile.restartSeconds == std::vector{7.0});
  CHECK_FALSE(stored->profile.datasetSize);
}

TEST_CASE("any workload has a valid object name of its own") {
  CHECK(WorkloadKey{"ns", "resnet-50", ""}.objectName() == "resnet-50");
  std::set<std::string> names;
  const std::vector<std::string> workloads{"", "-", "a", "A", "a-", "a b", "é/..", std::string(500, 'x')};
  for (const std::string& workload : workloads) {
    for (const std::string gpuType : {"", "NVIDIA A100"})
      names.insert(WorkloadKey{"ns", workload, gpuType}.objectName());
  }
  CHECK(names.size() == 2 * workloads.size());
  for (const std::string& name : names)
    CHECK_THAT(name, Catch::Matches("[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"));
}

TEST_CASE("a pod that has left its job can no longer report for it") {
  Situation s;
  s.cycle();
  CHECK(s.knowledge.jobOf("pod-uid")->name == "resnet-1");
  s.job.pods = {{"resnet-1-0", "later-uid"}};
  s.cycle();
  CHECK(s.knowledge.jobOf("pod-uid") == nullptr);
  s.knowledge.forecasts(s.now, {});
  CHECK(s.knowledge.jobOf("later-uid") == nullptr);
}

TEST_CASE("a report is read whatever its spacing, order and extra fields") {
  const auto body = parseReport(
      " {\n \"later\": [1, {}], \"stepSeconds\" : 2.5e-1 ,\"loss\":null,\"epoch\":1.5,\"step\":10\n}\r\n");
  REQUIRE(body);
  CHECK(body->report.stepTime == Seconds{0.25});
  CHECK(body->report.epoch == 1.5);
  CHECK_FALSE(body->report.loss);
}

TEST_CASE("a bad value in a report is refused by its field's name") {
  const std::string field =
      GENERATE("step", "epoch", "stepSeconds", "syncSeconds", "loss", "datasetSize", "gradSqr", "gradVar",
               "totalSteps", "resizeSeconds", "localBatchSize", "peakMemoryBytes", "memoryBytes");
  for (const std::string value :
       {"NaN", "Infinity", "-Infinity", "-1", "1e30", "1e999", "\"1\"", "true", "[1]"}) {
    std::map<std::string, std::string> members{
        {"step", "1"}, {"epoch", "1"}, {"stepSeconds", "1"}, {"gradSqr", "1"}, {"gradVar", "1"}};
    members[field] = value;
    std::string json;
    for (const auto& [name, text] : members)
      json += fmt::format("{}\"{}\": {}", json.empty() ? '{' : ',', name, text);
    const auto body = parseReport(json + '}');
    CAPTURE(json);
    REQUIRE_FALSE(body);
    CHECK_THAT(body.error().message, Catch::StartsWith(field + " is "));
  }
}

TEST_CASE("a report that is malformed or incomplete says so") {
  const auto [json, cause] = GENERATE(table<std::string, std::string>(
      {{"", "not a JSON object"},
       {"[1]", "not a JSON object"},
       {R"({"step":1,"epoch":1,"stepSeconds":1)", "not a JSON object"},
       {R"({"step":1,"epoch":1,"stepSeconds":1} x)", "JSON"},
       {R"({"step":1,"epoch":1,"step_seconds":1})", "stepSeconds is missing"},
       {R"({"step":1,"epoch":1,"stepSeconds":0})", "stepSeconds is"},
       {R"({"step":1,"epoch":1,"stepSeconds":1,"syncSeconds":2})", "syncSeconds is"},
       {R"({"step":1,"epoch":1,"stepSeconds":1,"gradSqr":2})", "gradVar is missing"},
       {R"({"step":1,"epoch":1,"stepSeconds":1,"job":2})", "job is"},
       {R"({"fixedSize":true})", "fixedSize is"}}));
  const auto body = parseReport(json);
  CAPTURE(json);
  REQUIRE_FALSE(body);
  CHECK_THAT(body.error().message, Contains(cause));
}

TEST_CASE("token reviews are remembered for a while, failures are not, and a flood is cut off") {
  int reviews = 0;
  TokenCache cache{[&](std::string_view token) -> k8s::ApiResult<k8s::TokenReview> {
    ++reviews;
    if (token == "unlucky") return tl::unexpected{k8s::ApiError{.status = 500}};
    return k8s::TokenReview{.authenticated = token == "good"};
  }};
  const TokenCache::Time start{24h};
  for (const std::string token : {"good", "bad", "unlucky", "good", "bad", "unlucky"})
    (void)cache.review(token, start);
  CHECK(reviews == 4);

  for (int i = 0; i < TokenCache::reviewsPerSecond; ++i) (void)cache.review(std::to_string(i), start);
  CHECK(reviews == TokenCache::reviewsPerSecond);
  CHECK(cache.review("new", start).error().status == 429);
  CHECK(cache.review("good", start)->authenticated);
  CHECK(cache.review("good", start + 6min)->authenticated);
  CHECK(reviews == TokenCache::reviewsPerSecond + 1);
}

TEST_CASE("no token review is started behind one that hangs") {
  const TokenCache::Time start{24h};
  std::function<void()> meanwhile;
  TokenCache cache{[&](std::string_view token) -> k8s::ApiResult<k8s::TokenReview> {
    if (token == "slow") meanwhile();
    return k8s::TokenReview{};
  }};
  meanwhile = [&] {
    CHECK(cache.review("soon", start + 1s));
    CHECK_FALSE(cache.review("late", start + 5s));
  };
  CHECK(cache.review("slow", start));
  CHECK(cache.review("late", start + 6s));
}

}  // namespace
}  // namespace ebb::controller
