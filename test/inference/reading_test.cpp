#include "controller/observe/inference/reading.h"

#include <cmath>

#include <catch2/catch.hpp>

using namespace ebb::controller;
using Catch::Contains;
using ebb::optimizer::Seconds;
using ebb::optimizer::Time;

namespace {

const Time asked{Seconds{5000}};

std::string series(std::string_view signal, std::string_view value,
                   std::string_view labels = R"("namespace":"team","pod":"chat")", double evaluated = 1.5) {
  return fmt::format(R"({{"metric":{{"ebb_signal":"{}",{}}},"value":[{},"{}"]}})", signal, labels, evaluated,
                     value);
}

Reading readingOf(const std::string& result, Time now = asked, const Reading* earlier = nullptr) {
  return {{},
          parseQueryReply(R"({"status":"success","data":{"resultType":"vector","result":[)" + result + "]}}"),
          now,
          earlier};
}

ebb::Result<InferenceSettings> settingsOf(std::string_view yaml) {
  InferenceSettings settings;
  return readSections(yaml, "ebb.yaml",
                      [&](const Section& root) {
                        readPrometheusSettings(root.section("prometheus"), settings.prometheus);
                        readInferenceSettings(root.section("inference"), settings);
                      })
      .map([&] { return settings; });
}

}  // namespace

TEST_CASE("a pod's signals make one measurement, dated by its age") {
  const auto activity = readingOf(series("0/requests", "7") + ',' + series("0/load", "2") + ',' +
                                  series("0/queue", "3") + ',' + series("0/age", "12"))
                            .ofPod("team/chat")
                            .value();
  CHECK(activity.at == asked - Seconds{12});
  CHECK(activity.requests == 7);
  CHECK(activity.load == 2);
  CHECK(activity.queue == 3);
}

TEST_CASE("an exporter's series count for the pod that they speak of") {
  const auto reading = readingOf(
      series("0/load", "1",
             R"("namespace":"gpu-operator","pod":"dcgm","exported_namespace":"team","exported_pod":"chat")"));
  CHECK(reading.ofPod("team/chat").has_value());
  CHECK(reading.ofPod("gpu-operator/dcgm").error() == "missing");
}

TEST_CASE("any other pod speaks only for its own namespace") {
  const auto about = [](std::string_view space) {
    const auto labels =
        fmt::format(R"("namespace":"b","pod":"x","exported_namespace":"{}","name":"chat")", space);
    return readingOf(series("0/load", "1", labels + R"(,"exported_pod":"chat")") + ',' +
                     series("service/queue", "9", labels));
  };
  CHECK_FALSE(about("team").ofPod("team/chat"));
  CHECK_FALSE(about("team").ofService("team/chat"));
  CHECK(about("team").disbelieved() == std::set<std::string>{"b"});
  CHECK(about("b").ofPod("b/chat"));
  CHECK(about("b").ofService("b/chat"));
}

TEST_CASE("Triton's counters cannot show that it is idle, but its GPUs can") {
  const std::string counters =
      series("1/requests", "7") + ',' + series("1/load", "0") + ',' + series("2/requests", "1");
  CHECK(readingOf(counters).ofPod("team/chat").error() == "missing");
  const auto activity = readingOf(counters + ',' + series("3/load", "0.9")).ofPod("team/chat").value();
  CHECK(activity.load == 0.9);
  CHECK(activity.requests == 8);
}

