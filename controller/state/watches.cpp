#include "controller/state/watches.h"

#include <spdlog/spdlog.h>

namespace ebb::controller {
namespace {

using Health = k8s::InformerHealth;

template <typename T>
bool matters(const Settings& /*settings*/, const T* /*before*/, const T& /*after*/) {
  return true;
}

/// A heartbeat does not.
bool matters(const Settings& /*settings*/, const k8s::Node* before, const k8s::Node& after) {
  const auto facts = [](const k8s::Node& node) {
    return std::tie(node.meta.uid, node.meta.labels, node.allocatable, node.taints, node.unschedulable,
                    node.ready);
  };
  return before == nullptr || facts(*before) != facts(after);
}

/// Another scheduler's pod matters for the room that it takes and the labels that it has.
bool matters(const Settings& settings, const k8s::Pod* before, const k8s::Pod& after) {
  if (settings.schedules(*after.spec)) return true;
  if (before == nullptr) return !after.nodeName.empty();
  const auto facts = [](const k8s::Pod& pod) {
    return std::tuple{std::tie(pod.nodeName, pod.spec, pod.meta.labels, pod.meta.annotations), pod.finished(),
                      pod.terminating()};
  };
  return facts(*before) != facts(after);
}

template <typename T>
Result<> fetch(const k8s::Client& client, const k8s::Resource& resource, const std::string& space,
               Store<T>& store) {
  auto objects = k8s::list<T>(client, resource, {.ns = space});
  if (objects) store.replace(std::move(*objects));
  if (objects || objects.error().notFound()) return {};
  return fail("cannot list {}: {}", resource.plural, objects.error().message);
}

}  // namespace

template <typename T>
void Watches::watch(const k8s::Resource& resource, Store<T>& store) {
  using Pointer = std::shared_ptr<const T>;
  health_[resource.kind] = {.message = resource.plural + " are being listed"};
  k8s::InformerHandler<T> handler;
  handler.replace = [this, &store](std::vector<Pointer> objects) {
    inbox_.post([&store, objects = std::move(objects)]() mutable {
      store.replace(std::move(objects));
      return true;
    });
  };
  handler.upsert = [this, &store](Pointer object) {
    inbox_.post([this, &store, object = std::move(object)] {
      const bool changed = matters(settings_, store.find(object->meta.key()).get(), *object);
      // A node that keeps its pointer need not be matched against every selector again.
      if (changed || !std::is_same_v<T, k8s::Node>) store.upsert(object);
      return changed;
    });
  };
  handler.remove = [this, &store](Pointer object) {
    inbox_.post([&store, object = std::move(object)] {
      store.remove(*object);
      return true;
    });
  };
  handler.healthChanged = [this, kind = resource.kind](const Health& health) {
    inbox_.post([this, kind, health] {
      if (health.state == Health::State::failing) spdlog::error("{}; retrying", health.message);
      health_[kind] = health;
      return true;
    });
  };
  informers_.emplace_back(client_, resource, std::move(handler));
}

Watches::Watches(const k8s::Client& client, const Settings& settings, ClusterState& state, Inbox& inbox)
    : client_{client}, settings_{settings}, inbox_{inbox} {
  state.forEachStore([&](const k8s::Resource& resource, auto& store) { watch(resource, store); });
  for (const k8s::Resource& kind : builtInOwnerKinds()) watch(kind, state.owners[kind.kind]);
}

std::string Watches::problem() const {
  std::string listing;
  for (const auto& [kind, health] : health_) {
    if (health.state == Health::State::failing) return health.message;
    if (!health.inStep())
      listing = health.message.empty() ? kind + " objects are being listed" : health.message;
  }
  return listing;
}

Result<ClusterState> fetchWorkloads(const k8s::Client& client, const Settings& /*settings*/,
                                    const std::string& space) {
  ClusterState state;
  Result<> outcome = fetch(client, k8s::resources::pods, space, state.pods);
  for (const k8s::Resource& kind : builtInOwnerKinds()) {
    if (outcome) outcome = fetch(client, kind, space, state.owners[kind.kind]);
  }
  if (!outcome) return failure(outcome);
  return state;
}

Result<ClusterState> fetchClusterState(const k8s::Client& client, const Settings& settings) {
  auto state = fetchWorkloads(client, settings, "");
  if (!state) return state;
  Result<> outcome;
  state->forEachStore([&](const k8s::Resource& resource, auto& store) {
    if (outcome && resource != k8s::resources::pods) outcome = fetch(client, resource, "", store);
  });
  if (!outcome) return failure(outcome);
  return state;
}

}  // namespace ebb::controller
