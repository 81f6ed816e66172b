#include "simulator/training.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ebb::simulator {
namespace {

/// As often as the Python reporter sends by default.
constexpr Seconds reportInterval{5};

/// The finaliser of SplitMix64 (Steele et al., OOPSLA 2014), which is the same on every platform.
std::uint64_t scramble(std::uint64_t bits) {
  bits += 0x9E3779B97F4A7C15;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31);
}

}  // namespace

Training::Training(JobId id, const Trace& trace, const Settings& settings)
    : id_{id}, spec_{&trace.jobs[id]}, profile_{&trace.profileOf(id)}, settings_{&settings} {}

void Training::restart(Seconds now, std::vector<int> gpusByNode) {
  gpusByNode_ = std::move(gpusByNode);
  gpus_ = std::accumulate(gpusByNode_.begin(), gpusByNode_.end(), 0);
  batch_ = {};
  clock_ = now + settings_->restart.of(spec_->application);
  nextReport_ = clock_ + reportInterval;
}

void Training::setBatch(int batch) {
  if (gpus_ == 0) return;
  const Batch split = spec_->limits.split(batch, gpus_);
  if (split == batch_) return;
  batch_ = split;
  pass_ = profile_->pass(gpusByNode_, batch_.local);
}

void Training::runUntil(Seconds end, Policy& listener) {
  const Seconds step = pass_.step(batch_.passes);
  while (gpus_ > 0 && !finishedAt_ && clock_ < end) {
    const double gain = profile_->gain(epoch_, batch_.global);
    const Seconds epochEnd = clock_ + step * ((profile_->progressAt(epoch_ + 1) - progress_) / gain);
    const Seconds next = std::min({end, epochEnd, nextReport_});
    const double steps = (next - clock_) / step;
    steps_ += steps;
    progress_ += steps * gain;
    clock_ = next;
    if (next == epochEnd) progress_ = profile_->progressAt(++epoch_);
    if (epoch_ == spec_->limits.epochs) {
      finishedAt_ = clock_;
    } else if (next == nextReport_) {
      listener.reported(id_, report());
      nextReport_ += std::max(reportInterval, step);
    }
  }
}

double Training::epochsDone() const {
  if (finishedAt_) return epoch_;
  const double start = profile_->progressAt(epoch_);
  return epoch_ + (progress_ - start) / (profile_->progressAt(epoch_ + 1) - start);
}

double Training::speedError(int gpus, int nodes) const {
  std::uint64_t bits = scramble(settings_->seed);
  for (const int part : {static_cast<int>(id_.value), gpus, nodes}) {
    bits = scramble(bits ^ static_cast<std::uint64_t>(part));
  }
  const double uniform = std::ldexp(static_cast<double>(bits >> 11), -53);
  return 1 + settings_->estimationError * (2 * uniform - 1);
}

optimizer::Report Training::report() const {
  const Limits& limits = spec_->limits;
  const int nodes = static_cast<int>(gpusByNode_.size());
  const double error = speedError(gpus_, nodes);
  const Epoch epoch = profile_->epoch(epoch_, batch_.global);
  return {.time = optimizer::Time{clock_},
          .size = {.workers = gpus_, .nodes = nodes},
          .batch = batch_,
          .step = std::floor(steps_),
          .epoch = epochsDone(),
          .stepTime = pass_.step(batch_.passes) / error,
          .syncTime = Seconds{pass_.syncSeconds / error},
          .datasetSize = std::round(profile_->progressAt(limits.epochs) / limits.epochs * limits.baseBatch),
          .gradSqr = epoch.gradSqr,
          .gradVar = epoch.gradVar * limits.baseBatch / spec_->annotatedBatch(settings_->tuneBatch)};
}

}  // namespace ebb::simulator
