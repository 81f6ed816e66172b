#include "k8s/dra/cel.h"

#include <algorithm>
#include <variant>

#include <absl/strings/ascii.h>
#include <re2/re2.h>

#include "k8s/dra/semver.h"
#include "text/numbers.h"
#include "text/strings.h"

namespace ebb::k8s::cel {
namespace {

using Kind = Expression::Kind;

struct Value;
/// Shared, since a variable may be used many times.
using Items = std::shared_ptr<const std::vector<Value>>;

/// Has one item, or is null.
struct Optional {
  Items item;
};
struct WholeDevice {};
/// `device.attributes` or `device.capacity`, or one domain of it.
struct Properties {
  const StringMap* values;
  std::optional<std::string> domain;
};

struct Value {
  std::variant<Error, bool, std::int64_t, std::string, Quantity, Semver, Items, Optional, WholeDevice,
               Properties>
      held;

  template <typename T>
  const T* as() const {
    return std::get_if<T>(&held);
  }
  std::string_view type() const {
    constexpr std::string_view names[] = {"an error",  "a bool", "an int",      "a string", "a quantity",
                                          "a version", "a list", "an optional", "a device", "a map"};
    return names[held.index()];
  }
};

Value error(std::string message) { return {Error{std::move(message)}}; }
Value listOf(std::vector<Value> items) {
  return {std::make_shared<const std::vector<Value>>(std::move(items))};
}

Value misuse(std::string_view name, const std::vector<Value>& operands) {
  std::vector<std::string> types;
  for (const Value& operand : operands) types.emplace_back(operand.type());
  return error(fmt::format("applies {} to {}, which ebb does not implement", text::quote(name),
                           text::join(types, " and ")));
}

template <typename T>
Value parsed(std::string_view text, std::string_view what) {
  auto value = T::parse(text);
  return value ? Value{std::move(*value)} : error(fmt::format("takes {} for {}", text::quote(text), what));
}

Value attributeValue(std::string_view tagged) {
  const std::string_view text = tagged.substr(1);
  switch (tagged[0]) {
    case SliceDevice::boolean:
      return {text == "1"};
    case SliceDevice::integer:
      return {std::int64_t{text::parseInteger(text).value_or(0)}};
    case SliceDevice::string:
      return {std::string{text}};
    case SliceDevice::version:
      return parsed<Semver>(text, "a version");
    default:
      return error("reads an attribute of a type that ebb does not implement");
  }
}

/// Of two values of one of these types.
template <typename... Types>
std::optional<std::strong_ordering> order(const Value& a, const Value& b) {
  std::optional<std::strong_ordering> result;
  ((a.as<Types>() && b.as<Types>() ? void(result = *a.as<Types>() <=> *b.as<Types>()) : void()), ...);
  return result;
}

std::optional<Value> compare(std::string_view name, const Value& a, const Value& b) {
  if (const auto plain = order<bool, std::int64_t, std::string>(a, b)) {
    if (name == "<" || name == ">=") return Value{(*plain < 0) == (name == "<")};
    if (name == ">" || name == "<=") return Value{(*plain > 0) == (name == ">")};
  } else if (const auto rich = order<Quantity, Semver>(a, b)) {
    if (name == "isLessThan") return Value{*rich < 0};
    if (name == "isGreaterThan") return Value{*rich > 0};
    if (name == "compareTo") return Value{std::int64_t{*rich < 0 ? -1 : *rich > 0 ? 1 : 0}};
  }
  return std::nullopt;
}

/// Plain values of different types differ. A quantity or a version can only be compared with its like.
std::optional<bool> equal(const Value& a, const Value& b) {
  if (const auto same = order<bool, std::int64_t, std::string, Quantity, Semver>(a, b)) return *same == 0;
  const auto plain = [](const Value& value) { return order<bool, std::int64_t, std::string>(value, value); };
  return plain(a) && plain(b) ? std::optional{false} : std::nullopt;
}

std::optional<Value> calculate(std::string_view name, std::int64_t a, std::int64_t b) {
  if (name.size() != 1 || std::string_view{"+-*/%"}.find(name) == name.npos) return std::nullopt;
  if (b == 0 && (name == "/" || name == "%")) return error("divides by zero");
  const __int128 wide = a;
  const __int128 result = name == "+"   ? wide + b
                          : name == "-" ? wide - b
                          : name == "*" ? wide * b
                          : name == "/" ? wide / b
                                        : wide % b;
  const auto narrow = static_cast<std::int64_t>(result);
  return narrow == result ? Value{narrow} : error("overflows an int");
}

std::optional<Value> onString(const Expression& call, const std::string& text, const std::string* other) {
  const std::string& name = call.text;
  if (name == "quantity") return parsed<Quantity>(text, "a quantity");
  if (name == "semver") return parsed<Semver>(text, "a version");
  if (name == "lowerAscii") return Value{text::lower(text)};
  if (name == "upperAscii") return Value{absl::AsciiStrToUpper(text)};
  if (name == "size")
    return Value{std::int64_t{std::ranges::count_if(text, [](char c) { return (c & 0xc0) != 0x80; })}};
  if (other == nullptr) return std::nullopt;
  if (name == "matches") return Value{re2::RE2::PartialMatch(text, *call.pattern)};
  if (name == "contains") return Value{text.find(*other) != text.npos};
  if (name == "startsWith") return Value{text.starts_with(*other)};
  if (name == "endsWith") return Value{text.ends_with(*other)};
  return std::nullopt;
}

class Evaluation {
 public:
  Evaluation(std::string_view driver, const SliceDevice& device) : driver_{driver}, device_{device} {}

