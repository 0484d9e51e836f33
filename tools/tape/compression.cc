#include "tools/tape/compression.h"

#include <zstd.h>

#include <algorithm>
#include <memory>
#include <stdexcept>

namespace calltape {
namespace {

using Compressor = std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)>;
using Decompressor = std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)>;

Compressor make_compressor() {
  Compressor context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, 1);
  // A match of less than a word is not worth its time.
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_minMatch, 7);
  return context;
}

}  // namespace

std::string compress(std::span<const std::byte> bytes) {
  thread_local const Compressor context = make_compressor();
  thread_local std::string buffer;
  buffer.resize(std::max(buffer.size(), ZSTD_compressBound(bytes.size())));
  const size_t size = ZSTD_compress2(context.get(), buffer.data(), buffer.size(), bytes.data(), bytes.size());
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
