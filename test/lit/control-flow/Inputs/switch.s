# void switch_stack(void** from, void* to)
	.text
	.globl switch_stack
	.type switch_stack, @function
switch_stack:
	.irp register, rbx, rbp, r12, r13, r14, r15
	push %\register
	.endr
	mov %rsp, (%rdi)
	mov %rsi, %rsp
	.irp register, r15, r14, r13, r12, rbp, rbx
	pop %\register
	.endr
	ret
	.size switch_stack, . - switch_stack
	.section .note.GNU-stack, "", @progbits
