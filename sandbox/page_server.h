#pragma once

#include <functional>
#include <memory>
#include <string>

#include "sandbox/loopback.h"

namespace ebb::sandbox {

/// Answers every GET and POST on a loopback port, from threads of its own, until it is destroyed.
class PageServer {
 public:
  /// Given the request's Authorization header.
  using Handler = std::function<HttpReply(const std::string& authorization)>;

  explicit PageServer(Handler handler);
  ~PageServer();
  PageServer(const PageServer&) = delete;
  PageServer& operator=(const PageServer&) = delete;

  /// "127.0.0.1:PORT".
  std::string address() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ebb::sandbox
