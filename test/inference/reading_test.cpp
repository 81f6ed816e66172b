#include "controller/inference/reading.h"

#include <catch2/catch.hpp>

using namespace ebb::controller;
using Catch::Contains;
using ebb::optimizer::Seconds;
using ebb::optimizer::Time;

namespace {

const Time asked{Seconds{5000}};

std::string series(std::string_view signal, std::string_view value,
                   std::string_view labels = R"("namespace":"team","pod":"chat")") {
  return fmt::format(R"({{"metric":{{"ebb_signal":"{}",{}}},"value":[1.5,"{}"]}})", signal, labels, value);
}

Reading readingOf(const std::string& result) {
  return {{},
          parseQueryReply(R"({"status":"success","data":{"resultType":"vector","result":[)" + result + "]}}"),
          asked};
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
  const auto reading = readingOf(series(
      "0/load", "1", R"("namespace":"ops","pod":"dcgm","exported_namespace":"team","exported_pod":"chat")"));
  CHECK(reading.ofPod("team/chat").has_value());
  CHECK(reading.ofPod("ops/dcgm").error() == "missing");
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
  }));
  const auto settings = settingsOf(yaml);
  REQUIRE_FALSE(settings);
  CHECK_THAT(settings.error().message, Contains("ebb.yaml:2") && Contains(cause));
}
