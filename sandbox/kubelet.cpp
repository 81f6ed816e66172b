#include "sandbox/kubelet.h"

#include <condition_variable>
#include <list>
#include <mutex>
#include <set>
#include <thread>

#include "k8s/calls.h"
#include "k8s/dra/objects.h"
#include "k8s/informer.h"
#include "sandbox/pod_worker.h"
#include "text/numbers.h"

namespace ebb::sandbox {
namespace {

using namespace std::chrono_literals;
namespace resources = k8s::resources;

struct Rejection {
  std::string reason;
  std::string message;
};

std::optional<Rejection> rejectionOf(const Pod& pod, const Node& node, Amounts used) {
  for (const auto& [resource, requested] : pod.requests) {
    const auto found = node.allocatable.find(resource);
    const std::int64_t capacity = found == node.allocatable.end() ? 0 : found->second;
    if (requested == 0 || requested <= capacity - used[resource]) continue;
    return Rejection{
        "OutOf" + resource,
        fmt::format("Pod was rejected: Node didn't have enough resource: {}, requested: {}, used: {}, "
                    "capacity: {}",
                    resource, requested, used[resource], capacity)};
  }
  for (const auto& [key, value] : pod.nodeSelector) {
    if (node.meta.labels.find(key) != value) {
      return Rejection{"NodeAffinity", "Pod was rejected: Predicate NodeAffinity failed"};
    }
  }
  return std::nullopt;
}

std::vector<std::string> claimsOf(const Pod& pod) {
  k8s::JsonParser parser;
  const k8s::JsonView object = parser.parse(pod.json).value_or(k8s::JsonView{});
  std::vector<k8s::JsonView> entries{object["status"]["extendedResourceClaimStatus"]};
  for (const k8s::JsonView list :
       {object["spec"]["resourceClaims"], object["status"]["resourceClaimStatuses"]}) {
    for (const k8s::JsonView entry : list.items()) entries.push_back(entry);
  }
  std::vector<std::string> names;
  for (const k8s::JsonView entry : entries) {
    if (entry["resourceClaimName"]) names.push_back(entry["resourceClaimName"].string());
  }
  return names;
}

/// A real kubelet would keep trying, which a test could not tell from slowness.
std::optional<Rejection> rejectionOf(const Pod& pod, const Node& node, const k8s::ResourceClaim& claim) {
  const bool reserved =
      std::ranges::count(claim.reservedFor, pod.meta.uid, &k8s::ResourceClaim::User::uid) > 0;
  if (reserved &&
      (!claim.allocation->nodes || claim.allocation->nodes->matches(node.meta.name, node.meta.labels)))
    return std::nullopt;
  return Rejection{"UnexpectedAdmissionError",
                   "the claim " + claim.meta.name + " is not reserved for it here"};
}

}  // namespace

/// Other threads only post changes, which the loop's thread makes.
class Kubelet::Loop {
 public:
  explicit Loop(const k8s::Client& client)
      : client_{client},
        thread_{[this](const std::stop_token& stop) { run(stop); }},
        nodeInformer_{client, resources::nodes, handlerFor(nodes_)},
        podInformer_{client, resources::pods, podHandler(), {.fieldSelector = "spec.nodeName!="}} {}

  void post(std::function<void()> change) {
    const std::scoped_lock lock{mutex_};
    changes_.push_back(std::move(change));
    posted_.notify_one();
  }

  std::vector<Runtime> runtimes{scriptedRuntime()};
  std::map<std::string, PodWorker::Steering> steering;
  bool allStuck = false;

 private:
  using PodPointer = std::shared_ptr<const Pod>;
  using Nodes = std::map<std::string, std::shared_ptr<const Node>>;
  struct Entry {
    PodPointer pod;
    PodWorker worker;
    std::optional<Clock::time_point> removeAt;
    bool removed = false;
  };

  k8s::InformerHandler<Node> handlerFor(Nodes& nodes) {
    const auto replace = [&nodes](const auto& all) {
      nodes.clear();
      for (const auto& node : all) nodes[node->meta.name] = node;
    };
    return {.replace = [=, this](auto all) { post([=] { replace(all); }); },
            .upsert = [this, &nodes](auto node) { post([=, &nodes] { nodes[node->meta.name] = node; }); },
            .remove = [this, &nodes](auto node) { post([=, &nodes] { nodes.erase(node->meta.name); }); }};
  }

  k8s::InformerHandler<Pod> podHandler() {
    return {.replace = [this](auto all) { post([=, this] { replace(all); }); },
            .upsert = [this](auto pod) { post([=, this] { upsert(pod); }); },
            .remove = [this](auto pod) { post([=, this] { forget(pod->meta.uid); }); }};
  }

  void upsert(const PodPointer& pod) {
    const auto [at, added] = byUid_.try_emplace(pod->meta.uid);
    if (added) at->second = entries_.emplace(entries_.end());
    at->second->pod = pod;
  }

  void forget(const std::string& uid) {
    const auto at = byUid_.find(uid);
    if (at == byUid_.end()) return;
    entries_.erase(at->second);
    byUid_.erase(at);
  }

  void replace(const std::vector<PodPointer>& pods) {
    std::set<std::string> gone;
    for (const auto& entry : entries_) gone.insert(entry.pod->meta.uid);
    for (const auto& pod : pods) {
      gone.erase(pod->meta.uid);
      upsert(pod);
    }
    for (const auto& uid : gone) forget(uid);
  }

