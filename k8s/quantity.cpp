#include "k8s/quantity.h"

#include <algorithm>
#include <charconv>
#include <limits>

#include "text/strings.h"

namespace ebb::k8s {
namespace {

constexpr __int128 most = std::numeric_limits<std::int64_t>::max();
constexpr __int128 mostMilli = most * 1000;

struct Scale {
  std::int64_t powerOfTen = 0;
  std::size_t powerOf1024 = 0;
};

bool takeSign(std::string_view& text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  return negative;
}

std::string_view takeDigits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

std::optional<Scale> parseSuffix(std::string_view suffix) {
  if (suffix.empty()) return Scale{};
  const std::size_t decimal = std::string_view{"num kMGTPE"}.find(suffix[0]);
  if (suffix.size() == 1 && suffix != " " && decimal != std::string_view::npos) {
    return Scale{.powerOfTen = 3 * static_cast<int>(decimal) - 9};
  }
  const std::size_t binary = std::string_view{"KMGTPE"}.find(suffix[0]);
  if (suffix.substr(1) == "i" && binary != std::string_view::npos) return Scale{.powerOf1024 = binary + 1};
  if (suffix[0] != 'e' && suffix[0] != 'E') return std::nullopt;
  suffix.remove_prefix(1);
  const bool negative = takeSign(suffix);
  const std::string_view digits = takeDigits(suffix);
  std::int32_t exponent = 0;
  if (!suffix.empty() || std::from_chars(digits.begin(), digits.end(), exponent).ec != std::errc{})
    return std::nullopt;
  return Scale{.powerOfTen = negative ? -exponent : exponent};
}

void multiplyBy1024(std::string& digits) {
  int carry = 0;
  for (auto digit = digits.rbegin(); digit != digits.rend(); ++digit) {
    carry += (*digit - '0') * 1024;
    *digit = static_cast<char>('0' + carry % 10);
    carry /= 10;
  }
  digits.insert(0, std::to_string(carry));
}

}  // namespace

std::optional<Quantity> Quantity::parse(std::string_view text) {
  text = text::trim(text);
  if (text.empty()) return std::nullopt;
  const bool negative = takeSign(text);
  std::string digits{takeDigits(text)};
  std::string_view fraction;
  if (text.starts_with('.')) {
    text.remove_prefix(1);
    fraction = takeDigits(text);
  }
  const auto scale = parseSuffix(text);
  if (!scale) return std::nullopt;

  // Working on the decimal digits keeps any number of them exact.
  digits += fraction;
  for (std::size_t i = 0; i < scale->powerOf1024; ++i) multiplyBy1024(digits);
  const std::int64_t wholeDigits = std::ssize(digits) - std::ssize(fraction) + scale->powerOfTen + 3;
  __int128 milli = 0;
  bool remainder = false;
  for (std::int64_t i = 0; i < std::ssize(digits); ++i) {
    if (i < wholeDigits) milli = std::min(milli * 10 + (digits[i] - '0'), mostMilli);
    if (i >= wholeDigits && digits[i] != '0') remainder = true;
  }
  for (std::int64_t i = std::ssize(digits); i < wholeDigits && milli != 0 && milli < mostMilli; ++i)
    milli *= 10;
  Quantity quantity;
  quantity.milli_ = std::min(milli + (remainder ? 1 : 0), mostMilli) * (negative ? -1 : 1);
  return quantity;
}

Quantity Quantity::read(JsonView value) {
  if (!value) return {};
  const auto quantity = value.type() == JsonView::Type::string ? parse(value.text()) : parse(value.dump());
  if (!quantity) {
    value.reject("a quantity such as 2, 500m or 16Gi");
  } else if (quantity->milli_ < 0) {
    value.reject("a quantity that is not negative");
  } else {
    return *quantity;
  }
  return {};
}

std::int64_t Quantity::milli() const { return static_cast<std::int64_t>(std::clamp(milli_, -most, most)); }

std::int64_t Quantity::units() const {
  return static_cast<std::int64_t>((milli_ + (milli_ < 0 ? -999 : 999)) / 1000);
}

Quantity& Quantity::operator+=(Quantity other) {
  milli_ = std::clamp(milli_ + other.milli_, -mostMilli, mostMilli);
  return *this;
}

std::int64_t amountOf(std::string_view name, Quantity quantity) {
  return name == "cpu" ? quantity.milli() : quantity.units();
}

std::int64_t amountIn(const ResourceList& list, std::string_view name) {
  const auto found = list.find(name);
  return found == list.end() ? 0 : found->second;
}

ResourceList readResourceList(JsonView map) {
  ResourceList list;
  for (const auto& [name, value] : map.members()) {
    if (const std::int64_t amount = amountOf(name, Quantity::read(value))) list.emplace(name, amount);
  }
  return list;
}

}  // namespace ebb::k8s
