// kube-scheduler and ebb bind to the same nodes at once.

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "k8s/calls.h"
#include "test/extender/stock.h"

using namespace ebb::test;
using Change = PodHistory::Change;
namespace kinds = ebb::k8s::resources;

namespace {

constexpr int gpusPerNode = 8;

/// Two Deployments, one for each scheduler, that always want more GPUs than there are.
class Race {
 public:
  explicit Race(Scenario& test) : test_{test} {
    test.apply(Workload::deployment("ours", 0));
    test.apply(stock(Workload::deployment("theirs", 0)));
  }

  /// Each scheduler has pods enough to fill the next node, and both hear of it together.
  void runRound() {
    replicas_ += gpusPerNode;
    for (const char* app : {"ours", "theirs"}) {
      test_.patch(kinds::deployments, app, fmt::format("spec: {{replicas: {}}}", replicas_));
      EVENTUALLY(settled(app) == replicas_);
    }
    addNode();
    EVENTUALLY(test_.running("") == gpus());
  }

  /// Adds nodes until every pod has a GPU and one node's are left over.
  void finish() {
    while (gpus() <= 2 * replicas_) addNode();
    for (const char* app : {"ours", "theirs"}) EVENTUALLY(test_.steadyAt(app, replicas_));
  }

  std::ptrdiff_t rejected(const std::string& app) const {
    return std::ranges::count(test_.history.of(Change::failed, app), "OutOfnvidia.com/gpu",
                              &PodState::reason);
  }
  int replicas() const { return replicas_; }
  int gpus() const { return nodes_ * gpusPerNode; }

 private:
  std::ptrdiff_t settled(const std::string& app) const {
    return std::ranges::count_if(
        test_.pods(app), [](const PodState& pod) { return pod.running() || !pod.waitReason.empty(); });
  }
  void addNode() { test_.addNodes({{.name = fmt::format("node-{}", nodes_++), .gpus = gpusPerNode}}); }

  Scenario& test_;
  int replicas_ = 0;
  int nodes_ = 0;
};

/// While it lives, each of ebb's bindings waits a second for an admission webhook that never answers.
class SlowBindings {
 public:
  explicit SlowBindings(Scenario& test)
      : test_{test}, socket_{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)} {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    REQUIRE((bind(socket_, generic, size) == 0 && listen(socket_, SOMAXCONN) == 0 &&
             getsockname(socket_, generic, &size) == 0));
    test.apply(fmt::format(R"(
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {{name: slow}}
webhooks:
- name: slow.example.com
  clientConfig: {{url: "https://127.0.0.1:{}"}}
  rules: [{{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/binding]}}]
  matchConditions: [{{name: ebb, expression: "request.userInfo.username == '{}'"}}]
  timeoutSeconds: 1
  failurePolicy: Ignore
  sideEffects: None
  admissionReviewVersions: [v1])",
                           ntohs(address.sin_port), ebb::sandbox::ebbUser));
  }
  ~SlowBindings() {
    CHECK(ebb::k8s::remove(test_.cluster.client(),
                           "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/slow"));
    close(socket_);
  }
  SlowBindings(const SlowBindings&) = delete;
  SlowBindings& operator=(const SlowBindings&) = delete;

 private:
  Scenario& test_;
  int socket_;
};

}  // namespace

CLUSTER_TEST(
    "when both schedulers take the same GPUs, rejected pods are replaced and ebb's accounts recover") {
  expectsRefusals = true;
  KubeScheduler scheduler{cluster.plane()};
  scheduler.start(KubeScheduler::plain());
  startEbb();
  Race race{*this};
  race.runRound();
  race.runRound();
  {
    // ebb is usually the quicker, and it is its own losses that test its accounts.
    const SlowBindings slow{*this};
    const auto before = race.rejected("ours");
    for (int round = 0; round < 20 && race.rejected("ours") == before; ++round) race.runRound();
    REQUIRE(race.rejected("ours") > before);
  }
  race.finish();

  const auto gpus = [this](const char* state) {
    return metric(fmt::format(R"(ebb_gpus{{state="{}"}})", state));
  };
  EVENTUALLY(gpus("training") == race.replicas());
  EVENTUALLY(gpus("other") == race.replicas());
  EVENTUALLY(gpus("free") == gpusPerNode);
  // ebb hands out exactly what is left, and the kubelet takes all of it.
  apply(Workload::statefulSet("rest", 1).trains(linear).range(1, 8));
  EVENTUALLY(steadyAt("rest", gpusPerNode));
  CHECK(race.rejected("rest") == 0);
  settle();
  CHECK(gpus("free") == 0);
}

CLUSTER_TEST("when kube-scheduler binds through ebb, the same race has no loser") {
  KubeScheduler scheduler{cluster.plane()};
  scheduler.start();
  startEbb(scheduler.ebbSettings());
  Race race{*this};
  for (int round = 0; round < 2; ++round) race.runRound();
  race.finish();
  CHECK(race.rejected("") == 0);
  EVENTUALLY(metric(callsTo("bind", "ok")) == race.replicas());
}
