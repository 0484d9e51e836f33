#include "llvm-pass/values.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include "instrument/values.h"
#include "llvm-pass/marks.h"
#include "llvm-pass/target.h"

namespace calltape::llvm_pass {
namespace {

using instrument::PieceOperand;
using instrument::Signature;
using instrument::ValueLayout;
using llvm::Attribute;
using llvm::Value;
using ValueKind = ValueLayout::Kind;

constexpr uint32_t kRegisterBits = 64;

// The operands of a marker.
enum : uint8_t { kOwner, kCapture, kPlace, kValue, kSize };
// The place of a marker that only names its owner.
constexpr uint32_t kNoPlace = UINT32_MAX;

// An argument or result as the ABI passes it: in memory, or else as one value, which may be an array or a
// struct, or as several.
struct Passed {
  Value* address = nullptr;
  llvm::SmallVector<Value*, 2> parts = {};
  // What the parts consist of, each with the place of its lowest bit in the value as_little_endian().
  llvm::SmallVector<std::pair<Value*, int64_t>> scalars = {};
};

// Other conventions agree with that of C only on these.
bool is_scalar(const ValueLayout& layout) {
  return layout.by_reference || (layout.bits <= kRegisterBits && layout.kind != ValueKind::kStruct &&
                                 layout.kind != ValueKind::kOpaque);
}

class Reader {
 public:
  // `attributes` and `convention` are those of a function or of a call, and `arguments` its named ones.
  Reader(llvm::IRBuilderBase& builder, std::vector<Value*> arguments, llvm::AttributeList attributes,
         llvm::CallingConv::ID convention)
      : builder_(builder),
        sizes_(builder.GetInsertBlock()->getModule()->getDataLayout()),
        target_(target_of(*builder.GetInsertBlock()->getModule())),
        arguments_(std::move(arguments)),
        attributes_(attributes),
        is_c_(convention == llvm::CallingConv::C) {}

  Reader(llvm::IRBuilderBase& builder, llvm::Function& function)
      : Reader(builder,
               {llvm::pointer_iterator(function.arg_begin()), llvm::pointer_iterator(function.arg_end())},
               function.getAttributes(), function.getCallingConv()) {}

  Reader(llvm::IRBuilderBase& builder, llvm::CallBase& call)
      : Reader(builder, {call.arg_begin(), call.arg_begin() + call.getFunctionType()->getNumParams()},
               call.getAttributes(), call.getCallingConv()) {}

  std::vector<ReadPiece> arguments(const SourceFacts::Signature& described) && {
    const std::optional<Signature> signature = instrument::decode_signature(described.encoded);
    if (!signature || !(is_c_ || llvm::all_of(signature->arguments, is_scalar))) return {};
    std::vector<Passed> passed = locate(*signature, described.passing, /*empty_class_counts=*/false);
    if (passed.empty() && target_.convention() != instrument::Convention::kX86)
      passed = locate(*signature, described.passing, /*empty_class_counts=*/true);
    for (uint32_t index = 0; index < passed.size(); ++index)
      read(passed[index], signature->arguments[index], index);
    return std::move(pieces_);
  }

  std::vector<ReadPiece> result(Value* value, std::string_view encoded) && {
    const std::optional<Signature> signature = instrument::decode_signature(encoded);
    if (!signature || !signature->result || !(is_c_ || is_scalar(*signature->result))) return {};
    Passed passed;
    for (unsigned index = 0; index < arguments_.size(); ++index) {
      if (attributes_.hasParamAttr(index, Attribute::StructRet)) passed.address = arguments_[index];
    }
    if (passed.address == nullptr) {
      if (value == nullptr || value->getType()->isVoidTy()) return {};
      passed.parts = {value};
      if (needs_second_part(*value, *signature->result)) return {};
    }
    read(passed, *signature->result, abi::kResultIndex);
    return std::move(pieces_);
  }

 private:
  [[nodiscard]] uint64_t bits_of(const Value& value) const {
    return sizes_.getTypeSizeInBits(value.getType());
  }

  [[nodiscard]] uint32_t passed_bits(const ValueLayout& layout) const {
    return layout.by_reference ? target_.processor->pointer_bits : layout.bits;
  }

  // Where x86-64 has `byval`, other processors pass the address of a copy.
  [[nodiscard]] bool is_address_of_copy(const Value& value, const ValueLayout& layout) const {
    return target_.convention() != instrument::Convention::kX86 && value.getType()->isPointerTy() &&
           passed_bits(layout) > 2 * target_.processor->pointer_bits;
  }

  [[nodiscard]] bool needs_second_part(const Value& first, const ValueLayout& layout) const {
    return passed_bits(layout) > kRegisterBits && bits_of(first) <= kRegisterBits;
  }

