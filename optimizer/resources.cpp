#include "optimizer/resources.h"

#include <algorithm>
#include <limits>

namespace ebb::optimizer {
namespace {

void accumulate(std::int64_t& total, std::int64_t amount) {
  constexpr auto most = std::numeric_limits<std::int64_t>::max();
  if (__builtin_add_overflow(total, amount, &total)) total = amount > 0 ? most : -most;
}

Resources& accumulate(Resources& total, const Resources& amounts, std::int64_t sign) {
  accumulate(total.gpus, sign * amounts.gpus);
  accumulate(total.milliCpu, sign * amounts.milliCpu);
  accumulate(total.memory, sign * amounts.memory);
  accumulate(total.pods, sign * amounts.pods);
  if (total.other.size() < amounts.other.size()) total.other.resize(amounts.other.size());
  for (std::size_t i = 0; i < amounts.other.size(); ++i) accumulate(total.other[i], sign * amounts.other[i]);
  return total;
}

}  // namespace

Resources& Resources::operator+=(const Resources& more) { return accumulate(*this, more, 1); }

Resources& Resources::operator-=(const Resources& less) { return accumulate(*this, less, -1); }

std::optional<std::size_t> shortage(const Resources& request, const Resources& free) {
  for (std::size_t kind = 0; kind < request.kinds(); ++kind) {
    if (request[kind] > 0 && request[kind] > free[kind]) return kind;
  }
  return std::nullopt;
}

double dominantShare(const Resources& request, const Resources& total) {
  double share = 0;
  for (std::size_t kind = 0; kind < request.kinds(); ++kind) {
    if (total[kind] <= 0) continue;
    share = std::max(share, static_cast<double>(request[kind]) / static_cast<double>(total[kind]));
  }
  return share;
}

}  // namespace ebb::optimizer
