#pragma once

#include <string>
#include <vector>

namespace ebb::text {

using Row = std::vector<std::string>;

/// Rows as lines of left-aligned columns, in kubectl's manner. The first row is the heading.
std::string formatTable(const std::vector<Row>& rows);

}  // namespace ebb::text
