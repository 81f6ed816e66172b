#include "k8s/watch_stream.h"

#include <fmt/format.h>

namespace ebb::k8s {

JsonView parseLeniently(JsonParser& parser, std::string_view object) {
  if (const auto root = parser.parse(object)) return *root;
  std::string metadata;
  for (const auto& [key, value] : splitJson(splitJson(object)["metadata"]).parts) {
    if (key != "managedFields")
      metadata += fmt::format(R"({}"{}":{})", metadata.empty() ? "" : ",", key, value);
  }
  return parser.parse(R"({"metadata":{)" + metadata + "}}").value_or(JsonView{});
}

ApiResult<> WatchStream::feed(std::string_view piece, const std::function<void(const WatchEvent&)>& visit) {
  for (std::size_t end = 0; (end = piece.find('\n')) != std::string_view::npos;
       piece.remove_prefix(end + 1)) {
    const std::string_view rest = piece.substr(0, end);
    auto outcome = read(pending_.empty() ? rest : pending_.append(rest), visit);
    pending_.clear();
    if (!outcome) return outcome;
  }
  if (pending_.append(piece).size() > maxEventBytes)
    return tl::unexpected{ApiError::badReply("an event is larger than 64 MiB")};
  return {};
}

ApiResult<> WatchStream::read(std::string_view line, const std::function<void(const WatchEvent&)>& visit) {
  if (line.find_first_not_of(" \r") == std::string_view::npos) return {};
  const JsonParts members = splitJson(line);
  const std::string_view type = members["type"];
  WatchEvent event{.json = members["object"]};
  if (members.brokenAt || event.json.empty())
    return tl::unexpected{ApiError::badReply("the watch sent something that is not an event")};
  event.object = parseLeniently(parser_, event.json);
  if (type == R"("ERROR")")
    return tl::unexpected{ApiError::fromReply(event.object["code"].int32().value_or(500), event.json)};
  if (event.object["metadata"]["name"]) {
    if (type == R"("ADDED")" || type == R"("MODIFIED")") event.type = WatchEvent::Type::changed;
    if (type == R"("DELETED")") event.type = WatchEvent::Type::deleted;
  }
  visit(event);
  return {};
}

}  // namespace ebb::k8s
