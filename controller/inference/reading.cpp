#include "controller/inference/reading.h"

#include <algorithm>
#include <cmath>

#include "text/numbers.h"
#include "text/strings.h"

namespace ebb::controller {
namespace {

using optimizer::Seconds;

constexpr std::string_view podLabels = "namespace, pod, exported_namespace, exported_pod";
constexpr std::string_view serviceLabels = "namespace, name, exported_namespace";

/// An exporter that speaks of other pods has its own in the plain labels.
std::string_view subject(const k8s::StringMap& labels, const std::string& label) {
  return labels.find("exported_" + label).value_or(labels[label]);
}

}  // namespace

std::string activityQuery(const InferenceSettings& settings) {
  std::vector<std::string> parts;
  // The line break ends a comment in the user's query.
  const auto add = [&](std::string_view signal, std::string_view labels, const std::string& query) {
    if (query.empty()) return;
    const std::string series = signal.ends_with("age")
                                   ? fmt::format("min by ({}) (time() - timestamp({}\n))", labels, query)
                                   : fmt::format("sum by ({}) ({}\n)", labels, query);
    parts.push_back(fmt::format(R"(label_replace({}, "ebb_signal", "{}", "", ""))", series, signal));
  };
  for (std::size_t i = 0; i < settings.queries.size(); ++i) {
    const ActivityQueries& source = settings.queries[i];
    add(fmt::format("{}/requests", i), podLabels, source.requests);
    add(fmt::format("{}/load", i), podLabels, source.load);
    add(fmt::format("{}/queue", i), podLabels, source.queue);
    add(fmt::format("{}/age", i), podLabels, source.requests.empty() ? source.load : source.requests);
  }
  add("service/queue", serviceLabels, settings.demandQuery);
  add("service/age", serviceLabels, settings.demandQuery);
  return text::join(parts, " or ");
}

Reading::Reading(const InferenceSettings& settings, const QueryResult& answer, optimizer::Time asked) {
  if (!answer) {
    error_ = answer.error();
    return;
  }
  for (const Series& series : *answer) {
    const auto parts = text::split(series.labels["ebb_signal"], '/');
    if (parts.size() != 2) continue;
    const bool service = parts[0] == "service";
    const auto source = text::parseInteger(parts[0]).value_or(-1);
    if (!service && (source < 0 || source >= std::ssize(settings.queries))) continue;
    const std::string key = fmt::format("{}/{}", subject(series.labels, "namespace"),
                                        service ? series.labels["name"] : subject(series.labels, "pod"));
    Entry& entry = (service ? services_ : pods_).try_emplace(key, Entry{{asked}}).first->second;
    optimizer::Activity& activity = entry.activity;
    const std::string_view signal = parts[1];
    const double value = series.points.back().value;
    if (!std::isfinite(value) || (value < 0 && signal != "age")) {
      entry.valid = false;
    } else if (signal == "age") {
      activity.at = std::min(activity.at, asked - Seconds{value});
    } else if (signal == "queue") {
      activity.queue = std::max(activity.queue, value);
      entry.telling = entry.telling || service;
    } else if (signal == "requests") {
      activity.requests = activity.requests.value_or(0) + value;
      entry.telling = true;
    } else if (signal == "load" && !service) {
      const double share = value / settings.queries[static_cast<std::size_t>(source)].fullLoad;
      activity.load = std::max(activity.load.value_or(0), share);
      entry.telling = true;
    }
  }
}

Reading::Measurement Reading::ofPod(const std::string& key) const { return find(pods_, key); }

Reading::Measurement Reading::ofService(const std::string& key) const { return find(services_, key); }

Reading::Measurement Reading::find(const Entries& entries, const std::string& key) const {
  using Unexpected = tl::unexpected<std::string>;
  if (error_) return Unexpected{error_->reason};
  if (pods_.empty() && services_.empty()) return Unexpected{"empty"};
  const auto found = entries.find(key);
  if (found != entries.end() && !found->second.valid) return Unexpected{"invalid"};
  if (found == entries.end() || !found->second.telling) return Unexpected{"missing"};
  return found->second.activity;
}

}  // namespace ebb::controller
