// SPDX-License-Identifier: MIT
/*
 * Every call here is matched by one return, so the CPU's return predictor stays in step. An
 * undefined return address is how a debugger knows the outermost frame.
 */
#include "context.h"

#ifdef __x86_64__
__asm__(".pushsection .text\n"
	".macro function name\n"
	"	.globl \\name\n"
	"	.hidden \\name\n"
	"	.type \\name, @function\n"
	"	.balign 32\n"
	"\\name: .cfi_startproc\n"
	".endm\n"
	".macro end name\n"
	"	.cfi_endproc\n"
	"	.size \\name, . - \\name\n"
	".endm\n"
	".macro leave_stack\n"
	"	.irp register, rbp, rbx, r12, r13, r14, r15\n"
	"	push %\\register\n"
	"	.cfi_adjust_cfa_offset 8\n"
	"	.cfi_rel_offset %\\register, 0\n"
	"	.endr\n"
	"	mov %rsp, %rax\n"
	"	mov %rsi, %rsp\n"
	".endm\n"

	"function sluice_context_swap\n"
	"	leave_stack\n"
	"	mov %rax, (%rdi)\n"
	".Lresume:\n"
	"	.irp register, r15, r14, r13, r12, rbx, rbp\n"
	"	pop %\\register\n"
	"	.cfi_adjust_cfa_offset -8\n"
	"	.cfi_restore %\\register\n"
	"	.endr\n"
	"	ret\n"
	"end sluice_context_swap\n"

	"function sluice_context_start\n"
	"	leave_stack\n"
	"	.cfi_undefined %rip\n"
	"	mov %rax, (%rdi)\n"
	"	mov %rsi, %rdi\n"
	"	xor %ebp, %ebp\n"
	"	call sluice_fiber_main\n"
	"	mov %rax, %rsp\n"
	"	jmp .Lresume\n"
	"end sluice_context_start\n"

	/* Rotations by 128 bits in all, then a useless exchange: the sign that Valgrind knows. */
	"function sluice_valgrind\n"
	"	mov %rdi, %rax\n"
	"	xor %edx, %edx\n"
	"	.irp bits, 3, 13, 61, 51\n"
	"	rol $\\bits, %rdi\n"
	"	.endr\n"
	"	xchg %rbx, %rbx\n"
	"	mov %rdx, %rax\n"
	"	ret\n"
	"end sluice_valgrind\n"
	".popsection\n");
#endif
