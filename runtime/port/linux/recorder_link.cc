#include "runtime/port/linux/recorder_link.h"

#include <sys/mman.h>
#include <sys/shm.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "runtime/port/linux/process.h"

namespace calltape::runtime {
namespace {

// How often a waiting thread makes sure that the recorder lives.
constexpr unsigned kPatienceMs = 100;

Session* session = nullptr;
ForeignClock foreign_clock{};  // Kept across a fork, so that the recorder converts the ticks of both alike.

// Not zeroed by a fork, so that the child knows what to let go of. Pools double in size, so these suffice
// for more threads than a process can have.
struct PoolMapping {
  Pool* pool;
  uint32_t chunks;
};
std::array<PoolMapping, 160> pools;
std::atomic<uint32_t> pool_count = 0;

struct Link {
  Mutex growth;
  uint64_t packet_chunks;
  bool unusable;  // The recorder cannot see this process's pools, or its packets have a gap.
};
CALLTAPE_PER_PROCESS Link link{};

std::span<const PoolMapping> current_pools() {
  return {pools.data(), pool_count.load(std::memory_order_acquire)};
}

bool recorder_lives() { return session->recorder_lives(); }

// A recorder that is busy takes short naps instead of sleeping, which spares a system call for each chunk.
void tell_recorder(bool urgent) {
  ++session->news;
  if (urgent || session->sleeping != 0) futex_wake(session->news);
}

// A recorder that is stopped or stuck must not make the program impossible to end.
void wait_for_recorder(Shared<uint32_t>& word, uint32_t value) {
  futex_wait(word, value, kPatienceMs);
  if (word == value) Inside::deliver_unhandled_signals();
}

Pool* make_pool(uint32_t chunks, long& segment) {
  const size_t bytes = area_bytes(chunks);
  void* place = map_memory(bytes, AfterFork::kKept, std::max(area_bytes(1), cpu::kSharedAlignment));
  if (place == nullptr) return nullptr;
  do {
    segment = sys(SYS_shmget, pool_key(little(session->token), session->pools_made++), bytes,
                  IPC_CREAT | IPC_EXCL | SHM_NORESERVE | 0600);
  } while (segment == -EEXIST);
  const bool attached = segment >= 0 && !failed(sys(SYS_shmat, segment, place, SHM_REMAP));
  if (segment >= 0) sys(SYS_shmctl, segment, IPC_RMID, nullptr);
  if (!attached) {
    sys(SYS_munmap, place, bytes);
    return nullptr;
  }
  sys(SYS_madvise, place, bytes, MADV_DONTDUMP);
  auto* pool = static_cast<Pool*>(place);
  pool->process = little(process.id.load());
  pool->chunks = little(chunks);
  pool->clock = foreign_clock;
  return pool;
}

// Nothing is written to a pool before the recorder holds it too, since it would vanish with the process.
bool offer_to_recorder(Pool& pool, uint32_t segment) {
  std::optional<uint32_t> posted_at;
  while (recorder_lives()) {
    for (auto slot = session->new_pools.begin(); !posted_at && slot != session->new_pools.end(); ++slot) {
      if (uint32_t empty = 0; slot->compare_exchange_strong(empty, segment + 1))
        posted_at = session->offers_seen;
    }
    tell_recorder(true);
    wait_for_recorder(pool.answer, Pool::kPending);
    // Without an answer by then it cannot attach: the process has moved to another IPC namespace.
    const bool seen = posted_at && session->offers_seen - *posted_at >= 2;
    if (seen || pool.answer == Pool::kAttached) return pool.answer == Pool::kAttached;
  }
  return false;
}

// Adds a pool, unless another thread has since `seen` were there.
bool grow(size_t seen) {
  const Locked locked(link.growth);
  if (pool_count != seen) return true;
  if (seen == pools.size() || link.unusable) return false;
  const uint32_t wanted = seen == 0 ? little(session->backlog_chunks) + 8 : 2 * pools[seen - 1].chunks;
  long segment = 0;
  for (uint32_t chunks = std::min<size_t>({wanted, Pool::kMostChunks, SIZE_MAX / 4 / area_bytes(1)});
       chunks >= 2; chunks /= 2) {
    Pool* pool = make_pool(chunks, segment);
    if (pool == nullptr) continue;
    if (!offer_to_recorder(*pool, segment)) {
      sys(SYS_shmdt, pool);
      link.unusable = true;
      return false;
    }
    pools[seen] = {pool, chunks};
    pool_count.store(seen + 1, std::memory_order_release);
    return true;
  }
  return false;
}

// Takes the first free chunk, which keeps the memory in use small. Otherwise counts those handed over.
Chunk* claim(std::span<const PoolMapping> mappings, uint32_t& backlog) {
  for (const auto& [pool, chunks] : mappings) {
    for (uint32_t index = 0; index < chunks; ++index) {
      ChunkState state = pool->states[index].load(std::memory_order_relaxed);
      if (state == ChunkState::kFree &&
          pool->states[index].compare_exchange_strong(state, ChunkState::kActive)) {
        return chunk_at(pool, index);
      }
      if (state == ChunkState::kFull || state == ChunkState::kLast) ++backlog;
    }
  }
  return nullptr;
}

void describe_clock() {
  const ClockReading now = read_clocks();
  uint64_t rate = cpu::ticks_per_second();
  if (rate == 0) {
    std::atomic<uint32_t> nothing = 0;
    futex_wait(nothing, 0, 10);
    const ClockReading later = read_clocks();
    rate = (later.ticks - now.ticks) * 1'000'000'000 / (later.monotonic_ns - now.monotonic_ns);
  }
  foreign_clock = {little(now.ticks), little(now.monotonic_ns), little(rate)};
}

}  // namespace

bool join_session(std::string_view address) {
  int segment = 0;
  uint64_t token = 0;
  const auto [colon, error] = std::from_chars(address.begin(), address.end(), segment);
  if (error != std::errc() || colon == address.end()) return false;
  std::from_chars(colon + 1, address.end(), token);
  const long attached = sys(SYS_shmat, segment, nullptr, 0);
  if (attached == -EACCES)
    complain({"this user cannot reach `calltape record`; acting as a flight recorder"});
  if (attached == -ENOSYS)
    complain({"`calltape record` needs shmat, which this system lacks; acting as a flight recorder"});
  if (failed(attached)) return false;
  session = reinterpret_cast<Session*>(attached);
  if (little(session->token) == token && little(session->version) != kSessionVersion)
    ++session->other_versions;
  if (little(session->token) == token && little(session->version) == kSessionVersion) {
    if (little(session->machine) != static_cast<uint32_t>(kThisProcessor.machine)) describe_clock();
    while (session->door == Session::kClosing && recorder_lives())
      futex_wait(session->door, Session::kClosing, 1);
    if (session->door == Session::kOpen && recorder_lives()) return true;
  }
  sys(SYS_shmdt, std::exchange(session, nullptr));
  return false;
}

bool session_is_exact() { return session->exact != 0; }

bool session_wants_crash_stacks() { return session->crash_stacks != 0; }

void count_event_lost_for_memory() { ++session->lost_for_memory; }

Shared<uint64_t>* shared_off_since() {
  // Until it has begun, the child of a fork still has its parent's pools.
  return process.id != 0 && pool_count != 0 ? &pools.front().pool->off_since : nullptr;
}

bool request_snapshot_from_recorder() {
  if (session == nullptr || !recorder_lives()) return false;
  SnapshotRequest& request = session->program_snapshot;
  const uint32_t number = ++request.asked;
  tell_recorder(true);
  while (recorder_lives()) {
    const uint32_t answered = request.answered;
    if (static_cast<int32_t>(answered - number) >= 0) return request.error == 0;
    wait_for_recorder(request.answered, answered);
  }
  return false;
}

void leave_parents_pools() {
  // The addresses stay valid: a signal handler that forked may return to a hook that has a slot there.
  for (const auto& [pool, chunks] : current_pools()) {
    map_pages(pool, area_bytes(chunks), PROT_READ | PROT_WRITE,
              MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE);
  }
  pool_count = 0;
}

Chunk* take_shared_chunk(bool prefault, bool& waited) {
  while (recorder_lives() && !link.unusable) {
    const std::span<const PoolMapping> mappings = current_pools();
    const uint32_t freed = mappings.empty() ? 0 : mappings.front().pool->freed.load();
    uint32_t backlog = 0;
    if (Chunk* chunk = claim(mappings, backlog)) {
      // The recorder leaves `next` alone, so it can say that this was done before.
      if (prefault && std::exchange(chunk->next, chunk) == nullptr) {
        sys(SYS_madvise, chunk, kChunkBytes, MADV_POPULATE_WRITE);
      }
      return chunk;
    }
    if (backlog < little(session->backlog_chunks) && grow(mappings.size())) continue;
    if (backlog == 0) return nullptr;
    Pool& first = *mappings.front().pool;
    ++first.waiters;
    tell_recorder(true);
    wait_for_recorder(first.freed, freed);
    --first.waiters;
    waited = true;
  }
  if (!recorder_lives()) stop_recording();
  return nullptr;
}

void hand_to_recorder(Chunk* chunk, ChunkState state) {
  for (const auto& [pool, chunks] : current_pools()) {
    const size_t offset = reinterpret_cast<uintptr_t>(chunk) - reinterpret_cast<uintptr_t>(pool);
    if (offset < area_bytes(chunks))
      pool->states[offset / area_bytes(1)].store(state, std::memory_order_release);
  }
  tell_recorder(false);
}

void RecorderPackets::write(Bytes bytes) {
  constexpr size_t kCapacity = sizeof chunk_->words;
  while (!bytes.empty()) {
    if (chunk_ == nullptr) {
      bool waited = false;
      chunk_ = take_shared_chunk(false, waited);
      if (chunk_ == nullptr) {
        link.unusable =
            true;  // Events would mean nothing without these packets, so they are counted as lost.
        return;
      }
      chunk_->header.sequence = little(link.packet_chunks++);
    }
    const uint32_t used = little(chunk_->header.packet_bytes);
    const size_t size = std::min<size_t>(bytes.size(), kCapacity - used);
    std::ranges::copy(bytes.first(size), reinterpret_cast<std::byte*>(chunk_->words.data()) + used);
    chunk_->header.packet_bytes = little<uint32_t>(used + size);
    bytes = bytes.subspan(size);
    if (used + size == kCapacity) flush();
  }
}

void RecorderPackets::flush() {
  if (chunk_ != nullptr) hand_to_recorder(std::exchange(chunk_, nullptr), ChunkState::kLast);
}

}  // namespace calltape::runtime
