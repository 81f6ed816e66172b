#include "simulator/cluster/jobs.h"

#include <algorithm>

#include "text/strings.h"

namespace ebb::simulator {
namespace {

/// Pods that are bound within this time of each other join the job together.
constexpr Seconds together{1};

}  // namespace

Jobs::Jobs(const Trace& trace, const Settings& settings) : trace_{trace}, settings_{settings} {
  for (const JobId id : trace.jobs.ids()) {
    programs_.add(Training{id, trace, settings});
    outcomes_.add({.submitted = trace.jobs[id].submitted});
  }
}

std::optional<Seconds> Jobs::nextSubmission() const {
  return next_.value < trace_.jobs.size() ? std::optional{trace_.jobs[next_].submitted} : std::nullopt;
}

std::optional<Seconds> Jobs::nextEvent() const {
  Seconds next = nextSubmission().value_or(Seconds::max());
  for (const JobView& job : active_)
    next = std::min({next, programs_[job.id].nextEvent(), job.leaving.empty() ? next : job.goneAt});
  return next == Seconds::max() ? std::nullopt : std::optional{next};
}

bool Jobs::takeEvents(Seconds time, Policy& listener) {
  bool seen = nextSubmission().value_or(Seconds::max()) <= time;
  for (JobView& job : active_) {
    if (programs_[job.id].nextEvent() <= time) run(job, time, listener);
    seen = seen || programs_[job.id].finishedAt() || (!job.leaving.empty() && job.goneAt <= time);
  }
  return seen;
}

void Jobs::run(JobView& job, Seconds time, Policy& listener) {
  Training& program = programs_[job.id];
  const double before = program.epochsDone();
  program.runUntil(time, listener);
  if (program.epochsDone() > before) lastProgress_ = time;
}

void Jobs::runUntil(Seconds time, Policy& listener) {
  for (JobView& job : active_) {
    run(job, time, listener);
    job.service += job.gpus() * (time - now_);
    if (job.goneAt <= time) job.leaving.clear();
    const std::optional<Seconds> end = programs_[job.id].finishedAt();
    if (job.gpus() > 0) outcomes_[job.id].stints.back().to = end.value_or(time);
    if (!end) continue;
    outcomes_[job.id].finished = *end;
    listener.finished(job.id, *end);
    ++finished_;
  }
  if (active_.empty()) lastProgress_ = time;
  std::erase_if(active_, [&](const JobView& job) { return programs_[job.id].finishedAt().has_value(); });
  now_ = time;
}

void Jobs::admit(Seconds time) {
  for (; nextSubmission().value_or(Seconds::max()) <= time; ++next_.value) {
    const JobSpec& spec = trace_.jobs[next_];
    active_.push_back({.id = next_, .spec = &spec, .changed = spec.submitted});
  }
}

tl::expected<void, const JobSpec*> Jobs::apply(const std::vector<Assignment>& assignments,
                                               std::vector<int> used) {
  for (std::size_t i = 0; i < active_.size(); ++i) {
    if (!allows(active_[i], assignments.at(i), used)) return tl::unexpected{active_[i].spec};
  }
  for (std::size_t i = 0; i < active_.size(); ++i) {
    JobView& job = active_[i];
    if (assignments[i].placement != job.placement) place(job, assignments[i].placement);
    job.batch = assignments[i].batch;
    programs_[job.id].setBatch(job.batch == 0 ? job.spec->batch : job.batch);
  }
  return {};
}

bool Jobs::allows(const JobView& job, const Assignment& assignment, std::vector<int>& used) const {
  const auto& [placement, batch] = assignment;
  const auto fit = [&](const Placement& pods) {
    return std::ranges::all_of(pods, [&](int node) {
      return ++used.at(static_cast<std::size_t>(node)) <= settings_.cluster.machine(node).gpus;
    });
  };
  const int largest = job.spec->largestBatch(settings_.tuneBatch);
  if (std::ssize(placement) > job.spec->limits.gpusFor(largest)) return false;
  if (batch != 0 && (batch < job.spec->annotatedBatch(settings_.tuneBatch) || batch > largest)) return false;
  if (placement != job.placement && !placement.empty() &&
      !job.spec->canRunOn(placement, settings_.cluster.gpusPerNode))
    return false;
  if (settings_.execution == Execution::instant) return fit(placement);
  // No pod changes its node, and one that is removed is still there.
  const auto [old, assigned] = std::ranges::mismatch(job.placement, placement);
  const bool grows = old == job.placement.end();
  return (grows || assigned == placement.end()) && fit(grows ? placement : job.placement) && fit(job.leaving);
}

void Jobs::place(JobView& job, const Placement& placement) {
  JobOutcome& outcome = outcomes_[job.id];
  const bool instant = settings_.execution == Execution::instant;
  const int gpus = static_cast<int>(placement.size());
  if (const int removed = job.gpus() - gpus; removed > 0 && !instant) {
    job.leaving.insert(job.leaving.end(), job.placement.end() - removed, job.placement.end());
    job.goneAt = now_ + settings_.termination;
    outcome.terminating += removed * settings_.termination;
  }
  if (!instant && gpus > job.gpus() && job.gpus() > 0 && now_ - job.changed < together) {
    outcome.stints.back().gpus = gpus;
  } else if (gpus > 0) {
    outcome.stints.push_back({now_, now_, gpus});
  }
  if (gpus > 0 && !settings_.cluster.types.empty()) {
    std::vector<std::string> names;
    for (const GpuTypeId type : settings_.cluster.typesOf(placement))
      names.push_back(settings_.cluster.types[type.value]);
    outcome.stints.back().gpuType = text::join(names, "+");
  }
  job.placement = placement;
  job.changed = now_;
  // Those that stay cannot meet again while others are still leaving.
  programs_[job.id].restart(std::max(now_, job.goneAt), placement);
}

}  // namespace ebb::simulator
