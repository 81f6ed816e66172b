#include "simulator/cluster/traffic.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "simulator/trace/demand.h"

namespace ebb::simulator {

Traffic::Traffic(const ServiceSpec& spec, const Settings& settings, std::size_t index, Seconds start)
    : rates_{&spec.rates},
      declared_{declaredReplicas(settings.replicasAtPeak)},
      interval_{settings.scrapeInterval},
      start_{start} {
  std::seed_seq seeds{settings.seed, std::uint64_t{index}};
  random_.seed(seeds);
  for (const auto& [time, rate] : spec.rates) pace_ = std::max(pace_, rate / settings.replicasAtPeak);
}

double Traffic::rateAt(Seconds time) {
  const auto& rates = *rates_;
  while (next_ < rates.size() && rates[next_].first <= time) ++next_;
  if (next_ == 0 || next_ == rates.size()) return 0;
  const auto [from, first] = rates[next_ - 1];
  const auto [to, second] = rates[next_];
  return std::lerp(first, second, (time - from) / (to - from));
}

void Traffic::passUntil(Seconds now, int ready, std::vector<DemandMinute>& minutes) {
  while (start_ + Seconds{secondsPassed_ + 1} <= now) {
    const double rate = rateAt(start_ + Seconds{secondsPassed_++} + Seconds{0.5});
    const auto came = static_cast<double>(rate > 0 ? std::poisson_distribution<long>{rate}(random_) : 0);
    const double served = std::min(waiting_ + came, ready * pace_);
    waiting_ = waiting_ + came - served;
    served_ += served;
    for (Tally* tally : {&minute_, &scrape_})
      *tally = {tally->seconds + 1, tally->came + came, tally->served + served,
                tally->capacity + ready * pace_};
    if (secondsPassed_ % 60 != 0) continue;

    const Tally tally = std::exchange(minute_, {});
    minutes.resize(std::max(minutes.size(), secondsPassed_ / 60));
    DemandMinute& minute = minutes[secondsPassed_ / 60 - 1];
    minute.requests += tally.came;
    minute.overload += std::max(tally.came - tally.capacity, 0.0);
    minute.crowded += tally.came > tally.capacity ? tally.came : 0;
    minute.spareGpus += std::max(declared_ - std::ceil(tally.came / (tally.seconds * pace_)), 0.0);
  }
}

Traffic::Scrape Traffic::scrape(Seconds now, int ready) {
  const Tally tally = std::exchange(scrape_, {});
  return {.replica = {.at = optimizer::Time{now},
                      .requests = served_,
                      .load = tally.capacity > 0 ? tally.served / tally.capacity : 0,
                      // A request that is being served does not wait.
                      .queue = std::floor(waiting_) / std::max(ready, 1),
                      .interval = interval_,
                      .loadIsShare = true},
          .offered = tally.seconds > 0 ? tally.came / (tally.seconds * pace_) : 0};
}

}  // namespace ebb::simulator
