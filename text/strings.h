#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ebb::text {

/// Without leading and trailing white space, no-break spaces included.
std::string_view trim(std::string_view text);

/// The trimmed parts between separators. Empty parts are kept.
std::vector<std::string_view> split(std::string_view text, char separator);

std::string join(const std::vector<std::string>& parts, std::string_view separator);

/// ASCII letters in lower case.
std::string lower(std::string_view text);

/// With a space for each line break, tab or other byte below 0x20.
std::string oneLine(std::string text);

/// Users' text for a message: in double quotes, on one line, valid UTF-8, and cut short when long.
std::string quote(std::string_view text);

/// `count` and the noun, with an "s" unless there is one: "2 GPUs".
std::string counted(long long count, std::string_view noun);

/// The candidate that `word` is most likely a typing slip for, or an empty view.
std::string_view closest(std::string_view word, const std::vector<std::string_view>& candidates);

}  // namespace ebb::text
