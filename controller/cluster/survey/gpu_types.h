#pragma once

#include "controller/cluster/survey/survey.h"

namespace ebb::controller {

/// Gives the survey its types of GPU, and each of its nodes one of them.
void addGpuTypes(const SurveyInput& input, Survey& survey);

}  // namespace ebb::controller
