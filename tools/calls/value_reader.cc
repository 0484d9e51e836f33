#include "tools/calls/value_reader.h"

#include <algorithm>

namespace calltape {
namespace {

using abi::SiteKind;

// Words stay untaken where a jump left a hook, or where a call had no out event after all.
template <typename Item>
void add_and_trim(std::vector<Item>& items, const Item& item) {
  constexpr size_t kMostHeld = 4096;
  if (items.size() == kMostHeld) items.erase(items.begin(), items.begin() + kMostHeld / 2);
  items.push_back(item);
}

// A parked or forked copy of the frame that had this place may still use the old ones.
RecordedValues& begin_values(std::shared_ptr<RecordedValues>& values,
                             const instrument::Signature* signature) {
  if (values.use_count() != 1) values = std::make_shared<RecordedValues>();
  values->signature = signature;
  values->pieces.clear();
  values->is_lap = false;
  values->entered_call.reset();
  return *values;
}

// Those of the call that the function was entered for, or null if they are gone.
const std::shared_ptr<RecordedValues>& entered_values(Frame& frame, const instrument::Signature* signature) {
  if (!std::exchange(frame.has_values, true)) begin_values(frame.values, signature);
  return frame.values->is_lap ? frame.values->entered_call : frame.values;
}

// The innermost frame that cannot have returned without an event, or the bottom.
Frame& running_frame(StackBuilder& stack) {
  Frame* frame = &stack.top();
  while (frame->untraced ||
         (frame->leaving && (frame->is_outside() || frame->state == Frame::State::kTailRefused)))
    --frame;
  return *frame;
}

}  // namespace

// StackBuilder's part in this.
Frame* StackBuilder::untraced_callee_of(FunctionId function, uint32_t address) {
  if (top_->state == Frame::State::kGoingOutside) open_untraced_callee();
  Frame* caller = find(function, address);
  return caller != nullptr && caller != top_ && caller[1].untraced ? caller + 1 : nullptr;
}

void StackBuilder::close_with_values(Frame& frame) {
  frame.values->decode(context_.values);
  frame.call.values = &context_.values;
  sink_.close(frame.call);
  frame.call.values = nullptr;
}

void ValueReader::add_bytes(uint64_t payload) {
  add_and_trim(bytes_, {running_frame(stack_).call.serial, payload});
}

std::optional<std::string_view> ValueReader::take_bytes(uint64_t count) {
  const uint64_t words = (count + runtime::kBytesPerNote - 1) / runtime::kBytesPerNote;
  const uint64_t serial = running_frame(stack_).call.serial;
  size_t first = bytes_.size();
  while (first > 0 && bytes_.size() - first < words && bytes_[first - 1].serial == serial) --first;
  text_.clear();
  for (const Bytes& bytes : std::span(bytes_).subspan(first))
    text_.append(reinterpret_cast<const char*>(&bytes.payload), runtime::kBytesPerNote);
  bytes_.resize(first);
  if (text_.size() < count) return std::nullopt;
  return std::string_view(text_).substr(0, count);
}

void ValueReader::read_value(const SiteInfo& site, uint32_t data) {
  ValuePiece piece{site.place, static_cast<abi::Capture>(site.flags & abi::kCaptureMask), data, {}};
  if (piece.capture != abi::Capture::kWord) {
    const std::optional<std::string_view> bytes = take_bytes(runtime::bytes_read(data));
    if (!bytes || bytes->size() > piece.bytes.size() ||
        runtime::reading_of(data) > runtime::Reading::kUnreadable)
      return;
    std::ranges::copy(*bytes, piece.bytes.begin());
  }
  Frame& frame = running_frame(stack_);
  if (piece.is_result() || (site.flags & abi::kOfCallee) != 0) {
    add_and_trim(pieces_, {frame.call.serial, &site, piece});
  } else if (frame.has_values && frame.call.function == site.function &&
             frame.state == Frame::State::kRunning && frame.call.start != Call::Start::kBeforeTape) {
    frame.values->add(piece);
  }
}

void ValueReader::take_pieces(uint64_t serial, FunctionId function, NameId callee, bool of_result,
                              RecordedValues* values) {
  for (; !pieces_.empty() && pieces_.back().serial == serial; pieces_.pop_back()) {
    const auto& [unused, site, piece] = pieces_.back();
    if (values != nullptr && site->function == function && site->callee.name == callee &&
        piece.is_result() == of_result)
      values->add(piece);
  }
}

void ValueReader::read_event(const SiteInfo& site, uint32_t address, Moment now, const Future& future) {
  const uint64_t serial = running_frame(stack_).call.serial;
  switch (site.kind) {
    case SiteKind::kEnter:
      stack_.any_event(site, address, now, future);
      entered_values(stack_.top(), site.signature);
      break;
    case SiteKind::kAgain:
      read_again(site, address, now);
      break;
    case SiteKind::kExit:
      take_pieces(serial, site.function, kNone, true,
                  entered_values(stack_.go_on(site, address, now), site.signature).get());
      stack_.exit(site, address, now);
      break;
    case SiteKind::kOut:
      stack_.other_event(site, address, now);
      take_pieces(serial, site.function, site.callee.name, false,
                  &begin_values(stack_.values_of_coming_callee(), site.signature));
      break;
    default:
      if (Frame* callee = stack_.untraced_callee_of(site.function, address);
          callee != nullptr && callee->has_values)
        take_pieces(serial, site.function, callee->callee.name, true, callee->values.get());
      stack_.other_event(site, address, now);
  }
}

void ValueReader::read_again(const SiteInfo& site, uint32_t address, Moment now) {
  std::shared_ptr<RecordedValues> entered = entered_values(stack_.go_on(site, address, now), site.signature);
  stack_.other_event(site, address, now);
  Frame& lap = stack_.top();
  if (std::exchange(lap.has_values, true)) return;
  begin_values(lap.values, site.signature).is_lap = true;
  lap.values->entered_call = std::move(entered);
}

void ValueReader::forget_all() {
  bytes_.clear();
  pieces_.clear();
}

}  // namespace calltape
