#include "sandbox/inference_servers.h"

#include <algorithm>
#include <deque>
#include <list>
#include <map>
#include <mutex>

#include <fmt/core.h>

namespace ebb::sandbox {
namespace {

struct Replica {
  std::string space;
  std::string pod;
  std::string kind;
  bool ready = false;
  Clock::time_point busySince;
  std::optional<Clock::time_point> busyUntil;
  double served = 0;
  double busyMicroseconds = 0;
};

struct Service {
  std::list<Replica> replicas;
  std::deque<std::chrono::milliseconds> waiting;
  double balanced = 0;
  int answered = 0;
  Clock::time_point advanced;

  void advance(Clock::time_point now) {
    for (Replica& replica : replicas) {
      if (replica.busyUntil && *replica.busyUntil <= now) {
        // As Triton does, it counts the time of a request only once that has ended.
        replica.busyMicroseconds +=
            std::chrono::duration<double, std::micro>{*replica.busyUntil - replica.busySince}.count();
        replica.busyUntil.reset();
        ++replica.served;
        ++answered;
      }
      if (!replica.ready || replica.busyUntil || waiting.empty()) continue;
      replica.busySince = now;
      replica.busyUntil = now + waiting.front();
      waiting.pop_front();
    }
    advanced = now;
  }
};

}  // namespace

class InferenceServers::State {
 public:
  /// Calls `use` with the service, brought up to date, under the lock.
  template <typename Use>
  void with(const std::string& name, const Use& use) {
    const std::scoped_lock lock{mutex_};
    Service& service = services_[name];
    service.advance(Clock::now());
    use(service);
    service.advance(Clock::now());
  }

  void resetCounters() {
    const std::scoped_lock lock{mutex_};
    for (auto& [name, service] : services_) {
      for (Replica& replica : service.replicas) replica.served = replica.busyMicroseconds = 0;
    }
  }

  void setExport(Export how) {
    const std::scoped_lock lock{mutex_};
    export_ = how;
    page_.clear();
  }

  std::string page() {
    const std::scoped_lock lock{mutex_};
    if (export_ == Export::frozen && !page_.empty()) return page_;
    page_.clear();
    for (auto& [name, service] : services_) {
      service.advance(Clock::now());
      const auto slash = name.find('/');
      const auto waiting = static_cast<double>(service.waiting.size());
      add("gateway_requests_waiting",
          fmt::format(R"(namespace="{}",name="{}")", name.substr(0, slash), name.substr(slash + 1)), waiting);
      double unshown = waiting;
      const auto ready = static_cast<double>(std::ranges::count(service.replicas, true, &Replica::ready));
      for (const Replica& replica : service.replicas) {
        if (replica.ready) addReplica(replica, std::exchange(unshown, 0), service.balanced / ready);
      }
    }
    return page_;
  }

 private:
  void addReplica(const Replica& replica, double waiting, double balanced) {
    const std::string labels = fmt::format(R"(namespace="{}",pod="{}")", replica.space, replica.pod);
    const double busy = replica.busyUntil ? 1 : 0;
    if (replica.kind == "vllm") {
      add("vllm:request_success_total", labels + R"(,finished_reason="stop")", replica.served);
      add("vllm:request_success_total", labels + R"(,finished_reason="length")", 0);
      add("vllm:num_requests_running", labels, busy + balanced);
      add("vllm:num_requests_waiting", labels, waiting);
    } else if (replica.kind == "triton") {
      add("nv_inference_request_success", labels + R"(,model="chat")", replica.served);
      add("nv_inference_compute_infer_duration_us", labels + R"(,model="chat")", replica.busyMicroseconds);
      add("nv_inference_pending_request_count", labels + R"(,model="chat")", waiting);
      add("nv_gpu_utilization", labels + R"(,gpu_uuid="GPU-0")", busy);
    } else {
      add("DCGM_FI_DEV_GPU_UTIL",
          fmt::format(
              R"(namespace="gpu-operator",pod="dcgm-exporter",exported_namespace="{}",exported_pod="{}")",
              replica.space, replica.pod),
          100 * busy);
    }
  }

  void add(std::string_view name, const std::string& labels, double value) {
    if (export_ == Export::nothing) return;
    page_ += fmt::format("{}{{{}}} {}", name, labels,
                         export_ == Export::notANumber ? "NaN" : fmt::format("{}", value));
    if (export_ == Export::frozen) {
      page_ += fmt::format(
          " {}", std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds{1});
    }
    page_ += '\n';
  }

  std::mutex mutex_;
  std::map<std::string, Service> services_;
  Export export_ = Export::normal;
  std::string page_;
};

class InferenceServers::Server final : public Container {
 public:
  Server(std::shared_ptr<InferenceServers::State> state, const Pod& pod, std::string_view kind,
         Clock::time_point now)
      : state_{std::move(state)},
        service_{fmt::format("{}/{}", pod.meta.ns, pod.meta.labels["app"])},
        script_{scriptedRuntime()(pod, now)} {
    state_->with(service_, [&](Service& service) {
      replica_ =
          service.replicas.insert(service.replicas.end(), {pod.meta.ns, pod.meta.name, std::string{kind}});
    });
  }
  ~Server() override {
    state_->with(service_, [&](Service& service) { service.replicas.erase(replica_); });
  }
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  State poll(const Pod& pod, Clock::time_point now) override {
    const State state = script_->poll(pod, now);
    state_->with(service_, [&](Service&) { replica_->ready = state.ready && !pod.meta.deletionTime; });
    return state;
  }

  void terminate(Clock::time_point now) override { script_->terminate(now); }

 private:
  std::shared_ptr<InferenceServers::State> state_;
  std::string service_;
  std::unique_ptr<Container> script_;
  std::list<Replica>::iterator replica_;
};

InferenceServers::InferenceServers()
    : state_{std::make_shared<State>()},
      page_{[state = state_](const PageRequest&) { return HttpReply{200, state->page()}; }} {}

Runtime InferenceServers::runtime() const {
  return [state = state_](const Pod& pod, Clock::time_point now) -> std::unique_ptr<Container> {
    const auto kind = pod.meta.annotations.find("sandbox.ebb.dev/server");
    return kind ? std::make_unique<Server>(state, pod, *kind, now) : nullptr;
  };
}

void InferenceServers::request(const std::string& service, std::chrono::milliseconds duration, int count) {
  state_->with(service, [&](Service& found) {
    found.waiting.insert(found.waiting.end(), static_cast<std::size_t>(count), duration);
  });
}

void InferenceServers::balance(const std::string& service, double running) {
  state_->with(service, [&](Service& found) { found.balanced = running; });
}

void InferenceServers::finishRequests(const std::string& service) {
  state_->with(service, [](Service& found) {
    for (Replica& replica : found.replicas) {
      if (replica.busyUntil) replica.busyUntil = found.advanced;
    }
  });
}

int InferenceServers::answered(const std::string& service) const {
  int answered = 0;
  state_->with(service, [&](const Service& found) { answered = found.answered; });
  return answered;
}

void InferenceServers::resetCounters() { state_->resetCounters(); }

void InferenceServers::setExport(Export how) { state_->setExport(how); }

}  // namespace ebb::sandbox
