#pragma once

#include <string>
#include <utility>

#include <fmt/core.h>
#include <tl/expected.hpp>

namespace ebb {

/// An expected failure, as one line that says what, where, and what to do.
struct Error {
  std::string message;
};

template <typename T = void>
using Result = tl::expected<T, Error>;

template <typename... Args>
[[nodiscard]] tl::unexpected<Error> fail(fmt::format_string<Args...> format, Args&&... args) {
  return tl::unexpected<Error>{Error{fmt::format(format, std::forward<Args>(args)...)}};
}

/// Passes on the error of a failed result of any type.
template <typename T, typename E>
[[nodiscard]] tl::unexpected<E> failure(const tl::expected<T, E>& failed) {
  return tl::unexpected<E>{failed.error()};
}

}  // namespace ebb
