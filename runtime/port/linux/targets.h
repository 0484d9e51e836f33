// Tells which function an address is, for calls through pointers and calls into other files.
#pragma once

#include <cstdint>

#include "instrument/abi.h"
#include "runtime/port/linux/modules.h"

namespace calltape::runtime {

// A file that holds untraced targets. The one without a name stands for code that is in no file.
struct TargetFile {
  TargetFile* next;
  std::string_view linker_name;
  std::string_view path;
  uintptr_t load_bias;
  uint64_t fingerprint;  // 0 if it is no file.
  struct UntracedTarget* targets;
  size_t count;
};

struct UntracedTarget {
  Target target;
  UntracedTarget* next_in_file;
  const TargetFile* file;
  uint64_t address_in_file;
};

// The word that names the function at `address`, traced or not.
Word target_word_for(uintptr_t address);

// Whether the direct call at an out site reaches a traced function. kUnknown until the call has been bound.
abi::CalleeState classify_callee(const abi::SiteRecord& site);

// A library is about to come or go, so the addresses of untraced functions may change their meaning.
void doubt_untraced_targets();

// These need the process's mutex.
TargetFile* const& first_target_file();
void list_functions(LoadedModule& loaded);
void forget_module(LoadedModule& module);  // Also marks it as not loaded.
void mend_targets_after_fork();
// Writes the untraced targets without their names, which the recorder looks up.
void send_targets(PacketWriter& packets);
// Writes them with their names, for which it reads files.
void write_named_targets(PacketWriter& packets);

}  // namespace calltape::runtime
