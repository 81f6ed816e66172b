#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "controller/settings.h"

namespace ebb::controller {

struct HttpReply {
  int status = 200;
  std::string body;
  std::string contentType = "text/plain; charset=utf-8";
};

struct HttpPost {
  std::string_view authorization;
  std::string_view body;
};

/// An HTTP server on threads of its own, which call the handlers. It stops when it is destroyed.
class HttpServer {
 public:
  /// With TLS if `tls` names files.
  static Result<HttpServer> create(const TlsFiles& tls);
  HttpServer(HttpServer&&) noexcept;
  ~HttpServer();

  void get(const std::string& path, std::function<HttpReply()> handler);
  /// A body past `maxBytes`, however it is encoded, gets 413.
  void post(const std::string& path, std::size_t maxBytes, std::function<HttpReply(const HttpPost&)> handler);

  /// Returns the port, which for port 0 is a free one.
  Result<int> listen(const Address& address);

 private:
  struct State;
  explicit HttpServer(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace ebb::controller
