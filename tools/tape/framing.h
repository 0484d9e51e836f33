// How packets lie in a tape: each as one field of the Tape message, ending with its checksum.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "proto/calltape.pb.h"

namespace calltape {

std::string frame(const proto::Packet& packet);

// Enough bytes for framed_size().
inline constexpr size_t kFrameStartBytes = 16;

// The size of the framed packet that starts with these bytes, if they look like the start of one. They do
// only if two lengths agree, so this also finds the next packet after damage.
std::optional<uint64_t> framed_size(std::string_view start);

// Takes framed_size() bytes. Returns false if their checksum or their encoding is wrong.
bool unframe(std::string_view framed, proto::Packet& packet);

}  // namespace calltape
