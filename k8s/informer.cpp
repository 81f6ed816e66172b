#include "k8s/informer.h"

#include <mutex>
#include <thread>
#include <unordered_map>

#include "k8s/backoff.h"
#include "text/file.h"

namespace ebb::k8s {
namespace {

using namespace std::chrono_literals;
using detail::AnyObject;
using State = InformerHealth::State;

/// Far above the 1.5 MiB that etcd stores by default.
constexpr std::size_t maxEventBytes = 64 * text::mebibyte;

ApiError badReply(std::string message) { return {.reason = "BadReply", .message = std::move(message)}; }

std::string collectionUrl(const Resource& resource, const ListOptions& options, const std::string& query) {
  std::string url = resource.path(options.ns) + '?' + query;
  if (!options.labelSelector.empty()) url += "&labelSelector=" + escapeUrl(options.labelSelector);
  if (!options.fieldSelector.empty()) url += "&fieldSelector=" + escapeUrl(options.fieldSelector);
  return url;
}

/// A custom resource can hold what the parser refuses, such as a 30-digit number. It still exists, so it is
/// read from its metadata alone.
JsonView parseLeniently(JsonParser& parser, std::string_view object) {
  if (const auto root = parser.parse(object)) return *root;
  std::string metadata;
  for (const auto& [key, value] : splitJson(splitJson(object)["metadata"]).parts) {
    if (key != "managedFields")
      metadata += fmt::format(R"({}"{}":{})", metadata.empty() ? "" : ",", key, value);
  }
  return parser.parse(R"({"metadata":{)" + metadata + "}}").value_or(JsonView{});
}

using ItemVisitor = std::function<void(JsonView object, std::string_view json)>;

/// Returns the list's resource version. Only one page is held, and one item parsed, at a time.
ApiResult<std::string> listPages(const Client& client, const Resource& resource, const ListOptions& options,
                                 const ItemVisitor& visit, const std::stop_token& stop) {
  JsonParser parser;
  std::string token;
  while (true) {
    const std::string query =
        fmt::format("limit={}{}", options.pageSize, token.empty() ? "" : "&continue=" + escapeUrl(token));
    const auto page = client.send({.path = collectionUrl(resource, options, query), .timeout = 70s}, stop);
    if (!page) return failure(page);
    const JsonParts members = splitJson(*page);
    const JsonView metadata = parser.parse(members["metadata"]).value_or(JsonView{});
    const JsonParts items = members["items"] == "null" ? JsonParts{} : splitJson(members["items"]);
    if (members.brokenAt || items.brokenAt || !metadata) {
      return tl::unexpected{badReply(fmt::format("the reply of {} is not a list", client.config().server))};
    }
    token = metadata["continue"].string();
    std::string version = metadata["resourceVersion"].string();
    for (const JsonPart& item : items.parts) {
      if (const JsonView object = parseLeniently(parser, item.value); object["metadata"]["name"])
        visit(object, item.value);
    }
    if (token.empty()) return version;
  }
}

}  // namespace

ApiResult<std::vector<AnyObject>> detail::listAny(const Client& client, const Resource& resource,
                                                  const ListOptions& options, Reader read,
                                                  const std::stop_token& stop) {
  std::vector<AnyObject> objects;
  const auto keep = [&](JsonView object, std::string_view json) {
    objects.push_back(read(object, json, resource));
  };
  if (const auto listed = listPages(client, resource, options, keep, stop); !listed) return failure(listed);
  return objects;
}

class Informer::Machine {
 public:
  Machine(const Client& client, Resource resource, ListOptions options, Sink sink)
      : client_{client},
        resource_{std::move(resource)},
        options_{std::move(options)},
        sink_{std::move(sink)},
        health_{State::listing, "listing " + resource_.plural},
        thread_{[this](const std::stop_token& stop) { run(stop); }} {}

  InformerHealth health() const {
    const std::scoped_lock lock{mutex_};
    return health_;
  }

 private:
  enum class Step { list, watch, absent };

  void run(const std::stop_token& stop) {
    Step step = Step::list;
    while (!stop.stop_requested()) {
      switch (step) {
        case Step::list:
          step = list(stop);
          break;
        case Step::watch:
          step = watch(stop);
          break;
        case Step::absent:
          step = waitForKind(stop);
          break;
      }
    }
  }

  Step list(const std::stop_token& stop) {
    std::vector<AnyObject> objects;
    const auto keep = [&](JsonView object, std::string_view json) {
      // Reusing what has not changed keeps a relist from doubling the memory.
      const JsonView metadata = object["metadata"];
      const auto known = known_.find(metadata["uid"].text());
      const bool same =
          known != known_.end() && known->second.meta->resourceVersion == metadata["resourceVersion"].text();
      objects.push_back(same ? known->second : sink_.read(object, json, resource_));
    };
    const auto version = listPages(client_, resource_, options_, keep, stop);
    if (!version) return recover(version.error(), Step::list, stop);
    version_ = *version;
    known_.clear();
    for (const AnyObject& object : objects) known_.emplace(object.meta->uid, object);
    sink_.replace(objects);
    return Step::watch;
  }