  // Pairs the source's arguments with those of the IR. Empty unless the counts come out equal, which they do
  // not if half of a struct is all padding.
  [[nodiscard]] std::vector<Passed> locate(const Signature& signature, std::string_view passing,
                                           bool empty_class_counts) const {
    std::vector<Passed> located;
    unsigned next = 0;
    for (const char letter : passing) {
      if (attributes_.hasParamAttr(next, Attribute::StructRet)) ++next;
      const auto how = static_cast<Passing>(letter);
      if (how == Passing::kNotAtAll) {
        located.emplace_back();
        if (empty_class_counts) ++next;
        continue;
      }
      if (next >= arguments_.size()) return {};
      bool in_memory = how == Passing::kByHiddenPointer || attributes_.hasParamAttr(next, Attribute::ByVal);
      Value* first = arguments_[next++];
      if (how == Passing::kNotInSource) continue;
      in_memory |= is_address_of_copy(*first, signature.arguments[located.size()]);
      located.push_back(in_memory ? Passed{first} : Passed{nullptr, {first}});
      if (in_memory) continue;
      const ValueLayout& layout = signature.arguments[located.size() - 1];
      // SPARC passes each member of a struct with floats by itself, and its padding too.
      const bool by_members = attributes_.hasParamAttr(next - 1, Attribute::InReg) && target_.big_endian;
      llvm::SmallVectorImpl<Value*>& parts = located.back().parts;
      for (uint64_t bits = bits_of(*first);
           by_members ? bits < llvm::alignTo(layout.bits, kRegisterBits)
                      : parts.size() == 1 && needs_second_part(*first, layout);
           bits += bits_of(*parts.back())) {
        if (next >= arguments_.size()) return {};
        parts.push_back(arguments_[next++]);
      }
    }
    return next == arguments_.size() ? located : std::vector<Passed>();
  }

  void read(Passed passed, const ValueLayout& layout, uint32_t index) {
    const std::vector<instrument::Piece> pieces = instrument::pieces(target_, layout, index);
    const auto is_undefined = [](const Value* part) { return llvm::isa<llvm::UndefValue>(part); };
    if (pieces.empty() || llvm::any_of(passed.parts, is_undefined)) return;
    if (passed.address == nullptr && passed.parts.empty()) return;
    // Without a prototype, a float is passed as a double.
    if (layout.kind == ValueKind::kFloat && passed_bits(layout) == 32 && passed.address == nullptr) {
      passed.parts[0] = builder_.CreateFPTrunc(passed.parts[0], builder_.getFloatTy());
    }
    uint64_t start = 0;
    for (Value* part : passed.parts) {
      add_scalars(passed, part, start, layout);
      start += target_.convention() == instrument::Convention::kX86 ? kRegisterBits : bits_of(*part);
    }
    for (const instrument::Piece& piece : pieces) {
      Value* value = operand(passed, layout, piece.value);
      Value* size = value != nullptr ? operand(passed, layout, piece.size) : nullptr;
      if (size != nullptr) pieces_.push_back({piece.capture, piece.place, value, size});
    }
  }

  // `start` is where the target would store `value`, in bits.
  void add_scalars(Passed& passed, Value* value, uint64_t start, const ValueLayout& layout) {
    llvm::Type* type = value->getType();
    if (auto* record = llvm::dyn_cast<llvm::StructType>(type)) {
      for (unsigned index = 0; index < record->getNumElements(); ++index) {
        add_scalars(passed, builder_.CreateExtractValue(value, index),
                    start + sizes_.getStructLayout(record)->getElementOffsetInBits(index), layout);
      }
    } else if (type->isArrayTy()) {
      for (unsigned index = 0; index < type->getArrayNumElements(); ++index) {
        add_scalars(passed, builder_.CreateExtractValue(value, index),
                    start + index * sizes_.getTypeAllocSizeInBits(type->getArrayElementType()), layout);
      }
    } else if (!llvm::isa<llvm::UndefValue>(value)) {
      const bool reversed = target_.big_endian && instrument::is_passed_object(layout);
      passed.scalars.push_back(
          {value, static_cast<int64_t>(reversed ? layout.bits - start - bits_of(*value) : start)});
    }
  }

  Value* operand(const Passed& passed, const ValueLayout& layout, const PieceOperand& operand) {
    if (operand.base == PieceOperand::Base::kZero) return builder_.getInt64(operand.addend);
    Value* base =
        operand.base == PieceOperand::Base::kBytes ? bytes(passed, layout, operand) : passed.address;
    if (base == nullptr) return nullptr;
    base = as_word(base);
    return operand.addend != 0 ? builder_.CreateAdd(base, builder_.getInt64(operand.addend)) : base;
  }

