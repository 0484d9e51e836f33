// The aarch64 hooks. runtime/core/hooks.h says what each does, and instrument/hook_call.cc calls them.
//
// In:  x15 the frame address, and x14 a value where there is one. The return address gives the site.
// Out: x12 to x17 and the flags are overwritten. Everything else is kept. A linker's veneer may overwrite x16 and x17
//      on the way here, so they carry nothing in.
#include <sys/syscall.h>

#include "runtime/core/layout.h"

	.arch armv8-a+sve
	.hidden __calltape_module, __calltape_hook

// These do nothing on a processor that lacks the feature.
#define BTI_C hint 34
#define SIGN_RETURN_ADDRESS hint 25; .cfi_window_save
#define CHECK_RETURN_ADDRESS hint 29; .cfi_window_save

// The hot path of a hook runs straight through, and what is rare comes after all of them: in the same section,
// since a conditional branch does not reach far.
#define HOT .text 0
#define RARE .text 1

.macro HOOK name
	.p2align 4
	.globl \name
	.hidden \name
	.type \name, %function
\name:
	BTI_C
.endm

.macro END name
	.size \name, . - \name
.endm

// Puts the thread's ThreadLink in x16. Overwrites x12.
.macro LOAD_THREAD
	adrp x16, :gottprel:__calltape_thread
	ldr x16, [x16, :gottprel_lo12:__calltape_thread]
	mrs x12, tpidr_el0
	add x16, x16, x12
.endm

.macro LOAD_RING
	LOAD_THREAD
	ldr x16, [x16, CALLTAPE_THREAD_RING]
.endm

// Puts the site's id in x17, if the site is to record. Otherwise does what the module's mode and the site's bits
// say: returns through `skip`, or leaves the hook to the `portable` one.
.macro LOAD_SITE portable, skip=just_return, tag
	adrp x16, __calltape_module
	ldr x12, [x16, :lo12:__calltape_module + CALLTAPE_MODULE_BIAS]
	add x17, x12, x30, lsl 1  // abi::site_number(), since instructions are four bytes long
	.ifnb \tag
	add x17, x17, \tag
	.endif
	tbnz x17, 63, .Lchecked\@  // Module::kChecked
.Lid\@:
	RARE
.Lchecked\@:
	dmb ishld
	add x16, x16, :lo12:__calltape_module
	ldrb w12, [x16, CALLTAPE_MODULE_MODE]
	cmp w12, CALLTAPE_MODE_ENDED
	b.eq \skip
	tbnz x17, 62, \portable  // Module::kNoBase
	mov w17, w17
	ldr x16, [x16, CALLTAPE_MODULE_SWITCHES]
	lsr w13, w17, CALLTAPE_SWITCH_SHIFT
	ldrb w13, [x16, x13]
	cmp w12, CALLTAPE_MODE_ON
	b.eq .Lon\@
	mov w12, CALLTAPE_SITE_STARTS | CALLTAPE_SITE_WATCHED
	tst w13, w12
	b.ne \portable
	b \skip
.Lon\@:
	and w13, w13, ~CALLTAPE_SITE_STARTS
	cmp w13, CALLTAPE_SITE_OFF
	b.eq \skip
	b.hi \portable
	adrp x16, __calltape_module
	ldr w12, [x16, :lo12:__calltape_module + CALLTAPE_MODULE_EMULATED_PID]
	cbz w12, .Lid\@
	mov x13, x0
	mov x16, x8
	mov x8, SYS_getpid
	svc 0
	cmp w0, w12
	mov x0, x13
	mov x8, x16
	b.eq .Lid\@
	b \portable
	HOT
.endm

// Makes the event word in x15, if the site is to record.
.macro MAKE_WORD portable, skip=just_return, tag
	LOAD_SITE \portable, \skip, \tag
	orr x15, x17, x15, lsl 29
.endm

// Writes x15 to the ring in x16 and leaves the slot's address in x17. A signal between the exclusive load and its
// store makes the store fail.
.macro PUT
.Lreserve\@:
	ldxr x17, [x16, CALLTAPE_RING_POSITION]
	add x12, x17, 8
	stxr w13, x12, [x16, CALLTAPE_RING_POSITION]
	cbnz w13, .Lreserve\@
	ldr w12, [x16, CALLTAPE_RING_GATE]
	tst w17, w12
	b.eq .Lfull\@
	str x15, [x17]
.Lwritten\@:
	RARE
.Lfull\@:
	stp x14, x30, [sp, -16]!
	.cfi_def_cfa_offset 16
	.cfi_offset x30, -8
	bl put_slowly
	ldp x14, x30, [sp], 16
	.cfi_restore x30
	.cfi_def_cfa_offset 0
	mov x15, x17
	LOAD_RING
	mov x17, 0  // As at the end of a chunk: a stamp is due.
	b .Lwritten\@
	HOT
.endm

// Writes a stamp, which stays in x15.
.macro PUT_STAMP
	mrs x15, cntvct_el0
	lsl x15, x15, 3
	orr x15, x15, 1
	PUT
