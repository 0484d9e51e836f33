// The x86-64 hooks. runtime/core/hooks.h says what each does, and instrument/hook_text.cc calls them.
//
// In:  rax or r9 a value, where there is one. The return address gives the site, and the stack pointer the frame.
//      A hook whose frame is not at a known distance from there calls NAME_framed, with its address in r10.
// Out: the flags and the registers of instrument::hook_clobbers() are overwritten. Everything else is kept.
#include <cet.h>

#include "runtime/core/layout.h"

#define MODULE(field) (__calltape_module + CALLTAPE_MODULE_##field)(%rip)

	.hidden __calltape_module, __calltape_hook

// The hot path of a hook runs straight through, and what is rare goes to a section of its own. Both keep the
// stack as it was at the call, so the default unwind rule covers them.
#define HOT .text
#define RARE .section .text.unlikely, "ax", @progbits

.macro ENTRY name
	.globl \name
	.hidden \name
	.type \name, @function
\name:
.endm

.macro HOOK name
	.p2align 6
ENTRY \name
	movq %rsp, %r10
	.globl \name\()_framed
	.hidden \name\()_framed
\name\()_framed:
.endm

.macro END name
	.size \name, . - \name
.endm

// Calls the portable hook, which answers in r10.
.macro PORTABLE op
	call portable_\op
.endm

.macro LOAD_RING ring
	movq __calltape_thread@gottpoff(%rip), \ring
	movq %fs:CALLTAPE_THREAD_RING(\ring), \ring
.endm

// Puts the abi::site_number() of the return address, plus the module's bias, in r11. Sets the sign flag.
.macro LOAD_SITE tag
	imulq $2, (%rsp), %r11
	andq $-8, %r11
	.ifnb \tag
	addq $\tag, %r11
	.endif
	addq MODULE(BIAS), %r11
.endm

// With r11 a site's id plus Module::kChecked, does what the module's mode and the site's bits say: returns
// through `skip`, leaves the hook to the `portable` one, or goes on at `plain` with the id in r11.
.macro CHECK_SITE plain, portable, skip
	cmpb $CALLTAPE_MODE_ENDED, MODULE(MODE)
	je \skip
	btq $62, %r11  // Module::kNoBase
	jc \portable
	movq %rax, -8(%rsp)
	movl %r11d, %r11d
	movl %r11d, %eax
	shrl $CALLTAPE_SWITCH_SHIFT, %eax
	addq MODULE(SWITCHES), %rax
	cmpb $CALLTAPE_MODE_ON, MODULE(MODE)
	je .Lon\@
	testb $(CALLTAPE_SITE_STARTS | CALLTAPE_SITE_WATCHED), (%rax)
	movq -8(%rsp), %rax
	jnz \portable
	jmp \skip
.Lon\@:
	movzbl (%rax), %eax
	andl $~CALLTAPE_SITE_STARTS, %eax
	cmpl $CALLTAPE_SITE_OFF, %eax
	movq -8(%rsp), %rax
	je \skip
	ja \portable
	cmpl $0, MODULE(EMULATED_PID)
	je \plain
	jmp \portable
.endm

// Makes the event word in r11, if the site is to record.
.macro MAKE_WORD portable, skip=just_return, tag
	LOAD_SITE \tag
	js .Lchecked\@
.Lid\@:
	shlq $29, %r10
	orq %r10, %r11
	RARE
.Lchecked\@:
	CHECK_SITE .Lid\@, \portable, \skip
	HOT
.endm

// Writes r11 to the ring and leaves the slot's address in r10. xadd needs no lock: only a signal handler
// competes for the ring, and a signal cannot split an instruction.
.macro PUT ring
	movl $8, %r10d
	xaddq %r10, CALLTAPE_RING_POSITION(\ring)
	testl %r10d, CALLTAPE_RING_GATE(\ring)
	jz .Lfull\@
	movq %r11, (%r10)
.Lwritten\@:
	RARE
.Lfull\@:
	PORTABLE PUT
	LOAD_RING \ring
	xorl %r10d, %r10d  // As at the end of a chunk: a stamp is due.
	jmp .Lwritten\@
	HOT
.endm

// Writes a stamp, which stays in r11.
.macro PUT_STAMP ring
	movq %rax, %r10
	movq %rdx, %r11
	rdtsc
	shlq $35, %rdx
	leaq 1(%rdx,%rax,8), %rax
	movq %r11, %rdx
	movq %rax, %r11
	movq %r10, %rax
	PUT \ring
.endm

.macro STAMP ring
	PUT_STAMP \ring
	movl CALLTAPE_RING_PACE(\ring), %r10d
	movl %r10d, CALLTAPE_RING_STAMP_MASK(\ring)
	movq $CALLTAPE_BUDGET, CALLTAPE_RING_BUDGET(\ring)
.endm

.macro STAMP_AND_SPEND ring
	PUT_STAMP \ring
	movl $0, CALLTAPE_RING_STAMP_MASK(\ring)
	movq $-1, CALLTAPE_RING_BUDGET(\ring)
	movq __calltape_thread@gottpoff(%rip), %r10
	movq %r11, %fs:CALLTAPE_THREAD_LAST_OUT(%r10)
