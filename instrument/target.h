// The machines that the plugins make hooks for. A new processor needs a row in target.cc and nothing else
// here.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace calltape::instrument {

// How traced code reaches the runtime.
enum class Convention : uint8_t {
  kPortable,  // By the C functions of runtime/core/portable_hooks.h.
  kX86,       // By runtime/arch/x86_64/hooks.S.
  kAarch64    // By runtime/arch/aarch64/hooks.S.
};

struct Processor {
  std::string_view names;  // How its triples start; separated by spaces.
  uint32_t pointer_bits;
  uint8_t argument_registers;  // The most that integers and pointers can be passed in.
  Convention on_linux;
  // Instructions that put the address {site} in the register {register}. They define that symbol, and may
  // define {start} too. The next such address must come at least four bytes later, with a call in between.
  std::string_view load_site;
  // Four bytes that the linker points at {callee} as it would a call. Only Linux needs them.
  std::string_view probe;
  // Mnemonics that enter the kernel, wait, repeat or leave an asm statement, and names of the stack pointer.
  std::string_view blocking_words;
  // The frame pointer is the stack pointer from before the call. Otherwise LLVM must have llvm.sponentry.
  bool frame_pointer_is_frame = false;
  // Changes no byte, but keeps its target from gold's garbage collection. Empty where there is no gold.
  std::string_view keeping_relocation = "BFD_RELOC_NONE";
  // A local label that has a function's type stays in the symbol table, where it hides the function's name.
  bool keeps_typed_labels = false;
};

struct Target {
  const Processor* processor;
  bool big_endian = false;
  bool bare_metal = false;  // Any system but Linux: no loader, and no memory to spare for records.

  [[nodiscard]] Convention convention() const {
    return bare_metal ? Convention::kPortable : processor->on_linux;
  }
};

// The pointer size and the byte order are given apart from the triple, since options can change them.
std::optional<Target> find_target(std::string_view triple, uint32_t pointer_bits, bool big_endian);

// The error for a target that find_target() does not know.
std::string unsupported_target_message(std::string_view triple, uint32_t pointer_bits);

// Whether a list that is separated by spaces holds a word.
bool lists(std::string_view list, std::string_view word);

}  // namespace calltape::instrument
