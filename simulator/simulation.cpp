#include "simulator/simulation.h"

#include <algorithm>
#include <cmath>

#include "simulator/inference/services.h"
#include "text/numbers.h"
#include "text/strings.h"

namespace ebb::simulator {
namespace {

constexpr int mostRounds = 2'000'000;
/// Rounds in a row in which no job trains, beyond those that one restart takes.
constexpr int mostIdleRounds = 1000;

/// The virtual clock jumps from event to event. A job's epochs, reports and end are events of its own, which
/// concern no other job until the next round.
class Simulation {
 public:
  Simulation(const Trace& trace, const Settings& settings, const PolicyKind& kind)
      : trace_{trace}, settings_{settings}, outcome_{.policy = std::string{kind.name}} {
    for (const JobId id : trace.jobs.ids()) {
      programs_.add(Training{id, trace, settings});
      outcome_.jobs.add({.submitted = trace.jobs[id].submitted});
    }
    policy_ = kind.make(settings, programs_);
    if (!trace.requests.empty()) shares_ = policy_->shareWith(services_.emplace(trace, settings));
  }

  Result<Outcome> run(const Progress& progress) {
    if (const auto fitting = checkSizes(); !fitting) return failure(fitting);
    for (int rounds = 0; finished_ < trace_.jobs.size(); ++rounds) {
      const std::size_t before = finished_;
      const Seconds round = nextRound();
      if (const auto served = serveUntil(round); !served) return failure(served);
      advanceTo(round);
      admit();
      const auto assignments = policy_->decide(now_, active_);
      if (const auto valid = check(assignments); !valid) return failure(valid);
      apply(assignments);
      if (const auto moving = checkProgress(rounds); !moving) return failure(moving);
      if (progress && finished_ != before) progress(finished_);
    }
    if (!services_) return std::move(outcome_);
    if (const auto served = serveUntil(Seconds::max()); !served) return failure(served);
    auto inference = services_->outcome();
    if (!inference) return failure(inference);
    outcome_.inference = std::move(*inference);
    return std::move(outcome_);
  }

 private:
  /// Requests do not wait for a round. Training does, to get back what they take.
  Result<> serveUntil(Seconds end) {
    while (services_ && services_->nextEvent() && *services_->nextEvent() <= end) {
      const Seconds time = *services_->nextEvent();
      if (!services_->advance(time)) continue;
      if (!shares_) {
        services_->planAlone(time);
        continue;
      }
      advanceTo(time);
      std::vector<Assignment> assignments;
      for (Placement& placement : policy_->makeWay(now_, active_)) {
        assignments.push_back({std::move(placement), active_[assignments.size()].batch});
      }
      if (auto valid = check(assignments); !valid) return valid;
      apply(assignments);
    }
    return {};
  }

  Result<> checkSizes() const {
    if (!policy_->rigid()) return {};
    for (const auto& job : trace_.jobs) {
      const int gpus = settings_.cluster.withoutPool().gpus();
      const int usable = job.limits.gpusFor(job.batch);
      if (job.replicas <= std::min(gpus, usable)) continue;
      return fail("{}: job {} can never fit under {}: num_replicas is {}, and {}", job.where,
                  text::quote(job.name), outcome_.policy, job.replicas,
                  job.replicas > gpus
                      ? fmt::format("the cluster has {}", text::counted(gpus, "GPU"))
                      : fmt::format("at batch {} it can use {}", job.batch, text::counted(usable, "GPU")));
    }
    return {};
  }

  /// Rounds in which there would be no job are skipped.
  Seconds nextRound() {
    ++round_;
    if (active_.empty())
      round_ = std::max(round_, std::ceil(trace_.jobs[next_].submitted / settings_.interval));
    return round_ * settings_.interval;
  }

  void advanceTo(Seconds time) {
    for (auto& job : active_) {
      Training& program = programs_[job.id];
      const double before = program.epochsDone();
      program.runUntil(time, *policy_);
      if (program.epochsDone() > before) lastProgress_ = time;
      job.service += job.gpus() * (time - now_);
      if (job.gpus() > 0) outcome_.jobs[job.id].stints.back().to = program.finishedAt().value_or(time);
      if (!program.finishedAt()) continue;
      outcome_.jobs[job.id].finished = *program.finishedAt();
      policy_->finished(job.id);
      ++finished_;
    }
    if (active_.empty()) lastProgress_ = time;
    std::erase_if(active_, [&](const JobView& job) { return programs_[job.id].finishedAt().has_value(); });
    now_ = time;
  }

