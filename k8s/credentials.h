#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>

#include "k8s/cluster_config.h"
#include "k8s/timestamp.h"

namespace ebb::k8s {

/// What a request is made with. Certificates and the key are PEM.
struct Secrets {
  std::string certificateAuthority;
  std::string token;
  std::string clientCertificate;
  std::string clientKey;
  std::string username;
  std::string password;
  std::string tenant;

  bool operator==(const Secrets&) const = default;
};

/// Keeps a configuration's secrets current: reads its files again every few seconds, and runs its exec
/// plugin when what that gave has expired. Thread-safe.
class Credentials {
 public:
  explicit Credentials(ClusterConfig config) : config_{std::move(config)} {}

  /// The same pointer for as long as nothing changes.
  Result<std::shared_ptr<const Secrets>> current(const std::stop_token& stop);

  /// Makes the next `current` look again, because the server or its certificate was at odds with `used`.
  void doubt(const std::shared_ptr<const Secrets>& used, bool unauthorized);

 private:
  Result<> runPlugin(const std::stop_token& stop);

  const ClusterConfig config_;
  std::mutex mutex_;
  std::shared_ptr<const Secrets> secrets_;
  std::chrono::steady_clock::time_point readAgainAt_;
  std::optional<Secrets> fromPlugin_;
  std::optional<Time> pluginExpiry_;
};

}  // namespace ebb::k8s
