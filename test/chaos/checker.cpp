#include "test/chaos/checker.h"

#include <cstdlib>

#include <fmt/format.h>

#include "sandbox/wait.h"
#include "test/fixture/observations.h"

namespace ebb::test {
namespace {

constexpr auto gpuResource = "nvidia.com/gpu";

std::int64_t numberIn(std::string_view text) { return std::atoll(std::string{text}.c_str()); }

}  // namespace

struct Checker::Node {
  k8s::ObjectMeta meta;
  std::int64_t gpus = 0;

  static Node read(k8s::JsonView object) {
    return {k8s::ObjectMeta::read(object["metadata"]),
            numberIn(object["status"]["allocatable"][gpuResource].text())};
  }
};

struct Checker::Pod : PodState {
  std::int64_t gpus = 0;
  std::optional<k8s::Time> started;

  bool holdsGpus() const { return !node.empty() && phase != "Succeeded" && phase != "Failed"; }
  bool serves() const { return meta.annotations["ebb.dev/role"] == "inference"; }
  bool protects() const {
    return serves() && holdsGpus() && !meta.deletionTime &&
           meta.annotations["ebb.dev/inference-state"] != "sleep";
  }

  static Pod read(k8s::JsonView object) {
    Pod pod{PodState::read(object), 0, k8s::readTime(object["status"]["startTime"])};
    for (const k8s::JsonView container : object["spec"]["containers"].items())
      pod.gpus += numberIn(container["resources"]["limits"][gpuResource].text());
    if (object["status"]["extendedResourceClaimStatus"]) pod.gpus = 0;
    return pod;
  }
};

struct Checker::Job {
  k8s::ObjectMeta meta;
  int parallelism = 0;
  int completions = 0;
  int failures = 0;
  bool suspended = false;
  bool failed = false;
  std::optional<k8s::Time> completed;
  std::chrono::seconds work{0};

  bool endless() const { return work.count() == 0; }

