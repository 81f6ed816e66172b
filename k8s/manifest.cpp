#include "k8s/manifest.h"

#include <algorithm>

#include "k8s/document.h"
#include "text/file.h"
#include "text/strings.h"

namespace ebb::k8s {
namespace {

constexpr int maxListDepth = 8;
constexpr std::string_view whiteSpace = " \t\r\n";

std::string_view unquoted(std::string_view json) {
  return json.size() >= 2 && json.front() == '"' ? json.substr(1, json.size() - 2) : std::string_view{};
}

/// Narrows broken JSON down to the place of its first fault.
const char* faultIn(std::string_view json, JsonParser& parser) {
  constexpr int maxDescents = 32;
  for (int descents = 0; descents < maxDescents && (json.starts_with('{') || json.starts_with('['));
       ++descents) {
    const JsonParts split = splitJson(json);
    const auto broken =
        std::ranges::find_if(split.parts, [&](const JsonPart& part) { return !parser.parse(part.value); });
    if (broken == split.parts.end() && !split.brokenAt) break;
    json = broken != split.parts.end() ? broken->value : json.substr(*split.brokenAt);
  }
  return json.data();
}

/// Gathers the objects in JSON text, in order. A list is split as text, so it is never held as a tree.
class Collector {
 public:
  explicit Collector(const std::string& file) : file_{file} {}

  Result<> addAll(std::string_view json, int firstLine) {
    counted_ = json.data();
    line_ = firstLine;
    for (std::size_t at = 0; (at = json.find_first_not_of(whiteSpace, at)) != std::string_view::npos;) {
      const std::size_t length = jsonValueLength(json.substr(at));
      if (length == 0)
        return syntaxError(json.substr(at), "not valid JSON: a bracket or quote is not closed");
      if (auto added = add(json.substr(at, length), {}, {}, 0); !added) return added;
      at += length;
    }
    return {};
  }

  bool sawBadSyntax() const { return badSyntax_; }
  std::vector<Manifest> take() { return std::move(manifests_); }

 private:
  /// The items of a list such as PodList take their version and kind from it.
  Result<> add(std::string_view json, std::string_view apiVersion, std::string_view kind, int depth) {
    if (!json.starts_with('{') && !json.starts_with('[')) {
      if (const auto value = parser_.parse(json); !value) return syntaxError(json, value.error().message);
      return fail("{}:{}: expected a Kubernetes object, with an apiVersion and a kind", file_,
                  lineAt(json.data()));
    }
    JsonParts items = splitJson(json);
    if (json.starts_with('{') && !items.brokenAt) {
      const std::string_view ownKind = unquoted(items["kind"]);
      const std::string_view list = items["items"];
      if (!ownKind.ends_with("List") || (list.empty() && ownKind != "List"))
        return addObject(json, apiVersion, kind);
      if (list.empty() || list == "null") return {};
      if (!list.starts_with('[')) return fail("{}:{}: items is not a list", file_, lineAt(list.data()));
      apiVersion = ownKind == "List" ? "" : unquoted(items["apiVersion"]);
      kind = ownKind.substr(0, ownKind.size() - 4);
      items = splitJson(list);
    }
    if (items.brokenAt)
      return syntaxError(json, "not valid JSON: a comma, colon or value is missing or out of place");
    if (depth == maxListDepth) {
      return fail("{}:{}: lists are nested deeper than the limit of {}", file_, lineAt(json.data()),
                  maxListDepth);
    }
    for (const JsonPart& item : items.parts) {
      if (auto added = add(item.value, apiVersion, kind, depth + 1); !added) return added;
    }
    return {};
  }

