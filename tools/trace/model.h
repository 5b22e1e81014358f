/* SPDX-License-Identifier: MIT */
/* Replays a trace, and gives every nanosecond of each thread and task to a part and a cause. */
#ifndef TRACE_MODEL_H
#define TRACE_MODEL_H

#include "round.h"

#define LATENCY_BUCKETS 32
#define CPU_HISTORY 4096

enum part {
	PART_RUNNING,
	PART_DEPENDENCIES, /* tasks only */
	PART_QUEUED,	   /* in sluice's queue, or woken and not yet on a CPU */
	PART_PREEMPTED,
	PART_BLOCKED,
	PART_UNKNOWN, /* events were lost meanwhile */
	NR_PARTS,
	PART_NONE = NR_PARTS /* a thread that is not followed, or has ended */
};

extern const char *const part_names[NR_PARTS];

/* A kernel function, a channel, or one of the model's own reasons. */
struct site {
	const char *name;
	unsigned int sides; /* of a channel: 1 for a message, 2 for room */
	uint64_t channel;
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
	struct cause *recent[3]; /* by part, from PART_QUEUED: the next one is likely the same */
};

struct thread {
	struct account account;
	uint32_t tid, pid;
	char comm[TRACE_COMM_SIZE];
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
	bool seen; /* else it is known only as a dependency */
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
	struct totals totals;
	uint64_t received, switches;
	/* Waits for a CPU: bucket 0 is under 1 us, and bucket n under 2^n. */
	uint64_t latencies[LATENCY_BUCKETS];

	GPtrArray *threads, *tasks; /* all that were met, in that order */
	GHashTable *live_threads, *tasks_by_key, *causes;
	GHashTable *last_ended; /* each worker thread's latest task */
	GStringChunk *strings;
	const struct site **sites; /* by number */
	GHashTable *functions;	   /* by name: one function may have several numbers */
	GPtrArray *all_sites;
	/* Placeholders, with tid 0. */
	struct thread idle, interrupt, others;
	unsigned int cpus_losing; /* CPUs that are losing events */
	uint64_t loss_end;
	struct cpu cpus[];
};

struct model *model_new(const struct trace_info *info, struct model_hooks hooks);
void model_free(struct model *model);
void model_add(struct model *model, const struct round *round);
/* Closes every account. */
void model_finish(struct model *model);

static inline uint64_t account_total(const struct account *account)
{
	return account->end - account->start;
}

#endif
