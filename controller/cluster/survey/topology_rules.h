#pragma once

#include "controller/cluster/survey/survey.h"

namespace ebb::controller {

/// Gives the snapshot the levels that the settings list or a job asks for, and each job its own. A job whose
/// demand cannot be met is blocked.
void addTopologyRules(const Settings& settings, Survey& survey);

}  // namespace ebb::controller