  Result<> addObject(std::string_view json, std::string_view apiVersion, std::string_view kind) {
    const auto root = parser_.parse(json);
    if (!root) return syntaxError(json, root.error().message);
    Manifest manifest{.object = {.apiVersion = (*root)["apiVersion"].string(apiVersion),
                                 .kind = (*root)["kind"].string(kind),
                                 .meta = ObjectMeta::read((*root)["metadata"]),
                                 .json = std::string{json}},
                      .file = file_,
                      .line = lineAt(json.data())};
    RawObject& object = manifest.object;
    if (const auto prefix = (*root)["metadata"]["generateName"].text();
        object.meta.name.empty() && !prefix.empty()) {
      object.meta.name = fmt::format("{}{}", prefix, manifests_.size() + 1);
    }
    if (const auto problem = parser_.problem()) return fail("{}", manifest.describe(*problem));
    if (object.kind.empty()) return fail("{}", manifest.describe({{"kind"}, "is missing"}));
    if (object.apiVersion.empty()) return fail("{}", manifest.describe({{"apiVersion"}, "is missing"}));
    if (!(*root)["kind"])
      object.json.insert(1,
                         fmt::format(R"("kind":{}{})", jsonString(kind), root->members().empty() ? "" : ","));
    if (!(*root)["apiVersion"])
      object.json.insert(1, fmt::format(R"("apiVersion":{},)", jsonString(apiVersion)));
    manifests_.push_back(std::move(manifest));
    return {};
  }

  tl::unexpected<Error> syntaxError(std::string_view json, const std::string& cause) {
    badSyntax_ = true;
    return fail("{}:{}: {}", file_, lineAt(faultIn(json, parser_)), cause);
  }

  /// Places are asked for in order, so each line is counted once.
  int lineAt(const char* place) {
    line_ += static_cast<int>(std::count(counted_, place, '\n'));
    counted_ = place;
    return line_;
  }

  const std::string& file_;
  JsonParser parser_;
  std::vector<Manifest> manifests_;
  const char* counted_ = nullptr;
  int line_ = 1;
  bool badSyntax_ = false;
};

Result<std::vector<Manifest>> parseYamlManifests(std::string_view text, const std::string& file) {
  if (text.size() > maxYamlManifestBytes) {
    return fail("{}: larger than the limit of {} MiB for YAML; use JSON, as from kubectl get -o json", file,
                maxYamlManifestBytes >> 20);
  }
  const auto documents = parseYaml(text, file);
  if (!documents) return failure(documents);
  Collector collector{file};
  for (const Document& document : *documents) {
    if (const auto added = collector.addAll(document.json, document.line); !added) return failure(added);
  }
  return collector.take();
}

}  // namespace

std::string Manifest::describe(const JsonProblem& problem) const {
  const Document document{file, line, object.json};
  const std::string kind = text::quote(object.kind.empty() ? "object" : object.kind);
  return fmt::format("{}:{}: {}{}: {} {}", file, document.lineOf(problem.path),
                     kind.substr(1, kind.size() - 2),
                     object.meta.name.empty() ? "" : ' ' + text::quote(object.meta.key()),
                     formatPath(problem.path), problem.cause);
}

Result<> Manifest::inspect(const std::function<void(JsonView)>& read) const {
  if (object.meta.name.empty()) return fail("{}", describe({{"metadata", "name"}, "is missing"}));
  JsonParser parser;
  const auto root = parser.parse(object.json);
  if (!root) return fail("{}:{}: {}", file, line, root.error().message);
  read(*root);
  if (const auto problem = parser.problem()) return fail("{}", describe(*problem));
  return {};
}

Result<std::vector<Manifest>> parseManifests(std::string_view text, const std::string& file) {
  const std::size_t start = text.find_first_not_of(whiteSpace);
  if (start == std::string_view::npos || (text[start] != '{' && text[start] != '['))
    return parseYamlManifests(text, file);
  Collector collector{file};
  const auto added = collector.addAll(text, 1);
  if (added) return collector.take();

  // YAML can start with a bracket too. A large file that does is a broken dump, and not worth the wait.
  if (!collector.sawBadSyntax() || text.size() > 4 * text::mebibyte) return failure(added);
  auto asYaml = parseYamlManifests(text, file);
  const std::size_t second = text.find_first_not_of(" \t\r\n[{", start);
  const bool looksLikeJson = second != std::string_view::npos && text[second] == '"';
  if (!asYaml && looksLikeJson) return failure(added);
  return asYaml;
}

Result<std::vector<Manifest>> readManifests(const std::string& path) {
  const auto content = text::readFile(path, maxManifestBytes);
  if (!content) return failure(content);
  return parseManifests(*content, text::displayName(path));
}

}  // namespace ebb::k8s
