#include "simulator/cluster/autoscaler.h"

#include <algorithm>
#include <cmath>

namespace ebb::simulator {
namespace {

constexpr double tolerance = 0.1;
constexpr Seconds scaleDownWindow{300};

}  // namespace

int Autoscaler::sync(int count, double need, Seconds now) {
  const bool close = std::abs(need / count - 1) <= tolerance;
  const int advised = close ? count : static_cast<int>(std::clamp<double>(std::ceil(need), 1, most_));
  advice_.emplace_back(now, advised);
  while (advice_.front().first <= now - scaleDownWindow) advice_.pop_front();
  if (advised >= count) return std::min(advised, std::max(2 * count, count + 4));
  return std::min(count,
                  std::ranges::max(advice_, {}, [](const auto& entry) { return entry.second; }).second);
}

}  // namespace ebb::simulator
