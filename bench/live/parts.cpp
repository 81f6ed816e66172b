#include "bench/live/parts.h"

#include "sandbox/programs.h"

namespace ebb::bench {

int runLiveParts(const std::vector<std::string>& arguments, int runs, const std::vector<Part>& parts) {
  if (const auto found = sandbox::findControlPlanePrograms(); !found) {
    fmt::print("Skipped: {}\n", found.error().message);
    return 0;
  }
  return runParts(arguments, runs, parts);
}

}  // namespace ebb::bench
