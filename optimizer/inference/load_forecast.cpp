#include "optimizer/inference/load_forecast.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace ebb::optimizer {
namespace {

/// A trend shows only over several scrapes.
constexpr double windowsSmoothed = 6;
/// Keeps the sum finite, whatever is exported.
constexpr double mostLoad = 1e12;

}  // namespace

Seconds LoadForecast::smoothing() const { return windowsSmoothed * rules_->loadWindow; }

bool LoadForecast::known(Time now) const { return sampled_ && now < *sampled_ + 2 * rules_->staleAfter; }

void LoadForecast::record(std::span<const Lifecycle* const> replicas, double targetLoad, Time now) {
  const auto serves = [](const Lifecycle* replica) { return replica != nullptr && replica->ready(); };
  const auto sharers = static_cast<int>(std::ranges::count_if(replicas, serves));
  if (std::exchange(sharers_, sharers) != sharers) sharedSince_ = now;
  if (sharers == 0 && !replicas.empty()) return;

  double total = 0;
  Time oldest = now;
  for (const Lifecycle* replica : replicas) {
    if (!serves(replica)) continue;
    const std::optional<Activity> activity = replica->activity(now);
    // A share of time never reaches a target above 1, however much is asked of the replica.
    if (!activity || !activity->load || (activity->loadIsShare && targetLoad > 1)) return;
    total += std::min(*activity->load, mostLoad);
    oldest = std::min(oldest, activity->at);
  }
  // Measurements from before a replica came or went add up to too much or too little.
  if (oldest >= sharedSince_ || !known(now) || now >= *sampled_ + rules_->staleAfter) take(total, now);
}

void LoadForecast::take(double load, Time now) {
  if (!known(now)) smooth_ = smoother_ = load;
  // The exact step of both filters, for a load that has been the same since the last sample.
  const double steps = std::max((now - sampled_.value_or(now)) / smoothing(), 0.0);
  const double kept = std::exp(-steps);
  smoother_ = load + (smoother_ - load + (smooth_ - load) * steps) * kept;
  smooth_ = load + (smooth_ - load) * kept;
  sampled_ = now;
  pattern_.record(load, now);
}

double LoadForecast::peakWithin(Seconds ahead, Time now) const {
  const double byTrend = smooth_ + (smooth_ - smoother_) * (1 + ahead / smoothing());
  return std::max(byTrend, pattern_.peakWithin(smooth_, ahead, now));
}

}  // namespace ebb::optimizer
