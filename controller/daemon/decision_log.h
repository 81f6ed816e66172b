#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>

#include "controller/decide/decision.h"

namespace ebb::controller {

/// Logs one line for a job when it is first seen, and one each time that its size changes or it starts or
/// stops waiting. A cluster at rest logs nothing. For the cycle's thread.
class DecisionLog {
 public:
  void record(const Decision& decision);

 private:
  struct Told {
    int workers = 0;
    int ps = 0;
    bool waiting = false;
    std::uint64_t cycle = 0;
    optimizer::GpuTypeId type;
  };

  /// By job's key.
  std::unordered_map<std::string, Told> told_;
  std::uint64_t cycle_ = 0;
};

}  // namespace ebb::controller
