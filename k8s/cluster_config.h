#pragma once

#include <optional>
#include <string>
#include <vector>

#include "text/result.h"

namespace ebb::k8s {

/// A token, a certificate or a key. A file is read again now and then, since it may be rotated.
struct Material {
  std::string data;
  std::string file;  ///< Wins over `data`.

  bool empty() const { return data.empty() && file.empty(); }
};

/// A program that prints an ExecCredential.
struct ExecPlugin {
  std::string apiVersion;
  std::string command;
  std::vector<std::string> args;
  std::vector<std::string> environment;  ///< NAME=VALUE
  std::string installHint;
  bool mayUseTerminal = false;
  std::string clusterJson;  ///< Empty unless the plugin asks to be told about the cluster.
};

/// Where the API server is, and who to be there.
struct ClusterConfig {
  std::string server;
  Material certificateAuthority;  ///< If empty, the system's.
  Material token;
  Material clientCertificate;
  Material clientKey;
  std::optional<ExecPlugin> exec;
  std::string tlsServerName;
  std::string proxyUrl;
  bool disableCompression = false;
  bool insecureSkipTlsVerify = false;
  std::string impersonatedUser;
  std::vector<std::string> impersonatedGroups;
  std::string ns = "default";  ///< The context's, or the pod's own.
  /// The dates of its replies to reads set `smoothNow`. False for a server that is not the API server.
  bool tellsTime = true;
  /// Basic authentication, and a tenant to name in `tenantHeader`. For a server that is not the API server.
  Material username;
  Material password;
  Material tenant;
  std::string tenantHeader;
};

/// kubectl's flags of the same names. Each overrides the kubeconfig.
struct ConnectionFlags {
  std::string kubeconfig;
  std::string context;
  std::string cluster;
  std::string user;
  std::string server;
  std::string token;
  std::string certificateAuthority;
  std::string clientCertificate;
  std::string clientKey;
  std::string tlsServerName;
  std::string as;
  std::vector<std::string> asGroups;
  bool insecureSkipTlsVerify = false;
};

/// What is taken from the process's surroundings.
struct ConnectionEnvironment {
  std::string kubeconfig;  ///< KUBECONFIG
  std::string home;
  std::string serviceHost;
  std::string servicePort;
  std::string serviceAccountFolder = "/var/run/secrets/kubernetes.io/serviceaccount";

  static ConnectionEnvironment current();
};

/// Looks where kubectl does: --kubeconfig, the files in KUBECONFIG (the first to define a name wins),
/// ~/.kube/config, and last the pod's service account. Errors never hold a secret.
Result<ClusterConfig> loadClusterConfig(
    const ConnectionFlags& flags,
    const ConnectionEnvironment& environment = ConnectionEnvironment::current());

}  // namespace ebb::k8s
