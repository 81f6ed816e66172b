#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "controller/decide/decision.h"

namespace ebb::controller::extender {

/// A pod that kube-scheduler asks about, and what ebb wants for it.
struct Applicant {
  enum class Phase {
    /// It may go anywhere: it has no GPU, or the settings leave it alone.
    exempt,
    /// It has a GPU and is no job of ebb's, so it is only kept off protected nodes.
    guest,
    /// No plan has seen it yet, so it may have room that no plan has a use for.
    unplanned,
    waiting,
    /// The plan has a node for it now.
    offered,
  };

  Phase phase = Phase::exempt;
  optimizer::Resources request;
  optimizer::Role role = optimizer::Role::training;
  bool preemptible = false;

  // The rest is known only of a pod that the plan has seen.
  PodPointer pod;
  /// `JobSource::key`.
  std::string job;
  /// It is of use only together with other pods.
  bool inGang = false;
  optimizer::NodeId offer;
  /// Why it waits. With an offer, set only while a volume is being made for it.
  std::optional<optimizer::Wait> wait;
  /// What its binding tells it.
  AnnotationChanges shape;
  /// Its owner is about to be changed, which must come before its binding.
  bool followsOwnerChange = false;
  /// The types of GPU that it may take. Empty if any will do.
  optimizer::Table<optimizer::GpuTypeId, char> types;
  /// Null unless it has a required topology. Without a `domain`, any will do.
  std::shared_ptr<const optimizer::Topology> topology;
  std::optional<int> domain;
};

enum class Objection {
  unknownNode,
  protectedNode,
  pool,
  gpuType,
  topology,
  tooSmall,
  full,
  promised,
  /// It has room, but the planned node is a safer place.
  worseThanPlanned,
  /// The pod waits whatever the node.
  withheld,
};
constexpr std::size_t objections = static_cast<std::size_t>(Objection::withheld) + 1;

/// Worded as kube-scheduler's own reasons are, to follow a count of nodes.
std::string describe(Objection objection, const Applicant& applicant);

/// One plan, as kube-scheduler needs it. Immutable, so that the extender's threads read it while cycles run.
class View {
 public:
  /// The settings must outlive it. It shares with the view `before`, if any, what has not changed.
  View(const Decision& decision, const Settings& settings, const View* before);

  /// The unbound pods that the plan has seen and that kube-scheduler binds, by UID.
  const std::unordered_map<std::string, Applicant>& applicants() const { return applicants_; }
  bool hasSeen(const k8s::Pod& pod) const { return applicants_.contains(pod.meta.uid); }
  /// For any other pod, what the pod alone tells.
  Applicant applicantFor(const k8s::Pod& pod) const;

  std::optional<optimizer::NodeId> nodeNamed(std::string_view name) const;
  const std::string& nameOf(optimizer::NodeId node) const { return names_->all[node]; }
  /// What no bound pod uses, nor one that this plan binds without kube-scheduler.
  const optimizer::Resources& free(optimizer::NodeId node) const { return nodes_[node].free; }
  /// Whether a node may be open to training that was closed, or unknown, in the view before.
  bool opensNode() const { return opensNode_; }

  /// What keeps the pod off the node, however much room it has.
  std::optional<Objection> barrier(const Applicant& applicant, std::optional<optimizer::NodeId> node) const;
  /// Besides its offer, a pod may have a node with room to spare, in case kube-scheduler cannot use the
  /// offer.
  std::optional<Objection> objection(const Applicant& applicant, std::optional<optimizer::NodeId> node) const;
  /// From 0 to 10. The offer is ahead of every other node by 5 or more.
  int score(const Applicant& applicant, std::optional<optimizer::NodeId> node) const;

 private:
  struct Names {
    optimizer::Table<optimizer::NodeId, std::string> all;
    std::unordered_map<std::string_view, optimizer::NodeId> ids;
  };
  struct Node {
    optimizer::Resources allocatable;
    optimizer::Resources free;
    /// Free, and part of no job's target.
    optimizer::Resources spare;
    bool pool = false;
    bool closedToTraining = false;
    bool hasTraining = false;
    optimizer::GpuTypeId gpuType;
  };

  void addNodes(const Decision& decision, const View* before);
  void addJob(const Decision& decision, optimizer::JobId id);
  void addOutcomes(const Decision& decision);

  const Settings& settings_;
  std::shared_ptr<const Names> names_;
  optimizer::Table<optimizer::NodeId, Node> nodes_;
  std::unordered_map<std::string, Applicant> applicants_;
  bool opensNode_ = false;
};

}  // namespace ebb::controller::extender
