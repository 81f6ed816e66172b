#pragma once

#include <string>
#include <string_view>

#include "optimizer/inference/saved_demand.h"

// The JSON in an owner's `ebb.dev/demand`. Times are whole seconds.
namespace ebb::controller {

/// Empty if there is nothing to store.
std::string formatDemand(const optimizer::SavedDemand& saved);

/// Text that is damaged, or of another version, reads as nothing: all of it can be learned again.
optimizer::SavedDemand parseDemand(std::string_view text);

}  // namespace ebb::controller
