#pragma once

#include <memory>

#include "k8s/resource.h"
#include "sandbox/cluster.h"

namespace ebb::sandbox {

namespace operators {
extern const k8s::Resource pyTorchJobs, tfJobs, mpiJobs, jobSets;
extern const k8s::Resource xgboostJobs, paddleJobs, jaxJobs, trainJobs, rayClusters, leaderWorkerSets;
}  // namespace operators

/// Installs a definition that takes any object of the kind, and waits until it is served.
Result<> installDefinition(const Cluster& cluster, const k8s::Resource& kind);
/// Waits until it is gone, with its objects.
Result<> removeDefinition(const Cluster& cluster, const k8s::Resource& kind);

/// Stands in for the operator of one of those kinds, on a thread of its own: it makes and removes each job's
/// pods, and judges whether the job has succeeded or failed, by that operator's rules. The kind must be
/// installed, and the client must outlive it.
class Operator {
 public:
  Operator(const k8s::Client& client, const k8s::Resource& kind);
  ~Operator();
  Operator(const Operator&) = delete;
  Operator& operator=(const Operator&) = delete;

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace ebb::sandbox
