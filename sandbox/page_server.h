#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "sandbox/loopback.h"

namespace ebb::sandbox {

struct PageRequest {
  std::map<std::string, std::string> headers;
  std::string body;

  /// Empty if there is none.
  std::string header(const std::string& name) const { return headers.contains(name) ? headers.at(name) : ""; }
};

/// Answers every GET and POST on a loopback port, from threads of its own, until it is destroyed.
class PageServer {
 public:
  using Handler = std::function<HttpReply(const PageRequest&)>;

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
