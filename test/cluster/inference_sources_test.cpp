// The series are as each server exports them, and the Prometheus is real.

#include <ctime>

#include "controller/observe/inference/reading.h"
#include "test/cluster/inference_rig.h"

using namespace ebb::test;
using namespace ebb::controller;
using namespace std::chrono_literals;
using ebb::sandbox::HttpReply;
using ebb::sandbox::PageRequest;
using ebb::sandbox::PageServer;

namespace {

constexpr auto sglangPage = R"(# TYPE sglang:num_running_reqs gauge
sglang:num_running_reqs{engine_type="unified",model_name="llama",pp_rank="0",tp_rank="0",dp_rank="0"} 12.0
sglang:num_running_reqs{engine_type="unified",model_name="llama",pp_rank="0",tp_rank="0",dp_rank="1"} 9.0
# TYPE sglang:num_queue_reqs gauge
sglang:num_queue_reqs{engine_type="unified",model_name="llama",pp_rank="0",tp_rank="0",dp_rank="0"} 2.0
# TYPE sglang:num_requests_total counter
sglang:num_requests_total{model_name="llama"} 1.1008e+04
)";
/// Before its first request.
constexpr auto newSglangPage = R"(# TYPE sglang:num_running_reqs gauge
sglang:num_running_reqs{engine_type="unified",model_name="llama",pp_rank="0",tp_rank="0"} 0.0
)";
constexpr auto tgiPage = R"(# TYPE tgi_request_count counter
tgi_request_count 41

# TYPE tgi_request_duration histogram
tgi_request_duration_bucket{le="+Inf"} 38
tgi_request_duration_sum 70.5
tgi_request_duration_count 38

# TYPE tgi_batch_current_size gauge
tgi_batch_current_size 3

# TYPE tgi_queue_size gauge
tgi_queue_size 5
)";
/// A whole GPU has both series, and a slice only one.
constexpr auto dcgmPage = R"(# TYPE DCGM_FI_DEV_GPU_UTIL gauge
DCGM_FI_DEV_GPU_UTIL{gpu="1",UUID="GPU-1",device="nvidia1",container="main",namespace="serving",pod="whole"} 0
# TYPE DCGM_FI_PROF_GR_ENGINE_ACTIVE gauge
DCGM_FI_PROF_GR_ENGINE_ACTIVE{gpu="1",UUID="GPU-1",device="nvidia1",container="main",namespace="serving",pod="whole"} 0.000004
DCGM_FI_PROF_GR_ENGINE_ACTIVE{gpu="0",UUID="GPU-0",GPU_I_PROFILE="1g.10gb",GPU_I_ID="7",container="main",namespace="serving",pod="slices"} 0.600000
DCGM_FI_PROF_GR_ENGINE_ACTIVE{gpu="0",UUID="GPU-0",GPU_I_PROFILE="1g.10gb",GPU_I_ID="8",container="main",namespace="serving",pod="slices"} 0.200000
DCGM_FI_PROF_GR_ENGINE_ACTIVE{gpu="0",UUID="GPU-0",GPU_I_PROFILE="1g.10gb",GPU_I_ID="9",container="main",namespace="serving",pod="idle"} 0.000000
DCGM_FI_PROF_GR_ENGINE_ACTIVE{gpu="0",UUID="GPU-0",GPU_I_PROFILE="1g.10gb",GPU_I_ID="10"} 0.000000
)";

/// Asks as ebb does, with these members of the `prometheus` map.
Reading readWith(const std::string& prometheus, const std::string& inference = "") {
  InferenceSettings settings;
  must(readSections(
      fmt::format("{{prometheus: {{timeout: 30s, {}}}, inference: {{{}}}}}", prometheus, inference),
      "settings", [&](const Section& root) {
        readPrometheusSettings(root.section("prometheus"), settings.prometheus);
        readInferenceSettings(root.section("inference"), settings);
      }));
  return {settings, PrometheusClient{settings.prometheus}.instant(activityQuery(settings)), {}};
}

/// One Prometheus for all these tests, since it takes seconds to start.
struct Scraped {
  static Scraped& shared() {
    static Scraped scraped;
    if (scraped.prometheus.process() == nullptr) must(scraped.prometheus.start());
    for (const char* pod : {"serving/sglang", "serving/new", "serving/tgi", "serving/slices"})
      EVENTUALLY(scraped.read("sources: [sglang, tgi, dcgm]").ofPod(pod).has_value());
    return scraped;
  }