  static Job read(k8s::JsonView object) {
    const k8s::JsonView spec = object["spec"];
    const k8s::JsonView status = object["status"];
    Job job{k8s::ObjectMeta::read(object["metadata"]), spec["parallelism"].int32().value_or(0),
            spec["completions"].int32().value_or(0), status["failed"].int32().value_or(0),
            spec["suspend"].boolean()};
    for (const k8s::JsonView condition : status["conditions"].items())
      job.failed =
          job.failed || (condition["type"].text() == "Failed" && condition["status"].text() == "True");
    job.completed = k8s::readTime(status["completionTime"]);
    job.work = std::chrono::seconds{
        numberIn(spec["template"]["metadata"]["annotations"]["sandbox.ebb.dev/job-seconds"].text())};
    return job;
  }
};

template <typename T>
k8s::InformerHandler<T> Checker::handler(Objects<T>& objects) {
  using Pointer = std::shared_ptr<const T>;
  const auto replace = [this, &objects](const std::vector<Pointer>& all) {
    const std::scoped_lock lock{mutex_};
    Objects<T> before = std::exchange(objects, {});
    for (const Pointer& object : all) objects[object->meta.uid] = object;
    for (const Pointer& object : all) judge(before[object->meta.uid].get(), *object, true);
    judgeGangs();
  };
  const auto upsert = [this, &objects](const Pointer& object) {
    const std::scoped_lock lock{mutex_};
    judge(std::exchange(objects[object->meta.uid], object).get(), *object, false);
    judgeGangs();
  };
  const auto remove = [this, &objects](const Pointer& object) {
    const std::scoped_lock lock{mutex_};
    objects.erase(object->meta.uid);
    judgeGangs();
  };
  return {replace, upsert, remove};
}

Checker::Checker(const k8s::Client& client, CheckerOptions options) : options_{options} {
  const k8s::ListOptions quickToRecover{.watchGrace = std::chrono::seconds{2}};
  informers_.emplace_back(client, k8s::resources::nodes, handler(nodes_), quickToRecover);
  informers_.emplace_back(client, k8s::resources::pods, handler(pods_), quickToRecover);
  informers_.emplace_back(client, k8s::resources::jobs, handler(jobs_), quickToRecover);
  for (const k8s::Informer& informer : informers_) {
    if (!sandbox::waitUntil([&] { return informer.health().inStep(); }))
      throw std::runtime_error{"the checker cannot watch: " + informer.health().message};
  }
}

FaultProxy::BindingListener Checker::bindingListener() {
  return [this](const Call& call, const Deliveries& deliveries) {
    const std::uint64_t known = deliveries.versionAt(call.arrived - options_.timeToKnow);
    const std::scoped_lock lock{mutex_};
    knownAtBinding_[Object{call.body}["metadata"]["uid"].string()] = known;
  };
}

void Checker::judge(const Pod* before, const Pod& pod, bool listed) {
  // A list hides what happened since the last event.
  const bool unbroken = before != nullptr && before->protects() && (!listed || before == &pod);
  if (pod.protects() && !unbroken) protectingSince_[pod.meta.uid] = numberIn(pod.meta.resourceVersion);
  if (pod.started && pod.meta.controller) {
    k8s::Time& first = firstStarts_.try_emplace(pod.meta.controller->uid, *pod.started).first->second;
    first = std::min(first, *pod.started);
  }
  if (pod.reason.starts_with("OutOf"))
    violations_.insert(fmt::format("overcommit: {} refused {}: {}", pod.node, pod.meta.name, pod.reason));
  if (pod.holdsGpus() && (before == nullptr || before->node.empty())) judgeBinding(pod);
}

void Checker::judgeBinding(const Pod& pod) {
  const auto node =
      std::ranges::find_if(nodes_, [&](const auto& entry) { return entry.second->meta.name == pod.node; });
  const std::int64_t capacity = node == nodes_.end() ? 0 : node->second->gpus;
  const bool inPool = node != nodes_.end() && node->second->meta.labels.contains("ebb.dev/pool");
  std::int64_t used = 0;
  for (const auto& [uid, other] : pods_) {
    if (other->node != pod.node || !other->holdsGpus()) continue;
    used += other->gpus;
    if (!inPool || pod.serves() || !other->protects() || !protectingSince_.contains(uid)) continue;
    const std::pair trespass{protectingSince_.at(uid),
                             fmt::format("protection: {} was bound to {}, which {} was known to protect",
                                         pod.meta.name, pod.node, other->meta.name)};
    auto& earliest = trespasses_.try_emplace(pod.meta.uid, trespass).first->second;
    earliest = std::min(earliest, trespass);
  }
  if (used > capacity) {
    violations_.insert(
        fmt::format("overcommit: with {}, {} holds {} GPUs of {}", pod.meta.name, pod.node, used, capacity));
  }
}

void Checker::judge(const Job* before, const Job& job, bool listed) {
  // Its first pod may have come and gone unseen.
  if (listed) firstStarts_.try_emplace(job.meta.uid, job.meta.creationTime);
  const auto blame = [&](std::string_view what) {
    violations_.insert(fmt::format("job: {} {}", job.meta.name, what));
  };
  if (job.failed || job.failures > 0) blame("has counted a failure");
  if (before != nullptr && before->completions != before->parallelism &&
      job.completions != before->completions)
    blame("has had its number of work items changed");
  if (!job.completed || !completed_.insert(job.meta.uid).second) return;
  // Pods come by another watch, which may be behind. Both times are cut to whole seconds.
  const k8s::Time started =
      firstStarts_.contains(job.meta.uid) ? firstStarts_.at(job.meta.uid) : job.meta.creationTime;
  if (job.endless() || job.completions == 0 || *job.completed - started < job.work - std::chrono::seconds{1})
    blame("was completed before its work was done");
}

void Checker::judgeGangs() {
  struct Gang {
    std::int64_t minimum = 0;
    std::int64_t bound = 0;
    bool ending = false;
  };
  std::map<std::string, Gang> gangs;
  for (const auto& [uid, pod] : pods_) {
    if (pod->meta.deletionTime || !pod->meta.labels.contains("gang")) continue;
    Gang& gang = gangs[std::string{pod->meta.labels["app"]}];
    gang.minimum = numberIn(pod->meta.labels["gang"]);
    gang.bound += pod->holdsGpus() ? 1 : 0;
    gang.ending = gang.ending || pod->phase == "Succeeded";
  }
  const auto before = std::exchange(halfBoundSince_, {});
  for (const auto& [name, gang] : gangs) {
    if (gang.ending || gang.bound == 0 || gang.bound >= gang.minimum) continue;
    const Clock::time_point since = halfBoundSince_[name] =
        before.contains(name) ? before.at(name) : Clock::now();
    if (Clock::now() - since > options_.longestHalfBound)
      violations_.insert(
          fmt::format("gang: {} was left with {} of {} bound", name, gang.bound, gang.minimum));
  }
}

std::set<std::string> Checker::violations() {
  const std::scoped_lock lock{mutex_};
  judgeGangs();
  for (const auto& [uid, trespass] : trespasses_) {
    if (knownAtBinding_.contains(uid) && knownAtBinding_.at(uid) >= trespass.first)
      violations_.insert(trespass.second);
  }
  return violations_;
}

std::set<std::string> Checker::unfinished() {
  const std::scoped_lock lock{mutex_};
  std::set<std::string> left;
  for (const k8s::Informer& informer : informers_) {
    if (!informer.health().inStep()) left.insert("the checker: " + informer.health().message);
  }
  for (const auto& [uid, job] : jobs_) {
    if (job->suspended) left.insert(job->meta.name + " is suspended");
    if (!job->completed && !job->endless()) left.insert(job->meta.name + " has not completed");
  }
  for (const auto& [uid, pod] : pods_) {
    if (pod->node.empty() && !pod->meta.deletionTime) left.insert(pod->meta.name + " waits");
  }
  for (const auto& [name, since] : halfBoundSince_) left.insert(name + " is partly bound");
  return left;
}

std::map<std::string, bool> Checker::jobs() const {
  const std::scoped_lock lock{mutex_};
  std::map<std::string, bool> jobs;
  for (const auto& [uid, job] : jobs_) jobs[job->meta.name] = job->completed.has_value();
  return jobs;
}

int Checker::bindings() const {
  const std::scoped_lock lock{mutex_};
  return static_cast<int>(knownAtBinding_.size());
}

int Checker::completedJobs() const {
  const std::scoped_lock lock{mutex_};
  return static_cast<int>(completed_.size());
}

}  // namespace ebb::test
