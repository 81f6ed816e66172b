#include "sandbox/process.h"

#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include <fcntl.h>
#include <spawn.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "text/file.h"
#include "text/strings.h"

namespace ebb::sandbox {
namespace {

std::vector<char*> pointersTo(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  for (auto& string : strings) pointers.push_back(string.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> environmentWith(std::vector<std::string> variables) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view inherited = *entry;
    const auto name = inherited.substr(0, inherited.find('=') + 1);
    if (std::ranges::none_of(variables, [&](const auto& set) { return set.starts_with(name); })) {
      variables.emplace_back(inherited);
    }
  }
  return variables;
}

/// Starts a program in process group `group`, or in a new one for 0. `input` replaces the input file.
Result<int> spawn(Process::Options options, int group, int input = -1) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  if (input >= 0) {
    posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
  } else {
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, options.inputFile.c_str(), O_RDONLY, 0);
  }
  const std::string& errors = options.errorFile.empty() ? options.logFile : options.errorFile;
  constexpr int appending = O_WRONLY | O_CREAT | O_APPEND;
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, options.logFile.c_str(), appending, 0600);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, errors.c_str(), appending, 0600);
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setpgroup(&attributes, group);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  auto environment = environmentWith(options.environment);
  pid_t id = 0;
  const int error = posix_spawnp(&id, options.command.at(0).c_str(), &files, &attributes,
                                 pointersTo(options.command).data(), pointersTo(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) return fail("cannot start {}: {}", options.command[0], std::strerror(error));
  return id;
}

struct Guard {
  int id;
  int lifeline;
};

/// Starts a shell whose standard input ends when `lifeline` is closed, or this program dies.
Result<Guard> startGuard(const std::string& script, const std::string& argument = "") {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return fail("cannot create a pipe: {}", std::strerror(errno));
  const auto id = spawn({.command = {"/bin/sh", "-c", script, "ebb-guard", argument}}, 0, ends[0]);
  close(ends[0]);
  if (id) return Guard{*id, ends[1]};
  close(ends[1]);
  return failure(id);
}

void reap(int id) {
  while (waitpid(id, nullptr, 0) < 0 && errno == EINTR) {
  }
}

/// etcd syncs every write, which costs nothing in memory. It sets aside some hundred megabytes.
std::string temporaryRoot() {
  struct statvfs memory{};
  const bool roomy = statvfs("/dev/shm", &memory) == 0 && access("/dev/shm", W_OK) == 0 &&
                     memory.f_bavail * memory.f_frsize > 2048 * text::mebibyte;
  return roomy ? "/dev/shm" : std::filesystem::temp_directory_path().string();
}

}  // namespace

Result<std::unique_ptr<Process>> Process::start(const Options& options) {
  const auto guard = startGuard("read -r _; kill -KILL 0");
  if (!guard) return failure(guard);
  std::unique_ptr<Process> process{new Process};
  process->guard_ = guard->id;
  process->lifeline_ = guard->lifeline;
  const auto id = spawn(options, guard->id);
  if (!id) return failure(id);
  process->id_ = *id;
  return process;
}

Process::~Process() {
  // The guard is not reaped yet, so the group's number cannot have been given to anyone else.
  kill(-guard_, SIGKILL);
  if (id_ != 0 && !exitCode_) {
    kill(id_, SIGKILL);
    reap(id_);
  }
  reap(guard_);
  close(lifeline_);
}

void Process::signal(int number) {
  if (!exitCode()) kill(id_, number);
}

std::optional<int> Process::exitCode() {
  int status = 0;
  if (!exitCode_ && waitpid(id_, &status, WNOHANG) == id_) {
    exitCode_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return exitCode_;
}

std::optional<int> Process::wait(std::chrono::milliseconds limit) {
  return waitUntil([this] { return exitCode().has_value(); }, limit) ? exitCode_ : std::nullopt;
}

int Process::stop(std::chrono::milliseconds grace) {
  signal(SIGTERM);
  if (!wait(grace)) signal(SIGKILL);
  return wait().value_or(128 + SIGKILL);
}

Result<std::unique_ptr<Workspace>> Workspace::create() {
  std::string root = temporaryRoot() + "/ebb-sandbox-XXXXXX";
  if (mkdtemp(root.data()) == nullptr) return fail("cannot create {}: {}", root, std::strerror(errno));
  std::unique_ptr<Workspace> workspace{new Workspace};
  workspace->root_ = root;
  // This guard detaches itself, to survive test runners that kill a whole tree of processes. It tries twice,
  // since dying programs may still be writing.
  const auto guard =
      startGuard(R"(exec 3<&0; (read -r _ <&3; rm -rf "$1" || { sleep 1; rm -rf "$1"; }) &)", root);
  if (!guard) return failure(guard);
  reap(guard->id);
  workspace->lifeline_ = guard->lifeline;
  return workspace;
}

Workspace::~Workspace() {
  std::error_code ignored;
  std::filesystem::remove_all(root_, ignored);
  if (lifeline_ >= 0) close(lifeline_);
}

std::string Workspace::path(std::string_view name) const { return fmt::format("{}/{}", root_, name); }

std::string Workspace::uniquePath(std::string_view stem) const {
  static std::atomic<int> count;
  return fmt::format("{}/{}-{}", root_, stem, ++count);
}

Result<std::string> Workspace::write(std::string_view name, std::string_view content) const {
  return text::writeFile(path(name), content).map([&] { return path(name); });
}

Result<std::string> Workspace::run(const std::vector<std::string>& command, std::string_view input) const {
  const std::string stem = uniquePath("run");
  const Process::Options options{
      .command = command, .inputFile = stem + ".in", .logFile = stem + ".out", .errorFile = stem + ".err"};
  if (const auto written = text::writeFile(options.inputFile, input); !written) return failure(written);
  const auto process = Process::start(options);
  if (!process) return failure(process);
  const auto code = (*process)->wait(3 * patience);
  auto output = code == 0
                    ? text::readFile(options.logFile)
                    : fail("{} {}: {}", command[0], code ? "failed" : "hangs", tailOf(options.errorFile));
  for (const auto& file : {options.inputFile, options.logFile, options.errorFile}) unlink(file.c_str());
  return output;
}

std::string tailOf(const std::string& logFile, int lines) {
  const auto log = text::readFile(logFile, 1024 * text::mebibyte);
  if (!log) return log.error().message;
  const std::string_view all = text::trim(*log);
  std::size_t start = all.size();
  while (start > 0 && (all[start - 1] != '\n' || --lines > 0)) --start;
  return std::string{all.substr(start)};
}

}  // namespace ebb::sandbox
