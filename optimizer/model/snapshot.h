#pragma once

#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "optimizer/model/forecast.h"
#include "optimizer/model/site.h"
#include "optimizer/model/team.h"

// Everything that the planner sees. The order of nodes, shapes and jobs does not affect the plan.
namespace ebb::optimizer {

using JobId = Id<struct JobTag>;
using BudgetId = Id<struct BudgetTag>;
using QuotaId = Id<struct QuotaTag>;
using OutsiderId = Id<struct OutsiderTag>;

struct Node {
  std::string name;
  Resources allocatable;
  /// In the inference pool, where only preemptible training runs.
  bool pool = false;
  /// Recently cleared for inference, and still closed to new training.
  bool closed = false;
  /// Unreachable for long enough that its replicas are given up.
  bool lost = false;
  /// Cleared so recently that its free GPUs may soon go back to training.
  bool justCleared = false;
  /// Closed only because inference has used it since, so it opens if all its replicas are lent.
  bool holdServed = false;
  /// Its pods are about to be evicted, so the training that can leave does.
  bool draining = false;
  /// Its cloud may take it back at any time.
  bool spot = false;
  /// It offers fewer devices than its pods are using, so `allocatable` is what they use, and is for no
  /// others.
  bool lacksDevices = false;
  /// Its kubelet has lately turned away the pods that were bound to it, so it gets none for now.
  bool rejectsPods = false;
  /// Of no meaning if it has no GPU.
  GpuTypeId gpuType;
};

/// A bound pod that the planner only works around: another scheduler's, or one that is on its way out.
struct Resident {
  NodeId node;
  ShapeId shape;
  bool terminating = false;
  /// It is inference, and RUNNING or PROTECT.
  bool protects = false;
  int priority = 0;
  /// Whose GPUs these count as. Set if the snapshot has teams and the pod has GPUs.
  std::optional<TeamId> team;
};

enum class Role { training, inference };
enum class InferenceState { running, protect, sleep };

/// A GPU pod that another scheduler has found no node for.
struct Outsider {
  ShapeId shape;
  Role role = Role::training;
  int priority = 0;
  /// Only if the snapshot has teams.
  TeamId team;
};

struct Replica {
  /// Empty until the owner has made the pod. Its place is reserved meanwhile.
  std::string pod;
  ShapeId shape;
  std::optional<NodeId> node;
  /// It has succeeded: it counts towards the size, and needs no place.
  bool done = false;
  InferenceState state = InferenceState::running;
  /// It is bound and not ready, and its disruption budgets let it go without counting it.
  bool outsideBudget = false;
  /// Its pod is made only once others of the job run, so they start without it, when there is room for it
  /// too.
  bool later = false;
};

/// `other` is a fixed part of a gang, such as a launcher.
enum class TaskKind { worker, ps, other };

/// How a task's size is changed.
enum class Control {
  /// It is not.
  none,
  /// By binding only the first replicas, and evicting the last.
  subset,
  /// By setting the owner's count, which removes the last replicas.
  count,
};

/// How a task is taken off its nodes.
enum class Stop { never, suspend, scaleToZero, evict };

/// One line of a namespace's quota.
struct Quota {
  /// For messages: "requests.nvidia.com/gpu of the ResourceQuota team".
  std::string name;
  /// What the tasks that name it may use together.
  std::int64_t room = 0;
};

/// What each replica of a task takes of a quota.
struct Charge {
  QuotaId quota;
  std::int64_t amount = 0;
};

struct Task {
  TaskKind kind = TaskKind::worker;
  Control control = Control::none;
  Stop stop = Stop::never;
  /// The owner, for actions and messages. Empty for bare pods.
  std::string ownerKind;
  std::string ownerName;
  /// One for each replica that the owner's count asks for. A shrink keeps the first ones.
  std::vector<Replica> replicas;
  /// The shape of a replica that growth adds.
  ShapeId shape;
  /// In place of `shape`, those of the next few, if they differ: a StatefulSet keeps a removed pod's volumes.
  std::vector<ShapeId> nextShapes;
  /// With `Control::none`, both are the number of replicas. Both are 0 for an owner that has to stay at none.
  int min = 1;
  int max = 1;
  /// What it has above this count, it holds only while no outsider wants it.
  int declared = std::numeric_limits<int>::max();
  /// If not empty, the only sizes, ascending, from `min` to `max`.
  std::vector<int> allowed;
  /// Stopped by ebb with `Stop::suspend`, and so ebb's to resume.
  bool suspended = false;
  /// Pods from before the last shrink or stop are still there, so it is too early to add any.
  bool settling = false;
  /// If set, running pods may be removed, or joined by more, only by suspending the job and resuming it at
  /// the new size. That takes this much longer than a restart.
  std::optional<Seconds> shrinkPause;
  std::optional<Seconds> growthPause;
  std::vector<BudgetId> budgets;
  std::vector<Charge> charges;
  /// The topology that the job asks for is not asked for this task.
  bool outsideTopology = false;
  /// A service's replicas are seated and lent this many at a time, and its owner counts such groups.
  int groupSize = 1;