  Step watch(const std::stop_token& stop) {
    const auto timeout =
        std::max(1s, std::chrono::ceil<std::chrono::seconds>(jittered(options_.watchTimeout)));
    const std::string query =
        fmt::format("watch=true&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}",
                    timeout.count(), escapeUrl(version_));
    std::string pending;
    std::optional<ApiError> refusal;
    const auto receive = [&](std::string_view piece) {
      if (piece.empty()) report(State::synced, "");
      for (std::size_t end = 0; !refusal && (end = piece.find('\n')) != std::string_view::npos;) {
        refusal = handleEvent(pending.append(piece.substr(0, end)));
        pending.clear();
        piece.remove_prefix(end + 1);
      }
      if (pending.append(piece).size() > maxEventBytes) refusal = badReply("an event is larger than 64 MiB");
      return !refusal;
    };
    const auto started = std::chrono::steady_clock::now();
    const auto ended = client_.stream(
        {.path = collectionUrl(resource_, options_, query), .timeout = timeout + options_.watchGrace},
        receive, stop);

    // Only a watch that lasted shows that all is well: one that ends at once must not be repeated in a spin.
    const bool lasted = std::chrono::steady_clock::now() - started >= 900ms;
    if (lasted && (ended || health().state == State::synced)) backoff_.reset();
    if (refusal) return recover(*refusal, refusal->status == 429 ? Step::watch : Step::list, stop);
    if (!ended) {
      const int status = ended.error().status;
      return recover(ended.error(),
                     status == 400 || status == 410 || status == 504 ? Step::list : Step::watch, stop);
    }
    if (!lasted) sleepFor(backoff_.next(), stop);
    return Step::watch;
  }

  /// An error ends the watch.
  std::optional<ApiError> handleEvent(std::string_view line) {
    if (line.find_first_not_of(" \r") == std::string_view::npos) return std::nullopt;
    const JsonParts event = splitJson(line);
    const std::string_view type = event["type"];
    const std::string_view json = event["object"];
    if (event.brokenAt || json.empty()) return badReply("the watch sent something that is not an event");
    const JsonView object = parseLeniently(parser_, json);
    if (type == R"("ERROR")") return ApiError::fromReply(object["code"].int32().value_or(500), json);

    if (const auto version = object["metadata"]["resourceVersion"].text(); !version.empty())
      version_ = version;
    const bool deleted = type == R"("DELETED")";
    if ((!deleted && type != R"("ADDED")" && type != R"("MODIFIED")") || !object["metadata"]["name"])
      return std::nullopt;
    const AnyObject read = sink_.read(object, json, resource_);
    known_.erase(read.meta->uid);
    if (deleted) {
      sink_.remove(read);
    } else {
      known_.emplace(read.meta->uid, read);
      sink_.upsert(read);
    }
    return std::nullopt;
  }

  Step waitForKind(const std::stop_token& stop) {
    if (health().state != State::absent) {
      known_.clear();
      sink_.replace({});
      report(State::absent,
             fmt::format("the API server has no {} in {}", resource_.plural, resource_.apiVersion));
    }
    sleepFor(jittered(options_.absentRetry), stop);
    return Step::list;
  }

  Step recover(const ApiError& error, Step retry, const std::stop_token& stop) {
    if (stop.stop_requested()) return retry;
    // Every cluster has the groups without a domain, so for them a 404 comes from a wrong address or a proxy.
    if (error.notFound() && resource_.apiVersion.find('.') != std::string::npos) return Step::absent;
    if (error.status == 410) {
      report(State::listing, fmt::format("listing {} again: {}", resource_.plural, error.message));
    } else {
      report(State::failing, fmt::format("{}: {}", resource_.plural, error.message));
    }
    sleepFor(backoff_.next(error.retryAfter), stop);
    return retry;
  }

  void report(State state, std::string message) {
    const InformerHealth health{state, std::move(message)};
    {
      const std::scoped_lock lock{mutex_};
      if (std::exchange(health_, health) == health) return;
    }
    if (sink_.healthChanged) sink_.healthChanged(health);
  }

  const Client& client_;
  const Resource resource_;
  const ListOptions options_;
  const Sink sink_;
  JsonParser parser_;
  Backoff backoff_;
  std::string version_;
  std::unordered_map<std::string_view, AnyObject> known_;  ///< By UID, which is a view of the object's own.
  mutable std::mutex mutex_;
  InformerHealth health_;
  std::jthread thread_;
};

void Informer::start(const Client& client, Resource resource, ListOptions options, Sink sink) {
  machine_.reset(new Machine{client, std::move(resource), std::move(options), std::move(sink)});
}

void Informer::Stopper::operator()(Machine* machine) const { delete machine; }

InformerHealth Informer::health() const { return machine_->health(); }

}  // namespace ebb::k8s