.endm

// MAKE_WORD and PUT, with the registers and short jumps that fit the hot path into one 64-byte line. A processor
// fetches no more at a time. `slot` is rax or rcx, and `slot32` its low half.
.macro PACED_EVENT name, frame, slot, slot32
	.p2align 6
ENTRY \name
	imulq $1 << 29, \frame, \slot
	LOAD_SITE
	js 3f
1:	orq \slot, %r11
	LOAD_RING %r10
	movl $8, \slot32
	xaddq \slot, CALLTAPE_RING_POSITION(%r10)
	testl \slot32, CALLTAPE_RING_GATE(%r10)
	jz 4f
	movq %r11, (\slot)
	testl \slot32, CALLTAPE_RING_STAMP_MASK(%r10)
	jz 2f
	ret
3:	movq \slot, %r10
	shrq $29, %r10
	jmp .Lchecked\@
4:	movq \slot, %r10
	PORTABLE PUT
2:	LOAD_RING \slot
	STAMP \slot
	ret
END \name
	RARE
.Lchecked\@:
	CHECK_SITE 1b, portable_EVENT, just_return
	HOT
.endm

	RARE
	.type __calltape_rare, @function
__calltape_rare:
	.cfi_startproc
	HOT
	.p2align 6
	.cfi_startproc

PACED_EVENT __calltape_event, %rsp, %rax, %eax
PACED_EVENT __calltape_event_framed, %r10, %rax, %eax
PACED_EVENT __calltape_exit, %rsp, %rcx, %ecx
PACED_EVENT __calltape_exit_framed, %r10, %rcx, %ecx

HOOK __calltape_stamped
	MAKE_WORD portable_STAMPED
	LOAD_RING %r9
	PUT %r9
	STAMP %r9
	ret
END __calltape_stamped

// As __calltape_stamped if r9 is 1 or the budget has been spent, which a tail call into untraced code does.
HOOK __calltape_back_if_due
	MAKE_WORD portable_STAMPED
	LOAD_RING %r10
	negq %r9
	orq CALLTAPE_RING_BUDGET(%r10), %r9
	js 1f
	ret
1:	movq %r10, %r9
	PUT %r9
	STAMP %r9
	ret
END __calltape_back_if_due

// The flags are those of comparing the callee's abi::CalleeState with kTraced.
HOOK __calltape_checked_out
	jb unsure_of_callee
	jmp __calltape_out_framed
END __calltape_checked_out

HOOK __calltape_out
	MAKE_WORD portable_OUT
	LOAD_RING %rax
	PUT %rax
	STAMP_AND_SPEND %rax
	ret
END __calltape_out

// rax is the target, and comes back as whether the target is untraced. Overwrites r9 too.
HOOK __calltape_indirect
	MAKE_WORD portable_indirect_in_rax, return_traced
	movq __calltape_targets@GOTPCREL(%rip), %r9
	movq %rax, %r10
	shrq $CALLTAPE_TARGET_HASH_SHIFT, %r10
	andq CALLTAPE_TARGETS_MASK(%r9), %r10
	movq CALLTAPE_TARGETS_BUCKETS(%r9), %r9
	leaq -CALLTAPE_TARGET_NEXT(%r9,%r10,8), %r9
1:	movq CALLTAPE_TARGET_NEXT(%r9), %r9
	testq %r9, %r9
	jz new_target
	cmpq CALLTAPE_TARGET_ADDRESS(%r9), %rax
	jne 1b
	movq CALLTAPE_TARGET_WORD(%r9), %rax
	LOAD_RING %r9
	PUT %r9
	movq %rax, %r11
	PUT %r9
	andl $1, %eax
	jnz 3f
	andl CALLTAPE_RING_STAMP_MASK(%r9), %r10d
	cmpl $8, %r10d
	jbe 2f
	ret
2:	STAMP %r9
	ret
3:	STAMP_AND_SPEND %r9
	ret
END __calltape_indirect

// rax is the work. Overwrites r9 too.
HOOK __calltape_charge
	MAKE_WORD portable_CHARGE
	LOAD_RING %r9
	subq %rax, CALLTAPE_RING_BUDGET(%r9)
	js 1f
	ret
1:	orq $1, %rax
	bsrq %rax, %r10
	movq %r11, %rax
	shll $8, %r10d
	leal CALLTAPE_WORK_NOTE(%r10), %r11d
	PUT %r9
	movq %rax, %r11
	PUT %r9
	STAMP %r9
	ret
END __calltape_charge

// r10 is the data, where a frame address would be.
	.p2align 6
ENTRY __calltape_value
	MAKE_WORD portable_VALUE, just_return, CALLTAPE_VALUE_TAG
	LOAD_RING %r9
	PUT %r9
	testl %r10d, CALLTAPE_RING_STAMP_MASK(%r9)
	jz 1f
	ret
1:	movl $0, CALLTAPE_RING_STAMP_MASK(%r9)
	ret
END __calltape_value

