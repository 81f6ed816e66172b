#pragma once

#include "k8s/dra/cel_syntax.h"
#include "k8s/dra/objects.h"

namespace ebb::k8s::cel {

/// For one device. An operation costs 1, and so do 16 bytes of a string.
constexpr int highestCost = 10'000;

/// Whether a selector takes a device of `driver`. As in Kubernetes, a missing attribute is an error, unless
/// the other side of `&&` or `||` settles the answer.
Result<bool> selects(const Expression& selector, std::string_view driver, const SliceDevice& device);

}  // namespace ebb::k8s::cel
