// Remembers the text of keys that keep coming back, in a fixed number of places.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tools/text/byte_buffer.h"

namespace calltape {

template <typename Key>
class SnippetCache {
 public:
  // The low bits of `hash` choose the place. The result lasts until the next call.
  [[gnu::always_inline]] const Snippet& get(const Key& key, uint64_t hash, auto make_text) {
    Entry& entry = entries_[hash % kPlaces];
    if (!(entry.key && *entry.key == key)) [[unlikely]]
      replace(entry, key, make_text);
    return entry.text;
  }

 private:
  static constexpr size_t kPlaces = 4096;

  struct Entry {
    std::optional<Key> key;
    Snippet text;
  };

  [[gnu::noinline]] static void replace(Entry& entry, Key key, auto make_text) {
    entry = {key, Snippet(make_text())};
  }

  std::vector<Entry> entries_{kPlaces};
};

}  // namespace calltape
