#include "controller/cluster/survey/gpu_names.h"

#include <algorithm>

#include <fmt/core.h>

#include "text/numbers.h"
#include "text/strings.h"

namespace ebb::controller {
namespace {

using Words = std::vector<std::string>;

/// In lower case, and without the maker's names, which some publishers leave out.
Words wordsOf(std::string_view name) {
  Words words{""};
  for (const char c : text::lower(name)) {
    if (std::isalnum(static_cast<unsigned char>(c)) != 0) {
      words.back() += c;
    } else {
      words.emplace_back();
    }
  }
  std::erase_if(words,
                [](const std::string& word) { return word.empty() || word == "nvidia" || word == "tesla"; });
  return words;
}

/// Also as several in a row, so that "RTX4090" is in "RTX-4090".
bool hasWord(const Words& words, std::string_view word) {
  for (auto first = words.begin(); first != words.end(); ++first) {
    std::string_view rest = word;
    for (auto next = first; next != words.end() && rest.starts_with(*next); ++next)
      rest.remove_prefix(next->size());
    if (rest.empty()) return true;
  }
  return false;
}

}  // namespace

int closeness(std::string_view asked, std::string_view type) {
  if (asked == type) return std::numeric_limits<int>::max();
  const Words wanted = wordsOf(asked);
  const Words words = wordsOf(type);
  for (const std::string_view part : {"shared", "mig"}) {
    if (hasWord(words, part) && !hasWord(wanted, part)) return 0;
  }
  const bool fits =
      std::ranges::all_of(wanted, [&](const std::string& word) { return hasWord(words, word); });
  return fits ? static_cast<int>(wanted.size()) : 0;
}

GpuMemory memoryByName(std::string_view type) {
  constexpr std::int64_t gibibyte = 1024;
  const Words words = wordsOf(type);
  // A slice's size follows the card's.
  for (auto word = words.rbegin(); word != words.rend(); ++word) {
    if (!word->ends_with("gb")) continue;
    const std::int64_t size = text::parseInteger(word->substr(0, word->size() - 2)).value_or(0);
    if (size > 0 && size < 100'000) return {size * gibibyte, size * gibibyte};
  }
  // The models that GKE and AKS offer, whose labels give no size. Some come in several.
  struct Model {
    std::string_view name;
    std::int64_t least;
    std::int64_t most;
  };
  constexpr Model models[] = {{"k80", 12, 12},   {"p4", 8, 8},     {"p100", 12, 16}, {"t4", 15, 16},
                              {"v100", 16, 32},  {"l4", 22, 24},   {"a10", 22, 24},  {"a10g", 22, 24},
                              {"l40s", 44, 48},  {"a100", 40, 80}, {"h100", 80, 94}, {"h200", 140, 141},
                              {"b200", 179, 192}};
  for (const auto& [name, least, most] : models) {
    if (std::ranges::count(words, name) > 0) return {least * gibibyte, most * gibibyte};
  }
  return {};
}

std::string displayName(const optimizer::GpuType& type) {
  return type.name.empty() ? "unlabelled" : type.name;
}

std::string unknownType(std::string_view field, std::string_view asked, const optimizer::Snapshot& snapshot) {
  constexpr std::size_t mostNames = 16;
  std::vector<std::string> names;
  for (const optimizer::GpuType& type : snapshot.gpuTypes) {
    if (closeness(asked, type.name) > 0) return "";
    if (!type.name.empty() && names.size() < mostNames) names.push_back(type.name);
  }
  return fmt::format("{} names {}, a type of GPU that no node has; {}", field, text::quote(asked),
                     names.empty() ? "no node has a label that tells its type"
                                   : "the cluster has " + text::join(names, ", "));
}

}  // namespace ebb::controller
