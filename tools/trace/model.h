/* SPDX-License-Identifier: MIT */
/* Replays a trace, and gives every nanosecond of each thread and task to a part and a cause. */
#ifndef TRACE_MODEL_H
#define TRACE_MODEL_H

#include "notes.h"

#define LATENCY_BUCKETS 32
#define CPU_HISTORY 4096

enum part {
	PART_RUNNING,
	PART_DEPENDENCIES, /* tasks only */
	PART_QUEUED,	   /* in sluice's queue, or woken and not yet on a CPU */
	PART_PREEMPTED,
	PART_THROTTLED, /* by a cgroup's CPU quota */
	PART_BLOCKED,
	PART_UNKNOWN, /* events were lost meanwhile */
	NR_PARTS,
	PART_NONE = NR_PARTS /* a thread that is not followed, or has ended */
};

extern const char *const part_names[NR_PARTS];

/* Where a thread waits, or one of the model's own reasons. */
struct site {
	const char *name;
	enum site_kind kind;
	bool is_reason;
};

/* One reason for some of an account's time. Any of @site, @thread and @task may be NULL. */
struct cause {
	struct cause_key {
		struct account *account;
		const struct site *site;
		const struct thread *thread; /* the waker, or who had the CPU */
		const struct task *task;     /* the dependency, or the task ahead */
		uintptr_t part;
	} key;
	uint64_t time, count;
	struct cause *next;
};

struct account {
	uint64_t start, end;
	uint64_t parts[NR_PARTS]; /* these add up to end - start */
	uint64_t counts[TRACE_MAX_COUNTERS];
	uint64_t voluntary, involuntary;
	struct cause *causes;
	struct cause *recent[4]; /* by part, from PART_QUEUED: the next one is likely the same */
	/* The part of a wait in the library that its own timer has ended so far. */
	struct cause *ticked;
	uint64_t ticked_time, ticks;
};

struct thread {
	struct account account;
	uint32_t tid, pid;
	char comm[TRACE_COMM_SIZE];
	struct program *program; /* NULL if it is not known */
	bool followed, is_idle;
	unsigned int index;    /* in the model's array */
	uint64_t cpu_time;     /* seen, whether followed or not */
	uint64_t longest_wait; /* for a CPU */

	enum part state;
	uint64_t since;
	unsigned int cpu;	 /* where it runs, or last ran */
	const struct site *site; /* where it is blocked */
	const struct thread *waker;
	struct task *task;	    /* that it works for now */
	const struct task *command; /* that it is, or was, a process of */
	GList link;		    /* in its task's threads */

	uint64_t throttled_for, throttled_until; /* in its latest such wait */
	struct stall *last_stall, *last_blocked;
	uint64_t last_blocked_since;
};

/* The processes that have one name and one cgroup. */
struct program {
	const char *name;
	const struct site *cgroup; /* NULL for the root */
	struct thread crowd;	   /* a placeholder for those of its threads that are not named */
};

/* A stack is its outermost frame. Equal stacks are the same one. */
struct frame {
	const struct frame *callee;
	struct frame_names names;
	uintptr_t depth;
};

struct stall {
	const struct thread *thread;
	const struct thread *waker; /* or who had the CPU for longest */
	uint64_t start, end;
	uint64_t length; /* it may have begun before the recording */
	enum part part;
	unsigned int flags; /* as in NOTE_STALL */
	const struct site *site;
	const struct frame *stack, *waker_stack;
	uint64_t futex;
	const char *lock;  /* the name of the futex, or NULL */
	int64_t last_rank; /* of a collective, or -1 */
	struct wait_history history;
	const struct stall *waker_stall; /* that overlaps this one most */
	const struct stall *previous;	 /* of the same thread */
};

enum phase {
	PHASE_WAITING,
	PHASE_QUEUED,
	PHASE_STARTED,
	PHASE_ENDED
};

struct task {
	struct task_key key;
	struct account account;
	const char *label;
	unsigned int index;
	bool seen;	     /* else it is known only as a dependency */
	uint64_t whole_time; /* from submit to end, whatever the window */
	uint64_t final_state;
	int result;
	unsigned int attempts;

	enum phase phase;
	uint64_t since;
	GSList *dependencies;
	const struct thread *starter;
	GQueue threads;
	unsigned int nr_running, nr_runnable;
};

struct slice {
	struct thread *thread;
	uint64_t start;
};

struct cpu {
	struct slice *history; /* the latest is at (slices - 1) % CPU_HISTORY */
	uint64_t slices;
	struct thread *current;
	bool losing;
	const struct site *throttled; /* the cgroup that was throttled here last */
	uint64_t throttled_at;
};

struct context_switch {
	uint64_t time;
	unsigned int cpu;
	const struct thread *from, *to;
	enum thread_state state;
	const struct site *site;
	int64_t waited; /* by @to, for a CPU; -1 if not known */
	const struct thread *waker;
};

/* Any of these may be NULL. */
struct model_hooks {
	void (*switched)(void *context, const struct context_switch *change);
	void (*ran)(void *context, unsigned int cpu, const struct thread *thread, uint64_t from,
		    uint64_t to);
	void (*charged)(void *context, const struct task *task, enum part part, uint64_t from,
			uint64_t to);
	void *context;
};

struct model {
	const struct trace_info *info;
	struct model_hooks hooks;
	uint64_t now;
	uint64_t from, to; /* the window: only time within it is counted */
	struct totals totals;
	uint64_t received, switches;
	/* Waits for a CPU: bucket 0 is under 1 us, and bucket n under 2^n. */
	uint64_t latencies[LATENCY_BUCKETS];

	GPtrArray *threads, *tasks; /* all that were met, in that order */
	GHashTable *live_threads, *tasks_by_key, *causes;
	GHashTable *last_ended; /* each worker thread's latest task */
	GStringChunk *strings;
	const struct site **sites; /* by number */
	GHashTable *sites_by_name; /* one function or channel may have several numbers */
	GPtrArray *stalls;
	GHashTable *programs, *frames, *frames_by_id;
	/* Placeholders, with tid 0. */
	struct thread idle, interrupt, others;
	unsigned int cpus_losing; /* CPUs that are losing events */
	uint64_t loss_end;
	struct cpu cpus[];
};

struct model *model_new(const struct trace_info *info, struct model_hooks hooks);
void model_free(struct model *model);
void model_add(struct model *model, const struct round *round);
/* Closes every account, and narrows it to the window. */
void model_finish(struct model *model);

static inline uint64_t within_window(const struct model *model, uint64_t from, uint64_t to)
{
	return CLAMP(to, model->from, model->to) - CLAMP(from, model->from, model->to);
}

static inline const char *program_name(const struct thread *thread)
{
	return thread->program ? thread->program->name : thread->comm;
}

static inline uint64_t stall_length(const struct stall *stall)
{
	return stall->length;
}

static inline enum severity severity_of(const struct stall *stall)
{
	return stall_severity(stall->flags, stall->length, &stall->history);
}

/* Lists them from the innermost, and returns how many. */
static inline unsigned int stack_frames(const struct frame *stack,
					const struct frame *frames[MAX_STACK_DEPTH])
{
	for (const struct frame *frame = stack; frame; frame = frame->callee)
		frames[frame->depth - 1] = frame;
	return stack ? stack->depth : 0;
}

static inline uint64_t account_total(const struct account *account)
{
	return account->end - account->start;
}

#endif
