#pragma once

#include "k8s/quantity.h"

namespace ebb::k8s {

/// What the kubelet sets aside for a pod: the most that its containers, sidecars and init containers need at
/// one time, unless the pod states its own total, plus overhead. A limit stands in for a missing request.
/// During a resize in place, the larger of the old and the new size counts.
ResourceList effectiveRequests(JsonView spec, JsonView status);

}  // namespace ebb::k8s
