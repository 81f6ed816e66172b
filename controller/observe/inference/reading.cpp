#include "controller/observe/inference/reading.h"

#include <algorithm>
#include <cmath>

#include "text/numbers.h"
#include "text/strings.h"

namespace ebb::controller {
namespace {

using optimizer::Seconds;

constexpr std::string_view podLabels = "namespace, pod, exported_namespace, exported_pod";
constexpr std::string_view serviceLabels = "namespace, name, exported_namespace";
/// What tells apart two scrapes of one pod: by two jobs, through two Services, or from two Prometheus
/// servers.
constexpr std::string_view scrapeLabels =
    "job, service, endpoint, container, prometheus, prometheus_replica, replica";

/// Shorter than the time between any two scrapes, and longer than the error of a sample's time.
constexpr Seconds sameSample{0.005};
/// How much of the interval a shorter gap leaves. The samples of a pod that is scraped twice come unevenly.
constexpr double intervalKept = 0.9;

struct Subject {
  std::string_view space;
  std::string_view name;
};

/// Prometheus labels a series with the pod that it scraped, and renames what the pod itself said to
/// `exported_`.
Subject podOf(const k8s::StringMap& labels) {
  const auto other = labels.find("exported_pod");
  // By itself `exported_namespace` names no pod's namespace: Triton has its models' there.
  if (!other) return {labels["namespace"], labels["pod"]};
  return {labels.find("exported_namespace").value_or(labels["namespace"]), *other};
}

Subject serviceOf(const k8s::StringMap& labels) {
  return {labels.find("exported_namespace").value_or(labels["namespace"]), labels["name"]};
}

/// A series with no namespace of its own is no pod's: an administrator's target or query made it.
bool maySpeakFor(const InferenceSettings& settings, std::string_view exporter, std::string_view space) {
  return exporter.empty() || exporter == space ||
         std::ranges::count(settings.exporterNamespaces, exporter) > 0;
}

}  // namespace

std::string activityQuery(const InferenceSettings& settings) {
  std::vector<std::string> parts;
  // The line break ends a comment in the user's query.
  const auto add = [&](std::string_view signal, std::string_view how, std::string_view labels,
                       const std::string& query) {
    if (query.empty()) return;
    const std::string values = signal.ends_with("age") ? "time() - timestamp(" + query + "\n)" : query + '\n';
    parts.push_back(fmt::format(R"(label_replace({} by ({}) ({}), "ebb_signal", "{}", "", ""))", how, labels,
                                values, signal));
  };
  // A gauge gets a series for each scrape, of which the largest counts. Of a counter only changes matter.
  const std::string podScrapes = fmt::format("{}, {}, instance", podLabels, scrapeLabels);
  for (std::size_t i = 0; i < settings.queries.size(); ++i) {
    const ActivityQueries& source = settings.queries[i];
    add(fmt::format("{}/requests", i), "sum", podLabels, source.requests);
    add(fmt::format("{}/load", i), source.loadByGpu ? "avg" : "sum", podScrapes, source.load);
    add(fmt::format("{}/queue", i), "sum", podScrapes, source.queue);
    // The first that a pod has counts. SGLang and TGI have no counter before their first request.
    add(fmt::format("{}/age", i), "min", podLabels, source.requests);
    add(fmt::format("{}/age", i), "min", podLabels, source.load);
  }
  // A gateway's instances each have a part of the queue.
  add("service/queue", "sum", fmt::format("{}, {}", serviceLabels, scrapeLabels), settings.demandQuery);
  add("service/age", "min", serviceLabels, settings.demandQuery);
  return text::join(parts, " or ");
}

Reading::Reading(const InferenceSettings& settings, const QueryResult& answer, optimizer::Time asked,
                 const Reading* earlier) {
  if (!answer) {
    error_ = answer.error();
    return;
  }
  for (const Series& series : *answer) take(settings, series, asked);
  const Entries none;
  findIntervals(pods_, earlier != nullptr ? earlier->pods_ : none, settings.rules.staleAfter);
  findIntervals(services_, earlier != nullptr ? earlier->services_ : none, settings.rules.staleAfter);
}

void Reading::take(const InferenceSettings& settings, const Series& series, optimizer::Time asked) {
  const auto parts = text::split(series.labels["ebb_signal"], '/');
  if (parts.size() != 2) return;
  const bool service = parts[0] == "service";
  const auto index = text::parseInteger(parts[0]).value_or(-1);
  if (!service && (index < 0 || index >= std::ssize(settings.queries))) return;
  const Subject subject = service ? serviceOf(series.labels) : podOf(series.labels);
  if (!maySpeakFor(settings, series.labels["namespace"], subject.space)) {
    disbelieved_.emplace(series.labels["namespace"]);
    return;
  }

  const std::string key = fmt::format("{}/{}", subject.space, subject.name);
  Entry& entry = (service ? services_ : pods_).try_emplace(key, Entry{{asked}}).first->second;
  optimizer::Activity& activity = entry.activity;
  const std::string_view signal = parts[1];
  const auto [evaluated, value] = series.points.back();
  if (!std::isfinite(value) || (value < 0 && signal != "age")) {
    entry.valid = false;
  } else if (signal == "age") {
    activity.at = std::min(activity.at, asked - Seconds{value});
    entry.sampled = std::min(entry.sampled.value_or(optimizer::Time::max()), evaluated - Seconds{value});
  } else if (signal == "queue") {
    activity.queue = std::max(activity.queue, value);
    entry.telling = entry.telling || service;
  } else if (!service) {
    const ActivityQueries& source = settings.queries[static_cast<std::size_t>(index)];
    if (signal == "requests") activity.requests = activity.requests.value_or(0) + value;
    if (signal == "load") {
      activity.loadIsShare =
          (source.loadByGpu || !source.showsIdleness) && (!activity.load || activity.loadIsShare);
      activity.load = std::max(activity.load.value_or(0), value / source.fullLoad);
    }
    entry.telling = entry.telling || source.showsIdleness;
  }
}

void Reading::findIntervals(Entries& entries, const Entries& earlier, Seconds unknown) {
  for (auto& [key, entry] : entries) {
    const auto found = earlier.find(key);
    if (found != earlier.end() && found->second.sampled && entry.sampled) {
      const Entry& before = found->second;
      const Seconds gap = *entry.sampled - *before.sampled;
      entry.interval = before.interval;
      if (gap > sameSample) entry.interval = std::max(gap, intervalKept * before.interval.value_or(gap));
    }
    entry.activity.interval = entry.interval.value_or(unknown);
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
