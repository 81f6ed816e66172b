#include "k8s/credentials.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <system_error>

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "text/file.h"
#include "text/strings.h"

namespace ebb::k8s {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto rereadInterval = 10s;
constexpr auto pluginTimeout = 2min;  // Long enough to sign in through a browser.

std::vector<char*> pointersTo(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  for (std::string& string : strings) pointers.push_back(string.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> environmentOf(const ExecPlugin& plugin, bool interactive) {
  std::vector<std::string> variables = plugin.environment;
  variables.push_back(fmt::format(
      R"(KUBERNETES_EXEC_INFO={{"kind":"ExecCredential","apiVersion":{},"spec":{{"interactive":{}{}}}}})",
      jsonString(plugin.apiVersion), interactive,
      plugin.clusterJson.empty() ? "" : R"(,"cluster":)" + plugin.clusterJson));
  for (char** inherited = environ; *inherited != nullptr; ++inherited) {
    const std::string_view variable = *inherited;
    const std::string_view name = variable.substr(0, variable.find('=') + 1);
    if (std::ranges::none_of(variables, [&](const std::string& set) { return set.starts_with(name); })) {
      variables.emplace_back(variable);
    }
  }
  return variables;
}

Result<pid_t> spawn(const ExecPlugin& plugin, int output) {
  const bool interactive = plugin.mayUseTerminal && isatty(STDIN_FILENO) != 0;
  std::vector<std::string> arguments = plugin.args;
  arguments.insert(arguments.begin(), plugin.command);
  std::vector<std::string> variables = environmentOf(plugin, interactive);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  if (!interactive) posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  // The caller may have blocked signals in order to wait for them.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t child = 0;
  const int error = posix_spawnp(&child, plugin.command.c_str(), &actions, &attributes,
                                 pointersTo(arguments).data(), pointersTo(variables).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error == 0) return child;
  std::string hint{text::trim(plugin.installHint)};
  std::ranges::replace(hint, '\n', ' ');
  return fail("cannot be started: {}{}{}", std::generic_category().message(error), hint.empty() ? "" : "; ",
              hint);
}

/// What the plugin prints. Its messages go to this process's standard error.
Result<std::string> outputOf(const ExecPlugin& plugin, const std::stop_token& stop) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0)
    return fail("cannot be started: {}", std::generic_category().message(errno));
  const auto child = spawn(plugin, ends[1]);
  close(ends[1]);

  std::string output;
  int status = 0;
  bool exited = false;
  pollfd readable{.fd = ends[0], .events = POLLIN};
  const auto deadline = Clock::now() + pluginTimeout;
  while (child && !stop.stop_requested() && Clock::now() < deadline && output.size() < text::mebibyte) {
    if (poll(&readable, 1, exited ? 0 : 10) > 0) {
      std::array<char, 4096> block{};
      const ssize_t size = read(ends[0], block.data(), block.size());
      if (size > 0) output.append(block.data(), size);
      if (size == 0) readable.fd = -1;
    } else if (exited) {
      break;
    } else {
      exited = waitpid(*child, &status, WNOHANG) != 0;
    }
  }
  close(ends[0]);
  if (!child) return failure(child);
  if (!exited) {
    kill(*child, SIGKILL);
    waitpid(*child, nullptr, 0);
    return fail("did not finish within {} minutes and 1 MiB of output", pluginTimeout.count());
  }
  if (!WIFEXITED(status)) return fail("was ended by signal {}", WTERMSIG(status));
  if (WEXITSTATUS(status) != 0) return fail("failed with exit code {}", WEXITSTATUS(status));
  return output;
}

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
               .and_then([&] { return refresh(config_.clientKey, next.clientKey); });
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
