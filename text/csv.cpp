#include "text/csv.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <optional>

#include "text/file.h"
#include "text/numbers.h"
#include "text/strings.h"

namespace ebb::text {

struct CsvSheet {
  /// Which decimal marks some cells can only be read with.
  struct Marks {
    bool point = false;
    bool comma = false;
  };
  struct Record {
    std::uint32_t line;
    std::uint32_t firstCell;
    std::uint32_t cells;
  };

  std::string name;
  char separator = ',';
  std::vector<std::string> keys;
  std::vector<Marks> columnMarks;
  Marks fileMarks;
  std::vector<Record> records;
  /// Cell `i` is `content` from `edges[i]` to `edges[i + 1]`.
  std::string content;
  std::vector<std::uint32_t> edges{0};
};

namespace {

constexpr std::size_t maxColumns = 1000;
constexpr std::size_t maxRows = 1'000'000;
constexpr int maxLinesAboveHeader = 100;
constexpr auto npos = std::string_view::npos;

using Cells = std::vector<std::string>;

bool isDigit(char c) { return c >= '0' && c <= '9'; }
bool isWhole(double value) { return value == std::floor(value); }

/// What is left of a column's name for comparing.
std::string keyOf(std::string_view name) {
  std::string key = lower(trim(name));
  std::erase_if(key, [](unsigned char c) { return c < 0x80 && std::isalnum(c) == 0; });
  return key;
}

/// Takes a quoted cell from the front of `text`, which starts after the opening quote.
std::optional<std::string> takeQuoted(std::string_view& text) {
  std::string cell;
  while (true) {
    const auto end = text.find('"');
    if (end == npos) return std::nullopt;
    cell += text.substr(0, end);
    text.remove_prefix(end + 1);
    if (!text.starts_with('"')) return cell;
    cell += '"';
    text.remove_prefix(1);
  }
}

/// Takes one record from the front of `text`, without the blank cells at its end.
Result<Cells> takeRecord(std::string_view& text, char separator) {
  const char stops[] = {separator, '\n', '\0'};
  Cells cells;
  for (std::size_t column = 0;; ++column) {
    while (text.starts_with(' ')) text.remove_prefix(1);
    std::optional<std::string> quoted;
    if (text.starts_with('"')) {
      text.remove_prefix(1);
      quoted = takeQuoted(text);
      if (!quoted) return fail("a quote is opened and never closed");
    }
    const auto end = std::min(text.find_first_of(stops), text.size());
    const auto bare = trim(text.substr(0, end));
    if (quoted && !bare.empty())
      return fail("{} follows a closing quote; double a quote inside a cell", quote(bare));
    if (const auto cell = quoted ? trim(*quoted) : bare; !cell.empty()) {
      if (column >= maxColumns) return fail("more than the limit of {} columns", maxColumns);
      cells.resize(column);
      cells.emplace_back(cell);
    }
    const bool last = end == text.size() || text[end] == '\n';
    text.remove_prefix(std::min(end + 1, text.size()));
    if (last) return cells;
  }
}

std::string_view takeLine(std::string_view& text) {
  const auto line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

struct Header {
  Cells cells;
  char separator = ',';
  int line = 0;
  std::vector<std::string> missing;
};

/// Takes the lines up to the one that is most like the header. Each is read alone, since a title need not
/// follow the rules of quoting.
Header takeHeader(std::string_view& text, const std::vector<std::string_view>& required) {
  Header best;
  for (int line = 1; line <= maxLinesAboveHeader && !text.empty(); ++line) {
    const auto whole = takeLine(text);
    for (const char separator : {',', ';', '\t', '|'}) {
      auto rest = whole;
      Header tried{takeRecord(rest, separator).value_or(Cells{}), separator, line};
      if (tried.cells.empty()) continue;
      for (const auto name : required) {
        const auto matches = [&](const std::string& cell) { return keyOf(cell) == keyOf(name); };
        if (std::ranges::none_of(tried.cells, matches)) tried.missing.emplace_back(name);
      }
      const bool wider =
          best.line == line && tried.missing == best.missing && tried.cells.size() > best.cells.size();
      if (best.line == 0 || tried.missing.size() < best.missing.size() || wider) best = std::move(tried);
    }
    if (best.line != 0 && best.missing.empty()) break;
  }
  return best;
}

/// The cell as a number, if `mark` is the decimal mark and the other one, a space or an apostrophe stands
/// between groups of three digits.
std::optional<double> readWith(std::string_view cell, char mark) {
  const std::string_view gaps[] = {mark == '.' ? "," : ".", " ", "'", "\u00A0", "\u202F", "\u2019"};
  constexpr std::string_view minus = "\u2212";
  std::string plain;
  if (cell.starts_with(minus) || cell.starts_with('-') || cell.starts_with('+')) {
    if (cell.front() != '+') plain = "-";
    cell.remove_prefix(cell.starts_with(minus) ? minus.size() : 1);
  }
  if (cell.empty() || (!isDigit(cell.front()) && cell.front() != mark)) return std::nullopt;
  const bool leadingZero = cell.front() == '0';
  for (bool first = true;; first = false) {
    const auto digits = static_cast<std::size_t>(std::ranges::find_if_not(cell, isDigit) - cell.begin());
    if (!first && digits != 3) return std::nullopt;
    plain += cell.substr(0, digits);
    cell.remove_prefix(digits);
    const auto* gap = std::ranges::find_if(gaps, [&](auto each) { return cell.starts_with(each); });
    if (gap == std::end(gaps)) break;
    if (digits > 3 || leadingZero) return std::nullopt;
    cell.remove_prefix(gap->size());
  }
  if (cell.starts_with(mark)) {
    plain += '.';
    cell.remove_prefix(1);
  }
  return parseNumber(plain.append(cell));
}

void noteMarks(std::string_view cell, std::size_t column, CsvSheet& sheet) {
  if (cell.find_first_of(".,") == npos) return;
  const bool point = readWith(cell, '.').has_value();
  if (point == readWith(cell, ',').has_value()) return;
  for (auto* marks : {&sheet.columnMarks[column], &sheet.fileMarks})
    (point ? marks->point : marks->comma) = true;
}

std::size_t columnOf(const CsvSheet& sheet, std::string_view name) {
  return static_cast<std::size_t>(std::ranges::find(sheet.keys, keyOf(name)) - sheet.keys.begin());
}

Result<> takeRows(std::string_view text, const Header& header, CsvSheet& sheet) {
  auto line = static_cast<std::uint32_t>(header.line) + 1;
  while (!text.empty()) {
    const auto start = text;
    Result<Cells> cells;
    if (text.starts_with("# ")) {
      takeLine(text);
    } else {
      cells = takeRecord(text, sheet.separator);
    }
    if (!cells) return fail("{}: row {}: {}", sheet.name, line, cells.error().message);
    if (cells->size() > header.cells.size()) {
      return fail("{}: row {}: {} cells under a header of {}; put a cell in quotes if it holds {}",
                  sheet.name, line, cells->size(), header.cells.size(), quote({&sheet.separator, 1}));
    }
    // The header comes again where files were joined.
    if (!cells->empty() && *cells != header.cells) {
      if (sheet.records.size() == maxRows)
        return fail("{}: more than the limit of {} rows", sheet.name, maxRows);
      sheet.records.push_back({line, static_cast<std::uint32_t>(sheet.edges.size() - 1),
                               static_cast<std::uint32_t>(cells->size())});
      for (std::size_t column = 0; column < cells->size(); ++column) {
        noteMarks((*cells)[column], column, sheet);
        sheet.content += (*cells)[column];
        sheet.edges.push_back(static_cast<std::uint32_t>(sheet.content.size()));
      }
    }
    line += static_cast<std::uint32_t>(std::ranges::count(start.substr(0, start.size() - text.size()), '\n'));
  }
  return {};
}

std::string describe(Bounds bounds, bool whole) {
  const char* noun = whole ? "a whole number" : "a number";
  const bool low = std::isfinite(bounds.min);
  const bool high = std::isfinite(bounds.max);
  if (low && high && !bounds.excludesMin)
    return fmt::format("{} from {} to {}", noun, bounds.min, bounds.max);
  std::string words = noun;
  if (low) words += fmt::format(" {} {}", bounds.excludesMin ? "above" : "of at least", bounds.min);
  if (high) words += fmt::format(" {} at most {}", low ? "and" : "of", bounds.max);
  return words;
}

Result<double> readNumber(const CsvRow& row, const CsvSheet& sheet, std::string_view column, Bounds bounds,
                          bool whole) {
  const auto cell = row.text(column);
  auto point = readWith(cell, '.');
  auto comma = readWith(cell, ',');
  if (point && comma && *point != *comma) {
    auto marks = sheet.columnMarks[columnOf(sheet, column)];
    if (marks.point == marks.comma) marks = sheet.fileMarks;
    if (marks.point != marks.comma) {
      (marks.point ? comma : point).reset();
    } else if (sheet.separator != ';' && cell.find('.') != npos) {
      comma.reset();
    } else if (whole && isWhole(*point) != isWhole(*comma)) {
      (isWhole(*point) ? comma : point).reset();
    } else {
      return fail(
          "{}: {} is {}, which may mean {} or {}; write it without digit groups, or with a fourth decimal",
          row.where(), column, quote(cell), *point, *comma);
    }
  }
  const auto value = point ? point : comma;
  if (!value || *value < bounds.min || *value > bounds.max || (bounds.excludesMin && *value == bounds.min) ||
      (whole && !isWhole(*value))) {
    return row.refuse(column, describe(bounds, whole));
  }
  return *value;
}

}  // namespace

CsvRow::CsvRow(std::shared_ptr<const CsvSheet> sheet, std::uint32_t index)
    : sheet_{std::move(sheet)}, index_{index} {}

std::string_view CsvRow::text(std::string_view column) const {
  const auto& record = sheet_->records[index_];
  const std::size_t position = columnOf(*sheet_, column);
  if (position >= record.cells) return {};
  const std::uint32_t from = sheet_->edges[record.firstCell + position];
  return std::string_view{sheet_->content}.substr(from,
                                                  sheet_->edges[record.firstCell + position + 1] - from);
}

Result<double> CsvRow::number(std::string_view column, Bounds bounds) const {
  return readNumber(*this, *sheet_, column, bounds, false);
}

Result<int> CsvRow::integer(std::string_view column, Bounds bounds) const {
  const auto value = readNumber(*this, *sheet_, column, bounds, true);
  if (!value) return failure(value);
  constexpr int largest = std::numeric_limits<int>::max();
  if (std::abs(*value) > largest)
    return refuse(column, fmt::format("a whole number no larger than {}", largest));
  return static_cast<int>(*value);
}

std::string CsvRow::where() const {
  return fmt::format("{}: row {}", sheet_->name, sheet_->records[index_].line);
}

tl::unexpected<Error> CsvRow::refuse(std::string_view column, std::string_view expected) const {
  return fail("{}: {} is {}; expected {}", where(), column, has(column) ? quote(text(column)) : "blank",
              expected);
}

bool Csv::has(std::string_view column) const {
  return std::ranges::any_of(columns, [&](const std::string& each) { return keyOf(each) == keyOf(column); });
}

Result<Csv> parseCsv(std::string_view text, std::string name, const std::vector<std::string_view>& required) {
  const Header header = takeHeader(text, required);
  const std::string wanted = join({required.begin(), required.end()}, ",");
  if (header.line == 0) return fail("{}: no header row; expected one with the columns {}", name, wanted);
  if (!header.missing.empty()) {
    return fail("{}: row {}: no column named {}; the header is {} and needs {}", name, header.line,
                join(header.missing, " or "), quote(join(header.cells, ",")), wanted);
  }
  const auto sheet = std::make_shared<CsvSheet>(CsvSheet{.name = name, .separator = header.separator});
  for (const auto& cell : header.cells) {
    if (!keyOf(cell).empty() && columnOf(*sheet, cell) < sheet->keys.size()) {
      return fail("{}: row {}: two columns are named {}; remove or rename one", name, header.line,
                  quote(cell));
    }
    sheet->keys.push_back(keyOf(cell));
  }
  sheet->columnMarks.resize(sheet->keys.size());
  if (const auto taken = takeRows(text, header, *sheet); !taken) return failure(taken);
  Csv csv{std::move(name), header.cells};
  csv.rows.reserve(sheet->records.size());
  for (std::uint32_t i = 0; i < sheet->records.size(); ++i) csv.rows.emplace_back(sheet, i);
  return csv;
}

Result<Csv> readCsv(const std::string& path, const std::vector<std::string_view>& required) {
  const auto text = readFile(path);
  if (!text) return failure(text);
  return parseCsv(*text, displayName(path), required);
}

std::string formatCsv(const std::vector<std::vector<std::string>>& rows) {
  std::string csv;
  for (const auto& row : rows) {
    for (const auto& cell : row) {
      if (&cell != row.data()) csv += ',';
      const bool formula = trim(cell).find_first_of("=+-@") == 0 && !parseNumber(cell);
      const bool quoted = cell.find_first_of(",;\t\"\r\n") != npos || cell.starts_with('#');
      if (quoted) csv += '"';
      if (formula) csv += '\'';
      for (const char c : cell) csv.append(c == '"' ? 2 : 1, c);
      if (quoted) csv += '"';
    }
    csv += '\n';
  }
  return csv;
}

}  // namespace ebb::text
