// Memory for large tables of which little is used.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <memory>
#include <new>

namespace calltape {

struct Unmapper {
  size_t bytes = 0;
  void operator()(void* memory) const { munmap(memory, bytes); }
};

// Takes room only in the pages that are touched. Throws std::bad_alloc.
inline std::unique_ptr<void, Unmapper> map_zeroed(size_t bytes) {
  void* memory =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  madvise(memory, bytes, MADV_NOHUGEPAGE);  // One huge page would fill in the tables of many threads.
  return {memory, Unmapper{bytes}};
}

}  // namespace calltape
