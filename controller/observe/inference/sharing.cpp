#include "controller/observe/inference/sharing.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>

#include <spdlog/spdlog.h>

#include "controller/observe/inference/metrics.h"
#include "controller/observe/inference/reading.h"
#include "controller/observe/inference/stored_demand.h"
#include "controller/workloads/annotations.h"
#include "k8s/clock.h"
#include "text/strings.h"

namespace ebb::controller {
namespace {

using namespace optimizer;

/// An inference pod of the last snapshot.
struct Watched {
  InferencePod pod;
  std::string key;
  /// Empty for a resident.
  std::optional<JobId> job;
  int replica = 0;
};

/// A service whose own queue may be measured.
struct WatchedQueue {
  std::string name;
  std::string key;
  /// It has no replica, so nothing else tells of its traffic.
  bool essential = false;
};

/// What a service's owner should store. Most cycles change none of it, so the text is kept.
struct StoredText {
  SavedDemand saved;
  std::string text;
};

std::optional<Activity> valueOf(const Reading::Measurement& measurement) {
  return measurement ? std::optional{*measurement} : std::nullopt;
}

void warnOfDisbelief(const Reading& reading, const Reading* earlier) {
  const auto isNew = [&](const auto& space) {
    return earlier == nullptr || !earlier->disbelieved().contains(space);
  };
  const auto space = std::ranges::find_if(reading.disbelieved(), isNew);
  if (space == reading.disbelieved().end()) return;
  spdlog::warn(
      "ignoring what pods in {} export about other namespaces; it is not in inference.exporterNamespaces",
      text::quote(*space));
}

}  // namespace

/// The cycle and the polling thread take turns under one lock, which is never held over a request.
class Sharing::State {
 public:
  State(const InferenceSettings& settings, prometheus::Registry& registry, std::function<void()> wake)
      : settings_{settings},
        query_{activityQuery(settings)},
        wake_{std::move(wake)},
        fleet_{settings.rules},
        metrics_{registry} {
    if (measures()) poller_ = std::jthread{[this](const std::stop_token& stop) { poll(stop); }};
  }

  void awaitFirstReading() {
    std::unique_lock lock{mutex_};
    signal_.wait(lock, [&] { return !measures() || reading_; });
  }

  FleetState observe(const Snapshot& snapshot, std::span<const InferenceService> services,
                     std::span<const InferenceResident> residents) {
    const std::scoped_lock lock{mutex_};
    pods_.clear();
    queues_.clear();
    tracked_.clear();
    for (const InferenceService& service : services)
      tracked_.push_back(watch(snapshot.jobs[service.job], service));
    std::vector<TrackedResident> others;
    for (const InferenceResident& resident : residents) {
      if (resident.pod.pod) others.push_back({resident.resident, watch(resident.pod, std::nullopt, 0)});
    }
    fleet_.track(tracked_, std::move(others), snapshot.now);
    // New pods need not wait for the next answer.
    if (reading_) apply(snapshot.now);
    FleetState state = fleet_.observe(snapshot);
    news_ = state.news;
    observedAt_ = snapshot.now;
    return state;
  }

  std::vector<PodMark> planned(const Snapshot& snapshot, const Plan& plan, bool dryRun) {
    const std::scoped_lock lock{mutex_};
    metrics_.observed(snapshot, tracked_, news_);
    fleet_.planned(snapshot, plan);
    store(snapshot);
    if (!dryRun) metrics_.planned(plan);
    std::vector<PodMark> marks;
    for (const Watched& watched : pods_) {
      const bool lent = watched.job && std::ranges::count(plan.jobs[*watched.job].lent, watched.replica) > 0;
      markCost(watched, lent, marks);
      if (!lent) markSleep(watched, snapshot.now, marks);
    }
    return marks;
  }

  std::map<JobId, std::string> storedDemand() {
    const std::scoped_lock lock{mutex_};
    std::map<JobId, std::string> texts;
    for (const TrackedService& service : tracked_) texts[service.job] = stored_[service.key].text;
    return texts;
  }

  std::optional<Time> nextCycle() {
    const std::scoped_lock lock{mutex_};
    return fleet_.nextChange(observedAt_);
  }

 private:
  bool measures() const { return settings_.prometheus.enabled() && !query_.empty(); }

  TrackedPod watch(const InferencePod& given, std::optional<JobId> job, int replica) {
    if (!given.pod) return {};
    const k8s::Pod& pod = *given.pod;
    PodFacts facts{given.stated, pod.status.ready, pod.meta.annotations.contains(asleepSinceAnnotation)};
    if (!facts.stated && !facts.recordedAsleep && (!measures() || settings_.queries.empty()))
      facts.stated = InferenceState::running;
    pods_.push_back({given, pod.meta.key() + '/' + pod.meta.uid, job, replica});
    return {pods_.back().key, facts};
  }

  TrackedService watch(const Job& job, const InferenceService& service) {
    const std::string name = job.space + '/' + job.name;
    TrackedService tracked{
        .job = service.job,
        .key = name + '/' + service.uid,
        .owner = {service.count, service.declared, service.minWarm, service.resizable, service.rollingOut,
                  !job.tasks.empty() && job.tasks.front().ownerKind == "StatefulSet"}};
    tracked.owner.targetLoad = service.targetLoad;
    tracked.owner.autoscaled = service.autoscaled;
    if (!stored_.contains(tracked.key))
      tracked.saved = std::make_shared<SavedDemand>(parseDemand(service.stored));
    for (const InferencePod& pod : service.replicas) {
      tracked.pods.push_back(watch(pod, service.job, static_cast<int>(tracked.pods.size())));
    }
    queues_.push_back({name, tracked.key, service.count == 0 && service.declared > 0});
    return tracked;
  }

