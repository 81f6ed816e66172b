#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "k8s/string_map.h"
#include "optimizer/forecast/speed/training_spec.h"
#include "optimizer/model/snapshot.h"

namespace ebb::controller {

constexpr std::string_view annotationPrefix = "ebb.dev/";
constexpr std::string_view poolLabel = "ebb.dev/pool";

/// What ebb writes. None of it is ever read as a setting.
namespace written {
constexpr std::string_view replicas = "ebb.dev/replicas";
constexpr std::string_view servers = "ebb.dev/ps-replicas";
constexpr std::string_view localBatchSize = "ebb.dev/local-batch-size";
constexpr std::string_view accumulationSteps = "ebb.dev/accumulation-steps";
constexpr std::string_view runId = "ebb.dev/run-id";
constexpr std::string_view finished = "ebb.dev/finished";
constexpr std::string_view fixedSize = "ebb.dev/fixed-size";
constexpr std::string_view status = "ebb.dev/status";
constexpr std::string_view declaredReplicas = "ebb.dev/declared-replicas";
constexpr std::string_view setReplicas = "ebb.dev/set-replicas";
constexpr std::string_view suspended = "ebb.dev/suspended";
constexpr std::string_view history = "ebb.dev/resize-history";
constexpr std::string_view demand = "ebb.dev/demand";
}  // namespace written

/// Written by ebb on a pod that it has seen fall asleep.
constexpr std::string_view asleepSinceAnnotation = "ebb.dev/asleep-since";
/// A ReplicaSet that shrinks removes the ready pod with the lowest cost.
constexpr std::string_view deletionCostAnnotation = "controller.kubernetes.io/pod-deletion-cost";
constexpr std::string_view lentDeletionCost = "-2147483647";

/// As a label or an annotation, the task of a Volcano job that a pod belongs to.
constexpr std::string_view volcanoTask = "volcano.sh/task-spec";

/// The most replicas that ebb sizes a task to, or holds room for.
constexpr int maxReplicas = 10'000;
constexpr std::size_t maxListEntries = 256;

/// What a user's annotations say. One that cannot be read is left unset, and is among the `problems`.
struct Annotations {
  optimizer::TrainingSpec spec;
  std::optional<int> minReplicas;
  std::optional<int> maxReplicas;
  /// Ascending.
  std::vector<int> allowedReplicas;
  std::optional<optimizer::Seconds> minResizeInterval;
  std::string workload;
  std::string group;
  std::optional<int> groupSize;
  std::optional<bool> preemptible;
  std::optional<bool> statedElastic;
  /// A job that ebb has suspended is not to be resumed.
  bool hold = false;
  std::optional<optimizer::TaskKind> task;
  std::optional<optimizer::SyncMode> syncMode;
  std::optional<optimizer::Role> role;
  std::optional<optimizer::InferenceState> inferenceState;
  std::optional<int> minWarmReplicas;
  /// The mean load of a replica that an inference service wants to stay under.
  std::optional<double> targetLoad;
  /// Types of GPU as the user spells them. `spec` has what is given for no type in particular.
  std::vector<std::string> gpuTypes;
  std::map<std::string, std::map<int, optimizer::Seconds>> stepSecondsByType;
  std::map<std::string, int> maxLocalBatchSizeByType;
  /// Node labels.
  std::string requiredTopology;
  std::string preferredTopology;
  /// Kueue's: each slice of so many pods is to share a value of this label.
  std::string sliceTopology;
  std::optional<int> sliceSize;
  /// If not empty, a demand on its GPUs or its topology that cannot be read or met, so that the job waits.
  std::string unmetDemand;

  /// Each names the key, the value and what was expected.
  std::vector<std::string> problems;
  /// One of the problems is with sizing, so the job runs rigid.
  bool sizingUnreadable = false;

  /// They say, or suggest, that the program survives a change of size.
  bool elastic() const;
  /// They say so outright, or give a range of sizes.
  bool promisesElastic() const;
  /// Saying anything that only inference would say is a claim too.
  optimizer::Role claimedRole() const;
};

/// Whether the annotation, ebb's or another project's, can bear on a plan.
bool isPlannedAnnotation(std::string_view key);

Annotations readAnnotations(const k8s::StringMap& annotations);

/// Only the users' own annotations of both, and those of `over` where both have one.
k8s::StringMap overlay(const k8s::StringMap& under, const k8s::StringMap& over);

}  // namespace ebb::controller
