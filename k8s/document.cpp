#include "k8s/document.h"

#include <algorithm>
#include <charconv>
#include <deque>
#include <sstream>
#include <unordered_map>

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include "text/numbers.h"
#include "text/strings.h"

namespace ebb::k8s {
namespace {

bool isOneOf(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

std::optional<std::string> yamlNumber(std::string plain) {
  if (plain.empty() || std::string_view{"+-.0123456789"}.find(plain[0]) == std::string_view::npos) return {};
  std::erase(plain, '_');
  const bool negative = plain[0] == '-';
  std::string_view digits = plain;
  if (negative || plain[0] == '+') digits.remove_prefix(1);

  std::string_view whole = digits;
  int base = 10;
  if (whole.size() > 1 && whole[0] == '0') {
    const std::string prefix = text::lower(whole.substr(0, 2));
    base = prefix == "0x" ? 16 : prefix == "0b" ? 2 : 8;
    if (base != 8 || prefix == "0o") whole.remove_prefix(2);
  }
  std::int64_t integer = 0;
  const auto [end, error] = std::from_chars(whole.begin(), whole.end(), integer, base);
  if (error == std::errc{} && end == whole.end() && whole[0] != '-') {
    return std::to_string(negative ? -integer : integer);
  }
  if (digits.find_first_not_of("0123456789.eE+-") != std::string_view::npos ||
      digits.find_first_of("+-") == 0) {
    return {};
  }
  const auto real = text::parseNumber(digits);
  if (!real) return {};
  return fmt::format("{}", negative ? -*real : *real);
}

/// The JSON for a scalar. The parser tags one without quotes "?".
std::string scalarJson(const std::string& tag, const std::string& value) {
  if (tag == "?" ||
      isOneOf(tag, {"tag:yaml.org,2002:bool", "tag:yaml.org,2002:int", "tag:yaml.org,2002:float"})) {
    if (isOneOf(value, {"y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON"}))
      return "true";
    if (isOneOf(value, {"n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF"})) {
      return "false";
    }
    if (auto number = yamlNumber(value)) return *number;
  }
  return jsonString(value);
}

struct YamlNode {
  enum class Kind { scalar, list, map };
  Kind kind = Kind::scalar;
  YAML::Mark mark;
  std::string json;                       ///< Of a scalar.
  std::vector<const YamlNode*> children;  ///< In a map, keys and values alternate.
  bool isMergeKey = false;
  bool complete = false;
  std::size_t bytes = 1;  ///< About the size of its JSON, with aliases expanded.
  int depth = 0;
};

/// Builds each document's tree and writes it as JSON. The parser can only be stopped by an exception.
class Converter final : public YAML::EventHandler {
 public:
  Converter(const std::string& file, RepeatedKeys repeatedKeys) : file_{file}, repeatedKeys_{repeatedKeys} {}

  std::vector<Document> takeDocuments() { return std::move(documents_); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // The parser finds endless empty documents at a token that it cannot place, such as a stray comma.
    if (std::exchange(lastStart_, mark.pos) == mark.pos) throw YAML::ParserException{mark, "not valid YAML"};
  }
  void OnDocumentEnd() override {
    if (!nodes_.empty() && nodes_.front().json != "null") {
      line_ = nodes_.front().mark.line;
      documents_.push_back({.file = file_, .line = line_ + 1});
      write(nodes_.front(), documents_.back().json);
    }
    nodes_.clear();
    anchors_.clear();
  }
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    // An empty value is reported at the next token, which may be lines further on.
    const bool isValue = !open_.empty() && open_.back()->kind == YamlNode::Kind::map && !nodes_.empty();
    open(YamlNode::Kind::scalar, isValue ? nodes_.back().mark : mark, anchor).json = "null";
    close();
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    YamlNode& node = open(YamlNode::Kind::scalar, mark, anchor);
    node.json = scalarJson(tag, value);
    node.bytes += node.json.size();
    node.isMergeKey = value == "<<" && tag != "!";
    close();
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const YamlNode& node = *anchors_.at(anchor);
    if (!node.complete) throw YAML::ParserException{mark, "an alias stands for a value that contains it"};
    aliasBytes_ += node.bytes;
    if (aliasBytes_ > maxAliasBytes) {
      throw YAML::ParserException{
          mark, fmt::format("aliases expand past the limit of {} MiB", maxAliasBytes >> 20)};
    }
    checkDepth(mark, node.depth);
    attach(node);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open(YamlNode::Kind::list, mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    open(YamlNode::Kind::map, mark, anchor);
  }
  void OnMapEnd() override {
    resolveKeys(*open_.back());
    close();
  }

 private:
  void checkDepth(const YAML::Mark& mark, int below) const {
    if (std::ssize(open_) + below > maxYamlDepth) {
      throw YAML::ParserException{mark,
                                  fmt::format("nested deeper than the limit of {} levels", maxYamlDepth)};
    }
  }

  YamlNode& open(YamlNode::Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    checkDepth(mark, 0);
    YamlNode& node = nodes_.emplace_back(YamlNode{.kind = kind, .mark = mark});
    if (anchor != YAML::NullAnchor) anchors_[anchor] = &node;
    open_.push_back(&node);
    return node;
  }

  void close() {
    YamlNode& node = *open_.back();
    open_.pop_back();
    node.complete = true;
    attach(node);
  }

  void attach(const YamlNode& node) {
    if (open_.empty()) return;
    YamlNode& parent = *open_.back();
    parent.children.push_back(&node);
    parent.bytes += node.bytes;
    parent.depth = std::max(parent.depth, node.depth + 1);
  }

  /// Leaves one value for each key, in the order of the file, followed by what merge keys bring.
  void resolveKeys(YamlNode& map) const {
    const std::vector<const YamlNode*> written = std::exchange(map.children, {});
    std::unordered_map<std::string_view, std::size_t> last;
    std::vector<const YamlNode*> merged;
    for (std::size_t i = 0; i + 1 < written.size(); i += 2) {
      const YamlNode& key = *written[i];
      const YamlNode& value = *written[i + 1];
      if (key.kind != YamlNode::Kind::scalar) {
        throw YAML::ParserException{key.mark,
                                    "a key must be plain text; is this a template that was not rendered?"};
      }
      if (key.isMergeKey) {
        const auto sources = value.kind == YamlNode::Kind::list ? value.children : std::vector{&value};
        merged.insert(merged.end(), sources.begin(), sources.end());
        continue;
      }
      const auto [entry, isNew] = last.try_emplace(key.json, i);
      if (!isNew && (repeatedKeys_ == RepeatedKeys::rejected || open_.size() == 1)) {
        throw YAML::ParserException{key.mark, fmt::format("the key {} is already on line {}", key.json,
                                                          written[entry->second]->mark.line + 1)};
      }
      entry->second = i;
    }
    for (std::size_t i = 0; i + 1 < written.size(); i += 2) {
      if (written[i]->isMergeKey || last[written[i]->json] != i) continue;
      map.children.insert(map.children.end(), {written[i], written[i + 1]});
    }
    for (const YamlNode* source : merged) {
      if (source->kind != YamlNode::Kind::map) {
        throw YAML::ParserException{map.mark, "the merge key << takes a map, or a list of maps"};
      }
      for (std::size_t i = 0; i < source->children.size(); i += 2) {
        if (!last.try_emplace(source->children[i]->json).second) continue;
        map.children.insert(map.children.end(), {source->children[i], source->children[i + 1]});
      }
    }
  }

  void write(const YamlNode& node, std::string& json, bool isKey = false) {
    for (; line_ < node.mark.line; ++line_) json += '\n';
    if (node.kind == YamlNode::Kind::scalar) {
      json += isKey && node.json[0] != '"' ? jsonString(node.json) : node.json;
      return;
    }
    const bool isMap = node.kind == YamlNode::Kind::map;
    json += isMap ? '{' : '[';
    for (std::size_t i = 0; i < node.children.size(); ++i) {
      if (i > 0) json += isMap && i % 2 == 1 ? ':' : ',';
      write(*node.children[i], json, isMap && i % 2 == 0);
    }
    json += isMap ? '}' : ']';
  }

  const std::string& file_;
  RepeatedKeys repeatedKeys_;
  std::vector<Document> documents_;
  std::deque<YamlNode> nodes_;
  std::vector<YamlNode*> open_;
  std::unordered_map<YAML::anchor_t, const YamlNode*> anchors_;
  std::size_t aliasBytes_ = 0;
  int lastStart_ = -1;
  int line_ = 0;
};

/// The likely reason for a syntax error, which the parser's own message does not tell. The line is never
/// shown, since it may hold a secret.
std::string_view hintFor(std::string_view text, int errorLine) {
  for (int line = 0; line <= errorLine && !text.empty(); ++line) {
    const std::string_view content = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(content.size() + 1, text.size()));
    // The parser may notice only on the next line.
    if (line + 1 < errorLine) continue;
    const std::string_view indent = content.substr(0, content.find_first_not_of(" \t"));
    const std::string_view rest = content.substr(indent.size());
    if (indent.find('\t') != std::string_view::npos) return "; indent with spaces, not tabs";
    if (rest.find("\xC2\xA0") != std::string_view::npos)
      return "; replace the no-break space with a plain one";
    if (rest.starts_with("```")) return "; remove the Markdown fence";
    if (rest.starts_with("//")) return "; a comment starts with #";
  }
  return "";
}

}  // namespace

int Document::lineOf(const JsonPath& path) const {
  return line +
         static_cast<int>(std::ranges::count(std::string_view{json}.substr(0, offsetOf(json, path)), '\n'));
}

std::string Document::describe(const JsonProblem& problem) const {
  return fmt::format("{}:{}: {} {}", file, lineOf(problem.path),
                     problem.path.empty() ? "the document" : formatPath(problem.path), problem.cause);
}

Result<std::vector<Document>> parseYaml(std::string_view text, const std::string& file,
                                        RepeatedKeys repeatedKeys) {
  std::istringstream stream{std::string{text}};
  Converter converter{file, repeatedKeys};
  try {
    YAML::Parser parser{stream};
    while (parser.HandleNextDocument(converter)) {
    }
  } catch (const YAML::Exception& error) {
    return fail("{}:{}: {}{}", file, std::max(error.mark.line, 0) + 1, text::oneLine(error.msg),
                hintFor(text, error.mark.line));
  }
  return converter.takeDocuments();
}

}  // namespace ebb::k8s
