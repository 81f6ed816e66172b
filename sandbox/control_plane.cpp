#include "sandbox/control_plane.h"

#include <array>
#include <cstdint>

#include <unistd.h>

#include "sandbox/programs.h"
#include "text/file.h"
#include "text/strings.h"

namespace ebb::sandbox {
namespace {

Result<std::string> randomToken() {
  std::array<std::uint64_t, 2> bits{};
  if (getentropy(bits.data(), sizeof bits) != 0) return fail("the system gives no random numbers");
  return fmt::format("{:016x}{:016x}", bits[0], bits[1]);
}

std::vector<std::string> certificateRequest(const std::string& subject, const KeyPair& files) {
  return {"req",     "-x509",      "-config", "/dev/null", "-days",
          "365",     "-newkey",    "ec",      "-pkeyopt",  "ec_paramgen_curve:P-256",
          "-nodes",  "-subj",      subject,   "-out",      files.certificateFile,
          "-keyout", files.keyFile};
}

void append(std::vector<std::string>& command, const std::vector<std::string>& more) {
  command.insert(command.end(), more.begin(), more.end());
}

}  // namespace

std::vector<std::string> workloadControllers() {
  return {"job",
          "cronjob",
          "statefulset",
          "deployment",
          "replicaset",
          "disruption",
          "namespace",
          "podgc",
          "serviceaccount",
          "garbagecollector",
          "pvc-protection",
          "pv-protection",
          "resourcequota",
          "resourceclaim-controller"};
}

Result<std::unique_ptr<ControlPlane>> ControlPlane::start(ControlPlaneOptions options) {
  auto workspace = Workspace::create();
  if (!workspace) return failure(workspace);
  std::unique_ptr<ControlPlane> plane{new ControlPlane{std::move(options)}};
  plane->workspace_ = std::move(*workspace);
  for (const auto step :
       {&ControlPlane::createCredentials, &ControlPlane::startEtcd, &ControlPlane::startApiServer,
        &ControlPlane::startControllers, &ControlPlane::startScheduler}) {
    if (const auto done = (*plane.*step)(); !done) return failure(done);
  }
  return plane;
}

Result<> ControlPlane::openssl(std::vector<std::string> arguments) const {
  const auto program = findProgram("openssl");
  if (!program) return failure(program);
  arguments.insert(arguments.begin(), *program);
  return workspace_->run(arguments).map([](const auto&) {});
}

Result<KeyPair> ControlPlane::issueCertificate(const std::string& user, const std::string& group) const {
  const std::string stem = workspace_->uniquePath("certificate");
  const KeyPair files{stem + ".crt", stem + ".key"};
  auto request = certificateRequest(fmt::format("/O={}/CN={}", group, user), files);
  append(request, {"-CA", caFile(), "-CAkey", workspace_->path("ca.key"), "-addext",
                   "subjectAltName=IP:127.0.0.1", "-addext", "extendedKeyUsage=clientAuth,serverAuth"});
  return openssl(request).map([&] { return files; });
}

Result<> ControlPlane::createCredentials() {
  auto authority = certificateRequest("/CN=ebb-sandbox-ca", {caFile(), workspace_->path("ca.key")});
  append(authority, {"-addext", "basicConstraints=critical,CA:TRUE", "-addext", "keyUsage=keyCertSign"});
  if (const auto made = openssl(authority); !made) return made;
  const auto serving = issueCertificate("server", "ebb-sandbox");
  if (!serving) return failure(serving);
  serving_ = *serving;

  const auto token = randomToken();
  if (!token) return failure(token);
  adminToken_ = *token;
  return text::writeFile(workspace_->path("tokens.csv"), adminToken_ + ",admin,admin,system:masters\n")
      .and_then([&] { return text::writeFile(kubeconfig(), kubeconfigText(adminToken_)); });
}

std::string ControlPlane::kubeconfigText(const std::string& token) const {
  return fmt::format(R"(apiVersion: v1
kind: Config
current-context: ebb-sandbox
contexts:
- name: ebb-sandbox
  context:
    cluster: ebb-sandbox
    user: ebb-sandbox
clusters:
- name: ebb-sandbox
  cluster:
    server: {}
    certificate-authority: {}
users:
- name: ebb-sandbox
  user:
    token: "{}"
)",
                     server(), caFile(), token);
}

Result<std::string> ControlPlane::kubeconfigFor(const std::string& space,
                                                const std::string& serviceAccount) const {
  const auto token = kubectl({"create", "token", serviceAccount, "--namespace", space, "--duration=720h"});
  if (!token) return token;
  const std::string path = workspace_->uniquePath("kubeconfig");
  return text::writeFile(path, kubeconfigText(std::string{text::trim(*token)})).map([&] { return path; });
}

Result<std::string> ControlPlane::kubectl(std::vector<std::string> arguments, std::string_view input) const {
  const auto program = findProgram("kubectl");
  if (!program) return program;
  arguments.insert(arguments.begin(),
                   {*program, "--kubeconfig=" + kubeconfig(), "--cache-dir=" + workspace_->path("kubectl")});
  return workspace_->run(arguments, input);
}

HttpReply ControlPlane::get(const std::string& path) const {
  return fetch({.url = server() + path, .bearerToken = adminToken_, .caFile = caFile()});
}

