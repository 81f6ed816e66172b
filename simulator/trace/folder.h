#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "text/csv.h"

namespace ebb::simulator {

/// A folder on disk, or one under simulator/data/, which is built into the program.
class Folder {
 public:
  static Folder onDisk(std::string path) { return {std::move(path), false}; }
  static Folder builtIn(std::string path = "") { return {std::move(path), true}; }

  Folder sub(std::string_view name) const { return {pathOf(name), builtIn_}; }
  /// For messages.
  std::string name() const { return builtIn_ ? "built-in " + path_ : path_; }

  /// The names of its files and folders, sorted, without hidden ones.
  Result<std::vector<std::string>> list() const;
  bool has(std::string_view file) const;
  Result<std::string> read(std::string_view file) const;
  Result<text::Csv> readCsv(std::string_view file, const std::vector<std::string_view>& columns) const;

 private:
  Folder(std::string path, bool builtIn) : path_{std::move(path)}, builtIn_{builtIn} {}
  std::string pathOf(std::string_view name) const;

  std::string path_;
  bool builtIn_;
};

}  // namespace ebb::simulator
