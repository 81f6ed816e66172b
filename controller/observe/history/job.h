#pragma once

#include <optional>
#include <string>
#include <vector>

#include "k8s/event_recorder.h"
#include "k8s/objects.h"
#include "optimizer/model/snapshot.h"

// What the history is told of a training job. The pointers need only last for the call.
namespace ebb::controller {

struct HistoryTask {
  optimizer::TaskKind kind = optimizer::TaskKind::worker;
  /// The replicas that it is meant to have now.
  int count = 1;
  /// A pod's, else the template's. Never null.
  const k8s::PodSpec* spec = nullptr;
  /// All that exist: finished and terminating ones too.
  std::vector<const k8s::Pod*> pods;
};

struct HistoryJob {
  enum class State { active, succeeded, failed };

  /// The same for as long as the job lives, across restarts of ebb, and never another job's: an owner's UID.
  std::string key;
  std::string ns;
  std::string name;
  /// What its Events are about.
  k8s::ObjectReference object;
  /// Its ebb.dev/workload, or empty. The history derives a name of its own, which flags do not change.
  std::string workload;
  /// That of its nodes, if it has any.
  std::string gpuType;
  k8s::Time created;
  std::vector<HistoryTask> tasks;
  State state = State::active;
  /// Its objects show that it has been stopped or resized, or has lost a pod.
  bool disturbed = false;
  /// It has ebb.dev/restart-seconds.
  bool restartDeclared = false;
  /// Its place in the snapshot, if it has one.
  std::optional<optimizer::JobId> id;
  /// Those by which its forecast is indexed. Null if there is one.
  const optimizer::Table<optimizer::GpuTypeId, optimizer::GpuType>* gpuTypes = nullptr;
};

}  // namespace ebb::controller
