#include "k8s/api_error.h"

#include "k8s/json.h"
#include "text/strings.h"

namespace ebb::k8s {

ApiError ApiError::fromReply(int status, std::string_view body) {
  JsonParser parser;
  const JsonView root = parser.parse(body).value_or(JsonView{});
  ApiError error{.status = status,
                 .reason = root["reason"].string(),
                 .message = text::oneLine(root["message"].string(root["error"].text()))};
  if (error.message.empty())
    error.message = fmt::format("HTTP {}: {}", status, text::quote(text::trim(body)));
  if (const auto seconds = root["details"]["retryAfterSeconds"].int32()) error.retryAfter.emplace(*seconds);
  return error;
}

}  // namespace ebb::k8s