TEST_CASE("with the default settings an idle replica sleeps at any scrape interval, and a stall is noticed") {
  using namespace ebb::optimizer;
  // A second scrape of the same pod follows the first by `lag`.
  const auto [interval, lag] =
      GENERATE(table<double, double>({{5, 0}, {30, 0}, {60, 0}, {60, 0.5}, {120, 0}}));
  CAPTURE(interval, lag);
  const SharingRules rules;
  Time now = asked;
  Lifecycle life{{}, now, rules};
  std::optional<Reading> reading;
  const auto poll = [&](double sampled) {
    const double seconds = now.time_since_epoch().count();
    const std::string age =
        series("0/age", std::to_string(seconds - sampled), R"("namespace":"team","pod":"chat")", seconds);
    reading = readingOf(series("0/requests", "7") + ',' + age, now, reading ? &*reading : nullptr);
    life.record(reading->ofPod("team/chat").value(), now);
  };

  double sampled = 0;
  for (; now < asked + rules.maxProtectTime + Seconds{interval + 3}; now += Seconds{0.25}) {
    const double seconds = now.time_since_epoch().count();
    sampled = std::floor(seconds / interval) * interval;
    if (seconds >= sampled + lag) sampled += lag;
    REQUIRE((!reading || life.sight(now) == Sight::seen));
    poll(sampled);
  }
  CHECK(life.state(now) == InferenceState::sleep);

  now = Time{Seconds{sampled + std::max(60.0, 2.5 * interval) + 1}};
  poll(sampled);
  CHECK(life.sight(now) == Sight::lost);
}

TEST_CASE("what cannot show idleness is no measurement, and says why") {
  CHECK(readingOf("").ofPod("team/chat").error() == "empty");
  CHECK(readingOf(series("0/queue", "0")).ofPod("team/chat").error() == "missing");
  for (const char* value : {"NaN", "+Inf", "-1", "many"}) {
    CHECK(readingOf(series("0/requests", "1") + ',' + series("0/load", value)).ofPod("team/chat").error() ==
          "invalid");
  }
  for (const char* body : {"", "<html>", "[]", R"({"status":"error"})",
                           R"({"status":"success","data":{"resultType":"vector","result":7}})"}) {
    CHECK(Reading{{}, parseQueryReply(body), asked}.ofPod("team/chat").error() == "unreadable");
  }
}

TEST_CASE("the settings choose among the shipped queries, and add the user's own") {
  const auto settings = settingsOf(
                            "inference: {sources: [DCGM], queries: [{requests: my_total}], demandQuery: "
                            "waiting, protectTime: 10m}")
                            .value();
  CHECK_THAT(activityQuery(settings), Contains("DCGM_FI_DEV_GPU_UTIL") && Contains("my_total") &&
                                          Contains("waiting") && !Contains("vllm"));
  CHECK(settings.rules.maxProtectTime == Seconds{600});
  CHECK_THAT(activityQuery(settingsOf("").value()),
             Contains("vllm:num_requests_running") && Contains("nv_inference_request_success"));
}

TEST_CASE("a setting that cannot work is refused, with its line") {
  const auto [yaml, cause] = GENERATE(table<std::string, std::string>({
      {"inference:\n  sources: [ollama]", "vllm, triton and dcgm"},
      {"inference:\n  queries: [{queue: q}]", "requests, load or both"},
      {"inference:\n  maxProtectTime: 5s", "maxProtectTime"},
      {"inference:\n  pollInterval: 2m", "less than staleAfter"},
      {"prometheus:\n  url: prometheus:9090", "http://"},
      {"prometheus:\n  url: http://localhost.example.com\n  tokenFile: token", "never sent in the clear"},
      {"prometheus:\n  url: http://mimir\n  username: ebb\n  passwordFile: password",
       "never sent in the clear"},
      {"\nprometheus: {url: 'https://mimir', username: ebb}", "both passwordFile and a username"},
      {"prometheus:\n  {url: 'https://mimir', username: a, passwordFile: b, tokenFile: c}", "or tokenFile"},
      {"prometheus:\n  {url: 'https://mimir', tenant: a, tenantHeader: 'X: y'}", "the name of a header"},
      {"prometheus:\n  {url: 'https://mimir', tenantHeader: THANOS-TENANT}", "a tenant or tenantFile"},
  }));
  const auto settings = settingsOf(yaml);
  REQUIRE_FALSE(settings);
  CHECK_THAT(settings.error().message, Contains("ebb.yaml:2") && Contains(cause));
}
