#pragma once

#include <memory>
#include <string>
#include <vector>

#include "sandbox/loopback.h"
#include "sandbox/process.h"

namespace ebb::sandbox {

struct PrometheusOptions {
  /// The "HOST:PORT" to scrape. Its labels are kept as they are.
  std::string target;
  std::chrono::milliseconds interval{200};
  /// Serves HTTPS if both are given. The certificate must be its own authority.
  std::string certFile;
  std::string keyFile;
  /// More scrape configurations, each a YAML map on one line.
  std::vector<std::string> jobs;
  /// If given, it answers only to this "USER:PASSWORD". Prometheus is told the password's bcrypt hash.
  std::string login;
  std::string passwordHash;
};

/// A real Prometheus on loopback. It keeps its port and its data from one start to the next.
class Prometheus {
 public:
  /// Its files are in the workspace, which must outlive it.
  Prometheus(const Workspace& workspace, PrometheusOptions options);

  /// Returns once it has scraped its target, which takes some five seconds.
  Result<> start();
  void kill() { process_.reset(); }
  /// Null unless started.
  Process* process() const { return process_.get(); }
  std::string url() const;
  /// The same with the login in it, if there is one.
  std::string urlWithLogin() const;

 private:
  PrometheusOptions options_;
  std::string stem_;
  Port port_;
  std::unique_ptr<Process> process_;
};

}  // namespace ebb::sandbox
