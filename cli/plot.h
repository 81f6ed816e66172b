#pragma once

#include <functional>
#include <string>
#include <vector>

namespace ebb::cli {

/// Measurements and a curve, for a terminal.
struct Plot {
  struct Point {
    double x = 0;
    double y = 0;
  };

  std::string xName;
  std::string yName;
  /// At least one.
  std::vector<Point> measured;
  std::function<double(double)> curve;
  /// The curve is drawn from the first measurement to here, or to the last if that is further.
  double lastX = 0;

  /// Lines of ASCII, under 80 columns wide if the names are short.
  std::string draw() const;
};

/// To four significant digits, with no exponent at ordinary magnitudes.
std::string formatFigure(double value);

}  // namespace ebb::cli
