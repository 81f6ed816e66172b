#include "k8s/dra/cel_syntax.h"

#include <algorithm>
#include <charconv>

#include <absl/strings/ascii.h>
#include <re2/re2.h>

#include "text/strings.h"

namespace ebb::k8s::cel {
namespace {

using Kind = Expression::Kind;

/// A chain such as `a || b || c` is as deep as it is long.
constexpr int deepestTree = 250;
constexpr int largestPattern = 2000;

struct Signature {
  std::string_view name;
  bool method;
  /// With the receiver.
  std::size_t operands;
};

constexpr Signature signatures[] = {
    {"quantity", false, 1},     {"semver", false, 1},    {"size", false, 1},     {"size", true, 1},
    {"lowerAscii", true, 1},    {"upperAscii", true, 1}, {"matches", true, 2},   {"contains", true, 2},
    {"startsWith", true, 2},    {"endsWith", true, 2},   {"compareTo", true, 2}, {"isLessThan", true, 2},
    {"isGreaterThan", true, 2}, {"major", true, 1},      {"minor", true, 1},     {"patch", true, 1},
    {"orValue", true, 2},       {"hasValue", true, 1},   {"has", false, 1}};

/// From the loosest to the tightest. Of two that begin alike, the longer is first.
const std::vector<std::vector<std::string_view>> operators{
    {"||"}, {"&&"}, {"==", "!=", "<=", ">=", "<", ">", "in"}, {"+", "-"}, {"*", "/", "%"}};

bool isWordCharacter(char c) { return absl::ascii_isalnum(c) || c == '_'; }

Expression stringOf(std::string_view text) { return {.kind = Kind::string, .text = std::string{text}}; }

/// After the first problem it sees no more text, so every loop ends.
class Parser {
 public:
  explicit Parser(std::string_view text) : rest_{text} {}

  Result<Expression> whole() {
    Expression result = expression();
    if (skipSpace(); !rest_.empty()) unexpected();
    if (!problem_.empty()) return fail("{}", problem_);
    return result;
  }

 private:
  Expression stop(std::string problem) {
    if (problem_.empty()) problem_ = std::move(problem);
    rest_ = {};
    return {};
  }
  Expression lack(const std::string& construct) {
    return stop("uses " + construct + ", which ebb does not implement");
  }
  Expression unexpected() {
    return stop(rest_.empty() ? "ends too early" : "cannot be read at " + text::quote(rest_.substr(0, 20)));
  }

  /// Comments too.
  void skipSpace() {
    const auto skipTo = [&](std::size_t place) { rest_.remove_prefix(std::min(place, rest_.size())); };
    for (;; skipTo(rest_.find('\n'))) {
      skipTo(rest_.find_first_not_of(" \t\r\n\f"));
      if (!rest_.starts_with("//")) return;
    }
  }

  bool take(std::string_view token) {
    skipSpace();
    if (!rest_.starts_with(token)) return false;
    if (isWordCharacter(token[0]) && rest_.size() > token.size() && isWordCharacter(rest_[token.size()]))
      return false;
    rest_.remove_prefix(token.size());
    return true;
  }
  void expect(std::string_view token) {
    if (!take(token)) unexpected();
  }

  std::string_view word() {
    skipSpace();
    const std::string_view found =
        rest_.substr(0, std::ranges::find_if_not(rest_, isWordCharacter) - rest_.begin());
    rest_.remove_prefix(found.size());
    if (found.empty()) unexpected();
    return found;
  }

  Expression node(Kind kind, std::string_view name, std::vector<Expression> operands) {
    Expression result{.kind = kind, .text = std::string{name}, .operands = std::move(operands)};
    for (const Expression& operand : result.operands)
      result.depth = std::max(result.depth, operand.depth + 1);
    if (result.depth > deepestTree) return stop(fmt::format("chains more than {} operations", deepestTree));
    return result;
  }
  /// An initializer list would copy whole trees.
  template <typename... Operands>
  Expression join(Kind kind, std::string_view name, Operands... operands) {
    std::vector<Expression> list;
    (list.push_back(std::move(operands)), ...);
    return node(kind, name, std::move(list));
  }

  template <typename Read>
  Expression nested(const Read& read) {
    if (nesting_ == deepestNesting) return stop(fmt::format("is nested more than {} deep", deepestNesting));
    ++nesting_;
    Expression result = read();
    --nesting_;
    return result;
  }

  Expression expression() {
    return nested([&] {
      Expression condition = binary(0);
      if (!take("?")) return condition;
      Expression then = binary(0);
      expect(":");
      return join(Kind::call, "?", std::move(condition), std::move(then), expression());
    });
  }

  Expression binary(std::size_t level) {
    if (level == operators.size()) return unary();
    for (Expression left = binary(level + 1);;) {
      const auto name = std::ranges::find_if(operators[level], [&](auto token) { return take(token); });
      if (name == operators[level].end()) return left;
      left = join(Kind::call, *name, std::move(left), binary(level + 1));
    }
  }

  Expression unary() {
    const auto operand = [&] { return nested([&] { return unary(); }); };
    if (take("!")) return join(Kind::call, "!", operand());
    if (take("-")) return join(Kind::call, "-", Expression{.kind = Kind::integer}, operand());
    for (Expression value = primary();;) {
      if (take(".")) {
        value = afterDot(std::move(value));
      } else if (take("[")) {
        const Kind kind = take("?") ? Kind::optionalMember : Kind::member;
        value = join(kind, "[", std::move(value), expression());
        expect("]");
      } else {
        return value;
      }
    }
  }

