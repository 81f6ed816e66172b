#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sandbox/wait.h"
#include "text/result.h"

// Children and folders that outlive neither their object nor this program, however it ends. Each has a small
// guard process that blocks on a pipe from this program, and cleans up when the pipe closes.
namespace ebb::sandbox {

/// A child in a process group of its own, which is killed whole. For one thread at a time.
class Process {
 public:
  struct Options {
    /// The program, as a path or a name on PATH, and its arguments.
    std::vector<std::string> command;
    /// "NAME=value", on top of this program's environment.
    std::vector<std::string> environment;
    std::string inputFile = "/dev/null";
    /// Standard output is appended here, and standard error too unless `errorFile` is set.
    std::string logFile = "/dev/null";
    std::string errorFile;
  };

  static Result<std::unique_ptr<Process>> start(const Options& options);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  int id() const { return id_; }
  void signal(int number);

  /// Empty while it runs. Death by a signal is 128 plus the signal's number, as in a shell.
  std::optional<int> exitCode();
  std::optional<int> wait(std::chrono::milliseconds limit = patience);

  /// SIGTERM, then SIGKILL after `grace`. Returns the exit code.
  int stop(std::chrono::milliseconds grace = patience);

 private:
  Process() = default;

  int id_ = 0;
  int guard_ = 0;
  int lifeline_ = -1;
  std::optional<int> exitCode_;
};

/// A private temporary folder, in memory where there is room.
class Workspace {
 public:
  static Result<std::unique_ptr<Workspace>> create();
  ~Workspace();
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;

  std::string path(std::string_view name = "") const;
  /// A path that no earlier call returned.
  std::string uniquePath(std::string_view stem) const;
  /// Writes a file and returns its path.
  Result<std::string> write(std::string_view name, std::string_view content) const;

  /// Runs a program to its end and returns its standard output. If it fails, the error has what it said.
  Result<std::string> run(const std::vector<std::string>& command, std::string_view input = "") const;

 private:
  Workspace() = default;

  std::string root_;
  int lifeline_ = -1;
};

/// The last lines of a log, for an error message.
std::string tailOf(const std::string& logFile, int lines = 20);

}  // namespace ebb::sandbox
