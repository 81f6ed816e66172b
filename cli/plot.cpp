#include "cli/plot.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

namespace ebb::cli {
namespace {

constexpr int width = 64;
constexpr int height = 15;

struct Axis {
  double low = 0;
  double high = 0;
  int cells = 0;

  double valueAt(int cell) const { return low + (high - low) * cell / (cells - 1); }
  int cellOf(double value) const {
    return high > low ? static_cast<int>(std::lround((value - low) / (high - low) * (cells - 1))) : 0;
  }
};

}  // namespace

std::string formatFigure(double value) {
  return value >= 1e4 && value < 1e9 ? fmt::format("{:.0f}", value) : fmt::format("{:.4g}", value);
}

std::string Plot::draw() const {
  const auto [left, right] = std::ranges::minmax(measured, {}, &Point::x);
  const auto [lowest, highest] = std::ranges::minmax(measured, {}, &Point::y);
  const Axis xs{left.x, std::max(right.x, lastX), width};
  Axis ys{lowest.y, highest.y, height};
  // A curve that shoots off at one end must not flatten the measurements.
  const double ceiling = 3 * highest.y;
  std::vector<double> values;
  for (int column = 0; column < width; ++column) {
    values.push_back(curve(xs.valueAt(column)));
    if (!(values.back() <= ceiling)) continue;
    ys.low = std::min(ys.low, values.back());
    ys.high = std::max(ys.high, values.back());
  }

  std::vector<std::string> rows(height, std::string(width, ' '));
  for (int column = 0; column < width; ++column) {
    if (values[column] <= ceiling) rows[ys.cellOf(values[column])][column] = '.';
  }
  for (const Point& point : measured) rows[ys.cellOf(point.y)][xs.cellOf(point.x)] = 'o';

  std::string text = fmt::format("{}  (o measured, . fitted)\n", yName);
  for (int row = height - 1; row >= 0; --row) {
    rows[row].erase(rows[row].find_last_not_of(' ') + 1);
    const bool labelled = row % (height / 2) == 0;
    text += fmt::format("{:>9} |{}\n", labelled ? formatFigure(ys.valueAt(row)) : "", rows[row]);
  }
  text += fmt::format("{:>9} +{}\n", "", std::string(width, '-'));
  return text + fmt::format("{:>9}  {:<12}{:^{}}{:>12}\n", "", formatFigure(xs.low), xName, width - 24,
                            formatFigure(xs.high));
}

}  // namespace ebb::cli
