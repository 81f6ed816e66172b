#pragma once

#include <string>

#include "k8s/client.h"
#include "k8s/resource.h"

// The rules of Kubeflow's training-operator 1.9, mpi-operator 0.8 and Trainer 2.3, JobSet 0.12, KubeRay 1.7
// and LeaderWorkerSet 0.10, as far as they bear on a job's pods and on how it ends.
namespace ebb::sandbox {

/// On whatever an operator makes, with the UID of its job.
constexpr auto operatedLabel = "sandbox.ebb.dev/operated";

/// One pass over one job. False if it needs another although nothing changes: a write failed, or a deadline
/// runs.
bool reconcile(const k8s::Client& client, const k8s::Resource& kind, const std::string& space,
               const std::string& name);

}  // namespace ebb::sandbox
