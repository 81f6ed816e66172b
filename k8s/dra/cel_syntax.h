#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "text/result.h"

namespace re2 {
class RE2;
}

// The part of the Common Expression Language that device selectors use.
namespace ebb::k8s::cel {

constexpr std::size_t longestExpression = 10 * 1024;
constexpr int deepestNesting = 32;

struct Expression {
  enum class Kind {
    boolean,
    integer,
    string,
    list,
    /// `number` says which: 0 is `device`, and the rest are those of the `cel.bind`s around it.
    variable,
    /// The value, and then the expression that uses it.
    bind,
    /// Both `a.b` and `a['b']`.
    member,
    optionalMember,
    has,
    /// A function, a method or an operator, named in `text`. A method's receiver is its first operand.
    call,
  };

  Kind kind = Kind::call;
  std::string text;
  std::int64_t number = 0;
  std::vector<Expression> operands;
  /// For `matches`.
  std::shared_ptr<const re2::RE2> pattern;
  int depth = 1;
};

/// An error names what is wrong, or the construct that is outside the subset.
Result<Expression> parse(std::string_view text);

}  // namespace ebb::k8s::cel
