#pragma once

#include <stop_token>
#include <string>

#include "k8s/cluster_config.h"

namespace ebb::k8s {

/// Runs the plugin and returns what it prints. Its messages go to this process's standard error. An error is
/// worded to follow the plugin's name.
Result<std::string> outputOf(const ExecPlugin& plugin, const std::stop_token& stop);

}  // namespace ebb::k8s
