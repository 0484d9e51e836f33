// Lets the one line of `calltape flags` serve -static-pie too.
//
// That line has an rpath, for the shared runtime, and glibc crashes at start-up on a static PIE that has one. No
// linker flag depends on the kind of link, but the choice between a .so and a .a does: only the .a of
// -lcalltape_static_pie brings in this code, which hides the rpath just before glibc looks.
//
// It runs before relocation, so it cannot use the GOT, as a compiler would for a weak symbol.

#include <cet.h>

#define DT_RPATH 15
#define DT_RUNPATH 29
#define DT_CHECKSUM 0x6ffffdf8  // glibc ignores it.
#define ENTRY_SIZE 16

        .weak   _DYNAMIC  // A static program that is not a PIE has none.
        .hidden _DYNAMIC

        .text
        .weak   __wrap__dl_relocate_static_pie  // The flags may be given twice.
        .hidden __wrap__dl_relocate_static_pie
        .type   __wrap__dl_relocate_static_pie, @function
__wrap__dl_relocate_static_pie:
        .cfi_startproc
        _CET_ENDBR
        lea     _DYNAMIC(%rip), %rax
        test    %rax, %rax
        jz      .Ldone
.Lentry:
        cmpq    $DT_RPATH, (%rax)
        je      .Lhide
        cmpq    $DT_RUNPATH, (%rax)
        jne     .Lnext
.Lhide:
        movq    $DT_CHECKSUM, (%rax)
.Lnext:
        add     $ENTRY_SIZE, %rax
        cmpq    $0, -ENTRY_SIZE(%rax)
        jne     .Lentry
.Ldone:
        jmp     __real__dl_relocate_static_pie
        .cfi_endproc
        .size   __wrap__dl_relocate_static_pie, . - __wrap__dl_relocate_static_pie

        .section .note.GNU-stack, "", @progbits
