#pragma once

#include <stdexcept>
#include <type_traits>
#include <utility>

#include <tl/expected.hpp>

namespace ebb {

/// The value of a step that a test or a benchmark cannot go on without. Throws its error's message.
template <typename T, typename E>
T must(tl::expected<T, E> result) {
  if (!result) throw std::runtime_error{result.error().message};
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

}  // namespace ebb
