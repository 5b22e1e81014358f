/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Sites: the places where threads block, each with a small number. Most are the first function on
 * the stack that is not the scheduler's own, as in /proc/PID/wchan; site_kind has the others.
 *
 * Unwinding the stack costs more than a context switch does. But a return address fixes the size of
 * its frame, and so where the next one lies. Each unwinding therefore leaves those distances in a
 * table, and the next thread to block there reads two or three words. A word that is not in the
 * table is unwound again, which corrects a wrong distance.
 */
#ifndef BPF_SITES_H
#define BPF_SITES_H

#include "notes.bpf.h"

#define MAX_FRAMES 16
#define MAX_SCHED_FRAMES 8
#define STACK_WORDS 256 /* searched for return addresses */
#define FRAME_BITS 12

/*
 * A table entry: a return address above these bits, and below, a site or words to the next one.
 * So only the address's low bits count. They tell all the kernel's code apart, and leave out the
 * signature that arm64 puts in the high ones.
 */
#define FRAME_SHIFT 28
#define FRAME_IS_SITE 0x8000

struct site_key {
	__u64 id; /* a return address, a channel or a cgroup */
	__u32 kind;
	__u32 from_label;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, TRACE_MAX_SITES);
	__type(key, struct site_key);
	__type(value, __u32);
} sites SEC(".maps");

struct unwinding {
	__u64 frames[MAX_FRAMES];
	__u64 stack;	/* the tracepoint's arguments, which lie on it */
	__u32 at;	/* the frame that is being looked for */
	__u32 last;	/* the site's frame */
	__u32 previous; /* the word that holds the frame before @at; 0 for none */
	__u32 site;
};

__u64 sched_text_start, sched_text_end;
__u32 last_site;
__u64 nr_unwound;
/*
 * Words from the tracepoint's arguments to __schedule()'s return address. There are two distances if
 * the compiler has aligned a frame between them, as clang does.
 */
__u32 first_frames[2];
__u64 frames[1 << FRAME_BITS];

static __always_inline const char *cgroup_name_and_ascend(struct cgroup **cgroup)
{
	struct cgroup *self = *cgroup;

	*cgroup = BPF_CORE_READ(self, self.parent, cgroup);
	return BPF_CORE_READ(self, kn, name);
}

/* Leaf first, so that a path that is too long loses its start. */
static __always_inline void name_cgroup(struct note *note, struct cgroup *cgroup)
{
	static const char format[] = "%s/%s/%s/%s/%s/%s";
	const char *names[6];

	for (int i = 0; i < 6; i++)
		names[i] = cgroup_name_and_ascend(&cgroup);
	bpf_snprintf(note->text, sizeof(note->text), format, (__u64 *)names, sizeof(names));
}

/* @name is a channel's name, or a cgroup. Returns 0 if the site can have no number. */
__noinline __u32 site_number(__u64 id, __u32 kind, __u64 name, bool from_label)
{
	struct site_key key = { .id = id, .kind = kind, .from_label = from_label };
	__u32 *known = bpf_map_lookup_elem(&sites, &key);
	__u64 caller = id - 1;
	struct note *note;
	__u32 site;

	if (known)
		return *known;
	if (last_site >= TRACE_MAX_SITES)
		return 0;
	note = note_begin(NOTE_SITE);
	if (!note)
		return 0;
	site = __sync_add_and_fetch(&last_site, 1);
	note->time = 0; /* so as to come before the switch that it is made for */
	note->id = site;
	note->value = kind;
	note->other = kind && kind <= SITE_MESSAGE_OR_ROOM ? id : 0;
	if (kind == SITE_FUNCTION)
		BPF_SNPRINTF(note->text, sizeof(note->text), "%ps", caller);
	else if (kind == SITE_CGROUP)
		name_cgroup(note, (void *)name);
	else if (from_label)
		bpf_probe_read_user_str(note->text, sizeof(note->text), (void *)name);
	else
		bpf_probe_read_kernel_str(note->text, sizeof(note->text), (void *)name);
	note_send(note);
	bpf_map_update_elem(&sites, &key, &site, BPF_NOEXIST);
	return site;
}

