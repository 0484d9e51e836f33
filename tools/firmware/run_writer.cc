#include "tools/firmware/run_writer.h"

#include <algorithm>
#include <filesystem>
#include <random>

#include "runtime/core/packet_writer.h"
#include "tools/record/output/packets.h"

namespace calltape::firmware {
namespace {

constexpr uint64_t kSecondNs = 1'000'000'000;

uint64_t random_id() {
  std::random_device source;
  return std::uniform_int_distribution<uint64_t>(1)(source);
}

size_t padded(size_t bytes) { return (bytes + 3) / 4 * 4; }

// The first `size` of the bytes that the last data records hold. Nothing if the ring has lost some of those.
std::optional<std::string_view> claim(std::string_view data, size_t size) {
  if (data.size() < padded(size)) return std::nullopt;
  return data.substr(data.size() - padded(size), size);
}

uint32_t word_of(std::string_view bytes) {
  uint32_t word = 0;
  bytes.copy(reinterpret_cast<char*>(&word), sizeof word);
  return word;
}

// Memory that the firmware did not dare to read may be among the constants.
std::pair<runtime::Reading, std::string_view> read_constant(std::string_view constants, size_t size,
                                                            bool c_string) {
  if (c_string) size = constants.substr(0, kLongestText + 1).find('\0');
  const size_t kept = std::min<size_t>(size, kLongestText);
  if (constants.empty() || kept > constants.size()) return {runtime::Reading::kUnreadable, {}};
  return {kept < size ? runtime::Reading::kCut : runtime::Reading::kWhole, constants.substr(0, kept)};
}

}  // namespace

RunWriter::RunWriter(TapeWriter& tape, const Program& program)
    : tape_(tape),
      program_(program),
      process_(random_id()),
      packets_before_(tape.packets() - 1),
      threads_(tape, process_),
      merger_([this](const Entry& entry) { take(entry); }) {
  proto::Packet packet;
  proto::Process& process = *packet.mutable_process();
  process.set_id(process_);
  process.set_pid(Threads::kMainTid);
  process.set_command(program.path + '\0');
  process.set_exact(true);
  tape.write(packet);

  proto::Image& image = *packet.mutable_image();
  const uint64_t image_id = runtime::image_id(std::as_bytes(std::span(program.site_records)),
                                              std::as_bytes(std::span(program.note_records)));
  image.set_id(image_id);
  image.set_path(std::filesystem::absolute(program.path));
  image.set_sites_size(program.site_records.size());
  image.set_records(program.site_records + program.note_records);
  image.set_sites_address(program.sites_address);
  image.set_executable(true);
  image.set_machine(static_cast<uint32_t>(program.processor.machine));
  image.set_pointer_bytes(program.processor.pointer_bytes);
  image.set_big_endian(program.processor.big_endian);
  compress_image(image);
  tape.write(packet);

  proto::Load& load = *packet.mutable_load();
  load.set_process(process_);
  load.set_image(image_id);
  load.set_base(Program::kFirstId);
  tape.write(packet);
}

void RunWriter::add(Send send) {
  last_send_damaged_ = send.damaged;
  missed_blocks_ |= send.damaged || (send.follows_missing && !send.has_full_ring());
  if (send.summary) hz_ = send.summary->facts.hz;
  threads_.learn(send);
  merger_.add(std::move(send));
}

// Gives the entry to the task before, if the stacks have not changed yet.
void RunWriter::await_stack(Entry& entry, Cpu& cpu) {
  if (entry.type == Entry::kGapBegins || entry.type == kResumed) cpu.next_task.reset();
  std::optional<NextTask>& next = cpu.next_task;
  const uint32_t frame = entry.argument << kFrameUnitShift;
  const bool on_new_stack =
      next && entry.type == Entry::kEvent && entry.interrupt == 0 && frame > next->low && frame <= next->high;
  if (next && next->switch_entry) {
    if (on_new_stack || entry.type == kTask || entry.type == kStackLow) {
      threads_.run(*next->switch_entry);
      next.reset();
    } else {
      next->switch_entry->ticks = entry.ticks;
      next->switch_entry->interrupt = entry.interrupt;
      entry.task = next->task_before;
    }
  } else if (next && entry.type == kTask) {
    next->switch_entry = entry;
    entry.task = next->task_before;
  } else if (next && entry.type == kStackHigh) {
    next->high = entry.data;
  } else if (on_new_stack) {  // The scheduler has chosen the task that was running.
    next.reset();
  }
  if (entry.type == kStackLow) cpu.next_task = {entry.data, 0, {}, entry.task};
}

void RunWriter::take(Entry entry) {
  cpus_.resize(std::max<size_t>(cpus_.size(), entry.cpu + 1));
  Cpu& cpu = cpus_[entry.cpu];
  if (entry.type == kData) {
    cpu.data.append(reinterpret_cast<const char*>(&entry.data), sizeof entry.data);
    return;
  }
  if (entry.type != Entry::kGapBegins) first_ticks_ = std::min(first_ticks_, entry.ticks);
  await_stack(entry, cpu);
  const std::optional<Entry> indirect = std::exchange(cpu.indirect, std::nullopt);
  switch (entry.type) {
    case Entry::kEvent:
      take_event(entry, cpu);
      break;
    case kTarget:
      if (indirect) take_target(*indirect, entry.data);
      break;
    case kValue:
    case kMemory:
      take_value(entry, cpu.data);
      break;
    case Entry::kGapBegins:
      threads_.begin_gap(entry);
      break;
    case Entry::kGapEnds:
      threads_.end_gap(entry);
      break;
    case kResumed:
      // It was off from the start, or the ring has lost the record of the stop.
      if (stopped_ticks_ == 0) stopped_ticks_ = entry.ticks - 1;
      threads_.resume(entry);
      break;
    default:
      take_note(entry, cpu.data);
  }
  cpu.data.clear();
}

const Program::Site* RunWriter::find_site(const Entry& entry) {
  const auto site = program_.sites.find(entry.data);
  if (site != program_.sites.end()) return &site->second;
  if (program_.build == 0) throw OtherBuild();
  return nullptr;
}

void RunWriter::take_event(const Entry& entry, Cpu& cpu) {
  const Program::Site* site = find_site(entry);
  if (site == nullptr) {  // The firmware has written over its ring.
    ++corrupt_events_;
    threads_.begin_gap(entry);
    threads_.end_gap(entry);
    return;
  }
  ++events_;
  // The linker has given the callee's name to a traced function, such as a weak one.
  if (site->callee != 0 && program_.enter_ids.contains(site->callee)) return;
  threads_.run(entry).put_stamped(
      runtime::event_word(site->id, uintptr_t{entry.argument} << runtime::kFrameShift));
  threads_.note_event(entry, *site);
  if (site->kind == abi::SiteKind::kIndirect) cpu.indirect = entry;
}

void RunWriter::take_target(const Entry& event, uint32_t address) {
  ThreadWriter& thread = threads_.running(event);
  if (const auto traced = program_.enter_ids.find(address); traced != program_.enter_ids.end())
    return thread.put_target(runtime::target_word(runtime::Tag::kTracedTarget, traced->second));
  const auto [index, added] = target_indexes_.try_emplace(address, target_indexes_.size() + 1);
  thread.put_target(runtime::target_word(runtime::Tag::kUntracedTarget, index->second));
  threads_.note_untraced_target(event);
  if (!added) return;
  proto::Packet packet;
  proto::Target& target = *packet.mutable_target();
  target.set_process(process_);
  target.set_index(index->second);
  target.set_address(address);
  target.set_name(program_.function_name(address));
  tape_.write(packet);
}

void RunWriter::take_value(const Entry& entry, std::string_view data) {
  const Program::Site* site = find_site(entry);
  const size_t size = entry.argument & ((1 << kReadingShift) - 1);
  auto reading = static_cast<runtime::Reading>(entry.argument >> kReadingShift);
  const bool unread = reading == runtime::Reading::kUnreadable;
  std::optional<std::string_view> bytes = claim(data, unread ? sizeof(uint32_t) : size);
  if (site == nullptr || !bytes) return;
  ThreadWriter& thread = threads_.run(entry);
  if (entry.type == kValue) return thread.put(runtime::value_word(site->id, word_of(*bytes)));
  if (unread) {
    const bool c_string =
        static_cast<abi::Capture>(site->flags & abi::kCaptureMask) == abi::Capture::kCString;
    const uint32_t address = word_of(*bytes);
    std::tie(reading, bytes) =
        read_constant(address != 0 ? program_.constants_at(address) : "", size, c_string);
  }
  thread.put_bytes(*bytes);
  thread.put(runtime::value_word(site->id, runtime::reading_data(reading, bytes->size())));
}

void RunWriter::take_note(const Entry& entry, std::string_view data) {
  ThreadWriter& thread = threads_.run(entry);
  const std::optional<std::string_view> text =
      claim(data, entry.argument + (entry.type == kCounter ? sizeof(double) : 0));
  if ((entry.type == kMark || entry.type == kCounter) && text) {
    thread.put_bytes(*text);
    thread.put_stamped(runtime::note_word(
        entry.type == kMark ? runtime::Note::kMark : runtime::Note::kCounter, text->size()));
  } else if (entry.type == kCreated || entry.type == kNamed) {
    if (text) threads_.name_task(entry, std::string(*text));
  } else if (entry.type == kDeleted) {
    threads_.delete_task(entry);
  } else if (entry.type == kHandlerBegins || entry.type == kHandlerEnds) {
    threads_.announce_handler(entry);
  } else if (entry.type == kStopped) {
    stopped_ticks_ = entry.ticks;
    threads_.lose_sight(entry);
  } else if (entry.type == kFatal || entry.type == kExited) {
    proto::Ending& ending = ending_.emplace();
    ending.set_ticks(entry.ticks);
    ending.set_thread(threads_.at_fault(entry).tid());
    if (entry.type == kExited) ending.set_status(entry.data);
    if (entry.type == kFatal) ending.set_fatal_error(text && !text->empty() ? std::string(*text) : "unknown");
  }
}

void RunWriter::write_loss(proto::Loss::Cause cause, uint64_t events) {
  proto::Packet packet;
  packet.mutable_loss()->set_cause(cause);
  packet.mutable_loss()->set_events(events);
  tape_.write(packet);
}

uint64_t RunWriter::finish(std::optional<uint64_t> given_hz, uint64_t unix_ns,
                           std::vector<std::string>& warnings) {
  merger_.finish();
  const uint64_t end_ticks = ending_ ? ending_->ticks() : merger_.latest_ticks();
  threads_.finish(end_ticks);
  const uint64_t lost = merger_.lost_events();
  // A whole send tells how many records there were, and so whether the blocks that are missing had any.
  if (last_send_damaged_ || (missed_blocks_ && merger_.had_gap()) || corrupt_events_ != 0) {
    write_loss(proto::Loss::DUMP_DAMAGED, lost + corrupt_events_);
    warnings.emplace_back("Some of the dump is damaged or missing. The tape has the rest.");
  } else if (lost != 0) {
    write_loss(proto::Loss::FIRMWARE_RING, lost);
  }
  if (merger_.refused_events() != 0) write_loss(proto::Loss::UNMASKED, merger_.refused_events());

  proto::Packet packet;
  proto::Ending& ending = *packet.mutable_ending() = ending_.value_or(proto::Ending());
  ending.set_process(process_);
  ending.set_ticks(end_ticks);
  ending.set_running(!ending_);
  tape_.write(packet);
  if (stopped_ticks_ != 0) {
    packet.mutable_switched_off()->set_process(process_);
    packet.mutable_switched_off()->set_ticks(stopped_ticks_);
    tape_.write(packet);
  }

  const uint64_t first_ticks = std::min(first_ticks_, end_ticks);
  const uint64_t hz = given_hz.value_or(hz_);
  const bool stood_still = first_ticks == end_ticks && events_ > 1;
  if (stood_still) {
    warnings.emplace_back(
        "The firmware's clock stood still, so the tape has calls but no times. Define "
        "calltape_port_clock().");
  } else if (hz == 0) {
    warnings.emplace_back(
        "The firmware does not know its clock's rate, so times are ticks. Give --clock-hz.");
  }
  const uint64_t seconds = hz != 0 ? (end_ticks - first_ticks) / hz + 1 : 0;
  if (hz != 0 && !stood_still) {
    for (const uint64_t second : {uint64_t{0}, seconds}) {
      packet.mutable_clock()->set_ticks(first_ticks + second * hz);
      packet.mutable_clock()->set_monotonic_ns(second * kSecondNs);
      packet.mutable_clock()->set_unix_ns(unix_ns + second * kSecondNs);
      tape_.write(packet);
    }
  }
  packet.mutable_trailer()->set_packets(tape_.packets() - packets_before_);
  tape_.write(packet);
  return unix_ns + seconds * kSecondNs;
}

}  // namespace calltape::firmware