  void store(const Snapshot& snapshot) {
    auto earlier = std::exchange(stored_, {});
    for (const TrackedService& service : tracked_) {
      stored_.insert(earlier.extract(service.key));
      StoredText& stored = stored_[service.key];
      SavedDemand saved = fleet_.saved(snapshot, service);
      if (saved == stored.saved) continue;
      stored.text = formatDemand(saved);
      stored.saved = std::move(saved);
    }
  }

  /// A pod that is not being lent must not keep the low cost, or it would go in another's place.
  static void markCost(const Watched& watched, bool lent, std::vector<PodMark>& marks) {
    const auto& pod = watched.pod.pod;
    const bool marked = pod->meta.annotations[deletionCostAnnotation] == lentDeletionCost;
    if (lent && !marked)
      marks.push_back({pod, deletionCostAnnotation, std::string{lentDeletionCost}, watched.job});
    if (!lent && marked && watched.job)
      marks.push_back({pod, deletionCostAnnotation, std::nullopt, watched.job});
  }

  void markSleep(const Watched& watched, Time now, std::vector<PodMark>& marks) const {
    const auto& pod = watched.pod.pod;
    const bool asleep = !watched.pod.stated && fleet_.find(watched.key)->state(now) == InferenceState::sleep;
    if (asleep == pod->meta.annotations.contains(asleepSinceAnnotation)) return;
    const std::string since = k8s::formatTime(std::chrono::time_point_cast<k8s::Time::duration>(now));
    marks.push_back({pod, asleepSinceAnnotation, asleep ? std::optional{since} : std::nullopt});
  }

  /// Taking the same reading twice changes nothing.
  void apply(Time now) {
    std::map<std::string, int> unseen;
    const auto count = [&](const Reading::Measurement& measurement) {
      if (!measurement) ++unseen[measurement.error()];
      if (measurement && now >= measurement->staleAt(settings_.rules)) ++unseen["stale"];
    };
    fleet_.setFailing(reading_->error().has_value());
    for (const Watched& watched : pods_) {
      const auto measurement = reading_->ofPod(watched.pod.pod->meta.key());
      fleet_.recordPod(watched.key, valueOf(measurement), now);
      if (reading_->error() || fleet_.find(watched.key)->sight(now) != Sight::seen) count(measurement);
    }
    for (const WatchedQueue& queue : queues_) {
      const auto measurement = reading_->ofService(queue.name);
      fleet_.recordQueue(queue.key, valueOf(measurement), now);
      if (queue.essential) count(measurement);
    }
    metrics_.setUnseen(unseen);
  }

  void poll(const std::stop_token& stop) {
    const PrometheusClient client{settings_.prometheus};
    std::string failure;
    while (true) {
      const auto next = std::chrono::steady_clock::now() + settings_.pollInterval;
      const Time asked = k8s::smoothNow();
      // Only this thread changes `reading_`, so it needs no lock to look at it.
      const Reading* earlier = reading_ ? &*reading_ : nullptr;
      Reading reading{settings_, client.instant(query_, stop), asked, earlier};
      if (stop.stop_requested()) return;
      warnOfDisbelief(reading, earlier);
      const std::string reason = reading.error() ? reading.error()->reason : "";
      if (reason != failure && !reason.empty())
        spdlog::warn("nothing more is lent: {}", reading.error()->message);
      if (reason != failure && reason.empty()) spdlog::info("Prometheus answers again");
      const bool healthChanged = std::exchange(failure, reason) != reason;
      if ((take(std::move(reading)) || healthChanged) && wake_) wake_();
      std::unique_lock lock{mutex_};
      signal_.wait_until(lock, stop, next, [] { return false; });
    }
  }

  /// Whether it calls for a cycle.
  bool take(Reading reading) {
    const std::scoped_lock lock{mutex_};
    const Time now = k8s::smoothNow();
    reading_ = std::move(reading);
    apply(now);
    fleet_.measured(now);
    signal_.notify_all();
    return fleet_.changed(now);
  }

  const InferenceSettings settings_;
  const std::string query_;
  const std::function<void()> wake_;

  std::mutex mutex_;
  std::condition_variable_any signal_;
  Fleet fleet_;
  InferenceMetrics metrics_;
  std::vector<TrackedService> tracked_;
  std::vector<ServiceNews> news_;
  /// By service.
  std::unordered_map<std::string, StoredText> stored_;
  std::vector<Watched> pods_;
  std::vector<WatchedQueue> queues_;
  std::optional<Reading> reading_;
  Time observedAt_;
  std::jthread poller_;
};

Sharing::Sharing(const InferenceSettings& settings, prometheus::Registry& registry,
                 std::function<void()> wake)
    : state_{std::make_unique<State>(settings, registry, std::move(wake))} {}

Sharing::~Sharing() = default;

void Sharing::awaitFirstReading() { state_->awaitFirstReading(); }

FleetState Sharing::observe(const Snapshot& snapshot, std::span<const InferenceService> services,
                            std::span<const InferenceResident> residents) {
  return state_->observe(snapshot, services, residents);
}

std::vector<PodMark> Sharing::planned(const Snapshot& snapshot, const Plan& plan, bool dryRun) {
  return state_->planned(snapshot, plan, dryRun);
}

std::map<JobId, std::string> Sharing::storedDemand() const { return state_->storedDemand(); }

std::optional<Time> Sharing::nextCycle() const { return state_->nextCycle(); }

}  // namespace ebb::controller
