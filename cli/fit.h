#pragma once

#include "cli/command.h"

namespace ebb::cli {

/// The file of each `ebb fit` subcommand defines one of these at namespace scope.
struct FitSubcommand {
  FitSubcommand(int position, void (*define)(Command& fit));
};

/// Prints a remark on standard error.
void remark(const std::string& message);

}  // namespace ebb::cli
