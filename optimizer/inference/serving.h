#pragma once

#include "optimizer/round.h"

namespace ebb::optimizer {

/// Seats the wanted replicas of an inference job. Each takes, in order: a free GPU on a protected node, a
/// node without training, any GPU that disturbs nobody, and last the preemptible training whose loss costs
/// least. Its node is then protected. These seats are final.
void seatInference(Round& round, JobId job);

}  // namespace ebb::optimizer
