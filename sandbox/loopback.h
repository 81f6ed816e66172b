#pragma once

#include <string>
#include <vector>

namespace ebb::sandbox {

/// A free loopback port. It stays bound, without listening, so that nobody else is given it while its server
/// starts or restarts. That server must set SO_REUSEADDR or SO_REUSEPORT, as nearly all do.
class Port {
 public:
  /// Throws std::system_error when the machine is out of sockets.
  Port();
  ~Port();
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;

  int number() const { return number_; }
  /// "127.0.0.1:PORT".
  std::string address() const;

 private:
  int socket_;
  int number_ = 0;
};

struct HttpRequest {
  std::string url;
  /// Makes it a POST of JSON.
  std::string body;
  std::string bearerToken;
  std::string caFile;
};

struct HttpReply {
  /// 0 when there was no answer; `body` then says why.
  int status = 0;
  std::string body;
};

/// One request to a local server, never through a proxy.
HttpReply fetch(const HttpRequest& request);

}  // namespace ebb::sandbox
