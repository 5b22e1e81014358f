/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What a thread's saved registers say of the system call that it is in. */
#ifndef BPF_SYSCALLS_H
#define BPF_SYSCALLS_H

#include <asm/unistd.h>
#include <uapi/label.h>

#include "kernel.h"
#include "trace.h"

#ifdef __TARGET_ARCH_x86
#define USER_REGS_SIZE (21 * 8)
#define REG_PC(regs) ((regs)->ip)
#define REG_SYSCALL(regs) ((regs)->orig_ax)
#define REG_ARGUMENT1(regs) ((regs)->di)
#define REG_ARGUMENT2(regs) ((regs)->si)
#define REG_ARGUMENT6(regs) ((regs)->r9)
#else
#define USER_REGS_SIZE (34 * 8)
#define REG_PC(regs) ((regs)->pc)
#define REG_SYSCALL(regs) ((regs)->syscallno)
#define REG_ARGUMENT1(regs) ((regs)->orig_x0)
#define REG_ARGUMENT2(regs) ((regs)->regs[1])
#define REG_ARGUMENT6(regs) ((regs)->regs[5])
#endif

#define FUTEX_COMMAND 0x7f
#define FUTEX_WAIT 0

static __always_inline struct pt_regs *user_regs(struct task_struct *task)
{
	return (struct pt_regs *)bpf_task_pt_regs(task);
}

static __always_inline bool has_label(struct pt_regs *regs)
{
	return (REG_ARGUMENT6(regs) & SLUICE_LABEL_TAG_MASK) == SLUICE_LABEL_TAG;
}

/* Reads the label that libsluice has passed with the current thread's call, if there is one. */
static __always_inline bool read_label(struct task_struct *current, struct sluice_label *label)
{
	struct pt_regs *regs = user_regs(current);
	__u64 argument = REG_ARGUMENT6(regs);

	return has_label(regs) &&
	       !bpf_probe_read_user(label, sizeof(*label), (void *)(argument - SLUICE_LABEL_TAG)) &&
	       label->first_argument == REG_ARGUMENT1(regs) && label->kind &&
	       label->kind <= SITE_COLLECTIVE;
}

static __always_inline __u64 futex_address(struct pt_regs *regs)
{
	return REG_SYSCALL(regs) == __NR_futex ? REG_ARGUMENT1(regs) : 0;
}

/*
 * Tells one thread's call sites apart without reading its stack. A mutex adds its address, as the
 * functions that take one are often called at the same depth.
 */
static __always_inline __u64 call_site_key(struct pt_regs *regs)
{
	__u64 mutex = (REG_ARGUMENT2(regs) & FUTEX_COMMAND) == FUTEX_WAIT ? futex_address(regs) : 0;

	return (regs->sp * 0x9e3779b97f4a7c15 + REG_PC(regs)) * 0x9e3779b97f4a7c15 + mutex;
}

static __always_inline __u16 syscall_stall_flags(struct pt_regs *regs)
{
	switch (REG_SYSCALL(regs)) {
	case __NR_nanosleep:
	case __NR_clock_nanosleep:
	case __NR_restart_syscall:
	case __NR_rt_sigsuspend:
	case __NR_rt_sigtimedwait:
	case __NR_wait4:
	case __NR_waitid:
		return STALL_SLEEP;
	case __NR_flock:
	case __NR_fcntl:
		return STALL_LOCK;
	default:
		return 0;
	}
}

#endif
