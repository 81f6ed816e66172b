#pragma once

#include <string>
#include <vector>

#include "optimizer/model/resources.h"

namespace ebb::bench {

/// The nodes and pods of Weng et al., "Beware of Fragmentation" (ATC 2023). A share of a GPU is a whole one.
struct Alibaba {
  std::vector<optimizer::Resources> nodes;
  std::vector<optimizer::Resources> pods;
};

/// Throws if a file cannot be read.
Alibaba readAlibaba(const std::string& folder);

/// The share of the GPUs that is allocated in the end.
struct Packing {
  double ebb = 0;
  double bestFit = 0;
};

/// By the paper's rules: the pods are shuffled, and random copies added until they ask for 130% of the GPUs.
/// They are placed in that order and never move. One that does not fit is dropped. Over ten seeds.
Packing meanPacking(const Alibaba& trace);

}  // namespace ebb::bench
