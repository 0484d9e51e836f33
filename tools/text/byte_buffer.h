// Building output that has a few pieces for each of millions of calls. Appending to a std::string would take
// most of the time, since each piece then costs two calls into libraries.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <concepts>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

namespace calltape {

// The put() functions write at a place in a ByteBuffer and return the end. They may spoil this many bytes
// after it, for which the buffer always has room.
inline constexpr size_t kSpoiledBytes = 48;
inline constexpr size_t kMostDigits = 20;

inline char* put(char* at, std::string_view bytes) { return at + bytes.copy(at, bytes.size()); }

// Bytes that are made once and written often. Up to kSpoiledBytes of them are copied without a loop or a
// call.
class Snippet {
 public:
  Snippet() = default;
  explicit Snippet(std::string bytes) : bytes_(std::move(bytes)) { bytes_.copy(head_.data(), head_.size()); }

  [[nodiscard]] size_t size() const { return bytes_.size(); }
  [[nodiscard]] bool empty() const { return bytes_.empty(); }
  [[nodiscard]] const std::string& bytes() const { return bytes_; }

  friend char* put(char* at, const Snippet& snippet) {
    const size_t size = snippet.size();
    if (size > kSpoiledBytes) [[unlikely]]
      return put(at, snippet.bytes_);
    std::memcpy(at, snippet.head_.data(), kSpoiledBytes);
    return at + size;
  }

 private:
  std::array<char, kSpoiledBytes> head_{};
  std::string bytes_;
};

struct Spaces {
  size_t count;
};

class ByteBuffer {
 public:
  ByteBuffer() = default;
  ByteBuffer(ByteBuffer&& other) noexcept { swap(other); }
  void swap(ByteBuffer& other) noexcept {
    std::swap(storage_, other.storage_);
    std::swap(next_, other.next_);
    std::swap(limit_, other.limit_);
  }

  [[nodiscard]] char* data() { return storage_.get(); }
  [[nodiscard]] size_t size() const { return next_ - storage_.get(); }
  [[nodiscard]] size_t capacity() const { return limit_ - storage_.get(); }
  [[nodiscard]] std::string_view bytes() const { return {storage_.get(), size()}; }
  void clear() { next_ = storage_.get(); }

  // Fill at most `bytes` at room(), and give the end to advance().
  [[nodiscard]] bool has_room(size_t bytes) const { return bytes < static_cast<size_t>(limit_ - next_); }
  char* room(size_t bytes) {
    if (!has_room(bytes)) [[unlikely]]
      grow(bytes);
    return next_;
  }
  void advance(char* end) { next_ = end; }

  // Takes text, snippets, spaces, and integers, which it writes in decimal.
  [[gnu::always_inline]] void append(const auto&... pieces) {
    char* at = room((most_bytes(pieces) + ...));
    ((at = put_piece(at, pieces)), ...);
    advance(at);
  }

 private:
  static size_t most_bytes(std::string_view text) { return text.size(); }
  static size_t most_bytes(const Snippet& snippet) { return snippet.size(); }
  static size_t most_bytes(Spaces spaces) { return spaces.count; }
  static size_t most_bytes(std::integral auto /*number*/) { return kMostDigits; }
  static char* put_piece(char* at, std::string_view text) { return put(at, text); }
  static char* put_piece(char* at, const Snippet& snippet) { return put(at, snippet); }
  static char* put_piece(char* at, Spaces spaces) {
    std::memset(at, ' ', kSpoiledBytes);
    if (spaces.count > kSpoiledBytes) std::memset(at + kSpoiledBytes, ' ', spaces.count - kSpoiledBytes);
    return at + spaces.count;
  }
  static char* put_piece(char* at, std::integral auto number) {
    return std::to_chars(at, at + kMostDigits, number).ptr;
  }

  [[gnu::noinline]] void grow(size_t more) {
    const size_t room = std::max(2 * capacity(), size() + more + 1);
    auto storage = std::make_unique_for_overwrite<char[]>(room + kSpoiledBytes);
    next_ = put(storage.get(), bytes());
    limit_ = storage.get() + room;
    storage_ = std::move(storage);
  }

  std::unique_ptr<char[]> storage_;
  char* next_ = nullptr;
  char* limit_ = nullptr;
};

}  // namespace calltape
