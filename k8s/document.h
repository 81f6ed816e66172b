#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "k8s/json.h"

namespace ebb::k8s {

/// One document of a YAML or JSON file, as JSON text in which each value is still on its line of the file.
struct Document {
  std::string file;
  int line = 1;  ///< Of the start of `json`.
  std::string json;

  int lineOf(const JsonPath& path) const;
  /// "FILE:LINE: PATH CAUSE"
  std::string describe(const JsonProblem& problem) const;
};

constexpr int maxYamlDepth = 200;
/// How much text the aliases of one file may stand for.
constexpr std::size_t maxAliasBytes = std::size_t{16} << 20;

/// A key repeated at the top is always an error: it is the sign of a missing "---".
enum class RepeatedKeys { lastWins, rejected };

/// Reads YAML as kubectl does: several documents, anchors, merge keys, and YAML 1.1 scalars (`yes`, `0644`).
/// Empty documents are left out. Errors read "FILE:LINE: cause".
Result<std::vector<Document>> parseYaml(std::string_view text, const std::string& file,
                                        RepeatedKeys repeatedKeys = RepeatedKeys::lastWins);

}  // namespace ebb::k8s
