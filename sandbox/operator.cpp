#include "sandbox/operator.h"

#include <condition_variable>
#include <mutex>
#include <set>

#include "k8s/calls.h"
#include "k8s/informer.h"
#include "sandbox/operator_rules.h"
#include "sandbox/wait.h"
#include "text/strings.h"

namespace ebb::sandbox {
namespace {

using namespace std::chrono_literals;

const k8s::Resource definitions{"apiextensions.k8s.io/v1", "CustomResourceDefinition",
                                "customresourcedefinitions", false};

std::string definitionName(const k8s::Resource& kind) {
  return fmt::format("{}.{}", kind.plural, text::split(kind.apiVersion, '/').front());
}

}  // namespace

namespace operators {
const k8s::Resource pyTorchJobs{"kubeflow.org/v1", "PyTorchJob", "pytorchjobs"};
const k8s::Resource tfJobs{"kubeflow.org/v1", "TFJob", "tfjobs"};
const k8s::Resource mpiJobs{"kubeflow.org/v2beta1", "MPIJob", "mpijobs"};
const k8s::Resource jobSets{"jobset.x-k8s.io/v1alpha2", "JobSet", "jobsets"};
const k8s::Resource xgboostJobs{"kubeflow.org/v1", "XGBoostJob", "xgboostjobs"};
const k8s::Resource paddleJobs{"kubeflow.org/v1", "PaddleJob", "paddlejobs"};
const k8s::Resource jaxJobs{"kubeflow.org/v1", "JAXJob", "jaxjobs"};
const k8s::Resource trainJobs{"trainer.kubeflow.org/v1alpha1", "TrainJob", "trainjobs"};
const k8s::Resource rayClusters{"ray.io/v1", "RayCluster", "rayclusters"};
const k8s::Resource leaderWorkerSets{"leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "leaderworkersets"};
}  // namespace operators

Result<> installDefinition(const Cluster& cluster, const k8s::Resource& kind) {
  const auto parts = text::split(kind.apiVersion, '/');
  auto applied = cluster.apply(fmt::format(R"(
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {{name: {}}}
spec:
  group: {}
  scope: Namespaced
  names: {{kind: {}, plural: {}}}
  versions:
    - name: {}
      served: true
      storage: true
      subresources: {{status: {{}}}}
      schema: {{openAPIV3Schema: {{type: object, x-kubernetes-preserve-unknown-fields: true}}}})",
                                           definitionName(kind), parts[0], kind.kind, kind.plural, parts[1]));
  const auto served = [&] {
    return k8s::discover(cluster.client(), kind.apiVersion, kind.kind).value_or(std::nullopt) &&
           cluster.client().get(kind.path());
  };
  if (applied && !waitUntil(served)) return fail("{} is not served", definitionName(kind));
  return applied;
}

Result<> removeDefinition(const Cluster& cluster, const k8s::Resource& kind) {
  const std::string path = definitions.path("", definitionName(kind));
  if (!k8s::remove(cluster.client(), path) || !waitUntil([&] { return !cluster.client().get(path); }))
    return fail("cannot remove {}", definitionName(kind));
  return {};
}

/// Watches say only which jobs to look at. Each pass reads the job and what it owns from the server.
class Operator::Loop {
 public:
  Loop(const k8s::Client& client, k8s::Resource kind)
      : client_{client},
        kind_{std::move(kind)},
        thread_{[this](const std::stop_token& stop) { run(stop); }},
        jobs_{client, kind_, handler()},
        pods_{client, k8s::resources::pods, handler(), {.labelSelector = operatedLabel}},
        children_{client, k8s::resources::jobs, handler(), {.labelSelector = operatedLabel}} {}

 private:
  using Pointer = std::shared_ptr<const k8s::RawObject>;

  k8s::InformerHandler<k8s::RawObject> handler() {
    const auto mark = [this](const Pointer& object) {
      const k8s::ObjectMeta& meta = object->meta;
      const bool owned = meta.controller && meta.controller->kind == kind_.kind;
      const std::scoped_lock lock{mutex_};
      if (owned || object->kind == kind_.kind)
        due_.emplace(meta.ns, owned ? meta.controller->name : meta.name);
      marked_.notify_one();
    };
    return {[mark](const std::vector<Pointer>& all) { std::ranges::for_each(all, mark); }, mark, mark};
  }

  void run(const std::stop_token& stop) {
    for (std::set<std::pair<std::string, std::string>> again; !stop.stop_requested();) {
      std::unique_lock lock{mutex_};
      marked_.wait_for(lock, stop, 1s, [this] { return !due_.empty(); });
      auto due = std::exchange(due_, {});
      lock.unlock();
      due.merge(again);
      again.clear();
      for (const auto& [space, name] : due) {
        if (!reconcile(client_, kind_, space, name)) again.emplace(space, name);
      }
    }
  }

  const k8s::Client& client_;
  const k8s::Resource kind_;
  std::mutex mutex_;
  std::condition_variable_any marked_;
  std::set<std::pair<std::string, std::string>> due_;
  std::jthread thread_;
  k8s::Informer jobs_;
  k8s::Informer pods_;
  k8s::Informer children_;
};

Operator::Operator(const k8s::Client& client, const k8s::Resource& kind)
    : loop_{std::make_unique<Loop>(client, kind)} {}
Operator::~Operator() = default;

}  // namespace ebb::sandbox