.endm

	RARE
	.type __calltape_rare, %function
__calltape_rare:
	.cfi_startproc
	HOT
	.p2align 6
	.cfi_startproc

HOOK __calltape_event
	MAKE_WORD portable_EVENT
	LOAD_RING
	PUT
	ldr w12, [x16, CALLTAPE_RING_STAMP_MASK]
	tst w17, w12
	b.eq stamp
	ret
END __calltape_event

HOOK __calltape_stamped
	MAKE_WORD portable_STAMPED
	LOAD_RING
put_and_stamp:
	PUT
stamp:
	PUT_STAMP
	ldr w12, [x16, CALLTAPE_RING_PACE]
	str w12, [x16, CALLTAPE_RING_STAMP_MASK]
	mov x12, CALLTAPE_BUDGET
	str x12, [x16, CALLTAPE_RING_BUDGET]
	ret
END __calltape_stamped

// x14 is whether the callee was untraced. A tail call into untraced code spends the budget.
HOOK __calltape_back_if_due
	MAKE_WORD portable_STAMPED
	LOAD_RING
	cbnz x14, put_and_stamp
	ldr x12, [x16, CALLTAPE_RING_BUDGET]
	tbnz x12, 63, put_and_stamp
	ret
END __calltape_back_if_due

// x14 is the address of the callee's abi::CalleeState.
HOOK __calltape_checked_out
	ldrb w12, [x14]
	cmp w12, 2  // kTraced
	b.hs __calltape_out
	LOAD_SITE portable_CHECKED_OUT
	b portable_CHECKED_OUT
END __calltape_checked_out

HOOK __calltape_out
	MAKE_WORD portable_OUT
	LOAD_RING
	PUT
stamp_and_spend:
	PUT_STAMP
	str wzr, [x16, CALLTAPE_RING_STAMP_MASK]
	mov x12, -1
	str x12, [x16, CALLTAPE_RING_BUDGET]
	LOAD_THREAD
	str x15, [x16, CALLTAPE_THREAD_LAST_OUT]
	ret
END __calltape_out

// x14 is the target, and comes back as whether the target is untraced.
HOOK __calltape_indirect
	MAKE_WORD portable_INDIRECT, return_traced
	adrp x16, :got:__calltape_targets
	ldr x16, [x16, :got_lo12:__calltape_targets]
	ldar x12, [x16, CALLTAPE_TARGETS_MASK]
	ldr x16, [x16, CALLTAPE_TARGETS_BUCKETS]
	and x12, x12, x14, lsr CALLTAPE_TARGET_HASH_SHIFT
	ldr x16, [x16, x12, lsl 3]
1:	cbz x16, new_target
	ldr x12, [x16, CALLTAPE_TARGET_ADDRESS]
	cmp x12, x14
	b.eq 2f
	ldr x16, [x16, CALLTAPE_TARGET_NEXT]
	b 1b
2:	ldr x14, [x16, CALLTAPE_TARGET_WORD]
	LOAD_RING
	PUT
	mov x15, x14
	PUT
	ands x14, x14, 1
	b.ne stamp_and_spend
	ldr w12, [x16, CALLTAPE_RING_STAMP_MASK]
	and w12, w12, w17
	cmp w12, 8
	b.ls stamp
	ret
END __calltape_indirect

// x14 is the work.
HOOK __calltape_charge
	MAKE_WORD portable_CHARGE
	LOAD_RING
	ldr x12, [x16, CALLTAPE_RING_BUDGET]
	sub x12, x12, x14
	str x12, [x16, CALLTAPE_RING_BUDGET]
	tbnz x12, 63, 1f
	ret
1:	orr x12, x14, 1
	clz x12, x12
	eor x12, x12, 63
	mov x14, x15
	mov x15, CALLTAPE_WORK_NOTE
	orr x15, x15, x12, lsl 8
	PUT
	mov x15, x14
	b put_and_stamp
END __calltape_charge

// x15 is the data, which goes where an event has the bits of its frame address.
HOOK __calltape_value
	lsl x15, x15, 3
	MAKE_WORD portable_VALUE, just_return, CALLTAPE_VALUE_TAG
	LOAD_RING
	PUT
	ldr w12, [x16, CALLTAPE_RING_STAMP_MASK]
	tst w17, w12
	b.eq 1f
	ret
1:	str wzr, [x16, CALLTAPE_RING_STAMP_MASK]
	ret
END __calltape_value

// x15 is a size, and x14 an address.
HOOK __calltape_memory
	LOAD_SITE portable_MEMORY, just_return, CALLTAPE_VALUE_TAG
	b portable_MEMORY
END __calltape_memory
	.cfi_endproc

	RARE
return_traced:
	mov x14, 0
just_return:
	ret

.macro PORTABLE_ENTRY op, number
portable_\op:
	mov w12, \number
	b __calltape_portable
