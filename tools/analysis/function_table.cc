#include "tools/analysis/function_table.h"

#include <sys/mman.h>

#include <new>

namespace calltape {

void Unmapper::operator()(void* memory) const { munmap(memory, bytes); }

std::unique_ptr<void, Unmapper> map_zeroed(size_t bytes) {
  void* memory =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  madvise(memory, bytes, MADV_NOHUGEPAGE);  // One huge page would fill in the tables of many threads.
  return {memory, Unmapper{bytes}};
}

}  // namespace calltape