  int count() const { return static_cast<int>(replicas.size()); }
};

/// What an inference job can spare, and what it wants back. Only for one task, whose owner ebb may resize.
struct Lending {
  /// The owner's count. During a rollout the task may have more replicas than this.
  int count = 0;
  int declared = 0;
  /// The count that it needs now, from `count` to `declared`.
  int wanted = 0;
  /// One more replica may return, if that takes nothing from anybody.
  bool refills = false;
  /// Its owner can only remove the last replica.
  bool lastOnly = false;
  /// One for each sleeping replica that may be lent, the first loan first: how often a second it would be
  /// missed.
  std::vector<double> wakeRates;
  /// What a cold start is worth, in a training job's time.
  Seconds coldStartCost{0};
  /// It has capacity to spare, so the replicas that it lends need not be asleep.
  bool lendsAwake = false;
  /// Replicas that were called back, have no node yet, and are no longer needed.
  int withdrawn = 0;
};

/// What the cycles before have shown of a training job. The defaults are for one of which they showed
/// nothing.
struct Recent {
  /// How long its sizes have lasted lately.
  std::optional<Seconds> sizeLife;
  /// It has changed so often that it now changes only to let others start.
  bool resting = false;
  /// GPUs are being freed one after another, so it would be too early to grow.
  bool awaitsGpus = false;
  /// The GPU-seconds by which it has fallen behind an equal share of the cluster.
  double owed = 0;
};

struct Job {
  std::string space;
  std::string name;
  Role role = Role::training;
  int priority = 0;
  /// It may have jobs of lower priority stopped.
  bool mayPreempt = true;
  /// It was given room and did not start, so now it gets only room that nobody is using.
  bool failedToStart = false;
  /// Like a notebook, it runs until someone deletes it, unless its forecast knows better.
  bool endless = false;
  /// It is not left alone for being about to finish.
  bool graceless = false;
  /// It may run in the inference pool, and be stopped for inference or for its equals.
  bool preemptible = false;
  /// The minimums of all tasks start together or not at all. Otherwise replicas start one by one.
  bool gang = true;
  /// Its owner's deadline runs, and starts anew, whenever it is not suspended.
  bool hasDeadline = false;
  Time submitted;
  /// When it last started, stopped, lost a member of its minimum, or changed size.
  Time changed;
  /// For this long after that, a running job changes only for inference, a higher priority or a node's sake.
  Seconds minResizeInterval{0};
  Recent recent;
  /// At most one task of workers and one of servers have a `control`.
  std::vector<Task> tasks;
  Forecast forecast;
  /// If not empty, why nothing more of it can be bound. What runs is left alone.
  std::string blocked;
  /// If not empty, why the range of sizes is narrower than the user's.
  std::string limit;
  std::optional<Lending> lending;
  /// Only if the snapshot has teams.
  TeamId team;
  SiteRules site;
  /// Replicas that an autoscaler is about to add to this service. Training makes way for them now.
  int expectedReplicas = 0;
};

struct Inventory;

struct Snapshot {
  Time now;
  std::string gpuResource = "nvidia.com/gpu";
  /// Nobody has said who may be inference. So outside the pool it protects no node, and queues as training
  /// does.
  bool inferenceUnvouched = false;
  /// The names of `Resources::other`.
  std::vector<std::string> otherResources;
  /// Never empty. In order of name.
  Table<GpuTypeId, GpuType> gpuTypes{1};
  /// The listed ones first, from the widest to the narrowest.
  Table<LevelId, Level> levels;
  Table<NodeId, Node> nodes;
  Table<ShapeId, Shape> shapes;
  Table<TermId, Term> terms;
  std::vector<Resident> residents;
  /// The first has the first claim.
  Table<OutsiderId, Outsider> outsiders;
  Table<JobId, Job> jobs;
  /// How many more running pods each disruption budget lets go.
  Table<BudgetId, int> budgets;
  Table<QuotaId, Quota> quotas;
  /// Empty if no Team is declared. Otherwise a namespace that is in none is a team of its own.
  Table<TeamId, Team> teams;
  /// The GPUs that the growth of running jobs leaves free, since short jobs keep arriving.
  std::int64_t roomForShortJobs = 0;
  /// The devices that resource claims get. Null if the cluster has none.
  std::shared_ptr<const Inventory> inventory;
};

}  // namespace ebb::optimizer
