#include "controller/http/request_reader.h"

#include <array>
#include <limits>
#include <utility>

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <fmt/core.h>
#include <zlib.h>

#include "text/strings.h"

namespace ebb::controller {
namespace {

namespace http = boost::beast::http;

using Refusal = tl::unexpected<HttpReply>;

/// Chunks of one byte take six times their size to send.
constexpr std::size_t framingFactor = 8;
/// On the word of a header alone.
constexpr std::size_t mostReserved = 256 << 10;
constexpr std::string_view shortestChunkedBody = "0\r\n\r\n";

Refusal refuse(int status, std::string_view message) { return Refusal{httpError(status, message)}; }

Refusal tooLarge(std::size_t limit) {
  return refuse(413, fmt::format("the body is larger than {} bytes", limit));
}

/// A gzip or zlib stream, expanded as it arrives.
class Inflater {
 public:
  Inflater() { inflateInit2(&stream_, 32 + MAX_WBITS); }
  ~Inflater() { inflateEnd(&stream_); }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;

  /// Stops soon after `output` is past `limit`. False if the stream is broken.
  bool append(std::string& input, std::string& output, std::size_t limit) {
    stream_.next_in = reinterpret_cast<Bytef*>(input.data());
    stream_.avail_in = static_cast<uInt>(input.size());
    std::array<char, 16 << 10> block{};
    do {
      stream_.next_out = reinterpret_cast<Bytef*>(block.data());
      stream_.avail_out = block.size();
      const int status = inflate(&stream_, Z_NO_FLUSH);
      if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) return false;
      output.append(block.data(), block.size() - stream_.avail_out);
      ended_ = status == Z_STREAM_END;
    } while (!ended_ && stream_.avail_out == 0 && output.size() <= limit);
    return !ended_ || stream_.avail_in == 0;
  }

  bool ended() const { return ended_; }

 private:
  z_stream stream_{};
  bool ended_ = false;
};

}  // namespace

class RequestReader::Parser {
 public:
  explicit Parser(Admit admit) : admit_{std::move(admit)} {
    parser_.header_limit(2 * maxHeadBytes);
    parser_.body_limit(std::numeric_limits<std::uint64_t>::max());
  }

  tl::expected<bool, HttpReply> read(std::string& input) {
    std::string_view rest = input;
    while (!rest.empty() && !parser_.is_done()) {
      const auto used = parser_.is_header_done() ? readBody(rest) : readHead(rest);
      if (!used) return Refusal{used.error()};
      if (*used == 0) break;
      rest.remove_prefix(*used);
    }
    input.erase(0, input.size() - rest.size());
    if (parser_.is_done() && inflater_ && !inflater_->ended())
      return refuse(400, "the compressed body is cut short");
    return parser_.is_done();
  }

  HttpRequest request;
  bool expectsContinue = false;

 private:
  using Used = tl::expected<std::size_t, HttpReply>;

  /// `window` is the most that the parser may need at once.
  Used put(std::string_view input, std::size_t window) {
    boost::beast::error_code error;
    const std::size_t used =
        parser_.put(boost::asio::buffer(input.data(), std::min(input.size(), window)), error);
    taken_ += used;
    if (error && error != http::error::need_more)
      return refuse(400, "not a valid HTTP request: " + error.message());
    if (used == 0 && input.size() >= window)
      return refuse(431, fmt::format("the headers are larger than {} bytes", maxHeadBytes));
    return used;
  }

  Used readHead(std::string_view input) {
    Used used = put(input, maxHeadBytes - taken_);
    if (!used || !parser_.is_header_done()) return used;
    headBytes_ = taken_;
    const std::string target{parser_.get().target()};
    request = {.method = std::string{parser_.get().method_string()},
               .path = target.substr(0, target.find('?')),
               .authorization = header(http::field::authorization),
               .keepAlive = parser_.keep_alive()};
    Used limit = admit_(request);
    if (!limit) return limit;
    limit_ = *limit;
    if (parser_.content_length().value_or(0) > limit_) return tooLarge(limit_);
    if (!parser_.chunked() && !header(http::field::transfer_encoding).empty())
      return refuse(400, "the only Transfer-Encoding that is understood is chunked");

    const std::string encoding = text::lower(header(http::field::content_encoding));
    if (encoding == "gzip" || encoding == "deflate") {
      inflater_.emplace();
    } else if (!encoding.empty() && encoding != "identity") {
      return refuse(415,
                    fmt::format("Content-Encoding is {}; expected gzip or deflate", text::quote(encoding)));
    }
    request.body.reserve(std::min<std::uint64_t>(parser_.content_length().value_or(0), mostReserved));
    expectsContinue = text::lower(header(http::field::expect)) == "100-continue";
    return used;
  }

  Used readBody(std::string_view input) {
    // Beast 1.74 fails an assertion when that body comes in parts.
    if (parser_.chunked() && taken_ == headBytes_ && input.size() < shortestChunkedBody.size()) return 0;
    Used used = put(input, maxHeadBytes);
    if (!used) return used;
    std::string& part = parser_.get().body();
    if (!inflater_) {
      request.body += part;
    } else if (!part.empty() && !inflater_->append(part, request.body, limit_)) {
      return refuse(400, "the body is not compressed as its Content-Encoding says");
    }
    part.clear();
    if (request.body.size() > limit_ || taken_ > maxHeadBytes + framingFactor * limit_)
      return tooLarge(limit_);
    return used;
  }

  std::string header(http::field name) const { return std::string{parser_.get()[name]}; }

  Admit admit_;
  http::request_parser<http::string_body> parser_;
  std::optional<Inflater> inflater_;
  std::size_t limit_ = 0;
  std::size_t taken_ = 0;
  std::size_t headBytes_ = 0;
};

RequestReader::RequestReader(Admit admit) : parser_{std::make_unique<Parser>(std::move(admit))} {}

RequestReader::~RequestReader() = default;

tl::expected<bool, HttpReply> RequestReader::read(std::string& input) { return parser_->read(input); }

bool RequestReader::takeExpectation() { return std::exchange(parser_->expectsContinue, false); }

HttpRequest& RequestReader::request() { return parser_->request; }

}  // namespace ebb::controller