  std::string file(const std::string& text) const {
    return must(workspace->write(std::to_string(++files), text));
  }
  Reading read(const std::string& inference = "") const {
    return readWith(fmt::format("url: '{}', usernameFile: {}, passwordFile: {}", prometheus.url(),
                                file("ebb\n"), file("open sesame\n")),
                    inference);
  }
  HttpReply ask(const std::string& form) const {
    return ebb::sandbox::fetch({prometheus.urlWithLogin() + "/api/v1/query?" + form});
  }

  mutable int files = 0;
  PageServer sglang = exporting(sglangPage);
  PageServer newSglang = exporting(newSglangPage);
  PageServer tgi = exporting(tgiPage);
  PageServer dcgm = exporting(dcgmPage);
  std::unique_ptr<ebb::sandbox::Workspace> workspace = must(ebb::sandbox::Workspace::create());
  ebb::sandbox::Prometheus prometheus{
      *workspace,
      {.target = tgi.address(),
       .jobs = {scrapeOf(sglang, "sglang", "serving", "sglang"), scrapeOf(newSglang, "new", "serving", "new"),
                scrapeOf(tgi, "tgi", "serving", "tgi"), scrapeOf(dcgm, "dcgm", "gpu-operator", "dcgm")},
       .login = "ebb:open%20sesame",
       .passwordHash = "$2b$04$1KCfqQcpRrrNyoDtkSIG/.Sql6LotpFPqTfVAfE3bXtg1hqFwgtqm"}};
};

}  // namespace

TEST_CASE("sources: SGLang and TGI are read with no setting") {
  if (!programOrSkip("prometheus")) return;
  const Reading reading = Scraped::shared().read();
  const auto signals = [&](const std::string& pod) {
    const auto activity = reading.ofPod("serving/" + pod).value();
    return std::vector{activity.requests.value_or(-1), activity.load.value(), activity.queue};
  };
  CHECK(signals("sglang") == std::vector{11008.0, 21.0, 2.0});
  CHECK(signals("tgi") == std::vector{41.0, 3.0, 5.0});
  CHECK(signals("new") == std::vector{-1.0, 0.0, 0.0});
  // With no counter, its gauge dates it.
  EVENTUALLY(Scraped::shared().read().ofPod("serving/new").value().at < ebb::optimizer::Time{});
}

TEST_CASE("sources: DCGM shows the load of a pod on MIG slices") {
  if (!programOrSkip("prometheus")) return;
  const Reading reading = Scraped::shared().read("sources: [dcgm]");
  CHECK(reading.ofPod("serving/slices").value().load.value() == Approx(0.4));
  CHECK(reading.ofPod("serving/slices").value().loadIsShare);
  CHECK(reading.ofPod("serving/idle").value().load == 0);
  CHECK(reading.ofPod("serving/whole").value().load == 0);
}

TEST_CASE("sources: a wrong password is a failure of credentials, whose message does not hold it") {
  if (!programOrSkip("prometheus")) return;
  const Scraped& scraped = Scraped::shared();
  const std::string file = GENERATE(true, false) ? scraped.file("hunter2") : scraped.file("hunter2\nhunter3");
  const Reading reading =
      readWith(fmt::format("url: '{}', username: ebb, passwordFile: {}", scraped.prometheus.url(), file));
  CHECK(reading.ofPod("serving/tgi").error() == "credentials");
  CHECK_THAT(reading.error().value().message, !Catch::Contains("hunter"));
}

TEST_CASE("sources: a gateway is told the tenant, in the header that it wants") {
  if (!programOrSkip("prometheus")) return;
  const Scraped& scraped = Scraped::shared();
  const auto [header, setting] = GENERATE(table<std::string, std::string>(
      {{"X-Scope-OrgID", ""}, {"THANOS-TENANT", "tenantHeader: THANOS-TENANT"}}));
  const PageServer gateway{[&scraped, name = header](const PageRequest& request) {
    return request.header(name) == "vision" ? scraped.ask(request.body) : HttpReply{401, "no org id"};
  }};
  const std::string url = fmt::format("url: 'http://{}'", gateway.address());
  CHECK(readWith(url).ofPod("serving/tgi").error() == "credentials");
  CHECK(readWith(fmt::format("{}, tenantFile: {}, {}", url, scraped.file("vision\n"), setting))
            .ofPod("serving/tgi"));
}

TEST_CASE("sources: a server that hides its last samples, as VictoriaMetrics does, is asked for them") {
  if (!programOrSkip("prometheus")) return;
  const Scraped& scraped = Scraped::shared();
  const PageServer delaying{[&](const PageRequest& request) {
    if (request.body.find("latency_offset=1ms") != std::string::npos) return scraped.ask(request.body);
    return scraped.ask(fmt::format("{}&time={}", request.body, std::time(nullptr) - 3600));
  }};
  CHECK(readWith(fmt::format("url: 'http://{}'", delaying.address())).ofPod("serving/tgi"));
}
