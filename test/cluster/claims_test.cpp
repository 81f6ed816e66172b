#include "test/fixture/claims.h"

#include "k8s/dra/objects.h"
#include "test/fixture/ban.h"
#include "test/fixture/curves.h"
#include "text/file.h"

using namespace ebb::test;
using Catch::Contains;
using Names = std::set<std::string>;
namespace kinds = ebb::k8s::resources;

CLUSTER_TEST("a job with a claim template is grown, shrunk for inference and finished, and keeps no claim") {
  const ClaimWatch claims{cluster.client()};
  addNodes({{.name = "a", .gpus = 2, .dra = true}, {.name = "pool", .gpus = 2, .pool = true, .dra = true}});
  apply(gpuTemplate);
  startEbb();
  apply(slowToStop(claiming(elasticJob("train"))));
  EVENTUALLY(placement("train") == Placement{{"a", 2}, {"pool", 2}});
  CHECK(claims.allocated() == 4);
  EVENTUALLY(metric(R"(ebb_gpus{state="training"})") == 4);

  const std::string file = cluster.plane().workspace().uniquePath("snapshot");
  const Outcome saved = runEbb({"snapshot", file});
  CHECK_THAT(saved.err, !Contains("does not replay"));
  CHECK_THAT(must(ebb::text::readFile(file)), Contains("ResourceSlice"));

  apply(claiming(
      Workload::pod("chat").inference("running").podSpec("nodeSelector: {ebb.dev/pool: inference}")));
  EVENTUALLY(placement("chat") == Placement{{"pool", 1}});
  EVENTUALLY(steadyAt("train", 2));
  CHECK(placement("train") == Placement{{"a", 2}});
  EVENTUALLY(claims.allocated() == 3);

  finish("train");
  finish("chat");
  EVENTUALLY(hasCondition(kinds::jobs, "train", "Complete"));
  EVENTUALLY(claims.allocated() == 0);
  CHECK(claims.allocatedTwice() == Names{});
  CHECK(failures("train") == 0);
}

CLUSTER_TEST("pods that share a claim get one allocation, with its class's and its own configuration") {
  addNodes({{.name = "a", .gpus = 1, .dra = true}, {.name = "b", .gpus = 1, .dra = true}});
  apply(R"({apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: any},
            spec: {config: [{opaque: {driver: gpu.nvidia.com, parameters: {from: class}}}]}})");
  apply(R"({apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: ours}, spec: {devices: {
            requests: [{name: gpu, firstAvailable: [{name: two, deviceClassName: any, count: 2},
                                                    {name: one, deviceClassName: any}]}],
            config: [{requests: [gpu/two], opaque: {driver: gpu.nvidia.com, parameters: {from: two}}},
                     {requests: [gpu], opaque: {driver: gpu.nvidia.com, parameters: {from: claim}}}]}}})");
  const auto sharing = [](Workload workload) {
    return workload.gpus(0).podSpec("resourceClaims: [{name: gpu, resourceClaimName: ours}]");
  };
  apply(sharing(Workload::indexedJob("pair", 2)));
  apply(sharing(Workload::pod("third")));
  startEbb();
  EVENTUALLY(running("pair") + running("third") == 3);
  CHECK(placement("pair") == Placement{{pod("third").node, 2}});

  const Object claim = get(kinds::resourceClaims, "ours");
  const auto devices = claim["status"]["allocation"]["devices"];
  CHECK(claim["status"]["reservedFor"].items().size() == 3);
  CHECK(devices["results"].items().at(0)["request"].text() == "gpu/one");
  CHECK(devices["config"].each([](auto config) {
    return config["source"].string() + ' ' + config["opaque"]["parameters"]["from"].string();
  }) == std::vector<std::string>{"FromClass class", "FromClaim claim"});
}

CLUSTER_TEST("a pod that asks for nvidia.com/gpu gets a claim where a DeviceClass backs it") {
  const ClaimWatch claims{cluster.client()};
  addNodes({{.name = "plugin", .gpus = 1}, {.name = "sliced", .gpus = 2, .dra = true}});
  startEbb();
  apply(Workload::indexedJob("gang", 3));
  EVENTUALLY(placement("gang") == Placement{{"plugin", 1}, {"sliced", 2}});
  CHECK(claims.allocated() == 2);
  apply(Workload::pod("late"));
  EVENTUALLY(pod("late").waitMessage == "0/2 nodes are available: 2 insufficient nvidia.com/gpu");

  finish("gang");
  EVENTUALLY(running("late") == 1);
  finish("late");
  EVENTUALLY(claims.allocated() == 0);
  CHECK(claims.allocatedTwice() == Names{});
}

CLUSTER_TEST("the claim of a pod whose binding is refused is given back, and another pod gets the GPU") {
  expectsRefusals = true;
  const ClaimWatch claims{cluster.client()};
  addNodes({{.name = "a", .gpus = 1, .dra = true}});
  apply(gpuTemplate);
  const Ban ban{*this, "refused"};
  startEbb();
  apply(claiming(Workload::pod("refused")));
  EVENTUALLY(claims.allocations() == 1);
  apply(claiming(Workload::pod("other")));
  EVENTUALLY(running("other") == 1);
  CHECK(claims.leaks() == Names{});
  CHECK(claims.allocatedTwice() == Names{});
}
