#include "tools/tape/compression.h"

#include <zstd.h>

#include <algorithm>
#include <memory>
#include <stdexcept>

namespace calltape {
namespace {

using Compressor = std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)>;
using Decompressor = std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)>;

constexpr int kLevel = 1;

}  // namespace

std::string compress(std::span<const std::byte> bytes) {
  thread_local const Compressor context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  thread_local std::string buffer;
  buffer.resize(std::max(buffer.size(), ZSTD_compressBound(bytes.size())));
  const size_t size =
      ZSTD_compressCCtx(context.get(), buffer.data(), buffer.size(), bytes.data(), bytes.size(), kLevel);
  if (ZSTD_isError(size) != 0)
    throw std::runtime_error(std::string("cannot compress: ") + ZSTD_getErrorName(size));
  return buffer.substr(0, size);
}

bool expand(std::string_view stored, uint64_t raw_size, std::span<std::byte> out) {
  if (raw_size == 0) {
    std::ranges::copy(std::as_bytes(std::span(stored)), out.begin());
    return true;
  }
  thread_local const Decompressor context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  return ZSTD_decompressDCtx(context.get(), out.data(), out.size(), stored.data(), stored.size()) ==
         out.size();
}

}  // namespace calltape
