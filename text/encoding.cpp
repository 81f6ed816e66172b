#include "text/encoding.h"

#include <cerrno>

#include <iconv.h>

namespace ebb::text {
namespace {

bool isUtf8(std::string_view text) {
  while (!text.empty()) {
    const std::size_t length = utf8Length(text);
    if (length == 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

/// The name that iconv knows the bytes' encoding by, or null for UTF-8.
const char* foreignEncoding(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE")) return "UTF-16LE";
  if (bytes.starts_with("\xFE\xFF")) return "UTF-16BE";
  if (bytes.size() >= 2 && (bytes[0] == '\0') != (bytes[1] == '\0')) {
    return bytes[0] == '\0' ? "UTF-16BE" : "UTF-16LE";
  }
  return isUtf8(bytes) ? nullptr : "WINDOWS-1252";
}

Result<std::string> convert(std::string& bytes, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (converter == reinterpret_cast<iconv_t>(-1)) return fail("cannot read {}; save it as UTF-8", encoding);
  std::string converted(bytes.size() * 3, '\0');
  char* in = bytes.data();
  char* out = converted.data();
  std::size_t inLeft = bytes.size();
  std::size_t outLeft = converted.size();
  iconv(converter, &in, &inLeft, &out, &outLeft);
  iconv_close(converter);
  if (inLeft != 0) return fail("byte {} is not text; save the file as UTF-8", bytes.size() - inLeft + 1);
  converted.resize(converted.size() - outLeft);
  return converted;
}

void unifyLineEnds(std::string& text) {
  if (text.find('\r') == std::string::npos) return;
  std::size_t kept = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool isReturn = text[i] == '\r';
    text[kept++] = isReturn ? '\n' : text[i];
    if (isReturn && i + 1 < text.size() && text[i + 1] == '\n') ++i;
  }
  text.resize(kept);
}

}  // namespace

std::size_t utf8Length(std::string_view text) {
  if (text.empty()) return 0;
  const auto byte = [&](std::size_t i) { return static_cast<unsigned char>(text[i]); };
  const unsigned lead = byte(0);
  if (lead < 0x80) return 1;
  const std::size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
  if (lead < 0xC2 || lead > 0xF4 || text.size() < length) return 0;
  // The second byte's range rules out overlong forms, surrogates, and values past U+10FFFF.
  const unsigned lowest = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  const unsigned highest = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  if (byte(1) < lowest || byte(1) > highest) return 0;
  for (std::size_t i = 2; i < length; ++i) {
    if ((byte(i) & 0xC0) != 0x80) return 0;
  }
  return length;
}

Result<std::string> decode(std::string bytes) {
  if (const char* encoding = foreignEncoding(bytes)) {
    auto converted = convert(bytes, encoding);
    if (!converted) return converted;
    bytes = std::move(*converted);
  }
  if (bytes.find('\0') != std::string::npos) return fail("this is binary data; expected text");
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.erase(0, 3);
  if (bytes.ends_with('\x1A')) bytes.pop_back();  // The end-of-file mark of some Windows tools.
  unifyLineEnds(bytes);
  return bytes;
}

}  // namespace ebb::text
