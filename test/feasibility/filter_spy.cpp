#include "test/feasibility/filter_spy.h"

#include <map>
#include <mutex>
#include <thread>

#include <httplib.h>

#include "k8s/json.h"
#include "sandbox/wait.h"

namespace ebb::test {

struct FilterSpy::State {
  httplib::Server server;
  int port = 0;
  std::mutex mutex;
  std::map<std::string, std::set<std::string>> feasible;
  std::jthread thread;
};

FilterSpy::FilterSpy() : state_{std::make_unique<State>()} {
  State& state = *state_;
  state.server.set_tcp_nodelay(true).set_keep_alive_timeout(1);
  state.server.Post("/filter", [&state](const httplib::Request& request, httplib::Response& response) {
    k8s::JsonParser parser;
    const k8s::JsonView arguments = parser.parse(request.body).value_or(k8s::JsonView{});
    const auto nodes = arguments["NodeNames"].strings();
    const std::scoped_lock lock{state.mutex};
    state.feasible.try_emplace(arguments["Pod"]["metadata"]["uid"].string(), nodes.begin(), nodes.end());
    response.set_content(R"({"NodeNames": []})", "application/json");
  });
  state.port = state.server.bind_to_any_port("127.0.0.1");
  state.thread = std::jthread{[&state] { state.server.listen_after_bind(); }};
  if (!sandbox::waitUntil([&] { return state.server.is_running(); }))
    throw std::runtime_error{"cannot listen on loopback"};
}

FilterSpy::~FilterSpy() { state_->server.stop(); }

std::string FilterSpy::schedulerConfiguration() const {
  return fmt::format(R"(percentageOfNodesToScore: 100
profiles:
- plugins: {{postFilter: {{disabled: [{{name: "*"}}]}}}}
extenders:
- {{urlPrefix: "http://127.0.0.1:{}", filterVerb: filter, nodeCacheCapable: true, httpTimeout: 60s}}
)",
                     state_->port);
}

std::set<std::string> FilterSpy::feasibleNodes(const std::string& podUid) const {
  const std::scoped_lock lock{state_->mutex};
  const auto found = state_->feasible.find(podUid);
  return found == state_->feasible.end() ? std::set<std::string>{} : found->second;
}

}  // namespace ebb::test
