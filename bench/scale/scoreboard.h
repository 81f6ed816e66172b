#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "text/must.h"
#include "text/result.h"
#include "text/table.h"

namespace ebb::bench {

/// The median of what `field` picks from each sample. There must be one.
template <typename Sample, typename Field = std::identity>
double median(const std::vector<Sample>& samples, Field field = {}) {
  std::vector<double> values;
  for (const Sample& sample : samples) values.push_back(std::invoke(field, sample));
  std::ranges::sort(values);
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

/// Measures, each with its target. A miss is shown, and fails nothing: timings depend on the machine.
class Scoreboard {
 public:
  explicit Scoreboard(int runsWanted) : runs{runsWanted} {}

  /// How many runs to take the median of.
  const int runs;

  void atMost(const std::string& measure, double target, double result, std::string_view unit);
  void atLeast(const std::string& measure, double target, double result, std::string_view unit);
  /// A figure that has no target.
  void note(const std::string& measure, double result, std::string_view unit);

  std::string table() const { return text::formatTable(rows_); }

 private:
  std::vector<text::Row> rows_{{"MEASURE", "TARGET", "RESULT", ""}};
};

/// One that throws is reported as failed.
struct Part {
  std::string name;
  std::function<Result<>(Scoreboard&)> run;
};

/// The whole of a benchmark's `main`, whose arguments are [--runs N] [PART...].
int runParts(const std::vector<std::string>& arguments, int runs, const std::vector<Part>& parts);

}  // namespace ebb::bench
