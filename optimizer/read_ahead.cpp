#include "optimizer/read_ahead.h"

#include "optimizer/prefetch.h"

namespace ebb::optimizer {

void readAhead(const Round& round, const Seating& seating, JobId id, int depth, Reach reach) {
  const Job& job = round.snapshot.jobs[id];
  round.seating.readAhead(id, depth);
  if (&seating != &round.seating) seating.readAhead(id, depth);
  if (reach == Reach::seats) return;
  if (depth == 0) {
    prefetch(&job, 1);
    prefetch(&round.standings[id], 1);
  } else if (depth == 1) {
    prefetch(job.forecast.curve.get(), 1);
    prefetch(job.tasks.data(), job.tasks.size());
  } else {
    for (const Task& task : job.tasks) prefetch(task.replicas.data(), task.replicas.size());
  }
}

}  // namespace ebb::optimizer
