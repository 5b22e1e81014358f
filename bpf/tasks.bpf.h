/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The module's tracepoints. They are raw, so the module needs no BTF. */
#ifndef BPF_TASKS_H
#define BPF_TASKS_H

#include <uapi/task.h>

#include "cpus.bpf.h"
#include "sites.bpf.h"

/* The tasks that followed threads have submitted, until they end. The value: it is a command. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, TRACE_MAX_TASKS);
	__type(key, struct task_key);
	__type(value, bool);
} tasks SEC(".maps");

__s64 tasks_in_flight;

static __always_inline bool *task_find(__u64 queue, __u64 id)
{
	struct task_key key = { queue, id };

	return start_time ? bpf_map_lookup_elem(&tasks, &key) : NULL;
}

static __always_inline struct note *task_note(enum note_kind kind, __u64 queue, __u64 id)
{
	struct note *note = note_begin(kind);

	if (note) {
		note->queue = queue;
		note->id = id;
	}
	return note;
}

/* Closes the current thread's count, so that what follows goes to the right task. */
static __always_inline void split_counts(struct note *note, const struct thread *thread)
{
	struct cpu *cpu = this_cpu();

	if (!cpu || cpu->in_interrupt || !thread || !is_followed(thread))
		return;
	note->tid = thread->tid;
	read_counters(cpu, note->counts);
}

SEC("raw_tp/sluice_task_submit")
int BPF_PROG(task_submit, __u64 queue, __u64 id, const char *label, __u32 kind)
{
	struct task_struct *current = bpf_get_current_task_btf();
	struct thread *thread = thread_find(current);
	struct task_key key = { queue, id };
	bool is_command = kind == SLUICE_TASK_COMMAND;
	struct note *note;
	__u32 tid;

	if (!start_time || !is_followed(thread))
		return 0;
	if (bpf_map_update_elem(&tasks, &key, &is_command, BPF_NOEXIST)) {
		__sync_fetch_and_add(&notes_produced, 1);
		__sync_fetch_and_add(&notes_lost, 1);
		return 0;
	}
	__sync_fetch_and_add(&tasks_in_flight, 1);
	tid = identify(current, thread, bpf_ktime_get_ns());
	note = task_note(NOTE_SUBMIT, queue, id);
	if (note) {
		note->tid = tid;
		note->value = kind;
		bpf_probe_read_kernel_str(note->text, sizeof(note->text), label);
		note_send(note);
	}
	return 0;
}

SEC("raw_tp/sluice_task_depend")
int BPF_PROG(task_depend, __u64 queue, __u64 id, __u64 after)
{
	struct note *note = task_find(queue, id) ? task_note(NOTE_DEPEND, queue, id) : NULL;

	if (note) {
		note->other = after;
		note_send(note);
	}
	return 0;
}

SEC("raw_tp/sluice_task_ready")
int BPF_PROG(task_ready, __u64 queue, __u64 id)
{
	struct note *note = task_find(queue, id) ? task_note(NOTE_READY, queue, id) : NULL;

	if (note)
		note_send(note);
	return 0;
}

/* A worker is followed from its first followed task on, but its other children are not. */
SEC("raw_tp/sluice_task_start")
int BPF_PROG(task_start, __u64 queue, __u64 id)
{
	struct task_struct *current = bpf_get_current_task_btf();
	bool *is_command = task_find(queue, id);
	struct thread *thread = is_command ? thread_get(current) : thread_find(current);
	struct note *note;

	if (!thread)
		return 0;
	thread->fetched = is_command && *is_command;
	if (!is_command)
		return 0;
	if (!thread->followed) {
		thread->followed = true;
		send_name(current, thread);
	}
	note = task_note(NOTE_START, queue, id);
	if (note) {
		note->tid = thread->tid;
		split_counts(note, thread);
		note_send(note);
	}
	return 0;
}

SEC("raw_tp/sluice_task_end")
int BPF_PROG(task_end, __u64 queue, __u64 id, __u32 state, int result)
{
	struct task_key key = { queue, id };
	struct note *note;

	if (!task_find(queue, id))
		return 0;
	note = task_note(NOTE_END, queue, id);
	if (note) {
		note->other = state;
		note->value = result;
		split_counts(note, thread_find(bpf_get_current_task_btf()));
		note_send(note);
	}
	if (state >= SLUICE_TASK_DONE && !bpf_map_delete_elem(&tasks, &key))
		__sync_fetch_and_add(&tasks_in_flight, -1);
	return 0;
}

SEC("raw_tp/sluice_chan_block")
int BPF_PROG(chan_block, const char *name, __u64 id, __u32 sides)
{
	struct thread *thread = thread_find(bpf_get_current_task_btf());

	if (start_time && thread && is_followed(thread) && sides)
		thread->channel = site_number(id, sides, (__u64)name, false);
	return 0;
}

SEC("raw_tp/sluice_chan_unblock")
int BPF_PROG(chan_unblock)
{
	struct thread *thread = thread_find(bpf_get_current_task_btf());

	if (thread)
		thread->channel = 0;
	return 0;
}

#endif
