#include "controller/decide/speedups.h"

#include <algorithm>
#include <bit>

#include "optimizer/model/layout.h"
#include "optimizer/model/sizes.h"

namespace ebb::controller {

using namespace optimizer;

Speedups::Speedups(const Snapshot& snapshot, JobId job, std::optional<GpuTypeId> type)
    : job_{snapshot.jobs[job]},
      now_{currentSize(snapshot, job_)},
      type_{type.value_or(now_.workers > 0 ? now_.type : smallestSize(job_).type)} {
  const std::int64_t each = snapshot.shapes[job_.tasks.front().shape].request.gpus;
  for (const Node& node : snapshot.nodes) {
    if (each == 0 || node.gpuType == type_ || (now_.workers == 0 && job_.forecast.byType.empty()))
      workersPerNode_ = std::max(workersPerNode_, workersPerNode(each, node.allocatable.gpus));
  }
}

Size Speedups::sizeWith(int workers) const {
  const bool stays = type_ == now_.type;
  if (stays && workers == now_.workers) return now_;
  const int fewest = fewestNodes(workers, workersPerNode_);
  return {workers, now_.workers > 0 ? now_.ps : smallestSize(job_).ps,
          std::max(fewest, stays && workers > now_.workers ? now_.nodes : 1), type_};
}

double Speedups::baseSpeed() const { return job_.forecast.at(smallestSize(job_, type_)).speed(); }

double Speedups::at(Size size) const { return job_.forecast.at(size).speed() / baseSpeed(); }

std::map<int, double> Speedups::curve() const {
  constexpr int mostInARow = 16;
  const int first = smallestSize(job_).workers;
  const int now = std::max(now_.workers, first);
  const int last = std::max(job_.tasks.front().max, now + 1);
  std::map<int, double> curve;
  for (int workers = first; workers <= last; ++workers) {
    const bool matters = workers == first || workers == last || workers == now || workers == now + 1;
    if (matters || last - first <= mostInARow || std::has_single_bit(static_cast<unsigned>(workers)))
      curve[workers] = at(workers);
  }
  return curve;
}

}  // namespace ebb::controller
