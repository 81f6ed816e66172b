#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ebb::k8s {

std::string encodeBase64(std::string_view bytes);

/// White space is skipped, and padding is optional.
std::optional<std::string> decodeBase64(std::string_view text);

}  // namespace ebb::k8s
