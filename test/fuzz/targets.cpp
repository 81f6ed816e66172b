#include "test/fuzz/targets.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "controller/cluster/state/manifest_state.h"
#include "controller/decide/decider.h"
#include "controller/observe/learning/report_body.h"
#include "k8s/dra/cel.h"
#include "k8s/list_stream.h"
#include "k8s/quantity.h"
#include "k8s/timestamp.h"
#include "k8s/watch_stream.h"
#include "optimizer/forecast/history/command_line.h"
#include "optimizer/forecast/history/features.h"
#include "text/csv.h"
#include "text/encoding.h"
#include "text/numbers.h"
#include "text/strings.h"

namespace ebb::test {
namespace {

using namespace controller;

void expect(bool holds, const char* promise) {
  if (!holds) throw std::logic_error{promise};
}

void expectOneLine(std::string_view message) {
  expect(!message.empty() && message.find_first_of("\n\r\x1b") == std::string_view::npos,
         "an error is one line of plain text");
}

/// The text of a file with these bytes. Empty if it would be refused.
std::string saved(std::string_view bytes) { return text::decode(bytes).value_or(""); }

void quantities(std::string_view input) {
  if (const auto quantity = k8s::Quantity::parse(input)) {
    constexpr std::int64_t exact = std::int64_t{1} << 62;
    const std::int64_t milli = quantity->milli();
    expect(milli > exact || milli < -exact || k8s::Quantity::parse(std::to_string(milli) + 'm') == quantity,
           "a quantity reads back from its thousandths");
  }
  if (const auto number = text::parseNumber(input)) expect(std::isfinite(*number), "a number is finite");
  if (const auto integer = text::parseInteger(input))
    expect(text::parseInteger(std::to_string(*integer)) == integer, "an integer reads back");
  if (const auto duration = text::parseDuration(input)) {
    expect(std::isfinite(duration->count()) && duration->count() >= 0,
           "a duration is finite and not negative");
    expectOneLine(text::formatDuration(*duration));
  }
  if (const auto time = k8s::parseTime(input)) {
    const auto again = k8s::parseTime(k8s::formatTime(*time));
    expect(again == std::chrono::floor<std::chrono::seconds>(*time), "a time reads back to the second");
  }
}

/// A line is "NAME=VALUE".
void annotations(std::string_view input) {
  k8s::StringMap map;
  for (const std::string_view line : text::split(input, '\n')) {
    const std::size_t equals = std::min(line.find('='), line.size());
    map.set("ebb.dev/" + std::string{line.substr(0, equals)}, line.substr(std::min(equals + 1, line.size())));
  }
  const Annotations read = readAnnotations(map);
  std::ranges::for_each(read.problems, expectOneLine);
  expect(!read.sizingUnreadable || (!read.problems.empty() && !read.elastic()),
         "unreadable sizing is told, and rigid");
  expect(read.allowedReplicas.size() <= maxListEntries && read.spec.stepSeconds.size() <= maxListEntries,
         "lists are bounded");
  expect(!read.elastic() || read.minReplicas.value_or(1) <= read.maxReplicas.value_or(maxReplicas),
         "an elastic job's range is not empty");
}

std::vector<std::string> eventsIn(std::string_view input, std::size_t piece) {
  std::vector<std::string> events;
  const auto visit = [&](const k8s::WatchEvent& event) {
    events.push_back(fmt::format("{} {}", static_cast<int>(event.type), event.json));
    if (event.type != k8s::WatchEvent::Type::progress) k8s::Pod::read(event.object);
  };
  k8s::WatchStream stream;
  for (std::size_t at = 0; at < input.size(); at += piece) {
    if (const auto fed = stream.feed(input.substr(at, piece), visit); !fed) {
      events.push_back(fed.error().message);
      break;
    }
  }
  return events;
}

void watch(std::string_view input) {
  expect(eventsIn(input, input.size()) == eventsIn(input, 1 + input.size() % 7),
         "a watch gives the same events however its bytes are cut up");
}

/// The items, then the frame. Nothing if there is a fault.
std::vector<std::string> partsOf(std::string_view list, std::size_t piece) {
  std::vector<std::string> parts;
  k8s::ListStream stream{[&](std::string_view, std::string_view item) {
    parts.emplace_back(item);
    return true;
  }};
  for (std::size_t at = 0; at < list.size(); at += piece) {
    if (!stream.feed(list.substr(at, piece))) return {};
  }
  if (stream.finish() != k8s::ListStream::Fault::none) return {};
  parts.push_back(stream.frame());
  return parts;
}

void lists(std::string_view input) {
  const std::vector<std::string> parts = partsOf(input, input.size());
  expect(parts == partsOf(input, 1 + input.size() % 7),
         "a list gives the same items however its bytes are cut up");
  k8s::JsonParser parser;
  if (!parser.parse(input)) return;
  for (const std::string& part : parts)
    expect(parser.parse(part).has_value(), "the parts of valid JSON are valid");
}

void csv(std::string_view input) {
  const auto sheet = text::parseCsv(saved(input), "file", {"epoch"});
  if (!sheet) return expectOneLine(sheet.error().message);
  for (const text::CsvRow& row : sheet->rows) {
    const auto loss = row.number("loss", text::positive);
    loss ? expect(std::isfinite(*loss) && *loss > 0, "a number is in bounds")
         : expectOneLine(loss.error().message);
    const auto epoch = row.integer("epoch", text::notNegative);
    epoch ? expect(*epoch >= 0, "an integer is in bounds") : expectOneLine(epoch.error().message);
  }
}

void commands(std::string_view input) {
  const optimizer::Launch launch{.command = optimizer::wordsOf(input)};
  for (const auto& [name, number] : featuresOf(launch).numbers)
    expect(std::abs(number) <= optimizer::Features::maxNumber, "a feature is a bounded number");
  expect(!workloadOf(launch).empty(), "every command has a workload");
}

void reports(std::string_view input) {
  const auto body = parseReport(input);
  if (!body) return expectOneLine(body.error().message);
  expect(body->report.stepTime.count() > 0 && body->report.syncTime <= body->report.stepTime,
         "a step takes time");
}

void selectors(std::string_view input) {
  const k8s::SliceDevice device{
      .attributes = {{"productName", "sNVIDIA H100"}, {"index", "i3"}, {"a.b/on", "b1"}, {"cuda", "v9.0.0"}},
      .capacity = {{"memory", "80Gi"}}};
  const auto judge = [&](std::string_view source) {
    return k8s::cel::parse(source).and_then(
        [&](const auto& parsed) { return k8s::cel::selects(parsed, "gpu.nvidia.com", device); });
  };
  const auto verdict = judge(input);
  if (!verdict) return expectOneLine(verdict.error().message);
  expect(judge("!(" + std::string{input} + "\n)").value_or(!*verdict) != *verdict, "its negation differs");
}

void settings(std::string_view input) {
  if (const auto read = parseSettings(saved(input), "file"); !read) expectOneLine(read.error().message);
}

/// All of `ebb plan -f`, and so whatever an odd object can reach in a cycle.
void manifests(std::string_view input) {
  const Settings defaults;
  std::vector<std::string> warnings;
  ClusterState state;
  ManifestLoader loader{state, "default", defaults, warnings};
  const auto loaded = k8s::parseManifests(saved(input), "file").and_then([&](const auto& objects) {
    for (const k8s::Manifest& object : objects) {
      if (auto added = loader.add(object); !added) return added;
    }
    return loader.finish();
  });
  if (!loaded) return expectOneLine(loaded.error().message);
  // A large cluster is only slower.
  if (state.pods.all().size() > 100) return;
  expect(decideOnce(state, defaults).violations.empty(), "a plan passes the check");
}

constexpr FuzzTarget targets[] = {{"quantities", quantities},
                                  {"annotations", annotations},
                                  {"watch", watch},
                                  {"lists", lists},
                                  {"csv", csv},
                                  {"commands", commands},
                                  {"reports", reports},
                                  {"selectors", selectors},
                                  {"settings", settings},
                                  {"manifests", manifests}};

}  // namespace

std::span<const FuzzTarget> fuzzTargets() { return targets; }

}  // namespace ebb::test
