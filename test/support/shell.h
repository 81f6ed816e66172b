#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ebb::test {

struct Outcome {
  int exitCode = 0;
  std::string out;
  std::string err;
};

/// Runs a program to its end, with `input` on standard input.
Outcome run(const std::vector<std::string>& command, std::string_view input = "");

/// Runs this build's `ebb`.
Outcome runEbb(std::vector<std::string> arguments, std::string_view input = "");

}  // namespace ebb::test
