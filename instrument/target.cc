#include "instrument/target.h"

#include <algorithm>
#include <array>

namespace calltape::instrument {
namespace {

constexpr auto kProcessors = std::to_array<Processor>({
    {.names = "x86_64",
     .pointer_bits = 64,
     .argument_registers = 6,
     .on_linux = Convention::kX86,
     .load_site = "",
     .probe = "",
     .blocking_words =
         "syscall sysenter int hlt pause mwait umwait tpause cpuid rep repe repz repne repnz loop "
         "call callq jmp jmpq ret retq rsp vmcall vmmcall"},
    {.names = "aarch64 arm64",
     .pointer_bits = 64,
     .argument_registers = 9,  // With x8, for the address of the result.
     .on_linux = Convention::kAarch64,
     .load_site = "{site}:\tadr {register},.",
     .probe = "b {callee}",
     .blocking_words = "svc hvc smc hlt wfi wfe yield bl blr br ret sp"},
    // The program counter is two instructions ahead, in ARM and in Thumb code.
    {.names = "arm thumb",
     .pointer_bits = 32,
     .argument_registers = 4,
     .on_linux = Convention::kPortable,
     .load_site = "{start}:\tmov {register},pc\n\t.set {site},.+(.-{start})",
     .probe = ".reloc .,R_ARM_PREL31,{callee}\n\t.long 0",
     .blocking_words = "svc swi hvc smc bkpt wfi wfe yield bl blx bx sp"},
    // The low bits of a return address are the privilege level.
    {.names = "hppa",
     .pointer_bits = 32,
     .argument_registers = 4,
     .on_linux = Convention::kPortable,
     .load_site = "\tbl .+8,{register}\n\tdepi 0,31,2,{register}\n{site}:",
     .probe = "bl {callee},%r2",
     .blocking_words = "ble be bl bv gate sp r30",
     .keeping_relocation = "",
     .keeps_typed_labels = true},
    {.names = "sparc",
     .pointer_bits = 64,
     .argument_registers = 6,
     .on_linux = Convention::kPortable,
     .load_site = "{site}:\trd %pc,{register}",
     .probe = "call {callee}",
     .blocking_words = "t ta call jmp jmpl ret retl return sp",
     .frame_pointer_is_frame = true},
});

template <typename Test>
bool any_word(std::string_view list, Test test) {
  while (!list.empty()) {
    const std::string_view word = list.substr(0, list.find(' '));
    if (test(word)) return true;
    list.remove_prefix(std::min(word.size() + 1, list.size()));
  }
  return false;
}

}  // namespace

std::optional<Target> find_target(std::string_view triple, uint32_t pointer_bits, bool big_endian) {
  const bool bare_metal = triple.find("linux") == std::string_view::npos;
  for (const Processor& processor : kProcessors) {
    const bool named =
        any_word(processor.names, [&](std::string_view name) { return triple.starts_with(name); });
    if (named && processor.pointer_bits == pointer_bits && !(bare_metal && processor.load_site.empty()))
      return Target{&processor, big_endian, bare_metal};
  }
  return std::nullopt;
}

std::string unsupported_target_message(std::string_view triple, uint32_t pointer_bits) {
  std::string message = "cannot trace code for " + std::string(triple) + " with " +
                        std::to_string(pointer_bits) + "-bit pointers; the targets are ELF on";
  for (const Processor& processor : kProcessors) {
    message += std::string(&processor == &kProcessors.front() ? " " : ", ") +
               std::string(processor.names.substr(0, processor.names.find(' '))) + " (" +
               std::to_string(processor.pointer_bits) + "-bit" +
               (processor.load_site.empty() ? " Linux)" : ")");
  }
  return message;
}

bool lists(std::string_view list, std::string_view word) {
  return any_word(list, [word](std::string_view listed) { return listed == word; });
}

}  // namespace calltape::instrument
