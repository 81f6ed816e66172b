#pragma once

#include <string>
#include <string_view>

#include "text/result.h"

namespace ebb::sandbox {

/// The path of a program such as "etcd" or "helm". Looks in KUBEBUILDER_ASSETS, then in the environment that
/// scripts/setup makes (${XDG_CACHE_HOME:-~/.cache}/ebb/programs), then on PATH.
Result<std::string> findProgram(std::string_view name);

/// Fails, naming what is missing, unless every program of a default control plane is there.
Result<> findControlPlanePrograms();

}  // namespace ebb::sandbox
