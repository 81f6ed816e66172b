#pragma once

#include <string>
#include <string_view>

#include "controller/cluster/survey/survey.h"

// What the name of a type of GPU says. Every publisher spells it in its own way.
namespace ebb::controller {

/// How closely a user's name fits a type's: 0 if it does not, and otherwise more the more it says. "A100"
/// fits "NVIDIA-A100-SXM4-80GB" and "nvidia-tesla-a100", and "A10" fits neither. A shared or sliced GPU is
/// meant only by a name that says so.
int closeness(std::string_view asked, std::string_view type);

/// By the size in its name, or else by its model.
GpuMemory memoryByName(std::string_view type);

/// For people: a type without a name is "unlabelled".
std::string displayName(const optimizer::GpuType& type);

/// Empty if some node has it. Otherwise says so of the `field` that names it, with the types that exist.
std::string unknownType(std::string_view field, std::string_view asked, const optimizer::Snapshot& snapshot);

}  // namespace ebb::controller
