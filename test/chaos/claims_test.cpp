#include "test/fixture/claims.h"

#include <csignal>

#include "test/chaos/replica.h"

using namespace ebb::test;
using Effect = Fault::Effect;
using Names = std::set<std::string>;

CLUSTER_TEST(
    "a gang's claims are given back if ebb dies between two writes, and the gang then cannot start") {
  const std::string lastWrite = GENERATE("finalizers", "reservedFor");
  const ClaimWatch claims{cluster.client()};
  addNodes({{.name = "a", .gpus = 2, .dra = true}});
  apply(gpuTemplate);
  Replica replica{*this};
  const auto armed = replica.proxy.arm({.matches = [&](const Call& call) { return call.says(lastWrite); },
                                        .effect = Effect::loseReply,
                                        .after = [&](int /*status*/) { replica.signal(SIGKILL); }});
  replica.start("");
  apply(claiming(Workload::indexedJob("gang", 2)));
  EVENTUALLY(armed->struck == 1);
  if (lastWrite == "reservedFor") CHECK(claims.leaks() != Names{});

  must(cluster.setCordoned("a", true));
  replica.restart();
  EVENTUALLY(claims.leaks() == Names{});
  must(cluster.setCordoned("a", false));
  EVENTUALLY(running("gang") == 2);
  CHECK(claims.allocatedTwice() == Names{});
}

CLUSTER_TEST("a device counts as allocated while the reply is lost and the watch of claims is silent") {
  const ClaimWatch claims{cluster.client()};
  addNodes({{.name = "a", .gpus = 1, .dra = true}});
  apply(gpuTemplate);
  apply(claiming(Workload::pod("one")));
  apply(claiming(Workload::pod("two")));
  Replica replica{*this};
  const auto silence = [&](Call&) {
    replica.proxy.silenceWatches([](const Call& call) { return call.has("/resourceclaims?"); });
  };
  const auto armed = replica.proxy.arm({.matches = [](const Call& call) { return call.says("reservedFor"); },
                                        .effect = Effect::loseReply,
                                        .before = silence});
  replica.start("");
  EVENTUALLY(armed->struck == 1);
  EVENTUALLY(running("one") + running("two") == 1);
  CHECK(claims.leaks() == Names{});
  CHECK(claims.allocatedTwice() == Names{});
}

CLUSTER_TEST("without the permission for claims, ebb binds the pods that have none") {
  addNodes({{.name = "plugin", .gpus = 1}, {.name = "sliced", .dra = true}});
  apply(gpuTemplate);
  const int status = GENERATE(403, 404);
  Replica replica{*this};
  replica.proxy.arm({[](const Call& call) { return call.has("/resource.k8s.io/v1/"); }, Effect::refuse,
                     status, 0, Fault::always});
  replica.start("");
  apply(claiming(Workload::pod("claims")));
  apply(Workload::pod("plain"));
  EVENTUALLY(placement("plain") == Placement{{"plugin", 1}});
  EVENTUALLY(pod("claims").waitMessage ==
             R"(the resource claim "gpu": ebb sees no ResourceClaimTemplate "gpu")");
  CHECK(replica.ready());
}
