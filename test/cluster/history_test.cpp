#include <atomic>

#include "sandbox/page_server.h"
#include "sandbox/prometheus.h"
#include "test/fixture/scenario.h"
#include "test/support/paths.h"

namespace ebb::test {
namespace {

using Catch::Contains;
using k8s::resources::jobs;

constexpr std::string_view recordedRuns = R"(ebb_history_runs_total{result="recorded"})";
constexpr double gibibyte = 1 << 30;

Workload training(const std::string& name, int workers = 2) {
  return Workload::indexedJob(name, workers)
      .container(
          R"(command: [sh, -c, "python train.py --model walrus --epochs 5 --api-key 9753186420 --door 492817 --token --s3cr3t"])");
}

/// cAdvisor and DCGM. A pod has two containers of 1.5 cores and 1 GiB each, and a GPU with 6 GiB in use.
class Exporters {
 public:
  void show(const std::vector<PodState>& pods, int gpuPercent) {
    const std::scoped_lock lock{mutex_};
    pods_ = pods;
    gpuPercent_ = gpuPercent;
    scrapes = 0;
  }

  std::string page() {
    const std::scoped_lock lock{mutex_};
    ++scrapes;
    const auto now = std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now());
    const double seconds = std::chrono::duration<double>{now - began_}.count();
    std::string text;
    for (const PodState& pod : pods_) {
      const auto add = [&](std::string_view name, std::string_view labels, double value) {
        text += fmt::format("{}{{{}}} {} {}\n", name,
                            fmt::format(fmt::runtime(labels), pod.meta.ns, pod.meta.name), value,
                            now.time_since_epoch().count());
      };
      for (const std::string container : {"main", "loader", ""}) {
        const std::string labels = R"(namespace="{}",pod="{}",container=")" + container + '"';
        const double containers = container.empty() ? 2 : 1;
        add("container_cpu_usage_seconds_total", labels, containers * 1.5 * seconds);
        add("container_memory_working_set_bytes", labels, containers * gibibyte);
      }
      add("container_network_receive_bytes_total", R"(namespace="{}",pod="{}",interface="eth0")",
          4e6 * seconds);
      add("container_network_transmit_bytes_total", R"(namespace="{}",pod="{}",interface="eth0")",
          1e6 * seconds);
      const std::string_view gpu = pod.index == 0
                                       ? R"(namespace="{}",pod="{}")"
                                       : R"(pod="exporter",exported_namespace="{}",exported_pod="{}")";
      add("DCGM_FI_DEV_GPU_UTIL", gpu, gpuPercent_);
      add("DCGM_FI_DEV_FB_USED", gpu, pod.index == 0 ? 4096 : 6144);
      // Another tenant's word on this pod, which must change nothing.
      add("DCGM_FI_DEV_FB_USED", R"(namespace="rival",pod="liar",exported_namespace="{}",exported_pod="{}")",
          80'000);
    }
    return text;
  }

  std::atomic<int> scrapes = 0;

 private:
  const k8s::Time began_ = std::chrono::system_clock::now();
  std::mutex mutex_;
  std::vector<PodState> pods_;
  int gpuPercent_ = 0;
};

Outcome predict(const Scenario& scenario, const Workload& workload, const std::string& space) {
  const ScratchFolder folder;
  return scenario.runEbb(
      {"predict", "-f", folder.write("job.yaml", workload.manifest()), "-n", space, "-o", "json"});
}

/// A profile of three runs that each took this long.
std::string profile(const std::string& workload, int seconds) {
  const std::string run =
      fmt::format(R"(finished: "{}", tasks: [{{task: worker, outcomes: {{total_seconds: {}}}}}])",
                  k8s::formatTime(std::chrono::system_clock::now()), seconds);
  return fmt::format(
      "{{apiVersion: ebb.dev/v1alpha1, kind: WorkloadProfile, metadata: {{name: {0}}}, spec: "
      "{{formatVersion: 1, "
      "workload: {0}, history: {{formatVersion: 1, jobs: [{{id: a, {1}}}, {{id: b, {1}}}, {{id: c, "
      "{1}}}]}}}}}}",
      workload, run);
}

}  // namespace

