#include "simulator/trace/folder.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "text/file.h"

namespace ebb::simulator {
namespace {

struct BuiltInFile {
  std::string_view path;
  std::string_view content;
};

constexpr BuiltInFile builtInFiles[] = {
#include "built_in_files.inc"
};

const BuiltInFile* findBuiltIn(std::string_view path) {
  const auto* file = std::ranges::find(builtInFiles, path, &BuiltInFile::path);
  return file == std::end(builtInFiles) ? nullptr : file;
}

}  // namespace

std::string Folder::pathOf(std::string_view name) const {
  return fmt::format("{}{}{}", path_, path_.empty() || path_.ends_with('/') ? "" : "/", name);
}

Result<std::vector<std::string>> Folder::list() const {
  std::set<std::string> names;
  if (builtIn_) {
    const std::string prefix = pathOf("");
    for (const auto& file : builtInFiles) {
      if (!file.path.starts_with(prefix)) continue;
      const auto rest = file.path.substr(prefix.size());
      names.emplace(rest.substr(0, rest.find('/')));
    }
  } else {
    std::error_code error;
    using Entries = std::filesystem::directory_iterator;
    for (Entries entry{path_, error}; !error && entry != Entries{}; entry.increment(error)) {
      if (std::string file = entry->path().filename(); !file.starts_with('.')) names.insert(std::move(file));
    }
    if (error) return fail("{}: {}", path_, error.message());
  }
  return std::vector<std::string>{names.begin(), names.end()};
}

bool Folder::has(std::string_view file) const {
  std::error_code ignored;
  return builtIn_ ? findBuiltIn(pathOf(file)) != nullptr : std::filesystem::exists(pathOf(file), ignored);
}

Result<std::string> Folder::read(std::string_view file) const {
  if (!builtIn_) return text::readFile(pathOf(file));
  if (const auto* found = findBuiltIn(pathOf(file))) return std::string{found->content};
  return fail("{}: no such file", sub(file).name());
}

Result<text::Csv> Folder::readCsv(std::string_view file, const std::vector<std::string_view>& columns) const {
  const auto content = read(file);
  if (!content) return failure(content);
  return text::parseCsv(*content, sub(file).name(), columns);
}

}  // namespace ebb::simulator