  bool tooCostly() const { return cost_ > highestCost; }

  Value of(const Expression& expression) {
    if (++cost_; tooCostly()) return {};
    Value value = compute(expression);
    if (const auto* text = value.as<std::string>()) cost_ += std::ssize(*text) / 16;
    return value;
  }

 private:
  Value compute(const Expression& expression) {
    const std::vector<Expression>& parts = expression.operands;
    if (expression.kind == Kind::boolean) return {expression.number != 0};
    if (expression.kind == Kind::integer) return {expression.number};
    if (expression.kind == Kind::string) return {expression.text};
    if (expression.kind == Kind::variable) return variables_[expression.number];
    if (expression.kind == Kind::bind) {
      Value bound = of(parts[0]);
      variables_.push_back(std::move(bound));
      Value result = of(parts[1]);
      variables_.pop_back();
      return result;
    }
    const std::string& name = expression.text;
    if (name == "&&" || name == "||") return logic(expression);
    if (name == "?" || name == "orValue") return choose(expression);
    std::vector<Value> operands;
    for (const Expression& part : parts) {
      if (operands.emplace_back(of(part)).as<Error>() != nullptr) return operands.back();
    }
    if (expression.kind == Kind::list) return listOf(std::move(operands));
    auto result = expression.kind == Kind::call ? call(expression, operands.front(), operands.back())
                                                : member(expression.kind, operands[0], operands[1]);
    return result ? std::move(*result) : misuse(name, operands);
  }

  Value logic(const Expression& expression) {
    const bool settles = expression.text == "||";
    Value result{!settles};
    for (const Expression& operand : expression.operands) {
      Value side = of(operand);
      if (side.as<bool>() != nullptr && *side.as<bool>() == settles) return side;
      if (side.as<bool>() == nullptr && result.as<bool>() != nullptr)
        result = side.as<Error>() != nullptr ? side : misuse(expression.text, {side});
    }
    return result;
  }

  Value choose(const Expression& expression) {
    Value first = of(expression.operands[0]);
    if (const auto* yes = first.as<bool>(); yes != nullptr && expression.text == "?")
      return of(expression.operands[*yes ? 1 : 2]);
    if (const auto* optional = first.as<Optional>(); optional != nullptr && expression.text == "orValue")
      return optional->item ? optional->item->front() : of(expression.operands[1]);
    return first.as<Error>() != nullptr ? first : misuse(expression.text, {first});
  }

  bool has(const Properties& map, const std::string& key) const {
    if (map.domain) return findQualified(*map.values, driver_, *map.domain, key).has_value();
    return std::ranges::any_of(*map.values, [&](const StringMap::Entry& entry) {
      const std::size_t slash = entry.first.find('/');
      return key == (slash == std::string_view::npos ? driver_ : entry.first.substr(0, slash));
    });
  }

