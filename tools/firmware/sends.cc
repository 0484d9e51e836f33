#include "tools/firmware/sends.h"

#include <absl/strings/escaping.h>
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <span>
#include <stdexcept>
#include <utility>

#include "runtime/core/processor.h"

namespace calltape::firmware {
namespace {

using Words = std::span<const uint32_t>;

template <typename T>
constexpr size_t kWordsIn = sizeof(T) / sizeof(uint32_t);
constexpr size_t kMostWordsInBlock = kWordsIn<Stretch> + kMostRecordsInBlock * kWordsIn<Record>;
constexpr size_t kLongestLine = 128;

std::vector<uint32_t> words_of(std::string_view bytes, bool big_endian) {
  std::vector<uint32_t> words(bytes.size() / sizeof(uint32_t));
  std::copy_n(bytes.data(), words.size() * sizeof(uint32_t), reinterpret_cast<char*>(words.data()));
  if (big_endian) std::ranges::transform(words, words.begin(), runtime::byte_swapped<uint32_t>);
  return words;
}

std::string bytes_of(uint32_t word, bool big_endian) {
  if (big_endian) word = runtime::byte_swapped(word);
  return {reinterpret_cast<const char*>(&word), sizeof word};
}

template <typename T>
T first_of(Words words) {
  T value;
  std::memcpy(&value, words.data(), sizeof value);
  return value;
}

// Finishes what words_of() has begun.
void order_halves(bool big_endian, auto&... fields) {
  if (big_endian) ((fields = std::rotl(fields, 32)), ...);
}

void append_records(Words words, std::vector<Record>& records) {
  for (size_t at = 0; at + 1 < words.size(); at += kWordsIn<Record>)
    records.push_back({words[at], words[at + 1]});
}

Excerpt excerpt_of(Ring ring, Words slots, bool big_endian) {
  order_halves(big_endian, ring.context.ticks, ring.lap, ring.others, ring.dropped);
  const size_t head = std::min(ring.head * kWordsIn<Record>, slots.size());
  const uint64_t taken = ring.lap + ring.head;
  Excerpt excerpt{0, {ring.context, taken, taken - ring.others + ring.dropped, ring.refused, 0}, {}};
  // A hook that the debugger has stopped may have begun to overwrite the oldest record.
  const size_t oldest = std::min(head + (ring.busy != 0 ? kWordsIn<Record> : 0), slots.size());
  if (ring.lap != 0) append_records(slots.subspan(oldest), excerpt.records);
  append_records(slots.first(head), excerpt.records);
  return excerpt;
}

}  // namespace

bool Send::has_full_ring() const {
  std::map<uint32_t, size_t> records;
  return summary && std::ranges::any_of(excerpts, [&](const Excerpt& excerpt) {
           return (records[excerpt.cpu] += excerpt.records.size()) == summary->facts.capacity;
         });
}

void SendFinder::add(std::string_view bytes) {
  find_blocks(plain_ += bytes, false);
  text_ += bytes;
  decode_lines();
  find_blocks(decoded_, false);
}

void SendFinder::finish() {
  find_blocks(plain_, true);
  find_blocks(decoded_, true);
  end_send(false);
}

void SendFinder::decode_lines() {
  constexpr std::string_view kStart = CALLTAPE_LINE_START;
  std::string_view rest = text_;
  std::string bytes;
  for (size_t start = 0; (start = rest.find(kStart)) != std::string_view::npos;) {
    rest.remove_prefix(start);
    const std::string_view line = rest.substr(kStart.size(), kLongestLine);
    const size_t end = line.find(CALLTAPE_LINE_END);
    if (end == std::string_view::npos && line.size() < kLongestLine) break;
    if (end != std::string_view::npos && absl::Base64Unescape({line.data(), end}, &bytes)) decoded_ += bytes;
    rest.remove_prefix(kStart.size());
  }
  text_.erase(0, text_.size() - std::min(rest.size(), kStart.size() + kLongestLine));
}

void SendFinder::find_blocks(std::string& bytes, bool at_end) {
  const std::string magic = bytes_of(kBlockMagic, big_endian_);
  std::string_view rest = bytes;
  while (true) {
    const size_t start = rest.find(magic);
    rest.remove_prefix(
        start != std::string_view::npos ? start : rest.size() - std::min(rest.size(), magic.size() - 1));
    if (rest.size() < sizeof(BlockHead)) break;
    const auto head = first_of<BlockHead>(words_of(rest.substr(0, sizeof(BlockHead)), big_endian_));
    const size_t size = sizeof head + head.words * sizeof(uint32_t);
    const bool may_be_block = head.words <= kMostWordsInBlock;
    if (may_be_block && size > rest.size() && !at_end) break;
    const bool taken =
        may_be_block && size <= rest.size() && add_block(head, words_of(rest.substr(0, size), big_endian_));
    rest.remove_prefix(taken ? size : 1);
  }
  bytes.erase(0, bytes.size() - rest.size());
}

bool SendFinder::add_block(const BlockHead& head, const std::vector<uint32_t>& words) {
  uint32_t checksum = 0;
  for (const uint32_t word : Words(words).subspan(offsetof(BlockHead, kind) / sizeof(uint32_t)))
    checksum = mix(checksum, word);
  const Words body = Words(words).subspan(kWordsIn<BlockHead>);
  const size_t needed = head.kind >= kRecords ? kWordsIn<Stretch>
                        : head.kind == kName  ? kWordsIn<TaskName>
                                              : kWordsIn<Summary>;
  if (checksum != head.checksum || body.size() < needed || head.kind >= kMostCpus + uint32_t{kRecords})
    return false;

  const auto missing = static_cast<int32_t>(head.number - (last_block_ ? last_block_->number + 1 : 0));
  const bool new_run = !last_block_ || head.build != last_block_->build || missing < 0;
  last_block_ = head;
  if (new_run || head.kind == kOpening) end_send(false);
  const bool skips = new_run ? head.number != 0 : missing != 0;
  if (send_) {
    send_->damaged |= skips;
  } else {
    send_ = {
        .build = head.build, .new_run = new_run, .follows_missing = skips, .damaged = head.kind != kOpening};
  }

  if (head.kind >= kRecords) {
    Excerpt& excerpt =
        send_->excerpts.emplace_back(Excerpt{head.kind - kRecords, first_of<Stretch>(body), {}});
    order_halves(big_endian_, excerpt.stretch.context.ticks, excerpt.stretch.taken, excerpt.stretch.events);
    append_records(body.subspan(needed), excerpt.records);
  } else if (head.kind == kName) {
    send_->names.push_back(first_of<TaskName>(body));
  } else {
    order_halves(big_endian_, send_->summary.emplace(first_of<Summary>(body)).ticks);
    if (head.kind == kClosing) end_send(true);
  }
  return true;
}

void SendFinder::end_send(bool whole) {
  if (!send_) return;
  send_->damaged |= !whole;
  take_(*std::exchange(send_, std::nullopt));
}

std::optional<Send> read_ram_image(std::string_view image, bool big_endian, uint32_t build) {
  const std::string magic = bytes_of(kMemoryMagic, big_endian);
  std::optional<Header> header;
  std::string_view memory;
  for (size_t at = image.find(magic); at != std::string_view::npos && at + sizeof(Header) <= image.size();
       at = image.find(magic, at + 1)) {
    const auto found = first_of<Header>(words_of(image.substr(at, sizeof(Header)), big_endian));
    if (found.check != ~found.facts.capacity || found.facts.cpus - 1 >= kMostCpus) continue;
    header = found;
    memory = image.substr(at + sizeof(Header));
    if (found.build == build) break;
  }
  if (!header) return std::nullopt;

  const size_t ring_words = kWordsIn<Ring> + header->facts.capacity * kWordsIn<Record>;
  const size_t size = (header->facts.cpus * ring_words + header->names * kWordsIn<TaskName>)*sizeof(uint32_t);
  if (size > memory.size())
    throw std::runtime_error(
        fmt::format("the RAM image ends {} bytes before calltape's rings do", size - memory.size()));
  const std::vector<uint32_t> words = words_of(memory.substr(0, size), big_endian);
  Send send{.build = header->build, .new_run = true, .summary = Summary{0, header->facts}};
  Words rest = words;
  for (uint32_t cpu = 0; cpu < header->facts.cpus; ++cpu, rest = rest.subspan(ring_words)) {
    auto ring = first_of<Ring>(rest);
    if (ring.magic != kRingMagic) continue;
    Excerpt& excerpt = send.excerpts.emplace_back(
        excerpt_of(ring, rest.first(ring_words).subspan(kWordsIn<Ring>), big_endian));
    excerpt.cpu = cpu;
    order_halves(big_endian, ring.waiting);
    send.summary->ticks = std::max(send.summary->ticks, excerpt.stretch.context.ticks + ring.waiting);
  }
  for (; !rest.empty(); rest = rest.subspan(kWordsIn<TaskName>))
    send.names.push_back(first_of<TaskName>(rest));
  return send;
}

}  // namespace calltape::firmware
