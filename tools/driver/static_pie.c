// Lets the one line of `calltape flags` serve -static-pie too.
//
// That line has an rpath, for the shared runtime, and glibc crashes at start-up on a static PIE that has one.
// No linker flag depends on the kind of link, but the choice between a .so and a .a does: only the .a of
// -lcalltape_static_pie brings in this code, which hides the rpath just before glibc looks.
//
// It runs before relocation, so it cannot use the GOT: all symbols are hidden, and none that it uses is weak.
#include <link.h>

#pragma GCC visibility push(hidden)

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's names.
extern ElfW(Ehdr) __ehdr_start;
void __real__dl_relocate_static_pie(void);

// Weak, since the flags may be given twice.
__attribute__((weak)) void __wrap__dl_relocate_static_pie(void) {
  char* base = (char*)&__ehdr_start;
  const ElfW(Phdr)* segments = (const ElfW(Phdr)*)(base + __ehdr_start.e_phoff);
  for (int index = 0; index < __ehdr_start.e_phnum; ++index) {
    if (segments[index].p_type != PT_DYNAMIC) continue;
    // The first segment holds the header.
    const ElfW(Phdr)* first = segments;
    while (first->p_type != PT_LOAD) ++first;
    ElfW(Dyn)* entry = (ElfW(Dyn)*)(base + (segments[index].p_vaddr - first->p_vaddr));
    for (; entry->d_tag != DT_NULL; ++entry) {
      // glibc ignores the checksum.
      if (entry->d_tag == DT_RPATH || entry->d_tag == DT_RUNPATH) entry->d_tag = DT_CHECKSUM;
    }
  }
  __real__dl_relocate_static_pie();
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
