#include "k8s/calls.h"
#include "sandbox/trainer.h"
#include "test/chaos/replica.h"
#include "test/chaos/traffic.h"

// The storm shows that faults do no harm. These show what ebb does about them.
using namespace ebb::test;
using namespace std::chrono_literals;
using Catch::Contains;
using Effect = Fault::Effect;
namespace kinds = ebb::k8s::resources;
namespace sandbox = ebb::sandbox;

namespace {

bool notReadyFor(const Replica& replica, std::string_view cause) {
  const auto reply = replica.ebb.get("/readyz");
  return reply.status == 503 && reply.body.find(cause) != std::string::npos;
}

}  // namespace

CLUSTER_TEST("with a silent watch ebb is not ready and does not act, until it has caught up") {
  apply(Workload::pod("one"));
  Replica replica{*this};
  replica.start("staleAfter: 5s\n");
  EVENTUALLY(!pod("one").waitReason.empty());

  const auto refused = replica.proxy.arm({&Call::readsPods, Effect::refuse, 503, 0, Fault::always});
  replica.proxy.silenceWatches(&Call::watchesPods);
  EVENTUALLY(notReadyFor(replica, "pods: "));
  CHECK(replica.metric("ebb_caches_in_step") == 0);
  CHECK(replica.ebb.get("/healthz").status == 200);
  addNodes({{.name = "a"}});
  const int tries = refused->struck;
  EVENTUALLY(refused->struck > tries + 2);
  CHECK(replica.proxy.calls(&Call::binds).empty());

  replica.proxy.disarm();
  EVENTUALLY(running("one") == 1);
  EVENTUALLY(replica.ready());
}

CLUSTER_TEST("a cache of several pages catches up past a silent watch without being listed again") {
  FaultProxy proxy{cluster.plane().server()};
  const ebb::k8s::Client client{{.server = proxy.url(),
                                 .certificateAuthority = {proxy.certificate()},
                                 .token = {cluster.plane().adminToken()}}};
  int made = 0;
  const auto addNode = [&] { addNodes({{.name = fmt::format("n{}", ++made)}}); };
  while (made < 3) addNode();
  std::atomic<int> known = 0;
  std::atomic<int> lists = 0;
  std::atomic<int> knownWhenCaughtUp = 0;
  const auto listed = [&](const auto& all) {
    known = static_cast<int>(all.size());
    ++lists;
  };
  using Handler = ebb::k8s::InformerHandler<ebb::k8s::RawObject>;
  ebb::k8s::Informer informer{client,
                              kinds::nodes,
                              Handler{listed, [&](const auto&) { ++known; }},
                              {.pageSize = 2, .watchTimeout = 1h}};

  // It does list if the server is too slow to tell how far the watch has got.
  const auto catchesUpByWatching = [&] {
    EVENTUALLY(proxy.silenceWatches(&Call::watches) > 0);
    const int before = lists;
    addNode();
    knownWhenCaughtUp = 0;
    informer.catchUp([&] { knownWhenCaughtUp = known.load(); });
    EVENTUALLY(knownWhenCaughtUp > 0);
    REQUIRE(knownWhenCaughtUp == made);
    return lists == before;
  };
  EVENTUALLY(catchesUpByWatching());
}

CLUSTER_TEST("a binding that waits to be tried again is dropped when the caches go stale") {
  addNodes({{.name = "a"}});
  Replica replica{*this};
  replica.start("");
  EVENTUALLY(replica.ready());
  const auto loseWatches = [&](Call&) {
    replica.proxy.arm({&Call::readsPods, Effect::refuse, 503, 0, Fault::always});
    replica.proxy.breakConnections();
  };
  replica.proxy.arm({.matches = &Call::binds, .effect = Effect::drop, .before = loseWatches});
  // A second try can beat the news of the broken watch. It ends once ebb has had that.
  const auto awaitNews = [&](Call&) { eventually([&] { return notReadyFor(replica, "pods"); }); };
  replica.proxy.arm({.matches = &Call::binds, .effect = Effect::refuse, .status = 503, .before = awaitNews});
  apply(Workload::pod("one"));

  EVENTUALLY(replica.logged("cannot bind"));
  CHECK(pod("one").node.empty());
}

CLUSTER_TEST("with a refused token or an unknown authority ebb is not ready, until the files are replaced") {
  addNodes({{.name = "a"}});
  Replica replica{*this};
  replica.start("staleAfter: 1h\n");
  EVENTUALLY(replica.ready());

  // Its watches stay open, so it learns of this from a write.
  replica.revokeToken();
  apply(Workload::pod("one"));
  EVENTUALLY(notReadyFor(replica, "refused the credentials"));
  apply(Workload::pod("two"));
  const std::size_t tries = replica.proxy.calls(&Call::readsPods).size();
  EVENTUALLY(replica.proxy.calls(&Call::readsPods).size() > tries + 1);
  CHECK(replica.proxy.calls([](const Call& call) { return call.has("/two"); }).empty());
  replica.renewToken();
  EVENTUALLY(running("one") + running("two") == 2);

  replica.proxy.changeAuthority();
  replica.proxy.breakConnections();
  EVENTUALLY(notReadyFor(replica, "cannot verify the certificate"));
  replica.trustProxy();
  apply(Workload::pod("three"));
  EVENTUALLY(running("three") == 1);
  EVENTUALLY(replica.ready());
}