// rax is an address, and r10 a size.
ENTRY __calltape_memory
	LOAD_SITE CALLTAPE_VALUE_TAG
	js check_memory_site
	jmp portable_MEMORY
END __calltape_memory
	.cfi_endproc

	RARE
return_traced:
	xorl %eax, %eax
just_return:
	ret

portable_indirect_in_rax:
	PORTABLE INDIRECT
	movq %r10, %rax
	ret

new_target:
	PORTABLE NEW_TARGET
	movq %r10, %rax
	ret

unsure_of_callee:
	LOAD_SITE
	jns portable_CHECKED_OUT
	CHECK_SITE portable_CHECKED_OUT, portable_CHECKED_OUT, just_return

check_memory_site:
	CHECK_SITE portable_MEMORY, portable_MEMORY, just_return
	.size __calltape_rare, . - __calltape_rare
	.cfi_endproc

	.type __calltape_portable, @function
__calltape_portable:
	.cfi_startproc
.macro PORTABLE_ENTRY op, number
portable_\op:
	pushq $\number
	.cfi_adjust_cfa_offset 8
	jmp call_portable
	.cfi_adjust_cfa_offset -8
.endm
PORTABLE_ENTRY EVENT, CALLTAPE_OP_EVENT
PORTABLE_ENTRY STAMPED, CALLTAPE_OP_STAMPED
PORTABLE_ENTRY OUT, CALLTAPE_OP_OUT
PORTABLE_ENTRY CHECKED_OUT, CALLTAPE_OP_CHECKED_OUT
PORTABLE_ENTRY INDIRECT, CALLTAPE_OP_INDIRECT
PORTABLE_ENTRY CHARGE, CALLTAPE_OP_CHARGE
PORTABLE_ENTRY VALUE, CALLTAPE_OP_VALUE
PORTABLE_ENTRY MEMORY, CALLTAPE_OP_MEMORY
PORTABLE_ENTRY PUT, CALLTAPE_OP_PUT
PORTABLE_ENTRY NEW_TARGET, CALLTAPE_OP_NEW_TARGET

// The XSAVE components that C code may change: SSE, AVX and AVX-512. Nothing in the runtime uses the x87.
#define VECTOR_STATE 0xe6
#define AVX512_STATE 0xe0
#define FXSAVE_BYTES 512
#define AVX_BYTES 832
#define AVX512_BYTES 2688

// Calls __calltape_hook(the op on the stack, r11, r10, rax) and keeps all but r10, which gets the result.
call_portable:
	.cfi_adjust_cfa_offset 8
	pushq %rbp
	.cfi_adjust_cfa_offset 8
	.cfi_rel_offset %rbp, 0
	movq %rsp, %rbp
	.cfi_def_cfa_register %rbp
	pushq %rbx
	.cfi_offset %rbx, -32
	.irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r11
	pushq %\register
	.endr
	movq %rax, %r8

	movl vector_bytes(%rip), %ebx
	testl %ebx, %ebx
	jnz 2f
	movl $1, %eax
	cpuid
	movl $FXSAVE_BYTES, %ebx
	btl $27, %ecx  // OSXSAVE
	jnc 1f
	xorl %ecx, %ecx
	xgetbv
	movl $AVX_BYTES, %ebx
	testb $AVX512_STATE, %al
	jz 1f
	movl $AVX512_BYTES, %ebx
1:	movl %ebx, vector_bytes(%rip)

2:	subq %rbx, %rsp
	andq $-64, %rsp
	cmpl $FXSAVE_BYTES, %ebx
	je 3f
	xorl %edx, %edx
	.irp offset, 512, 520, 528, 536, 544, 552, 560, 568  // XRSTOR wants the rest of the header zero.
	movq %rdx, \offset(%rsp)
	.endr
	movl $VECTOR_STATE, %eax
	xsave (%rsp)
	jmp 4f
3:	fxsave (%rsp)

4:	movl 8(%rbp), %edi
	movq %r11, %rsi
	movq %r10, %rdx
	movq %r8, %rcx
	call __calltape_hook
	movq %rax, %r10

	cmpl $FXSAVE_BYTES, %ebx
	je 5f
	xorl %edx, %edx
	movl $VECTOR_STATE, %eax
	xrstor (%rsp)
	jmp 6f
5:	fxrstor (%rsp)

6:	leaq -72(%rbp), %rsp
	.irp register, r11, r9, r8, rdi, rsi, rdx, rcx, rax, rbx
	popq %\register
	.endr
	.cfi_restore %rbx
	popq %rbp
	.cfi_restore %rbp
	.cfi_def_cfa %rsp, 16
	addq $8, %rsp
	.cfi_adjust_cfa_offset -8
	ret
	.cfi_endproc
	.size __calltape_portable, . - __calltape_portable

	.lcomm vector_bytes, 4

// So that the linker defines the bounds of both sections in a module that has no records.
	.section calltape_sites, "aR", @progbits
	.balign 8
	.zero 8
	.section calltape_notes, "aR", @progbits
	.balign 8

	.section .note.GNU-stack, "", @progbits
