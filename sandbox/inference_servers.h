#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "sandbox/container.h"
#include "sandbox/page_server.h"

namespace ebb::sandbox {

/// Simulated model servers, and a gateway in front of each service. A pod runs one if its annotation
/// "sandbox.ebb.dev/server" names the metrics to export: vllm, triton or dcgm. It is otherwise scripted, as
/// by `scriptedRuntime`. A service is the pods with one "app" label, and is named "NAMESPACE/APP".
///
/// A server takes one request at a time, the oldest idle one first. The rest wait at the gateway, which
/// exports `gateway_requests_waiting{namespace,name}`. All metrics are on one page. Thread-safe.
class InferenceServers {
 public:
  enum class Export {
    normal,
    /// One page with the times of its samples, over and over, as from a federation that has stalled.
    frozen,
    nothing,
    notANumber,
  };

  InferenceServers();

  /// For `Kubelet::addRuntime`. It may outlive this object.
  Runtime runtime() const;
  /// What Prometheus should scrape.
  std::string address() const { return page_.address(); }

  void request(const std::string& service, std::chrono::milliseconds duration, int count = 1);
  /// From now on this many more requests always run, spread evenly over the service's ready vLLM servers.
  void balance(const std::string& service, double running);
  /// Ends the requests that are being served, however long they had left.
  void finishRequests(const std::string& service);
  /// How many of the service's requests have been answered.
  int answered(const std::string& service) const;
  /// Sets every counter back to 0, as a restart of the servers would.
  void resetCounters();
  void setExport(Export how);

 private:
  class State;
  class Server;
  std::shared_ptr<State> state_;
  PageServer page_;
};

}  // namespace ebb::sandbox