  Expression afterDot(Expression value) {
    const Kind kind = take("?") ? Kind::optionalMember : Kind::member;
    const std::string_view name = word();
    if (kind == Kind::optionalMember || !take("(")) return join(kind, ".", std::move(value), stringOf(name));
    std::vector<Expression> operands;
    operands.push_back(std::move(value));
    return call(name, std::move(operands));
  }

  std::vector<Expression> listUpTo(std::string_view end, std::vector<Expression> items) {
    while (problem_.empty() && !take(end)) {
      items.push_back(expression());
      if (take(",")) continue;
      expect(end);
      break;
    }
    return items;
  }

  /// `receiver` has one expression, or none.
  Expression call(std::string_view name, std::vector<Expression> receiver) {
    const bool method = !receiver.empty();
    const auto* signature = std::ranges::find_if(
        signatures, [&](const Signature& each) { return each.name == name && each.method == method; });
    const std::string shown = std::string{name.substr(0, 40)} + "()";
    if (signature == std::end(signatures)) return lack(shown);
    Expression result = node(Kind::call, name, listUpTo(")", std::move(receiver)));
    if (result.operands.size() != signature->operands) return lack(shown + " with these arguments");
    if (name == "matches") return withPattern(std::move(result));
    if (name != "has") return result;
    Expression& member = result.operands.front();
    if (member.kind != Kind::member || member.text != ".") return stop("gives has() no field");
    member.kind = Kind::has;
    return std::move(member);
  }

  Expression withPattern(Expression call) {
    const Expression& pattern = call.operands.back();
    if (pattern.kind != Kind::string) return lack("a pattern that is not a literal");
    re2::RE2::Options options{re2::RE2::Quiet};
    options.set_max_mem(256 << 10);
    call.pattern = std::make_shared<const re2::RE2>(pattern.text, options);
    if (!call.pattern->ok() || (patternSizes_ += call.pattern->ProgramSize()) > largestPattern)
      return stop(
          fmt::format("has the pattern {}, which is not valid or too large", text::quote(pattern.text)));
    return call;
  }

  Expression bind() {
    expect("(");
    const std::string_view name = word();
    expect(",");
    Expression value = expression();
    expect(",");
    variables_.push_back(name);
    Expression body = expression();
    variables_.pop_back();
    expect(")");
    return join(Kind::bind, "", std::move(value), std::move(body));
  }

  Expression integer() {
    const std::string_view digits = word();
    if (rest_.size() > 1 && rest_[0] == '.' && absl::ascii_isdigit(rest_[1]))
      return lack("a number with a point");
    Expression result{.kind = Kind::integer};
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), result.number);
    if (error != std::errc{} || end != digits.data() + digits.size())
      return lack("the number " + text::quote(digits));
    return result;
  }

  Expression string(bool raw) {
    const char quote = rest_[0];
    if (rest_.starts_with(std::string(3, quote))) return lack("a string in triple quotes");
    Expression result{.kind = Kind::string};
    for (std::size_t i = 1; i < rest_.size() && rest_[i] != '\n'; ++i) {
      if (rest_[i] == quote) {
        rest_.remove_prefix(i + 1);
        return result;
      }
      if (raw || rest_[i] != '\\' || i + 1 == rest_.size()) {
        result.text += rest_[i];
        continue;
      }
      const std::size_t escape = std::string_view{"\\'\"nrt"}.find(rest_[++i]);
      if (escape == std::string_view::npos) return lack("the escape " + text::quote(rest_.substr(i - 1, 2)));
      result.text += "\\'\"\n\r\t"[escape];
    }
    return stop("has a string that does not end");
  }

  Expression primary() {
    if (take("(")) {
      Expression inner = expression();
      expect(")");
      return inner;
    }
    if (take("[")) return node(Kind::list, "", listUpTo("]", {}));
    if (take("{")) return lack("a map");
    const auto atQuote = [&] { return rest_.starts_with('"') || rest_.starts_with('\''); };
    if (atQuote()) return string(false);
    if (!rest_.empty() && absl::ascii_isdigit(rest_[0])) return integer();
    const std::string_view name = word();
    if (atQuote()) return name == "r" || name == "R" ? string(true) : lack("a literal of bytes");
    if (name == "true" || name == "false") return {.kind = Kind::boolean, .number = name == "true" ? 1 : 0};
    if (take("(")) return call(name, {});
    const auto variable = std::find(variables_.rbegin(), variables_.rend(), name);
    if (variable != variables_.rend())
      return {.kind = Kind::variable, .number = variables_.rend() - variable - 1};
    if (name == "cel" && take(".") && take("bind")) return bind();
    return lack("the name " + text::quote(name));
  }

  std::string_view rest_;
  std::string problem_;
  std::vector<std::string_view> variables_{"device"};
  int nesting_ = 0;
  int patternSizes_ = 0;
};

}  // namespace

Result<Expression> parse(std::string_view text) {
  if (text.size() > longestExpression) return fail("is longer than {} bytes", longestExpression);
  return Parser{text}.whole();
}

}  // namespace ebb::k8s::cel