  void admit() {
    for (; next_.value < trace_.jobs.size() && trace_.jobs[next_].submitted <= now_; ++next_.value) {
      const JobSpec& spec = trace_.jobs[next_];
      active_.push_back({.id = next_, .spec = &spec, .changed = spec.submitted});
    }
  }

  /// No policy gets a result by breaking the rules.
  Result<> check(const std::vector<Assignment>& assignments) const {
    std::vector<int> used = services_ ? services_->gpusByNode()
                                      : std::vector<int>(static_cast<std::size_t>(settings_.cluster.nodes));
    for (std::size_t i = 0; i < active_.size(); ++i) {
      const JobSpec& spec = *active_[i].spec;
      const auto& [placement, batch] = assignments.at(i);
      const int largest = spec.largestBatch(settings_.tuneBatch);
      bool valid = std::ssize(placement) <= spec.limits.gpusFor(largest) &&
                   (batch == 0 || (batch >= spec.annotatedBatch(settings_.tuneBatch) && batch <= largest));
      for (const int node : placement) {
        valid = valid && ++used.at(static_cast<std::size_t>(node)) <= settings_.cluster.gpusPerNode;
      }
      if (!valid) {
        return fail("{}: at second {}, {} gave job {} GPUs or a batch that it may not have", spec.where,
                    now_.count(), outcome_.policy, text::quote(spec.name));
      }
    }
    return {};
  }

  void apply(const std::vector<Assignment>& assignments) {
    for (std::size_t i = 0; i < active_.size(); ++i) {
      JobView& job = active_[i];
      const auto& [placement, batch] = assignments[i];
      if (placement != job.placement) {
        job.placement = placement;
        job.changed = now_;
        if (job.gpus() > 0) outcome_.jobs[job.id].stints.push_back({now_, now_, job.gpus()});
        programs_[job.id].restart(now_, gpusByNode(placement));
      }
      job.batch = batch;
      programs_[job.id].setBatch(batch == 0 ? job.spec->batch : batch);
    }
  }

  Result<> checkProgress(int rounds) const {
    if (active_.empty()) return {};
    const JobSpec& oldest = *active_.front().spec;
    const Seconds idle = now_ - lastProgress_;
    if (idle > settings_.restart.of(oldest.application) + mostIdleRounds * settings_.interval) {
      return fail("{}: job {} never finishes under {}: no job has trained for {}", oldest.where,
                  text::quote(oldest.name), outcome_.policy, text::formatDuration(idle));
    }
    if (rounds >= mostRounds) {
      return fail("{}: job {} has not finished within the limit of {} rounds; use a longer --interval",
                  oldest.where, text::quote(oldest.name), mostRounds);
    }
    return {};
  }

  const Trace& trace_;
  const Settings& settings_;
  Oracle programs_;
  std::unique_ptr<Policy> policy_;
  std::optional<Services> services_;
  bool shares_ = false;
  Outcome outcome_;

  double round_ = 0;
  Seconds now_{0};
  Seconds lastProgress_{0};
  /// The first job that has not been submitted yet.
  JobId next_;
  std::vector<JobView> active_;
  std::size_t finished_ = 0;
};

}  // namespace

Result<Outcome> simulate(const Trace& trace, const Settings& settings, const PolicyKind& policy,
                         const Progress& progress) {
  if (!trace.requests.empty() && settings.cluster.inferenceNodes == 0) {
    return fail("the workload has requests to {}; say how many nodes serve them, with --inference-nodes",
                text::quote(trace.services.front().name));
  }
  if (settings.cluster.withoutPool().nodes < (policy.name == "ebb" ? 0 : 1)) {
    return fail("--inference-nodes is {}, which leaves {} none of the {} for training",
                settings.cluster.inferenceNodes, policy.name, text::counted(settings.cluster.nodes, "node"));
  }
  return Simulation{trace, settings, policy}.run(progress);
}

}  // namespace ebb::simulator
