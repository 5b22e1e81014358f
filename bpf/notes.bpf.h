/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* Notes: the events that are rare or large, and may come from any context. */
#ifndef BPF_NOTES_H
#define BPF_NOTES_H

#include "kernel.h"
#include "trace.h"

#define SHORT_NOTE_SIZE (__builtin_offsetof(struct note, counts) + TRACE_MAX_COUNTERS * 8)

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} notes SEC(".maps");

__u64 notes_produced;
__u64 notes_lost;

/* Its records are all discarded. They only end the tracer's poll(). */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, INTERRUPTER_SIZE);
} alarm SEC(".maps");

bool alarm_is_set; /* by the tracer, for a long sleep */

static __always_inline bool wake_reader(void *ring)
{
	void *record = bpf_ringbuf_reserve(ring, 1, 0);

	if (record)
		bpf_ringbuf_discard(record, BPF_RB_FORCE_WAKEUP);
	return record;
}

/* For when a buffer is filling, or a program may be gone before its symbols have been read. */
static __always_inline void wake_tracer(void)
{
	if (alarm_is_set) {
		alarm_is_set = false;
		wake_reader(&alarm);
	}
}

static __always_inline struct note *note_begin(enum note_kind kind)
{
	bool has_text = kind == NOTE_THREAD || kind == NOTE_SITE || kind == NOTE_SUBMIT;
	__u64 size = has_text ? sizeof(struct note) : SHORT_NOTE_SIZE;
	struct note *note;

	if (!NOTE_IS_ROUTINE(kind))
		wake_tracer();
	note = bpf_ringbuf_reserve(&notes, size, 0);
	__sync_fetch_and_add(&notes_produced, 1);
	if (!note) {
		__sync_fetch_and_add(&notes_lost, 1);
		return NULL;
	}
	__builtin_memset(note, 0, SHORT_NOTE_SIZE);
	if (has_text)
		__builtin_memset(note->text, 0, sizeof(note->text));
	note->time = bpf_ktime_get_ns();
	note->cpu = bpf_get_smp_processor_id();
	note->kind = kind;
	return note;
}

/* Waking the tracer for each would add switches to those that it is measuring. */
static __always_inline void note_send(struct note *note)
{
	bpf_ringbuf_submit(note, BPF_RB_NO_WAKEUP);
}

#endif
