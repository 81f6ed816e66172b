#include "simulator/output/report.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "simulator/output/tables.h"
#include "text/numbers.h"
#include "text/printable.h"
#include "text/strings.h"

namespace ebb::simulator {
namespace {

constexpr std::string_view head = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width,initial-scale=1">
<title>ebb simulate</title><style>
:root{color-scheme:light dark}
body{font:15px/1.5 system-ui,sans-serif;max-width:960px;margin:2em auto;padding:0 1em}
h2{margin:1.6em 0 .2em}h3{margin:1em 0 0}p{margin:.3em 0}
.table{overflow-x:auto}table{border-collapse:collapse;width:100%;font-variant-numeric:tabular-nums}
th,td{padding:.3em .6em;text-align:right;border-bottom:1px solid #8884;white-space:nowrap}
th{font-size:12px}th:first-child,td:first-child{text-align:left}
svg{width:100%;display:block}text{font-size:12px;fill:currentColor}line{stroke:#8884}
polyline{fill:none;stroke-width:2}.key span{display:inline-block;margin-right:1.2em;overflow-wrap:anywhere}
.key i{display:inline-block;width:.8em;height:.8em;margin-right:.35em}
</style></head><body><h1>ebb simulate</h1>
)";

/// Okabe and Ito's colours, which colour-blind readers can tell apart.
constexpr std::string_view colours[] = {"#0072b2", "#e69f00", "#009e73", "#d55e00",
                                        "#cc79a7", "#56b4e9", "#f0e442", "#999999"};
constexpr std::size_t mostSeries = std::size(colours);
/// Points along a chart, whatever the size of the trace.
constexpr std::size_t resolution = 440;

std::string escape(std::string_view text) {
  std::string escaped;
  for (const char c : text::printable(text)) {
    const bool special = std::string_view{"<>&\"'"}.find(c) != std::string_view::npos;
    escaped += special ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
  }
  return escaped;
}

std::string legend(const std::vector<std::string>& names) {
  std::string html = "<p class=key>";
  for (std::size_t i = 0; i < names.size(); ++i) {
    html += fmt::format("<span><i style=\"background:{}\"></i>{}</span>", colours[i % mostSeries],
                        escape(names[i]));
  }
  return html + "</p>\n";
}

/// An SVG picture whose coordinates run from 0 to 1, from the bottom left.
class Chart {
 public:
  Chart(int height, std::string_view label)
      : height_{height},
        svg_{fmt::format(R"(<svg viewBox="0 0 960 {}" role="img" aria-label="{}">)", height + top + bottom,
                         escape(label))} {}

  void markX(double at, std::string_view label) {
    svg_ += fmt::format(R"(<line x1="{0:.1f}" x2="{0:.1f}" y1="{1}" y2="{2}"/>)"
                        R"(<text x="{0:.1f}" y="{3}" text-anchor="middle">{4}</text>)",
                        x(at), y(1), y(0), y(0) + 18, label);
  }
  void markY(double at, std::string_view label) {
    svg_ += fmt::format(R"(<line x1="{1}" x2="{2}" y1="{0:.1f}" y2="{0:.1f}"/>)"
                        R"(<text x="{3}" y="{0:.1f}" dy="4" text-anchor="end">{4}</text>)",
                        y(at), x(0), x(1), x(0) - 6, label);
  }
  void addPoint(double atX, double atY) { points_ += fmt::format("{:.1f},{:.1f} ", x(atX), y(atY)); }
  /// Draws the points added since the last call, as a line or as a filled shape.
  void draw(bool filled, std::size_t series, std::string_view name) {
    svg_ += fmt::format(R"(<{0} {1}="{2}" points="{3}"><title>{4}</title></{0}>)",
                        filled ? "polygon" : "polyline", filled ? "fill" : "stroke",
                        colours[series % mostSeries], points_, escape(name));
    points_.clear();
  }
  std::string finish() const { return svg_ + "</svg>\n"; }

 private:
  static constexpr int top = 10;
  static constexpr int bottom = 26;
  static double x(double at) { return 50 + 880 * at; }
  double y(double at) const { return top + height_ * (1 - at); }

  int height_;
  std::string svg_;
  std::string points_;
};

struct Tick {
  double seconds;
  std::string_view label;
};
constexpr Tick roundTimes[] = {{1, "1s"},        {10, "10s"},      {60, "1m"},     {180, "3m"},
                               {600, "10m"},     {1800, "30m"},    {3600, "1h"},   {10800, "3h"},
                               {36000, "10h"},   {86400, "1d"},    {259200, "3d"}, {864000, "10d"},
                               {2592000, "30d"}, {8640000, "100d"}};

std::string table(const std::vector<text::Row>& rows) {
  if (rows.empty()) return "";
  std::string html = "<div class=table><table>";
  std::string_view tag = "th";
  for (const auto& row : rows) {
    html += "<tr>";
    for (const auto& cell : row) html += fmt::format("<{0}>{1}</{0}>", tag, escape(cell));
    html += "</tr>\n";
    tag = "td";
  }
  return html + "</table></div>\n";
}

std::string distribution(std::span<const Outcome> outcomes) {
  const auto logOf = [](Seconds time) { return std::log(std::max(time.count(), 1.0)); };
  double low = std::numeric_limits<double>::infinity();
  double high = 0;
  for (const auto& outcome : outcomes) {
    const auto times = outcome.completionTimes();
    low = std::min(low, logOf(times.front()) - 0.6);
    high = std::max(high, logOf(times.back()) + 0.6);
  }
  const auto position = [&](Seconds time) { return (logOf(time) - low) / (high - low); };

  Chart chart{300, "The share of jobs that finish within each time"};
  for (const auto& [seconds, label] : roundTimes) {
    if (const double at = position(Seconds{seconds}); at >= 0 && at <= 1) chart.markX(at, label);
  }
  for (int percent = 0; percent <= 100; percent += 25)
    chart.markY(percent / 100.0, fmt::format("{}%", percent));
  std::vector<std::string> names;
  for (const auto& outcome : outcomes) {
    const auto times = outcome.completionTimes();
    const std::size_t steps = std::min(times.size(), resolution);
    for (std::size_t step = 1; step <= steps; ++step) {
      const double at = position(times[step * times.size() / steps - 1]);
      for (const auto level : {step - 1, step}) {
        chart.addPoint(at, static_cast<double>(level) / static_cast<double>(steps));
      }
    }
    chart.draw(false, names.size(), outcome.policy);
    names.push_back(outcome.policy);
  }
  return "<h2>Completion times</h2><p>The share of jobs that finish within a time of their submission, on a "
         "logarithmic scale. Further left is better.</p>\n" +
         legend(names) + chart.finish();
}

std::string groupOf(const JobSpec& job) {
  if (!job.team.empty()) return job.team;
  return job.rigid() ? "rigid jobs" : job.application;
}

/// Teams, or else applications, by name. Those beyond the last colour share it.
std::vector<std::string> seriesOf(const Trace& trace) {
  std::set<std::string> groups;
  for (const JobSpec& job : trace.jobs) groups.insert(groupOf(job));
  std::vector<std::string> names{groups.begin(), groups.end()};
  if (names.size() > mostSeries) {
    names.resize(mostSeries - 1);
    names.emplace_back("the rest");
  }
  return names;
}

/// For each series, the mean GPUs held in each slice of time.
std::vector<std::vector<double>> heldGpus(const Trace& trace, const Outcome& outcome,
                                          const std::vector<std::string>& series, Seconds start,
                                          Seconds span) {
  std::vector held(series.size(), std::vector<double>(resolution));
  for (const JobId id : trace.jobs.ids()) {
    const auto named = std::find(series.begin(), series.end() - 1, groupOf(trace.jobs[id]));
    auto& slices = held[static_cast<std::size_t>(named - series.begin())];
    for (const auto& stint : outcome.jobs[id].stints) {
      const double from = (stint.from - start) / span * resolution;
      const double to = std::min<double>((stint.to - start) / span * resolution, resolution);
      for (double slice = std::floor(from); slice < to; ++slice) {
        slices[static_cast<std::size_t>(slice)] +=
            stint.gpus * (std::min(to, slice + 1) - std::max(from, slice));
      }
    }
  }
  return held;
}

std::string allocation(const Trace& trace, const Cluster& cluster, std::span<const Outcome> outcomes) {
  const auto series = seriesOf(trace);
  const Seconds start = trace.jobs.begin()->submitted;
  Seconds span{1};
  for (const auto& outcome : outcomes) span = std::max(span, summarise(outcome).makespan);
  const auto* tick = std::find_if(std::begin(roundTimes), std::end(roundTimes) - 1,
                                  [&](const Tick& each) { return span.count() / each.seconds <= 12; });
  const Seconds gap{tick->seconds * std::ceil(span.count() / tick->seconds / 12)};

  std::string html = fmt::format(
      "<h2>GPUs over time</h2><p>GPUs held by each {}, from the first submission. The "
      "top of a chart is the whole cluster.</p>\n{}",
      trace.hasTeams() ? "team" : "application", legend(series));
  for (const auto& outcome : outcomes) {
    Chart chart{130, "GPUs held over time under " + outcome.policy};
    for (Seconds time{0}; time <= span; time += gap) chart.markX(time / span, text::formatDuration(time));
    for (const int gpus : {0, cluster.gpus() / 2, cluster.gpus()}) {
      chart.markY(static_cast<double>(gpus) / cluster.gpus(), std::to_string(gpus));
    }
    const auto held = heldGpus(trace, outcome, series, start, span);
    std::vector<double> level(resolution);
    for (std::size_t i = 0; i < series.size(); ++i) {
      const auto addPoint = [&](std::size_t slice) {
        chart.addPoint((static_cast<double>(slice) + 0.5) / resolution, level[slice] / cluster.gpus());
      };
      for (std::size_t slice = resolution; slice-- > 0;) addPoint(slice);
      for (std::size_t slice = 0; slice < resolution; ++slice) {
        level[slice] += held[i][slice];
        addPoint(slice);
      }
      chart.draw(true, i, series[i]);
    }
    html += fmt::format("<h3>{}</h3>{}", escape(outcome.policy), chart.finish());
  }
  return html;
}

std::string setting(const Trace& trace, const Settings& settings) {
  std::string words = fmt::format(
      "{} on {}, scheduled {}every {:g} s.", text::counted(static_cast<long long>(trace.jobs.size()), "job"),
      escape(settings.cluster.describe()),
      settings.execution == Execution::actions ? "at each event and " : "", settings.interval.count());
  if (!settings.reports) words += " No job reports.";
  if (!settings.raisedMaximum) words += " ebb grows no job beyond its declared count.";
  if (!settings.sharedWorkloads) words += " Each job is a workload of its own.";
  if (settings.tuneBatch) words += " ebb tunes batch sizes.";
  if (settings.blindToTypes) words += " ebb cannot tell types of GPU apart.";
  if (settings.oracle) words += " ebb is given the true curves.";
  if (settings.estimationError > 0) {
    words += fmt::format(" Speeds are off by up to {:g}%, with seed {}.", 100 * settings.estimationError,
                         settings.seed);
  }
  return fmt::format("<p>{} JCT is the time from a job's submission to its completion.</p>\n", words);
}

}  // namespace

std::string formatReport(const Trace& trace, const Settings& settings, std::span<const Outcome> outcomes) {
  return fmt::format("{}{}{}{}{}{}</body></html>\n", head, setting(trace, settings),
                     table(comparisonRows(outcomes)), table(teamRows(trace, settings.teams, outcomes)),
                     distribution(outcomes), allocation(trace, settings.cluster, outcomes));
}

}  // namespace ebb::simulator
