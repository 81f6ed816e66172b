#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "sandbox/loopback.h"
#include "sandbox/process.h"
#include "text/result.h"

namespace ebb::sandbox {

/// The controllers that workloads need: their own, budgets, service accounts and garbage collection.
std::vector<std::string> workloadControllers();

struct ControlPlaneOptions {
  /// What kube-controller-manager runs. With none it is not started, and pods need no service account.
  std::vector<std::string> controllers = workloadControllers();
  bool scheduler = false;
  /// A KubeSchedulerConfiguration's fields, in YAML, other than its kind, connection and leader election.
  std::string schedulerConfiguration;
  /// Added last, so they override the defaults.
  std::vector<std::string> apiServerFlags;
  /// An audit Policy in YAML. What it selects goes to `auditLog()`, one JSON object a line.
  std::string auditPolicy;
  /// For every program: "DRADeviceTaints=true,DRAExtendedResource=true".
  std::string featureGates;
};

/// PEM files.
struct KeyPair {
  std::string certificateFile;
  std::string keyFile;
};

/// Real etcd and Kubernetes programs on loopback, with RBAC and TLS, and no nodes. It ends with the object.
/// Const members may be called from any thread.
class ControlPlane {
 public:
  /// Returns once every program is ready. An error ends with the log of the one that was not.
  static Result<std::unique_ptr<ControlPlane>> start(ControlPlaneOptions options = {});

  /// "https://127.0.0.1:PORT".
  std::string server() const { return "https://" + apiPort_.address(); }
  /// Signs the servers' certificate, and is trusted for client certificates.
  std::string caFile() const { return workspace_->path("ca.crt"); }
  const std::string& adminToken() const { return adminToken_; }
  /// The path of an administrator's kubeconfig.
  std::string kubeconfig() const { return workspace_->path("kubeconfig"); }
  std::string auditLog() const { return workspace_->path("audit.log"); }
  /// Holds each program's log, as NAME.log.
  const Workspace& workspace() const { return *workspace_; }

  /// A certificate for a client of that name and group. It is also good for serving on 127.0.0.1.
  Result<KeyPair> issueCertificate(const std::string& user, const std::string& group) const;
  /// The path of a new kubeconfig, with a token of an existing service account.
  Result<std::string> kubeconfigFor(const std::string& space, const std::string& serviceAccount) const;

  /// Runs kubectl as the administrator, and returns its standard output.
  Result<std::string> kubectl(std::vector<std::string> arguments, std::string_view input = "") const;
  /// A GET as the administrator.
  HttpReply get(const std::string& path) const;

  /// Kills the API server. etcd keeps the objects.
  void stopApiServer() { apiServer_.reset(); }
  /// Starts it, or restarts it, on the same port, and waits until it is ready.
  Result<> startApiServer();
  /// Starts etcd, or kills and restarts it with its data, and waits until it is ready.
  Result<> startEtcd();
  /// Makes etcd forget its history, so that older resource versions expire.
  Result<> compact() const;

 private:
  explicit ControlPlane(ControlPlaneOptions options) : options_{std::move(options)} {}

  Result<> createCredentials();
  std::string kubeconfigText(const std::string& token) const;
  Result<> startControllers();
  Result<> startScheduler();
  Result<> launch(std::unique_ptr<Process>& process, std::vector<std::string> command,
                  const std::function<bool()>& ready);
  Result<> openssl(std::vector<std::string> arguments) const;

  ControlPlaneOptions options_;
  std::unique_ptr<Workspace> workspace_;
  Port etcdPort_, etcdPeerPort_, apiPort_, schedulerPort_;
  std::string adminToken_;
  KeyPair serving_;
  std::unique_ptr<Process> etcd_, apiServer_, controllers_, scheduler_;
};

}  // namespace ebb::sandbox
