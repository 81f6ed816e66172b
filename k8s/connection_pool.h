#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include <curl/curl.h>

#include "k8s/credentials.h"

// A part of Client. It needs curl, which other layers do not link.
namespace ebb::k8s {

template <auto release>
struct Releaser {
  void operator()(auto* handle) const { release(handle); }
};
template <typename T, auto release>
using Owned = std::unique_ptr<T, Releaser<release>>;
using CurlList = Owned<curl_slist, curl_slist_free_all>;

void append(CurlList& list, const std::string& line);

/// One connection. It has a multi handle only because waiting on that can be interrupted.
struct Connection {
  Owned<CURLM, curl_multi_cleanup> multi{curl_multi_init()};
  Owned<CURL, curl_easy_cleanup> easy{curl_easy_init()};
  std::shared_ptr<const Secrets> secrets;

  /// Nothing when stopped. With `batches`, a steady stream is read as a `Batcher` says.
  std::optional<CURLcode> perform(bool batches, const std::stop_token& stop) const;
};

/// Sets up connections to one server, with its proxy and TLS, and keeps idle ones. Thread-safe.
class ConnectionPool {
 public:
  explicit ConnectionPool(ClusterConfig config);

  const ClusterConfig& config() const { return config_; }
  /// What a request's path is appended to.
  const std::string& url() const { return url_; }
  /// The headers that say which host a request is for, and who makes it.
  void addIdentity(CurlList& headers, const Secrets& secrets) const;

  /// Idle connections that were made with other secrets are closed.
  Connection take(const std::shared_ptr<const Secrets>& secrets);
  /// A connection that failed in silence makes its idle siblings suspect: each would cost a timeout.
  void giveBack(Connection connection, bool timedOut);

 private:
  void configure(CURL* easy, const Secrets& secrets) const;

  const ClusterConfig config_;
  std::string url_;
  CurlList connectTo_;
  std::string hostHeader_;
  bool loopback_ = false;
  std::mutex mutex_;
  std::vector<Connection> idle_;
};

}  // namespace ebb::k8s