.endm
PORTABLE_ENTRY EVENT, CALLTAPE_OP_EVENT
PORTABLE_ENTRY STAMPED, CALLTAPE_OP_STAMPED
PORTABLE_ENTRY OUT, CALLTAPE_OP_OUT
PORTABLE_ENTRY CHECKED_OUT, CALLTAPE_OP_CHECKED_OUT
PORTABLE_ENTRY INDIRECT, CALLTAPE_OP_INDIRECT
PORTABLE_ENTRY CHARGE, CALLTAPE_OP_CHARGE
PORTABLE_ENTRY VALUE, CALLTAPE_OP_VALUE
PORTABLE_ENTRY MEMORY, CALLTAPE_OP_MEMORY

new_target:
	mov x17, x15
PORTABLE_ENTRY NEW_TARGET, CALLTAPE_OP_NEW_TARGET

put_slowly:
	mov x12, x15
	mov x15, x17
	mov x17, x12
PORTABLE_ENTRY PUT, CALLTAPE_OP_PUT
	.size __calltape_rare, . - __calltape_rare
	.cfi_endproc

#define NUMBERS_BELOW_16 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
#define NUMBERS_BELOW_32 NUMBERS_BELOW_16, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31

// `access` is str or ldr.
.macro EACH_VECTOR access
	.irp n, NUMBERS_BELOW_32
	\access q\n, [sp, 16 * \n]
	.endr
.endm

// The predicates lie below the vectors, in the room of three.
.macro EACH_SCALABLE_VECTOR access
	.irp n, NUMBERS_BELOW_32
	\access z\n, [sp, 3 + \n, mul vl]
	.endr
	.irp n, NUMBERS_BELOW_16
	\access p\n, [sp, \n, mul vl]
	.endr
.endm

.macro EACH_PAIR access
	\access x0, x1, [x29, 16]
	\access x2, x3, [x29, 32]
	\access x4, x5, [x29, 48]
	\access x6, x7, [x29, 64]
	\access x8, x9, [x29, 80]
	\access x10, x11, [x29, 96]
	\access x17, x18, [x29, 112]
.endm

#define FRAME_BYTES 144
#define SAVED_STATUS 128

// The values of vector_kind, once it is known.
#define NEON 1
#define SVE 2

// Calls __calltape_hook(w12, x17, x15, x14) and puts the result in x14. Keeps x17, and all that a hook keeps.
	.type __calltape_portable, %function
__calltape_portable:
	.cfi_startproc
	SIGN_RETURN_ADDRESS
	stp x29, x30, [sp, -FRAME_BYTES]!
	.cfi_def_cfa_offset FRAME_BYTES
	.cfi_offset x29, -FRAME_BYTES
	.cfi_offset x30, -FRAME_BYTES + 8
	mov x29, sp
	.cfi_def_cfa_register x29
	EACH_PAIR stp

	adrp x0, vector_kind
	ldrb w1, [x0, :lo12:vector_kind]
	cbnz w1, 1f
	mrs x1, id_aa64pfr0_el1  // Linux answers this. A system call would lose the very registers in question.
	tst x1, 0xf << 32
	mov w1, NEON
	cinc w1, w1, ne
	strb w1, [x0, :lo12:vector_kind]
1:	mrs x0, fpsr
	stp x0, x1, [x29, SAVED_STATUS]
	cmp w1, SVE
	b.eq 2f
	sub sp, sp, 32 * 16
	EACH_VECTOR str
	b 3f
2:	addvl sp, sp, -32
	addvl sp, sp, -3
	EACH_SCALABLE_VECTOR str
	rdffr p0.b
	str p0, [sp, 16, mul vl]

3:	mov w0, w12
	mov x1, x17
	mov x2, x15
	mov x3, x14
	bl __calltape_hook
	mov x14, x0

	ldp x0, x1, [x29, SAVED_STATUS]
	msr fpsr, x0
	cmp w1, SVE
	b.eq 4f
	EACH_VECTOR ldr
	b 5f
4:	ldr p0, [sp, 16, mul vl]
	wrffr p0.b
	EACH_SCALABLE_VECTOR ldr

5:	EACH_PAIR ldp
	mov sp, x29
	ldp x29, x30, [sp], FRAME_BYTES
	.cfi_restore x29
	.cfi_restore x30
	.cfi_def_cfa sp, 0
	CHECK_RETURN_ADDRESS
	ret
	.cfi_endproc
	.size __calltape_portable, . - __calltape_portable

	.lcomm vector_kind, 1

// So that the linker defines the bounds of both sections in a module that has no records.
	.section calltape_sites, "aR", %progbits
	.balign 8
	.zero 8
	.section calltape_notes, "aR", %progbits
	.balign 8

// Without this note, the whole program would lose its branch protection.
	.section .note.gnu.property, "a"
	.balign 8
	.long 4, 16, 5  // NT_GNU_PROPERTY_TYPE_0
	.asciz "GNU"
	.long 0xc0000000, 4, 3, 0  // GNU_PROPERTY_AARCH64_FEATURE_1_AND: BTI and PAC

	.section .note.GNU-stack, "", %progbits
