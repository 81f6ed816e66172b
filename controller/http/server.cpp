#include "controller/http/server.h"

#include <system_error>
#include <thread>

#include <httplib.h>

namespace ebb::controller {
namespace {

constexpr std::size_t threads = 16;

void answer(const HttpReply& reply, httplib::Response& response) {
  response.status = reply.status;
  if (reply.status == 401) response.set_header("WWW-Authenticate", "Bearer");
  response.set_content(reply.body, reply.contentType);
}

}  // namespace

struct HttpServer::State {
  std::unique_ptr<httplib::Server> server;
  std::atomic<bool> ended = false;
  std::jthread thread;
};

HttpServer::HttpServer(std::unique_ptr<State> state) : state_{std::move(state)} {}

HttpServer::HttpServer(HttpServer&&) noexcept = default;

HttpServer::~HttpServer() {
  if (!state_ || !state_->thread.joinable()) return;
  // A stop is lost unless the server has started.
  while (!state_->server->is_running() && !state_->ended) std::this_thread::yield();
  state_->server->stop();
}

Result<HttpServer> HttpServer::create(const TlsFiles& tls) {
  auto state = std::make_unique<State>();
  if (tls.certFile.empty()) {
    state->server = std::make_unique<httplib::Server>();
  } else {
    state->server = std::make_unique<httplib::SSLServer>(tls.certFile.c_str(), tls.keyFile.c_str());
    if (!state->server->is_valid()) {
      return fail(
          "tls: cannot use the certificate {} with the key {}; expected readable PEM files that match",
          tls.certFile, tls.keyFile);
    }
  }
  httplib::Server& server = *state->server;
  server.new_task_queue = [] { return new httplib::ThreadPool{threads}; };
  server.set_tcp_nodelay(true).set_keep_alive_timeout(1);
  // The library's default would let a second ebb share the port unnoticed.
  server.set_socket_options([](socket_t socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  return HttpServer{std::move(state)};
}

void HttpServer::get(const std::string& path, std::function<HttpReply()> handler) {
  state_->server->Get(path,
                      [handler = std::move(handler)](const httplib::Request&, httplib::Response& response) {
                        answer(handler(), response);
                      });
}

void HttpServer::post(const std::string& path, std::size_t maxBytes,
                      std::function<HttpReply(const HttpPost&)> handler) {
  state_->server->Post(path, [maxBytes, handler = std::move(handler)](const httplib::Request& request,
                                                                      httplib::Response& response,
                                                                      const httplib::ContentReader& read) {
    std::string body;
    const bool whole = !request.is_multipart_form_data() && read([&](const char* data, std::size_t size) {
      body.append(data, size);
      return body.size() <= maxBytes;
    });
    if (whole) {
      answer(handler({request.get_header_value("Authorization"), body}), response);
      return;
    }
    const bool large = body.size() > maxBytes;
    const std::string error = large ? fmt::format("the body is larger than {} bytes", maxBytes)
                                    : "the body cannot be read; expected JSON";
    answer({large ? 413 : 400, fmt::format(R"({{"error":"{}"}})", error), "application/json"}, response);
  });
}

Result<int> HttpServer::listen(const Address& address) {
  httplib::Server& server = *state_->server;
  errno = 0;
  const int port = address.port == 0                                 ? server.bind_to_any_port(address.host)
                   : server.bind_to_port(address.host, address.port) ? address.port
                                                                     : -1;
  if (port < 0) {
    return fail("cannot listen on {}:{}: {}", address.host, address.port,
                errno == 0 ? "no such host" : std::generic_category().message(errno));
  }
  state_->thread = std::jthread{[state = state_.get()] {
    state->server->listen_after_bind();
    state->ended = true;
  }};
  return port;
}

}  // namespace ebb::controller
