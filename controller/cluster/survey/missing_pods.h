#pragma once

#include "controller/cluster/survey/survey_context.h"

namespace ebb::controller {

/// Room is held for the pods that an owner should be making, but not for ever. For a task that has a replica
/// for each of its owner's count.
void holdRoomForMissingPods(const JobSource& source, const TaskSource& from, SurveyContext& context,
                            optimizer::Job& job, optimizer::Task& task);

}  // namespace ebb::controller
