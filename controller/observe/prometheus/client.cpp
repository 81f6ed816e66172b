#include "controller/observe/prometheus/client.h"

#include <algorithm>
#include <limits>

#include "k8s/object.h"
#include "k8s/resource.h"
#include "text/file.h"
#include "text/numbers.h"
#include "text/strings.h"

namespace ebb::controller {
namespace {

using optimizer::Seconds;

constexpr std::size_t maxReplyBytes = 64 * text::mebibyte;

tl::unexpected<QueryError> unreadable(std::string_view cause) {
  return tl::unexpected{QueryError{"unreadable", fmt::format("the reply of Prometheus {}", cause)}};
}

/// The HTTP client words its errors for the API server.
QueryError toQueryError(const k8s::ApiError& error) {
  std::string message = error.message;
  constexpr std::string_view server = "the API server";
  if (const auto at = message.find(server); at != std::string::npos) {
    message.replace(at, server.size(), "Prometheus");
  } else {
    message.insert(0, "Prometheus: ");
  }
  if (error.status == 401 || error.status == 403 || error.reason == "Credentials")
    return {"credentials", message};
  if (error.reason == "Timeout") return {"timeout", message};
  if (error.reason == "Tls") return {"tls", message};
  return {error.status == 0 || error.status >= 500 ? "unreachable" : "rejected", message};
}

std::optional<Series::Point> readPoint(k8s::JsonView pair) {
  const auto items = pair.items();
  const auto seconds = items.size() == 2 ? items[0].number() : std::nullopt;
  if (!seconds) return std::nullopt;
  const std::string_view value = items[1].text();
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const double odd = value == "+Inf"   ? infinity
                     : value == "-Inf" ? -infinity
                                       : std::numeric_limits<double>::quiet_NaN();
  return Series::Point{optimizer::Time{Seconds{*seconds}}, text::parseNumber(value).value_or(odd)};
}

}  // namespace

PrometheusClient::PrometheusClient(const PrometheusSettings& settings)
    : client_{settings.endpoint}, timeout_{settings.timeout} {}

QueryResult PrometheusClient::instant(std::string_view query, const std::stop_token& stop) const {
  // VictoriaMetrics would otherwise hide the last 30 seconds. Other servers ignore the parameter.
  return ask("/api/v1/query", "latency_offset=1ms&query=" + k8s::escapeUrl(query), stop);
}

QueryResult PrometheusClient::range(std::string_view query, optimizer::Time start, optimizer::Time end,
                                    Seconds step, const std::stop_token& stop) const {
  return ask("/api/v1/query_range",
             fmt::format("query={}&start={:.3f}&end={:.3f}&step={:.3f}", k8s::escapeUrl(query),
                         start.time_since_epoch().count(), end.time_since_epoch().count(), step.count()),
             stop);
}

QueryResult PrometheusClient::ask(std::string path, std::string form, const std::stop_token& stop) const {
  std::string body;
  const auto sent = client_.stream(
      {.method = "POST",
       .path = std::move(path),
       .body = std::move(form),
       .contentType = "application/x-www-form-urlencoded",
       .timeout = std::chrono::ceil<std::chrono::milliseconds>(timeout_)},
      [&](std::string_view piece) { return body.append(piece).size() <= maxReplyBytes; }, stop);
  if (!sent) return tl::unexpected{toQueryError(sent.error())};
  if (body.size() > maxReplyBytes) return unreadable("is larger than the limit of 64 MiB");
  return parseQueryReply(body);
}

QueryResult parseQueryReply(std::string_view body) {
  k8s::JsonParser parser;
  const auto root = parser.parse(body);
  if (!root) return unreadable("is not JSON: " + text::quote(body));
  const k8s::JsonView data = (*root)["data"];
  const std::string_view type = data["resultType"].text();
  if ((*root)["status"].text() != "success" || (type != "vector" && type != "matrix")) {
    return unreadable("holds no series: " + text::quote(body));
  }
  std::vector<Series> all;
  for (const k8s::JsonView item : data["result"].items()) {
    Series series{k8s::readStringMap(item["metric"])};
    for (const k8s::JsonView pair : type == "vector" ? std::vector{item["value"]} : item["values"].items()) {
      if (const auto point = readPoint(pair)) series.points.push_back(*point);
    }
    if (!series.points.empty()) all.push_back(std::move(series));
  }
  if (const auto problem = parser.problem()) return unreadable("has a value that " + problem->cause);
  return all;
}

}  // namespace ebb::controller