CLUSTER_TEST("a gang that a killed ebb left half bound is completed before anything else starts") {
  addNodes({{.name = "a"}});
  Replica replica{*this};
  replica.proxy.arm({.matches = &Call::binds, .times = 2});
  replica.proxy.arm({.matches = &Call::binds, .effect = Effect::swallow, .times = Fault::always});
  replica.start("");
  apply(Workload::indexedJob("gang", 4));
  EVENTUALLY(running("gang") == 2);
  replica.ebb.kill();

  replica.proxy.disarm();
  apply(Workload::pod("small").gpus(2));
  replica.restart();
  EVENTUALLY(running("gang") == 4);
  CHECK(pod("small").node.empty());
}

CLUSTER_TEST("a binding does not hit a pod that was re-created under the same name") {
  addNodes({{.name = "a"}});
  std::atomic<int> answer = 0;
  Replica replica{*this};
  const auto recreate = [&](Call&) {
    remove(kinds::pods, "one");
    apply(Workload::pod("one").gpus(8));
  };
  replica.proxy.arm(
      {.matches = &Call::binds, .before = recreate, .after = [&](int status) { answer = status; }});
  replica.start("");
  apply(Workload::pod("one"));

  EVENTUALLY(answer == 409);
  EVENTUALLY(pod("one").waitReason == "Unschedulable");
}

CLUSTER_TEST("ebb keeps the cluster's time and waits out Retry-After, wherever its clock starts or jumps") {
  constexpr auto twoYears = 2 * 365 * 24h;
  addNodes({{.name = "a"}});
  removeLease(*this);
  std::atomic<bool> claimed = false;
  Replica replica{*this};
  replica.shiftClock(twoYears);
  // Before its claim, all that ebb hears from the server is that there is no Lease.
  const auto early = [&](const Call& call) {
    return !claimed && !call.has("/leases/") && !call.claimsLease();
  };
  replica.proxy.arm({early, Effect::refuse, 503, 0, Fault::always});
  replica.proxy.arm({.matches = &Call::claimsLease, .after = [&](int) { claimed = true; }});
  replica.proxy.arm({&Call::binds, Effect::refuse, 429, 1});
  replica.proxy.arm({&Call::binds, Effect::refuse, 429, 3});
  replica.start(election(3600));
  apply(Workload::pod("one"));
  EVENTUALLY(replica.logged("cannot bind"));
  replica.shiftClock(-twoYears);
  EVENTUALLY(replica.logged("bound to a"));

  const auto tries = replica.proxy.calls(&Call::binds);
  REQUIRE(tries.size() == 3);
  CHECK(tries[1].arrived - tries[0].arrived >= 1s);
  // Its clock may run a tenth fast.
  CHECK(tries[2].arrived - tries[1].arrived >= 2700ms);
  const auto now = std::chrono::system_clock::now();
  // The log alone shows the machine's clock.
  const std::string log = replica.log();
  CHECK(std::stoi(log) - std::stoi(log.substr(log.rfind('\n', log.rfind("bound to a")))) >= 3);
  const Object lease{must(cluster.client().get(leasePath()))};
  CHECK(std::chrono::abs(ebb::k8s::readTime(lease["spec"]["renewTime"]).value() - now) < 24h);
}

CLUSTER_TEST("no token is logged or served, even when the server's errors repeat it") {
  addNodes({{.name = "a"}});
  Replica replica{*this};
  const auto reviews = [](const Call& call) { return call.has("/tokenreviews"); };
  replica.proxy.arm({&Call::binds, Effect::refuse, 400});
  replica.proxy.arm({reviews, Effect::refuse, 500});
  replica.start("");
  apply(elasticJob("train").range(1, 1));
  EVENTUALLY(running("train") == 1);
  const auto meta = pods("train").at(0).meta;
  std::string shown;
  const auto report = [&](const std::string& token, const std::string& body) {
    const auto reply = sandbox::fetch({replica.ebb.url("/v1/report"), body, token});
    shown += reply.body;
    return reply.status;
  };
  const std::string token = must(sandbox::projectedToken(cluster.client(), meta));
  const std::string body = R"({"step":1,"epoch":0,"stepSeconds":1})";
  CHECK(report(token, body) == 503);
  EVENTUALLY(report(token, body) == 200);
  CHECK(report(token, "{") == 400);
  CHECK(report(token + "x", body) == 401);
  CHECK(report(must(sandbox::projectedToken(cluster.client(), meta, "other")), body) == 401);
  replica.proxy.arm({&Call::readsPods, Effect::refuse, 401, 0, Fault::always});
  replica.proxy.breakConnections();
  EVENTUALLY(notReadyFor(replica, "401 to [token]"));

  // One that is no JSON Web Token, on a command line.
  const std::string& admin = cluster.plane().adminToken();
  const Outcome plan = ebb::test::runEbb({"plan", "--kubeconfig", replica.kubeconfig(), "--token", admin});
  CHECK_THAT(plan.err, Contains("401 to [token]"));

  CHECK_THAT(replica.log(), Contains("cannot bind") && Contains("cannot check the tokens"));
  shown += replica.log() + replica.ebb.get("/readyz").body + replica.ebb.get("/metrics").body + plan.err +
           plan.out + kubectl({"get", "events,pods,jobs", "--output=yaml"});
  CHECK_THAT(shown, !Contains("eyJ") && !Contains(token.substr(token.rfind('.'))) && !Contains(admin));
}