Result<> ControlPlane::launch(std::unique_ptr<Process>& process, std::vector<std::string> command,
                              const std::function<bool()>& ready) {
  const std::string name = command[0];
  const auto program = findProgram(name);
  if (!program) return failure(program);
  command[0] = *program;
  if (name != "etcd" && !options_.featureGates.empty())
    command.push_back("--feature-gates=" + options_.featureGates);
  const std::string log = workspace_->path(name + ".log");
  // Collecting garbage less often saves CPU, which is scarcer here than memory.
  auto started = Process::start({.command = command, .environment = {"GOGC=300"}, .logFile = log});
  if (!started) return failure(started);
  process = std::move(*started);

  const bool inTime = waitUntil([&] { return process->exitCode() || ready(); }, 2 * patience);
  if (const auto code = process->exitCode())
    return fail("{} exited with code {}:\n{}", name, *code, tailOf(log));
  if (!inTime) return fail("{} did not become ready:\n{}", name, tailOf(log));
  return {};
}

Result<> ControlPlane::startEtcd() {
  etcd_.reset();
  const std::string clients = "http://" + etcdPort_.address();
  const std::string peers = "http://" + etcdPeerPort_.address();
  return launch(etcd_,
                {"etcd", "--data-dir=" + workspace_->path("etcd"), "--listen-client-urls=" + clients,
                 "--advertise-client-urls=" + clients, "--listen-peer-urls=" + peers,
                 "--initial-advertise-peer-urls=" + peers, "--initial-cluster=default=" + peers,
                 "--experimental-watch-progress-notify-interval=5s"},
                [&] { return fetch({.url = clients + "/health"}).status == 200; });
}

Result<> ControlPlane::startApiServer() {
  stopApiServer();
  std::vector<std::string> command{"kube-apiserver",
                                   "--etcd-servers=http://" + etcdPort_.address(),
                                   "--bind-address=127.0.0.1",
                                   "--advertise-address=127.0.0.1",
                                   fmt::format("--secure-port={}", apiPort_.number()),
                                   "--permit-address-sharing",
                                   "--endpoint-reconciler-type=none",
                                   "--service-cluster-ip-range=198.51.100.0/24",
                                   "--tls-cert-file=" + serving_.certificateFile,
                                   "--tls-private-key-file=" + serving_.keyFile,
                                   "--client-ca-file=" + caFile(),
                                   "--token-auth-file=" + workspace_->path("tokens.csv"),
                                   "--authorization-mode=Node,RBAC",
                                   "--service-account-issuer=" + server(),
                                   "--service-account-key-file=" + serving_.certificateFile,
                                   "--service-account-signing-key-file=" + serving_.keyFile,
                                   "--profiling=false",
                                   fmt::format("--disable-admission-plugins=TaintNodesByCondition{}",
                                               options_.controllers.empty() ? ",ServiceAccount" : "")};
  if (!options_.auditPolicy.empty()) {
    const auto policy = workspace_->write("audit-policy.yaml", options_.auditPolicy);
    if (!policy) return failure(policy);
    append(command, {"--audit-policy-file=" + *policy, "--audit-log-path=" + auditLog()});
  }
  append(command, options_.apiServerFlags);
  return launch(apiServer_, command, [&] {
    return get("/readyz").status == 200 && get("/api/v1/namespaces/default").status == 200;
  });
}

Result<> ControlPlane::startControllers() {
  if (options_.controllers.empty()) return {};
  return launch(controllers_,
                {"kube-controller-manager", "--kubeconfig=" + kubeconfig(), "--secure-port=0",
                 "--leader-elect=false", "--kube-api-qps=1000", "--kube-api-burst=1000",
                 "--controllers=serviceaccount," + text::join(options_.controllers, ",")},
                [&] { return get("/api/v1/namespaces/default/serviceaccounts/default").status == 200; });
}

Result<> ControlPlane::startScheduler() {
  if (!options_.scheduler) return {};
  const auto configuration =
      workspace_->write("scheduler.yaml", fmt::format(R"(apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {{kubeconfig: {}, qps: 5000, burst: 5000}}
leaderElection: {{leaderElect: false}}
{})",
                                                      kubeconfig(), options_.schedulerConfiguration));
  if (!configuration) return failure(configuration);
  const HttpRequest probe{.url = "https://" + schedulerPort_.address() + "/readyz", .caFile = caFile()};
  return launch(scheduler_,
                {"kube-scheduler", "--config=" + *configuration, "--bind-address=127.0.0.1",
                 fmt::format("--secure-port={}", schedulerPort_.number()), "--permit-address-sharing",
                 "--tls-cert-file=" + serving_.certificateFile, "--tls-private-key-file=" + serving_.keyFile},
                [&] { return fetch(probe).status == 200; });
}

Result<> ControlPlane::compact() const {
  const std::string api = "http://" + etcdPort_.address() + "/v3/kv/";
  // Any write tells the newest revision. The key is "ebb", in base64.
  const std::string put = fetch({.url = api + "put", .body = R"({"key": "ZWJi"})"}).body;
  constexpr std::string_view field = R"("revision":")";
  const auto at = put.find(field);
  if (at == std::string::npos) return fail("etcd did not tell its revision: {}", put);
  const auto revision = std::stoll(put.substr(at + field.size()));
  const auto reply =
      fetch({.url = api + "compaction", .body = fmt::format(R"({{"revision": {}}})", revision)});
  if (reply.status != 200) return fail("etcd did not compact: {}", reply.body);
  return {};
}

}  // namespace ebb::sandbox
