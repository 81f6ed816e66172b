#pragma once

#include "controller/cluster/survey/survey.h"

namespace ebb::controller {

/// Gives each team its `guaranteedByType`, once the nodes have their resources. A name that fits several
/// types is shared among them by how many GPUs each has.
void addGuaranteesByType(Survey& survey);

}  // namespace ebb::controller
