#pragma once

#include <string>
#include <string_view>

#include "text/result.h"

namespace ebb::text {

/// The bytes in the first character of `text`, or 0 if it is not valid UTF-8.
std::size_t utf8Length(std::string_view text);

/// Turns a saved file into UTF-8 with "\n" line ends. Reads UTF-8 and UTF-16, with or without a byte order
/// mark, and takes anything else as Windows-1252. Fails on binary data.
Result<std::string> decode(std::string bytes);

}  // namespace ebb::text