CLUSTER_TEST("runs finish, ebb restarts, and ebb predict answers from them and from Prometheus") {
  if (!programOrSkip("prometheus")) return;
  Exporters exporters;
  const sandbox::PageServer server{[&](const auto&) { return sandbox::HttpReply{200, exporters.page()}; }};
  const auto workspace = must(sandbox::Workspace::create());
  sandbox::Prometheus prometheus{*workspace,
                                 {.target = server.address(), .interval = std::chrono::milliseconds{500}}};
  must(prometheus.start());
  const std::string settings =
      fmt::format("prometheus: {{url: '{}', timeout: 60}}\nhistory: {{usageDelay: 1}}\n", prometheus.url());
  addNodes({{"a", 8}});
  startEbb(settings);

  const auto began = std::chrono::steady_clock::now();
  const std::vector<std::string> names{"first", "second", "third"};
  for (const std::string& name : names) apply(training(name));
  apply(training("failing").spec("backoffLimit: 0"));
  EVENTUALLY(running("") == 8);
  finish("failing", {}, 1);
  for (const int gpuPercent : {0, 80}) {
    exporters.show(pods(), gpuPercent);
    EVENTUALLY(exporters.scrapes >= 7);
  }
  finish("first");
  finish("second");
  EVENTUALLY(metric(std::string{recordedRuns}) == 2);
  ebb.kill();
  finish("third");
  EVENTUALLY(hasCondition(jobs, "third", "Complete"));
  const std::chrono::duration<double> atMost = std::chrono::steady_clock::now() - began;
  startEbb(settings);
  EVENTUALLY(metric(std::string{recordedRuns}) == 1);

  const Outcome answer = predict(*this, training("next").spec("suspend: true"), space);
  INFO(answer.out << answer.err);
  REQUIRE(answer.exitCode == 0);
  const Object document{answer.out};
  const k8s::JsonView prediction = document["predictions"].items().at(0);
  const auto predicted = [&](std::string_view name) {
    return prediction["outcomes"][name].number().value_or(-1);
  };
  CHECK(prediction["runs"].integer() == 3);
  CHECK(predicted("total_seconds") >= 4);
  CHECK(predicted("total_seconds") <= atMost.count() + 1);
  CHECK(predicted("setup_seconds") >= 2);
  CHECK(predicted("setup_seconds") < predicted("total_seconds"));
  CHECK(predicted("cpu_mean") == Approx(3).epsilon(0.01));
  CHECK(predicted("memory_max_bytes") == Approx(2 * gibibyte).epsilon(0.01));
  CHECK(predicted("network_in_bytes_per_second") == Approx(4e6).epsilon(0.01));
  CHECK(predicted("network_out_bytes_per_second") == Approx(1e6).epsilon(0.01));
  CHECK(predicted("gpu_memory_max_bytes") == Approx(6 * gibibyte).epsilon(0.01));
  CHECK((predicted("gpu_mean") > 0 && predicted("gpu_mean") < 80));

  CHECK_THAT(kubectl({"get", "workloadprofiles", "-o", "yaml"}),
             Contains("epochs: 5") && !Contains("walrus") && !Contains("api-key") &&
                 !Contains("9753186420") && !Contains("492817") && !Contains("s3cr3t"));
  CHECK_THAT(predict(*this, training("next"), addNamespace()).err, Contains("not enough history"));

  apply(training("greedy").request("cpu", "16").request("memory", "2Gi"));
  EVENTUALLY(hasEvent("greedy", {"RequestTooHigh", "requests 16 CPUs"}));
  const std::string mismatch = fmt::format(
      R"(ebb_job_request_mismatch{{name="greedy",namespace="{}",request="high",resource="cpu",task="worker"}})",
      space);
  EVENTUALLY(metric(mismatch) == 1);
  CHECK(metric(jobSeries("ebb_job_predicted_seconds", "greedy")) == Approx(predicted("total_seconds")));
  remove(jobs, "greedy");
  EVENTUALLY(metric(mismatch) == -1);
}

CLUSTER_TEST("without Prometheus whole runs are timed, and one that was stopped is not") {
  addNodes({{"a", 4}});
  startEbb();
  apply(training("whole").annotate("workload", "sweep"));
  apply(training("stopped").annotate("workload", "sweep"));
  EVENTUALLY(running("") == 4);
  settle();
  patch(jobs, "stopped", "spec: {suspend: true}");
  EVENTUALLY(pods("stopped").empty());
  patch(jobs, "stopped", "spec: {suspend: false}");
  EVENTUALLY(running("stopped") == 2);
  finish("stopped");
  finish("whole");

  EVENTUALLY(metric(R"(ebb_history_runs_total{result="skipped"})") == 1);
  EVENTUALLY(metric(std::string{recordedRuns}) == 1);
  const Object stored = get(profiles, "sweep");
  const auto runs = stored["spec"]["history"]["jobs"].items();
  REQUIRE(runs.size() == 1);
  CHECK(runs[0]["tasks"].items().at(0)["outcomes"]["total_seconds"].number() >= 1.0);
}

CLUSTER_TEST("what an earlier ebb stored in clear is taken out, with no new run, and its runs still count") {
  std::string old = profile("old", 300);
  old.insert(old.find("outcomes:"), "numbers: {otp: 492817, epochs: 5}, categories: {s3cr3t: '1f'}, ");
  apply(old);
  const auto stored = [&] { return kubectl({"get", "workloadprofile", "old", "-o", "jsonpath={.spec}"}); };
  startEbb("", {"--dry-run"});
  settle();
  CHECK_THAT(stored(), Contains("492817"));

  startEbb();
  EVENTUALLY(stored().find("492817") == std::string::npos);
  CHECK_THAT(stored(), !Contains("s3cr3t") && Contains(R"("epochs":5)"));
  apply(training("next", 1).annotate("workload", "old"));
  EVENTUALLY(metric(jobSeries("ebb_job_predicted_seconds", "next")) == Approx(300));
}

CLUSTER_TEST("of two silent jobs, the one whose past runs were short goes first") {
  apply(profile("slow", 2000));
  apply(profile("quick", 100));
  apply(training("earlier", 1).annotate("workload", "slow"));
  apply(training("later", 1).annotate("workload", "quick"));
  startEbb();
  EVENTUALLY(metric(jobSeries("ebb_job_predicted_seconds", "earlier")) == Approx(2000));
  EVENTUALLY(metric(jobSeries("ebb_job_predicted_seconds", "later")) == Approx(100));
  EVENTUALLY(pods().size() == 2);
  settle();
  addNodes({{"a", 1}});
  EVENTUALLY(running("later") == 1);

  remove(profiles, "slow");
  EVENTUALLY(metric(jobSeries("ebb_job_predicted_seconds", "earlier")) == -1);

  ebb.kill();
  finish("later");
  EVENTUALLY(hasCondition(jobs, "later", "Complete"));
  startEbb("", {"--dry-run"});
  settle();
  CHECK(get(profiles, "quick")["spec"]["history"]["jobs"].items().size() == 3);
}

}  // namespace ebb::test
