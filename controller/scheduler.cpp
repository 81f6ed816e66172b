#include "controller/scheduler.h"

#include <spdlog/spdlog.h>

#include "controller/decider.h"
#include "controller/state/watches.h"
#include "controller/writes/acting.h"
#include "controller/writes/reporting.h"

namespace ebb::controller {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds drainTime{5};

Clock::duration ticks(Seconds time) { return std::chrono::ceil<Clock::duration>(time); }

/// Why ebb is not ready, for the HTTP threads.
class Readiness {
 public:
  void set(std::string problem) {
    const std::lock_guard lock{mutex_};
    if (problem.empty() && !problem_.empty()) spdlog::info("ready");
    problem_ = std::move(problem);
  }
  HttpReply reply() const {
    const std::lock_guard lock{mutex_};
    return problem_.empty() ? HttpReply{200, "ok\n"} : HttpReply{503, problem_ + '\n'};
  }

 private:
  mutable std::mutex mutex_;
  std::string problem_ = "starting";
};

class Scheduler {
 public:
  Scheduler(const k8s::Client& client, const Settings& settings)
      : settings_{settings},
        decider_{settings, metrics_.registry(), {&client, [this] { inbox_.requestCycle(); }}},
        events_{client,
                {.onError =
                     [](const k8s::ApiError& error) {
                       spdlog::warn("cannot write an Event: {}", error.message);
                     }}},
        writes_{state_, memory_, metrics_, events_},
        sender_{client, inbox_},
        reporter_{writes_, sender_},
        watches_{client, settings, state_, inbox_} {}

  void addRoutes(HttpServer& server) {
    server.get("/healthz", [] { return HttpReply{200, "ok\n"}; });
    server.get("/readyz", [this] { return readiness_.reply(); });
    server.get("/metrics", [this] {
      return HttpReply{200, metrics_.text(), "text/plain; version=0.0.4; charset=utf-8"};
    });
    server.post("/v1/report", Learner::maxReportBytes, [this](const HttpPost& request) {
      ReportReply reply = decider_.learner()->report(request.authorization, request.body);
      return HttpReply{reply.status, std::move(reply.body), "application/json"};
    });
  }

  void run(const std::stop_token& stop) {
    metrics_.setLeading(!settings_.dryRun);
    for (Clock::time_point due = Clock::now(); !stop.stop_requested();) {
      if (!inbox_.runUntil(due, stop) && Clock::now() < due) continue;
      // A burst of events shares one cycle, and cycles take at most half of a core.
      while (Clock::now() < rested_ && !stop.stop_requested()) inbox_.runUntil(rested_, stop);
      const std::string problem = watches_.problem();
      due = problem.empty() ? cycle() : Clock::now() + ticks(settings_.interval);
      readiness_.set(problem.empty() ? missingPermission(memory_, std::chrono::system_clock::now())
                                     : problem);
    }
    readiness_.set("stopping");
    if (!sender_.finishActions(drainTime)) spdlog::warn("stopping with actions unsent");
    inbox_.runUntil(Clock::now(), {});
    events_.flush(std::chrono::seconds{1});
  }

 private:
  /// Returns when the next cycle is due if nothing happens.
  Clock::time_point cycle() {
    if (!std::exchange(loaded_, true)) decider_.load();
    const Clock::time_point start = Clock::now();
    const Time now = std::chrono::system_clock::now();
    Clock::time_point due = start + ticks(settings_.interval);
    const auto dueBy = [&](std::optional<Time> time) {
      if (time) due = std::min(due, start + ticks(std::min(*time - now, settings_.interval)));
    };

    // 1. Stop assuming what was never confirmed.
    due = std::min(due, state_.pods.expire().value_or(due));

    // 2. Decide.
    const Decision decision = decider_.decide(state_, memory_, now);
    dueBy(decision.survey.expires);
    for (const optimizer::Violation& violation : decision.violations) {
      const optimizer::Job& job = decision.survey.snapshot.jobs[violation.job];
      spdlog::error("the check dropped the actions of {}/{}: {}", job.space, job.name, violation.message);
    }

    // 3. Act, then tell.
    if (!settings_.dryRun) {
      act(decision, decider_.shapes(), writes_, sender_);
      dueBy(reporter_.report(decision));
    }

    const Clock::duration took = Clock::now() - start;
    metrics_.observeCycle(decision, took);
    rested_ = Clock::now() + took;
    return due;
  }

  const Settings& settings_;
  Inbox inbox_;
  ClusterState state_;
  Memory memory_;
  Metrics metrics_;
  Readiness readiness_;
  Decider decider_;
  k8s::EventRecorder events_;
  Writes writes_;
  Sender sender_;
  Reporter reporter_;
  Watches watches_;
  bool loaded_ = false;
  Clock::time_point rested_;
};

}  // namespace

Result<> runScheduler(const k8s::Client& client, const Settings& settings, HttpServer server,
                      const std::stop_token& stop) {
  Scheduler scheduler{client, settings};
  // Its handlers use the scheduler, so it must stop first.
  HttpServer serving = std::move(server);
  scheduler.addRoutes(serving);
  const auto port = serving.listen(settings.listen);
  if (!port) return failure(port);
  spdlog::info("scheduling the pods that name {} on {}; listening on {}:{}{}", settings.schedulerName,
               client.config().server, settings.listen.host, *port,
               settings.dryRun ? "; a dry run, which writes nothing" : "");
  scheduler.run(stop);
  return {};
}

}  // namespace ebb::controller
