#pragma once

#include "simulator/trace/trace.h"

namespace ebb::simulator {

/// The applications that a workload may name, and their profiles. Letter case does not matter.
class Applications {
 public:
  /// One for each type of GPU, or one in all if no type is named.
  using Profiles = std::vector<std::shared_ptr<const Profile>>;

  static Result<Applications> open(const TraceFiles& files);

  const std::vector<std::string>& names() const { return names_; }
  bool byType() const { return !types_.empty(); }
  /// The application that a row names, as its folder spells it.
  Result<std::string> find(const text::CsvRow& row) const;
  Result<Profiles> profiles(const std::string& name);

 private:
  Applications(Folder root, std::vector<std::string> types)
      : root_{std::move(root)}, types_{std::move(types)} {}

  /// Where the application's times are, on each type.
  Result<std::vector<Folder>> foldersOf(const std::string& name) const;
  Result<const text::CsvRow*> factsOf(const std::string& name) const;

  Folder root_;
  std::vector<std::string> types_;
  std::vector<std::string> names_;
  text::Csv facts_;
  std::map<std::string, Profiles> profiles_;
};

}  // namespace ebb::simulator
