#include "simulator/trace/applications.h"

#include <algorithm>
#include <set>

#include "text/strings.h"

namespace ebb::simulator {
namespace {

using Names = std::vector<std::string>;

Names entriesOf(const Folder& folder) { return folder.list().value_or(Names{}); }

/// As it is spelled among `names`.
std::optional<std::string> spelled(const Names& names, std::string_view name) {
  auto found = std::ranges::find(names, name);
  if (found == names.end()) found = std::ranges::find(names, text::lower(name), text::lower);
  return found == names.end() ? std::nullopt : std::optional{*found};
}

Folder within(const Folder& folder, const std::string& name) {
  return folder.sub(spelled(entriesOf(folder), name).value_or(name));
}

Names applicationsIn(const Folder& folder) {
  Names names = entriesOf(folder);
  std::erase_if(names, [&](const auto& name) { return !folder.sub(name).has("placements.csv"); });
  return names;
}

Names typesIn(const Folder& folder) {
  Names names = entriesOf(folder);
  std::erase_if(names, [&](const auto& name) { return applicationsIn(folder.sub(name)).empty(); });
  return names;
}

}  // namespace

Result<Applications> Applications::open(const TraceFiles& files) {
  const Folder root =
      files.profiles.empty() ? Folder::builtIn("example/profiles") : Folder::onDisk(files.profiles);
  if (const auto listed = root.list(); !listed) return failure(listed);
  Applications all{root, files.gpuTypes};
  std::set<std::string> names;
  for (const std::string& type : all.byType() ? typesIn(root) : Names{""}) {
    for (std::string& name : applicationsIn(all.byType() ? root.sub(type) : root))
      names.insert(std::move(name));
  }
  if (names.empty()) {
    return fail("{}: no profiles; expected {}APPLICATION/placements.csv in it{}", root.name(),
                all.byType() ? "TYPE/" : "",
                typesIn(root).empty() ? "" : ", or --cluster for profiles by type of GPU");
  }
  all.names_.assign(names.begin(), names.end());
  constexpr std::string_view file = "applications.csv";
  auto facts = !files.applications.empty()
                   ? text::readCsv(files.applications, {"application"})
                   : (root.has(file) ? root : Folder::builtIn()).readCsv(file, {"application"});
  if (!facts) return failure(facts);
  all.facts_ = std::move(*facts);
  return all;
}

Result<std::string> Applications::find(const text::CsvRow& row) const {
  if (auto name = spelled(names_, row.text("application"))) return std::move(*name);
  return row.refuse("application", fmt::format("one with a profile in {} (--profiles): {}", root_.name(),
                                               text::join(names_, ", ")));
}

Result<std::vector<Folder>> Applications::foldersOf(const std::string& name) const {
  if (!byType()) return std::vector{root_.sub(name)};
  const Names present = typesIn(root_);
  std::vector<Folder> folders;
  for (const std::string& type : types_) {
    const auto folder = spelled(present, type);
    if (!folder) {
      return fail("{}: no profiles for the type {} of --cluster; it has those of {}", root_.name(),
                  text::quote(type), text::join(present, ", "));
    }
    if (!folders.emplace_back(within(root_.sub(*folder), name)).has("placements.csv")) {
      return fail("{}: no placements.csv; {} needs a profile on every type of --cluster",
                  folders.back().name(), name);
    }
  }
  return folders;
}

Result<const text::CsvRow*> Applications::factsOf(const std::string& name) const {
  const text::CsvRow* facts = nullptr;
  for (const auto& row : facts_.rows) {
    if (text::lower(row.text("application")) != text::lower(name)) continue;
    if (facts != nullptr) return row.refuse("application", "one row for each application");
    facts = &row;
  }
  return facts;
}

Result<Applications::Profiles> Applications::profiles(const std::string& name) {
  if (const auto known = profiles_.find(name); known != profiles_.end()) return known->second;
  const auto facts = factsOf(name);
  if (!facts) return failure(facts);
  const auto folders = foldersOf(name);
  if (!folders) return failure(folders);
  // How an application converges does not depend on its GPUs, so one set of files serves all types.
  Folder validation = within(root_, name);
  if (!Profile::hasValidation(validation)) {
    const auto other = std::ranges::find_if(*folders, Profile::hasValidation);
    validation = other == folders->end() ? folders->front() : *other;
  }
  Profiles all;
  for (const Folder& folder : *folders) {
    auto read = Profile::read({folder, validation, *facts, byType()});
    if (!read) return failure(read);
    all.push_back(std::make_shared<const Profile>(std::move(*read)));
  }
  return profiles_[name] = std::move(all);
}

}  // namespace ebb::simulator
