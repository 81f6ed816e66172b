#include "k8s/cluster_config.h"

#include <catch2/catch.hpp>
#include <sys/stat.h>

#include "k8s/credentials.h"
#include "test/fixture/control_plane.h"
#include "test/support/paths.h"
#include "text/file.h"

namespace ebb::k8s {
namespace {

using Catch::Contains;

std::string kubeconfig(const std::string& user, const std::string& cluster = "server: https://127.0.0.1:1") {
  return "current-context: c\n"
         "contexts: [{name: c, context: {cluster: k, user: u, namespace: team}}]\n"
         "clusters: [{name: k, cluster: {" +
         cluster +
         "}}]\n"
         "users: [{name: u, user: {" +
         user + "}}]\n";
}

struct Home {
  test::ScratchFolder folder;

  ClusterConfig load(const std::string& content, ConnectionFlags flags = {}) const {
    flags.kubeconfig = folder.write("config", content);
    return must(loadClusterConfig(flags, {}));
  }

  /// A plugin that counts its runs, and gives the token "tN".
  ClusterConfig withPlugin(const std::string& expiry) const {
    const std::string script =
        "#!/bin/sh\ncd \"$(dirname \"$0\")\"\necho \"$1 $WHO $KUBERNETES_EXEC_INFO\" >> runs\n"
        "echo '{\"status\": {" +
        expiry + "\"token\": \"t'$(wc -l < runs)'\"}}'\n";
    chmod(folder.write("bin/login", script).c_str(), 0700);
    return load(
        kubeconfig("exec: {apiVersion: client.authentication.k8s.io/v1, command: bin/login, args: [first],"
                   " env: [{name: WHO, value: me}], provideClusterInfo: true}"));
  }
};

TEST_CASE_METHOD(Home, "a kubeconfig's paths start at its own folder, and its data is base64") {
  folder.write("pki/ca.crt", "CA");
  const auto config = load(kubeconfig("client-certificate-data: Q0VSVA==, client-key-data: S0VZ",
                                      "server: 'https://127.0.0.1:1/', certificate-authority: pki/ca.crt, "
                                      "tls-server-name: api, proxy-url: 'http://127.0.0.1:2'"));
  CHECK(config.server == "https://127.0.0.1:1");
  CHECK(config.ns == "team");
  CHECK(config.tlsServerName == "api");
  CHECK(config.proxyUrl == "http://127.0.0.1:2");
  CHECK(*must(Credentials{config}.current({})) == Secrets{"CA", "", "CERT", "KEY"});
}

TEST_CASE_METHOD(
    Home, "of the files in KUBECONFIG the first to define a name wins, and missing ones are passed over") {
  const auto first = folder.write("a/config", "users: [{name: u, user: {tokenFile: token}}]");
  const auto second = folder.write("b/config", kubeconfig("token: second"));
  const auto third = folder.write("c/config", "current-context: other");
  const auto token = folder.write("a/token", "first");
  const auto config = must(
      loadClusterConfig({}, {.kubeconfig = folder.path("none") + "::" + first + ':' + second + ':' + third}));
  CHECK(config.token.file == token);
  CHECK(config.server == "https://127.0.0.1:1");
}

TEST_CASE_METHOD(Home, "flags override the kubeconfig") {
  const auto config =
      load(kubeconfig("token: old", "server: https://127.0.0.1:1, insecure-skip-tls-verify: true"),
           {.server = "127.0.0.1:2", .token = "new", .certificateAuthority = folder.write("ca", "CA")});
  CHECK(config.server == "https://127.0.0.1:2");
  CHECK(config.token.data == "new");
  CHECK_FALSE(config.insecureSkipTlsVerify);
}

TEST_CASE_METHOD(Home, "in a pod the service account is used, unless there is a kubeconfig") {
  folder.write("account/token", "secret\n");
  folder.write("account/ca.crt", "CA");
  folder.write("account/namespace", "ebb-system");
  const ConnectionEnvironment pod{.home = folder.path(),
                                  .serviceHost = "::1",
                                  .servicePort = "6443",
                                  .serviceAccountFolder = folder.path("account")};
  const auto config = must(loadClusterConfig({}, pod));
  CHECK(config.server == "https://[::1]:6443");
  CHECK(config.ns == "ebb-system");
  CHECK(*must(Credentials{config}.current({})) == Secrets{"CA", "secret"});
  folder.write(".kube/config", kubeconfig(""));
  CHECK(must(loadClusterConfig({}, pod)).ns == "team");
}

TEST_CASE_METHOD(Home, "a bad kubeconfig is named with its line, and never with a secret") {
  const std::string file = folder.path("config");
  CHECK_THROWS_WITH(load(kubeconfig(""), {.context = "prod"}),
                    "--context is \"prod\", but " + file + " has no such context; there is \"c\"");
  CHECK_THROWS_WITH(load("\ncurrent-context: gone"), Contains(file + ":2: current-context is \"gone\""));
  CHECK_THROWS_WITH(load(kubeconfig("", "")), file + ":3: clusters[0].cluster.server is missing");
  CHECK_THROWS_WITH(load(kubeconfig("tokenFile: gone")),
                    Contains(file + ":4: users[0].user.tokenFile cannot be read"));
  CHECK_THROWS_WITH(load(kubeconfig("client-key-data: '-SECRET'")),
                    file + ":4: users[0].user.client-key-data is not base64");
  CHECK_THROWS_WITH(load(kubeconfig("client-certificate-data: QQ==")), Contains("needs its key"));
  CHECK_THROWS_WITH(load(kubeconfig("auth-provider: {name: gcp}")), Contains("is not supported"));
  CHECK_THROWS_WITH(load(kubeconfig("token: 123456")),
                    Contains(":4: users[0].user.token") && !Contains("123456"));
  CHECK_THROWS_WITH(load("SECRET"), Contains("not a kubeconfig") && !Contains("SECRET"));
  CHECK_THROWS_WITH(load("kind: Pod"), Contains("expected Config"));
  CHECK_THROWS_WITH(load(""), Contains("no current context"));
  CHECK_THROWS_WITH(must(loadClusterConfig({}, {.home = folder.path()})),
                    Contains("no cluster is configured"));
}

TEST_CASE_METHOD(Home, "a plugin runs again only when its token has expired or was refused") {
  SECTION("without an expiry") {
    Credentials credentials{withPlugin("")};
    const auto first = must(credentials.current({}));
    credentials.doubt(first, false);
    CHECK(must(credentials.current({}))->token == "t1");
    credentials.doubt(first, true);
    CHECK(must(credentials.current({}))->token == "t2");
    credentials.doubt(first, true);
    CHECK(must(credentials.current({}))->token == "t2");
    CHECK_THAT(must(text::readFile(folder.path("bin/runs"))),
               Contains("first me {") && Contains(R"("server":"https://127.0.0.1:1")"));
  }
  SECTION("with one that has passed") {
    Credentials credentials{withPlugin(R"("expirationTimestamp": "2001-01-01T00:00:00Z", )")};
    CHECK(must(credentials.current({}))->token == "t1");
    CHECK(must(credentials.current({}))->token == "t2");
  }
}

TEST_CASE("a plugin that fails is named, and one that hangs can be stopped") {
  const auto run = [](ExecPlugin plugin, const std::stop_token& stop = {}) {
    must(Credentials{{.exec = std::move(plugin)}}.current(stop));
  };
  CHECK_THROWS_WITH(run({.command = "no-such-login", .installHint = "Install\nit"}),
                    Contains("\"no-such-login\" cannot be started") && Contains("Install it"));
  CHECK_THROWS_WITH(run({.command = "false"}), Contains("exit code 1"));
  CHECK_THROWS_WITH(run({.command = "echo", .args = {"SECRET"}}),
                    Contains("did not print an ExecCredential") && !Contains("SECRET"));
  std::stop_source stop;
  stop.request_stop();
  CHECK_THROWS_WITH(run({.command = "sleep", .args = {"3600"}}, stop.get_token()),
                    Contains("did not finish"));
}

}  // namespace
}  // namespace ebb::k8s
