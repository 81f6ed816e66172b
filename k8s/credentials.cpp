#include "k8s/credentials.h"

#include "k8s/exec_plugin.h"
#include "text/file.h"
#include "text/strings.h"

namespace ebb::k8s {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto rereadInterval = 10s;

/// A file that is missing or empty in the middle of a rotation leaves the last content in place.
Result<> refresh(const Material& material, std::string& content) {
  if (material.file.empty()) {
    content = material.data;
    return {};
  }
  auto read = text::readFile(material.file);
  if (read && !text::trim(*read).empty()) content = std::move(*read);
  if (!content.empty()) return {};
  return read ? fail("{}: the file is empty", material.file) : failure(read);
}

/// For what goes into a header.
Result<> refreshLine(const Material& material, std::string_view what, std::string& line) {
  if (auto read = refresh(material, line); !read) return read;
  line = std::string{text::trim(line)};
  if (line.find_first_of("\r\n") != std::string::npos) return fail("the {} has a line break in it", what);
  return {};
}

}  // namespace

Result<> Credentials::runPlugin(const std::stop_token& stop) {
  const auto output = outputOf(*config_.exec, stop);
  if (!output) return failure(output);
  JsonParser parser;
  const JsonView status = parser.parse(*output).value_or(JsonView{})["status"];
  Secrets secrets{.token = status["token"].string(),
                  .clientCertificate = status["clientCertificateData"].string(),
                  .clientKey = status["clientKeyData"].string()};
  pluginExpiry_ = readTime(status["expirationTimestamp"]);
  if (parser.problem() || (secrets.token.empty() && secrets.clientKey.empty())) {
    return fail("did not print an ExecCredential with a token or a client certificate");
  }
  fromPlugin_ = std::move(secrets);
  return {};
}

Result<std::shared_ptr<const Secrets>> Credentials::current(const std::stop_token& stop) {
  const std::scoped_lock lock{mutex_};
  if (pluginExpiry_ && *pluginExpiry_ <= Time::clock::now()) fromPlugin_.reset();
  if (config_.exec && !fromPlugin_) {
    readAgainAt_ = {};
    if (const auto ran = runPlugin(stop); !ran) {
      return fail("the credential plugin {} {}", text::quote(config_.exec->command), ran.error().message);
    }
  }
  if (secrets_ && Clock::now() < readAgainAt_) return secrets_;

  Secrets next = fromPlugin_.value_or(secrets_ ? *secrets_ : Secrets{});
  if (secrets_) next.certificateAuthority = secrets_->certificateAuthority;
  auto read = refresh(config_.certificateAuthority, next.certificateAuthority);
  if (read && !fromPlugin_) {
    read = refresh(config_.token, next.token)
               .and_then([&] { return refresh(config_.clientCertificate, next.clientCertificate); })
               .and_then([&] { return refresh(config_.clientKey, next.clientKey); })
               .and_then([&] { return refreshLine(config_.username, "username", next.username); })
               .and_then([&] { return refreshLine(config_.password, "password", next.password); })
               .and_then([&] { return refreshLine(config_.tenant, "tenant", next.tenant); });
  }
  if (!read) return failure(read);
  next.token = std::string{text::trim(next.token)};
  if (next.token.find_first_of("\r\n") != std::string::npos) return fail("the token has a line break in it");
  if (!secrets_ || next != *secrets_) secrets_ = std::make_shared<const Secrets>(std::move(next));
  readAgainAt_ = Clock::now() + rereadInterval;
  return secrets_;
}

void Credentials::doubt(const std::shared_ptr<const Secrets>& used, bool unauthorized) {
  const std::scoped_lock lock{mutex_};
  if (used != secrets_) return;
  readAgainAt_ = {};
  if (unauthorized) fromPlugin_.reset();
}

}  // namespace ebb::k8s
