#include "k8s/timestamp.h"

#include <algorithm>

namespace ebb::k8s {
namespace {

using namespace std::chrono;

bool isDigit(char character) { return character >= '0' && character <= '9'; }

/// Whether `text` starts like `pattern`, in which 0 stands for any digit.
bool startsLike(std::string_view text, std::string_view pattern) {
  return std::ranges::equal(text.substr(0, pattern.size()), pattern, [](char actual, char wanted) {
    return wanted == '0' ? isDigit(actual) : actual == wanted || (wanted == 'T' && actual == 't');
  });
}

int twoDigits(std::string_view text, std::size_t at) { return (text[at] - '0') * 10 + (text[at + 1] - '0'); }

std::string formatToSeconds(Time time) {
  const sys_days midnight = floor<days>(time);
  const year_month_day date{midnight};
  const hh_mm_ss clock{floor<seconds>(time - midnight)};
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}", int{date.year()}, unsigned{date.month()},
                     unsigned{date.day()}, clock.hours().count(), clock.minutes().count(),
                     clock.seconds().count());
}

}  // namespace

std::optional<Time> parseTime(std::string_view text) {
  constexpr std::string_view pattern = "0000-00-00T00:00:00";
  if (!startsLike(text, pattern)) return std::nullopt;
  const year_month_day date =
      year{twoDigits(text, 0) * 100 + twoDigits(text, 2)} / twoDigits(text, 5) / twoDigits(text, 8);
  const hours hour{twoDigits(text, 11)};
  const minutes minute{twoDigits(text, 14)};
  const seconds second{twoDigits(text, 17)};
  if (!date.ok() || hour > 23h || minute > 59min || second > 60s) return std::nullopt;
  sys_seconds whole = sys_days{date} + hour + minute + second;
  text.remove_prefix(pattern.size());

  nanoseconds fraction{0};
  if (startsLike(text, ".0")) {
    text.remove_prefix(1);
    for (nanoseconds unit = 100ms; startsLike(text, "0"); unit /= 10, text.remove_prefix(1)) {
      fraction += unit * (text[0] - '0');
    }
  }
  if (text.size() == 6 && (startsLike(text, "+00:00") || startsLike(text, "-00:00"))) {
    whole -= (text[0] == '+' ? 1 : -1) * (hours{twoDigits(text, 1)} + minutes{twoDigits(text, 4)});
  } else if (text != "Z" && text != "z") {
    return std::nullopt;
  }
  return std::clamp<sys_seconds>(whole, {}, sys_days{2200y / 1 / 1}) +
         duration_cast<Time::duration>(fraction);
}

std::optional<Time> readTime(JsonView value) {
  if (!value) return std::nullopt;
  const auto time = parseTime(value.text());
  if (!time) value.reject("a time such as 2026-01-02T15:04:05Z");
  return time;
}

std::string formatTime(Time time) { return formatToSeconds(time) + "Z"; }

std::string formatMicroTime(Time time) {
  return fmt::format("{}.{:06}Z", formatToSeconds(time),
                     floor<microseconds>(time - floor<seconds>(time)).count());
}

}  // namespace ebb::k8s