  void run(const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      std::vector<std::function<void()>> changes;
      {
        std::unique_lock lock{mutex_};
        posted_.wait_for(lock, stop, 50ms, [this] { return !changes_.empty(); });
        changes.swap(changes_);
      }
      for (const auto& change : changes) change();
      // New pods come first: what a leaving pod frees in this round, no scheduler can have seen yet.
      for (auto& entry : entries_) admit(entry, stop);
      for (auto& entry : entries_) advance(entry);
      for (auto& entry : entries_) {
        if (!report(entry, stop)) break;
      }
    }
  }

  /// Null if the node's kubelet is not there to act.
  const Node* nodeOf(const Pod& pod) const {
    const auto at = nodes_.find(pod.node);
    return at != nodes_.end() && at->second->alive ? at->second.get() : nullptr;
  }

  void admit(Entry& entry, const std::stop_token& stop) {
    const Pod& pod = *entry.pod;
    if (!entry.worker.waiting() || pod.finished() || nodeOf(pod) == nullptr) return;
    if (pod.meta.deletionTime) return entry.worker.reject("Terminated", "Pod was deleted before it started");

    Amounts used;
    for (const auto& other : entries_) {
      if (!other.worker.holdsResources() || other.pod->node != pod.node) continue;
      for (const auto& [resource, amount] : other.pod->requests) used[resource] += amount;
    }
    auto rejection = rejectionOf(pod, *nodeOf(pod), used);
    if (rejection) {
      // A real kubelet is never behind on its own node, but the watch may be.
      const auto node =
          k8s::parseObject<Node>(client_.get(resources::nodes.path("", pod.node), stop).value_or(""));
      if (node) rejection = rejectionOf(pod, *node, used);
    }
    for (const std::string& name : claimsOf(pod)) {
      const auto claim = k8s::parseObject<k8s::ResourceClaim>(
          client_.get(resources::resourceClaims.path(pod.meta.ns, name), stop).value_or(""));
      if (!claim) return;
      if (!rejection) rejection = rejectionOf(pod, *nodeOf(pod), *claim);
    }
    if (rejection) return entry.worker.reject(rejection->reason, rejection->message);
    entry.worker.admit(pod, runtime_, Clock::now());
  }

  void advance(Entry& entry) {
    if (!entry.worker.holdsResources() || nodeOf(*entry.pod) == nullptr) return;
    const auto asked = steering.find(entry.pod->meta.key());
    auto current = asked == steering.end() ? PodWorker::Steering{} : asked->second;
    current.stuck = current.stuck || allStuck;
    entry.worker.advance(*entry.pod, runtime_, current, Clock::now());
    if (asked != steering.end()) asked->second.exitCode = current.exitCode;
  }

  /// False if the API server is away. The next round tries again.
  bool report(Entry& entry, const std::stop_token& stop) {
    const Pod& pod = *entry.pod;
    if (entry.worker.changed()) {
      const auto written = k8s::patch(client_, resources::pods.path(pod.meta.ns, pod.meta.name, "status"),
                                      k8s::PatchType::strategic, entry.worker.statusPatch(pod), stop);
      if (!written && written.error().transient()) return false;
      entry.worker.markReported();
    }
    const bool over = entry.worker.finished() || pod.finished();
    if (over && pod.meta.deletionTime && !entry.removed && nodeOf(pod) != nullptr) {
      const auto linger = text::parseDuration(pod.meta.annotations["sandbox.ebb.dev/linger-seconds"]);
      if (!entry.removeAt)
        entry.removeAt = Clock::now() + std::chrono::ceil<Clock::duration>(linger.value_or(0s));
      if (Clock::now() < *entry.removeAt) return true;
      const auto removed = k8s::remove(client_, resources::pods.path(pod.meta.ns, pod.meta.name),
                                       {.uid = pod.meta.uid, .gracePeriodSeconds = 0}, stop);
      if (!removed && removed.error().transient()) return false;
      entry.removed = true;
    }
    return true;
  }

  const k8s::Client& client_;
  const Runtime runtime_ = [this](const Pod& pod, Clock::time_point now) {
    std::unique_ptr<Container> container;
    for (auto runtime = runtimes.rbegin(); !container; ++runtime) container = (*runtime)(pod, now);
    return container;
  };
  Nodes nodes_;
  /// In order of arrival, which is the order of admission.
  std::list<Entry> entries_;
  std::map<std::string, std::list<Entry>::iterator> byUid_;

  std::mutex mutex_;
  std::condition_variable_any posted_;
  std::vector<std::function<void()>> changes_;
  std::jthread thread_;
  k8s::Informer nodeInformer_;
  k8s::Informer podInformer_;
};

Kubelet::Kubelet(const k8s::Client& client) : loop_{std::make_unique<Loop>(client)} {}
Kubelet::~Kubelet() = default;

void Kubelet::addRuntime(Runtime runtime) {
  loop_->post([loop = loop_.get(), runtime = std::move(runtime)] { loop->runtimes.push_back(runtime); });
}

void Kubelet::exit(const std::vector<std::string>& pods, int exitCode) {
  loop_->post([=, loop = loop_.get()] {
    for (const auto& pod : pods) loop->steering[pod].exitCode = exitCode;
  });
}

void Kubelet::holdTermination(bool held, const std::string& pod) {
  loop_->post([=, loop = loop_.get()] { (pod.empty() ? loop->allStuck : loop->steering[pod].stuck) = held; });
}

void Kubelet::reset() {
  loop_->post([loop = loop_.get()] {
    loop->runtimes.resize(1);
    loop->steering.clear();
    loop->allStuck = false;
  });
}

}  // namespace ebb::sandbox
