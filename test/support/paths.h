#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ebb::test {

/// A file of the project, from its root.
std::string sourcePath(std::string_view relative);

/// A program of this build, such as "ebb".
std::string programPath(std::string_view name);

/// Prints the notice that makes CTest count the running test as skipped. Return from the test after it.
void skip(std::string_view why);

/// A file in the folder of public traces that EBB_TRACES names. Without one, skips the test.
std::optional<std::string> tracePath(std::string_view relative);

/// A folder that is removed with the object.
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  std::string path(std::string_view name = "") const;
  /// Writes a file, and any folders above it, and returns its path.
  std::string write(std::string_view name, std::string_view content) const;

 private:
  std::string root_;
};

}  // namespace ebb::test
