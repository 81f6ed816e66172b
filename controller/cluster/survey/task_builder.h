#pragma once

#include "controller/cluster/survey/grouping.h"
#include "controller/cluster/survey/survey_context.h"
#include "controller/cluster/survey/task_pods.h"

namespace ebb::controller {

struct BuiltTask {
  TaskPods sorted;
  /// It has a replica for each of its owner's count, and not just for each pod.
  bool slotted = false;
};

/// Adds to the job the next of its source's tasks, fixed at the replicas that it has. `ending`: one of the
/// job's pods has succeeded, or one of its indexes has failed for good.
BuiltTask addTask(const FoundJob& found, bool ending, SurveyContext& context, optimizer::Job& job,
                  JobSource& source);

/// A task that has been added wants no pods, or none that ebb may start.
bool isIdle(const TaskSource& task);

}  // namespace ebb::controller
