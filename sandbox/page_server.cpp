#include "sandbox/page_server.h"

#include <thread>

#include <httplib.h>

namespace ebb::sandbox {

struct PageServer::State {
  httplib::Server server;
  int port = 0;
  std::jthread thread;
};

PageServer::PageServer(Handler handler) : state_{std::make_unique<State>()} {
  const auto answer = [handler = std::move(handler)](const httplib::Request& request,
                                                     httplib::Response& response) {
    const HttpReply reply = handler({{request.headers.begin(), request.headers.end()}, request.body});
    response.status = reply.status;
    response.set_content(reply.body, "text/plain; version=0.0.4");
  };
  // A connection that is kept open would hold up the destructor.
  state_->server.set_keep_alive_max_count(1).Get(".*", answer).Post(".*", answer);
  state_->port = state_->server.bind_to_any_port("127.0.0.1");
  if (state_->port < 0) throw std::runtime_error{"no loopback port is free"};
  state_->thread = std::jthread{[&server = state_->server] { server.listen_after_bind(); }};
  // Stopping a server that does not run yet would do nothing.
  while (!state_->server.is_running()) std::this_thread::yield();
}

PageServer::~PageServer() { state_->server.stop(); }

std::string PageServer::address() const { return "127.0.0.1:" + std::to_string(state_->port); }

}  // namespace ebb::sandbox
