/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * The few kernel types that the programs read. libbpf finds each field's real offset when it loads
 * them, so the build needs no BTF and one binary serves every kernel.
 */
#ifndef BPF_KERNEL_H
#define BPF_KERNEL_H

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#define TASK_REPORT 0x7f /* the states that ps shows, one bit each */
#define TASK_DEAD 0x80
#define TASK_NOLOAD 0x400
#define TASK_RTLOCK_WAIT 0x1000
#define TASK_FROZEN 0x8000
#define JOBCTL_TRAP_FREEZE (1UL << 23)

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[];
};

struct thread_info {
	__u32 cpu;
};

struct pt_regs {
	unsigned long sp;
#ifdef __TARGET_ARCH_x86
	unsigned long ip, orig_ax, di, si, r9;
#else
	__u64 regs[31], pc, orig_x0;
	__s32 syscallno;
#endif
};

struct kernfs_node {
	const char *name;
	__u64 id;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct cgroup {
	struct cgroup_subsys_state self;
	int level;
	struct kernfs_node *kn;
};

struct css_set {
	struct cgroup *dfl_cgrp;
};

struct cfs_bandwidth {
	__u64 quota;
	int nr_throttled;
};

struct cfs_rq {
	int throttle_count;
	__u64 throttled_clock_self_time; /* from Linux 6.6 */
	__u64 throttled_clock_pelt_time; /* from 5.19 */
	__u64 throttled_clock_task_time;
};

struct task_group {
	struct cgroup_subsys_state css;
	struct cfs_rq **cfs_rq;
	struct task_group *parent;
	struct cfs_bandwidth cfs_bandwidth;
};

struct sched_entity {
	struct cfs_rq *cfs_rq;
	__u64 sum_exec_runtime;
	__u64 prev_sum_exec_runtime;
};

struct task_struct {
	struct thread_info thread_info;
	unsigned int __state;
	unsigned int on_cpu; /* a byte in later kernels; libbpf resizes only what is unsigned */
	int prio;
	struct sched_entity se;
	struct task_group *sched_task_group;
	bool throttled;
	struct mm_struct *mm;
	struct css_set *cgroups;
	unsigned long jobctl;
	int exit_state;
	int pid;
	int tgid;
	struct task_struct *real_parent;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	unsigned long nvcsw;
	char comm[16];
};

struct bpf_iter__task {
	struct task_struct *task;
};

#pragma clang attribute pop

#endif