/* 0 for the root. The address tells hierarchies apart, and the id a cgroup from an earlier one. */
static __always_inline __u32 cgroup_site(struct cgroup *cgroup)
{
	if (!BPF_CORE_READ(cgroup, level))
		return 0;
	return site_number(BPF_CORE_READ(cgroup, kn, id) << 40 ^ (__u64)cgroup, SITE_CGROUP,
			   (__u64)cgroup, false);
}

static __always_inline __u64 *frame_entry(__u64 address)
{
	return &frames[(address << FRAME_SHIFT) * 0x9e3779b97f4a7c15 >> (64 - FRAME_BITS)];
}

static __always_inline __u64 stack_word(__u64 stack, __u32 index)
{
	__u64 word;

	bpf_probe_read_kernel(&word, sizeof(word), (__u64 *)stack + index);
	return word;
}

/* Sets @at to the caller of __schedule(), @last to the first frame beyond the scheduler, and @site. */
__noinline int find_site(struct unwinding *unwinding)
{
	__u32 first = 0;

	if (!unwinding)
		return 0;
	for (__u32 i = 0; i < MAX_FRAMES && unwinding->frames[i]; i++) {
		__u64 address = unwinding->frames[i];

		if (address - sched_text_start < sched_text_end - sched_text_start) {
			first = first ?: i + 1;
		} else if (first) {
			unwinding->at = first;
			unwinding->last = i;
			unwinding->site = site_number(address, SITE_FUNCTION, 0, false);
			break;
		}
	}
	return 0;
}

static long cache_frame(__u32 index, struct unwinding **context)
{
	struct unwinding *unwinding = *context;
	__u64 address = unwinding->frames[unwinding->at % MAX_FRAMES];
	__u64 before = unwinding->frames[(unwinding->at - 1) % MAX_FRAMES];

	if ((stack_word(unwinding->stack, index) ^ address) << FRAME_SHIFT)
		return 0;
	if (unwinding->previous) {
		*frame_entry(before) = before << FRAME_SHIFT | (index - unwinding->previous);
	} else if (first_frames[0] != index) {
		first_frames[1] = first_frames[0];
		first_frames[0] = index;
	}
	unwinding->previous = index;
	if (unwinding->at++ != unwinding->last)
		return 0;
	*frame_entry(address) = address << FRAME_SHIFT | FRAME_IS_SITE | unwinding->site;
	return 1;
}

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct unwinding);
} unwindings SEC(".maps");

static __noinline __u32 unwind(void *ctx, __u64 stack)
{
	__u32 zero = 0;
	struct unwinding *unwinding = bpf_map_lookup_elem(&unwindings, &zero);

	if (!unwinding)
		return 0;
	__sync_fetch_and_add(&nr_unwound, 1);
	unwinding->stack = stack;
	unwinding->previous = 0;
	unwinding->site = 0;
	bpf_get_stack(ctx, unwinding->frames, sizeof(unwinding->frames), 0);
	find_site(unwinding);
	if (unwinding->site)
		bpf_loop(STACK_WORDS, cache_frame, &unwinding, 0);
	return unwinding->site;
}

__noinline __u32 cached_site(__u64 stack, __u32 index)
{
	for (int depth = 0; depth < MAX_SCHED_FRAMES; depth++) {
		__u64 address = stack_word(stack, index);
		__u64 entry = *frame_entry(address) ^ (address << FRAME_SHIFT);

		if (entry >> FRAME_SHIFT)
			break;
		if (entry & FRAME_IS_SITE)
			return entry & ~FRAME_IS_SITE;
		index += entry;
	}
	return 0;
}

/* The site of the current thread, from within sched_switch. @scratch is a word in some map. */
static __always_inline __u32 current_site(void *ctx, volatile __u64 *scratch)
{
	if (!sched_text_start)
		return 0;
	/* A pointer that has been through a map is a plain number to the verifier. */
	*scratch = (__u64)ctx;
	return cached_site(*scratch, first_frames[0])	      ?:
		       cached_site(*scratch, first_frames[1]) ?:
								unwind(ctx, *scratch);
}

/* The site of a thread that is asleep. The kernel leaves the scheduler out of such a stack. */
static __always_inline __u32 sleeping_site(struct task_struct *task)
{
	__u64 address = 0;

	bpf_get_task_stack(task, &address, sizeof(address), 0);
	return address ? site_number(address, SITE_FUNCTION, 0, false) : 0;
}

#endif
