// The string functions that a compiler may call on its own. The build makes them local to the runtime, so
// that it never enters those of the program, which may be traced or belong to a sanitizer.
#include <cstddef>

#include "runtime/arch/cpu.h"

namespace cpu = calltape::runtime::cpu;

extern "C" {

void* memcpy(void* to, const void* from, size_t size) {
  cpu::copy_bytes(to, from, size);
  return to;
}

void* memset(void* to, int byte, size_t size) {
  cpu::fill_bytes(to, byte, size);
  return to;
}

void* memmove(void* to, const void* from, size_t size) {
  auto* out = static_cast<char*>(to);
  const auto* in = static_cast<const char*>(from);
  if (out <= in || out >= in + size) return memcpy(to, from, size);
  while (size-- != 0) out[size] = in[size];
  return to;
}

int memcmp(const void* left, const void* right, size_t size) {
  for (size_t at = 0; at < size; ++at) {
    const int difference =
        static_cast<const unsigned char*>(left)[at] - static_cast<const unsigned char*>(right)[at];
    if (difference != 0) return difference;
  }
  return 0;
}

int bcmp(const void* left, const void* right, size_t size) { return memcmp(left, right, size); }

const void* memchr(const void* bytes, int byte, size_t size) {
  for (const auto* at = static_cast<const unsigned char*>(bytes); size-- != 0; ++at) {
    if (*at == static_cast<unsigned char>(byte)) return at;
  }
  return nullptr;
}

size_t strlen(const char* text) {
  size_t size = 0;
  while (text[size] != '\0') ++size;
  return size;
}

}  // extern "C"
