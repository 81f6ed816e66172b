#include "test/fixture/scenario.h"

using namespace ebb;
using Catch::Contains;

CLUSTER_TEST("the API server knows clients by certificate and by service account, and grants them nothing") {
  const auto* plane = &cluster.plane();
  const auto pair = must(plane->issueCertificate("reader", "auditors"));
  CHECK_THAT(must(plane->kubectl({"auth", "whoami", "--client-certificate=" + pair.certificateFile,
                                  "--client-key=" + pair.keyFile})),
             Contains("reader") && Contains("auditors"));

  const auto account = must(plane->kubeconfigFor("default", "default"));
  const auto refused = plane->kubectl({"--kubeconfig=" + account, "get", "nodes"});
  REQUIRE_FALSE(refused);
  CHECK_THAT(refused.error().message, Contains("system:serviceaccount:default:default"));
}

TEST_CASE("a restarted API server keeps its address and its objects") {
  const auto plane = test::startControlPlane({.controllers = {}, .scheduler = true});
  if (!plane) return;
  must(plane->kubectl({"create", "configmap", "kept"}));
  must(plane->compact());

  plane->stopApiServer();
  CHECK(plane->get("/readyz").status == 0);
  must(plane->startApiServer());
  CHECK(plane->get("/api/v1/namespaces/default/configmaps/kept").status == 200);
}

TEST_CASE("a program that cannot start is reported with its own words") {
  if (!test::Scenario::available()) return;
  const auto plane = sandbox::ControlPlane::start({.apiServerFlags = {"--no-such-flag"}});
  REQUIRE_FALSE(plane);
  CHECK_THAT(plane.error().message, Contains("kube-apiserver exited") && Contains("--no-such-flag"));
}