  Value* bytes(const Passed& passed, const ValueLayout& layout, const PieceOperand& operand) {
    if (passed.address != nullptr) {
      llvm::Type* byte = builder_.getInt8Ty();
      llvm::Type* type = builder_.getIntNTy(operand.size * 8);
      Value* address = builder_.CreateConstGEP1_32(byte, as_pointer_to(byte, passed.address, builder_),
                                                   operand.stored_offset(target_, passed_bits(layout) / 8));
      return builder_.CreateAlignedLoad(type, as_pointer_to(type, address, builder_), llvm::Align(1));
    }
    Value* all = nullptr;
    for (const auto& [scalar, lowest_bit] : passed.scalars) {
      const int64_t shift = int64_t{operand.offset} * 8 - lowest_bit;
      if (shift >= static_cast<int64_t>(bits_of(*scalar)) || -shift >= int64_t{operand.size} * 8) continue;
      Value* bits = shift > 0 ? as_word(builder_.CreateLShr(as_integer(scalar), shift)) : as_word(scalar);
      if (shift < 0) bits = builder_.CreateShl(bits, -shift);
      all = all != nullptr ? builder_.CreateOr(all, bits) : bits;
    }
    return all;
  }

  Value* as_word(Value* value) {
    return builder_.CreateZExtOrTrunc(as_integer(value), builder_.getInt64Ty());
  }

  Value* as_integer(Value* value) {
    return builder_.CreateBitOrPointerCast(value, builder_.getIntNTy(bits_of(*value)));
  }

  llvm::IRBuilderBase& builder_;
  const llvm::DataLayout& sizes_;
  const instrument::Target target_;
  const std::vector<Value*> arguments_;
  const llvm::AttributeList attributes_;
  const bool is_c_;
  std::vector<ReadPiece> pieces_;
};

}  // namespace

void mark_arguments(llvm::Function& function, const SourceFacts::Signature& signature) {
  llvm::BasicBlock& entry = function.getEntryBlock();
  llvm::IRBuilder<> builder(&entry, start_of_body(function));
  llvm::Type* number = builder.getInt32Ty();
  llvm::Type* word = builder.getInt64Ty();
  llvm::Function* marker =
      declare_marker(*function.getParent(), kValueMarker, {builder.getPtrTy(), number, number, word, word});
  // Callers must have written all that a pointer leads to, since a hook here or at the exit may read it.
  admit_reading(*marker);
  admit_reading(function);
  marker->addFnAttr(Attribute::NoMerge);

  std::vector<ReadPiece> pieces = Reader(builder, function).arguments(signature);
  if (pieces.empty())
    pieces.push_back({abi::Capture::kWord, kNoPlace, builder.getInt64(0), builder.getInt64(0)});
  Value* owner = as_pointer_to(builder.getInt8Ty(), &function, builder);
  for (const auto& [capture, place, value, size] : pieces) {
    builder.CreateCall(marker, {owner, builder.getInt32(static_cast<uint32_t>(capture)),
                                builder.getInt32(place), value, size});
  }
}

std::optional<ReadPiece> marked_piece(const llvm::Instruction& instruction) {
  if (!is_marker(instruction, kValueMarker) ||
      instruction.getOperand(kOwner)->stripPointerCasts() != instruction.getFunction())
    return std::nullopt;
  const auto* capture = llvm::dyn_cast<llvm::ConstantInt>(instruction.getOperand(kCapture));
  const auto* place = llvm::dyn_cast<llvm::ConstantInt>(instruction.getOperand(kPlace));
  if (capture == nullptr || place == nullptr || place->getZExtValue() == kNoPlace) return std::nullopt;
  return ReadPiece{static_cast<abi::Capture>(capture->getZExtValue()),
                   static_cast<uint32_t>(place->getZExtValue()), instruction.getOperand(kValue),
                   instruction.getOperand(kSize)};
}

std::vector<ReadPiece> read_result(llvm::IRBuilderBase& builder, llvm::ReturnInst& exit,
                                   std::string_view encoded) {
  for (llvm::Argument& argument : exit.getFunction()->args()) {
    if (!argument.hasStructRetAttr()) continue;
    for (const auto kind : {Attribute::WriteOnly, Attribute::ReadNone, kNotCaptured})
      argument.removeAttr(kind);
  }
  return Reader(builder, *exit.getFunction()).result(exit.getReturnValue(), encoded);
}

std::vector<ReadPiece> read_result(llvm::IRBuilderBase& builder, llvm::CallBase& call,
                                   std::string_view encoded) {
  return Reader(builder, call).result(&call, encoded);
}

std::vector<ReadPiece> read_arguments(llvm::IRBuilderBase& builder, llvm::CallBase& call,
                                      const SourceFacts::Signature& signature) {
  return Reader(builder, call).arguments(signature);
}

}  // namespace calltape::llvm_pass