  /// An unknown domain is an empty map.
  Value lookUp(const Properties& map, const std::string& key) const {
    if (!map.domain) return {Properties{map.values, key}};
    const bool attribute = map.values == &device_.attributes;
    const auto found = findQualified(*map.values, driver_, *map.domain, key);
    if (!found)
      return error(fmt::format("reads the {} {}, which is missing", attribute ? "attribute" : "capacity",
                               text::quote(*map.domain + '/' + key)));
    return attribute ? attributeValue(*found) : parsed<Quantity>(*found, "a quantity");
  }

  std::optional<Value> member(Kind kind, const Value& owner, const Value& key) const {
    const auto* name = key.as<std::string>();
    if (name == nullptr) return std::nullopt;
    if (const auto* optional = owner.as<Optional>(); optional != nullptr && kind != Kind::has)
      return optional->item ? member(Kind::optionalMember, optional->item->front(), key) : owner;
    if (owner.as<WholeDevice>() != nullptr && kind == Kind::member) {
      if (*name == "driver") return Value{std::string{driver_}};
      if (*name == "attributes") return Value{Properties{&device_.attributes}};
      if (*name == "capacity") return Value{Properties{&device_.capacity}};
      return error(fmt::format("uses the field {}, which ebb does not implement", text::quote(*name)));
    }
    const auto* map = owner.as<Properties>();
    if (map == nullptr || (kind == Kind::has && !map->domain)) return std::nullopt;
    if (kind == Kind::has) return Value{has(*map, *name)};
    if (kind == Kind::optionalMember && map->domain && !has(*map, *name)) return Value{Optional{}};
    Value value = lookUp(*map, *name);
    if (kind == Kind::member || value.as<Error>() != nullptr) return value;
    return Value{Optional{*listOf({std::move(value)}).as<Items>()}};
  }

  std::optional<Value> isIn(const Value& item, const Value& collection) {
    if (collection.as<Properties>() != nullptr && item.as<std::string>() != nullptr)
      return Value{has(*collection.as<Properties>(), *item.as<std::string>())};
    if (collection.as<Items>() == nullptr) return std::nullopt;
    for (const Value& each : **collection.as<Items>()) {
      ++cost_;
      const auto same = equal(item, each);
      if (!same) return std::nullopt;
      if (*same) return Value{true};
    }
    return Value{false};
  }

  /// With one operand, `b` is `a`.
  std::optional<Value> call(const Expression& expression, const Value& a, const Value& b) {
    const std::string& name = expression.text;
    if (name == "in") return isIn(a, b);
    if (name == "==" || name == "!=") {
      const auto same = equal(a, b);
      return same ? std::optional{Value{*same == (name == "==")}} : std::nullopt;
    }
    if (auto compared = compare(name, a, b)) return compared;
    if (const auto* text = a.as<std::string>()) {
      if (expression.pattern) cost_ += std::ssize(*text) * expression.pattern->ProgramSize() / 64;
      return tooCostly() ? std::nullopt : onString(expression, *text, b.as<std::string>());
    }
    if (a.as<std::int64_t>() != nullptr && b.as<std::int64_t>() != nullptr)
      return calculate(name, *a.as<std::int64_t>(), *b.as<std::int64_t>());
    if (a.as<bool>() != nullptr && name == "!") return Value{!*a.as<bool>()};
    if (a.as<Optional>() != nullptr && name == "hasValue") return Value{a.as<Optional>()->item != nullptr};
    if (a.as<Items>() != nullptr && name == "size") return Value{std::int64_t{std::ssize(**a.as<Items>())}};
    if (a.as<Semver>() != nullptr && (name == "major" || name == "minor" || name == "patch"))
      return Value{a.as<Semver>()->numbers[name == "major" ? 0 : name == "minor" ? 1 : 2]};
    return std::nullopt;
  }

  std::string_view driver_;
  const SliceDevice& device_;
  std::vector<Value> variables_{Value{WholeDevice{}}};
  std::int64_t cost_ = 0;
};

}  // namespace

Result<bool> selects(const Expression& selector, std::string_view driver, const SliceDevice& device) {
  Evaluation evaluation{driver, device};
  const Value value = evaluation.of(selector);
  if (evaluation.tooCostly()) return fail("costs more than {} steps", highestCost);
  if (const auto* problem = value.as<Error>()) return tl::unexpected{*problem};
  if (value.as<bool>() == nullptr) return fail("gives {}, and not a bool", value.type());
  return *value.as<bool>();
}

}  // namespace ebb::k8s::cel
