#pragma once

#include "cli/command.h"

namespace ebb::cli {

/// The file of each `ebb fit` subcommand defines one of these at namespace scope.
struct FitSubcommand {
  FitSubcommand(int position, void (*define)(Command& fit));
};

}  // namespace ebb::cli
