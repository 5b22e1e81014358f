// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Follows threads through the scheduler, for `sluice trace`.
 *
 * The verifier checks a function that is not static only once, and not again for each path to it.
 * That of Linux 6.1 would otherwise give up.
 */
#include "cpus.bpf.h"
#include "stalls.bpf.h"
#include "tasks.bpf.h"

/*
 * While a followed thread waits for a CPU, that CPU's other switches are kept, to show who has it. The
 * thread may be moved to another CPU unseen, so that ends after this many.
 */
#define MAX_CONTENDED_SWITCHES 4096
#define MAX_ANCESTORS 256

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile __u32 root_pid;	     /* the running process to follow, if any */
const volatile bool follow_children; /* those of the tracer */

static __always_inline struct thread *unless_idle(struct task_struct *task)
{
	return task->pid ? thread_find(task) : NULL;
}

static __always_inline void mark_contended(struct cpu *cpu, struct thread *waiter)
{
	waiter->preempted = true;
	cpu->nr_preempted++;
	cpu->switches_left = MAX_CONTENDED_SWITCHES;
}

/* Keeps track of the followed threads that are preempted here. Returns whether any still may be. */
static __always_inline bool is_contended(struct cpu *cpu, struct thread *preempted,
					 struct thread *coming, bool goes_idle)
{
	bool contended = cpu->nr_preempted && cpu->switches_left;

	cpu->switches_left -= contended;
	if (!contended || goes_idle)
		cpu->nr_preempted = 0;
	if (coming && coming->preempted) {
		coming->preempted = false;
		cpu->nr_preempted -= cpu->nr_preempted != 0;
	}
	if (preempted)
		mark_contended(cpu, preempted);
	return contended;
}

static __always_inline void record_switch(void *ctx, struct cpu *cpu, struct task_struct *prev,
					  struct task_struct *next, bool preempt, __u32 prev_state,
					  struct counts *counts)
{
	enum thread_state state = preempt ? STATE_PREEMPTED : state_index(prev_state);
	struct thread *leaving = unless_idle(prev), *coming = unless_idle(next);
	bool runnable = state == STATE_RUNNABLE || state == STATE_PREEMPTED;
	struct event event = { .time = cpu->now, .prio = prio_of(next), .state = state };
	bool followed = is_followed(leaving) && prev->pid;
	struct batch batch;

	if (!whole_system &&
	    !is_contended(cpu, followed && runnable ? leaving : NULL, coming, !next->pid) &&
	    !followed && !is_followed(coming)) {
		if (cpu->recording && batch_begin(&batch, cpu)) {
			put_pause(&batch, PRIO_UNTRACED, state);
			batch_end(&batch);
		}
		return;
	}
	if (followed && leaving && state != STATE_DEAD)
		event.site = runnable ? preemption_begin(prev, leaving, cpu->now) :
					block_begin(ctx, prev, leaving, prev_state, cpu->now);
	if (coming && is_followed(coming))
		wait_end(cpu, next, coming);
	event.tid = identify(next, coming, cpu->now);
	/* A thread that sets out to sleep with a signal pending stays runnable, yet counts so. */
	event.voluntary = !runnable || (cpu->nvcsw != NVCSW_UNKNOWN && prev->nvcsw != cpu->nvcsw);
	send_event(cpu, event, followed ? counts : NULL);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(sched_switch, bool preempt, struct task_struct *prev, struct task_struct *next,
	     __u32 prev_state)
{
	struct cpu *cpu = this_cpu();
	struct counts counts = {};

	if (!cpu)
		return 0;
	read_clock(cpu, prev);
	cpu->wants_stack = false;
	read_counters(cpu, counts.of);
	if (start_time && !cpu->finished)
		record_switch(ctx, cpu, prev, next, preempt, prev_state, &counts);
	cpu->current = (__u64)next;
	cpu->since = cpu->now;
	cpu->nvcsw = next->nvcsw;
	cpu->in_interrupt = 0;
	return 0;
}

static __always_inline int record_waking(struct task_struct *task)
{
	struct thread *thread = thread_find(task);
	struct cpu *cpu = this_cpu();
	struct task_struct *current;

	if (!cpu || !start_time || cpu->finished || !is_followed(thread))
		return 0;
	current = bpf_get_current_task_btf();
	/* Waking oneself only calls off a sleep, and is the one case that leaves interrupts on. */
	if (task == current)
		return 0;
	read_clock(cpu, current);
	if (thread && !thread->waits_for_cpu) {
		block_end(cpu, task, thread, !cpu->in_interrupt);
		cpu_wait_begin(task, thread, cpu->now, !THREADS_THROTTLE_THEMSELVES);
		if (!thread->preempted && task->thread_info.cpu == current->thread_info.cpu)
			mark_contended(cpu, thread);
	}
	send_event(cpu,
		   (struct event){ .time = cpu->now,
				   .kind = EVENT_WAKING,
				   .tid = identify(task, thread, cpu->now),
				   .prio = prio_of(task),
				   .target_cpu = task->thread_info.cpu,
				   .interrupt = cpu->in_interrupt != 0 },
		   NULL);
	return 0;
}

SEC("tp_btf/sched_waking")
int BPF_PROG(sched_waking, struct task_struct *task)
{
	return record_waking(task);
}

SEC("tp_btf/sched_wakeup_new")
int BPF_PROG(sched_wakeup_new, struct task_struct *task)
{
	return record_waking(task);
}

/* Unlike sched_process_fork, this also sees the threads that io_uring makes. */
SEC("tp_btf/task_newtask")
int BPF_PROG(task_newtask, struct task_struct *task)
{
	struct task_struct *current = bpf_get_current_task_btf();
	struct thread *parent = thread_find(current), *child;
	bool runs_task = parent && parent->fetched && task->pid == task->tgid;
	struct note *note;

	if (!start_time || !(whole_system || runs_task || (parent && parent->follows_children)))
		return 0;
	if (runs_task)
		parent->fetched = false;
	child = thread_get(task);
	note = note_begin(NOTE_FORK);
	if (note) {
		note->tid = tid_of(task);
		note->other = tid_of(current);
		note->value = runs_task;
		note_send(note);
	}
	if (child) {
		child->followed = true;
		child->follows_children = true;
		send_name(task, child);
	}
	return 0;
}

SEC("tp_btf/task_rename")
int BPF_PROG(task_rename, struct task_struct *task, const char *comm)
{
	struct thread *thread = thread_find(task);
	struct note *note = start_time && thread && thread->tid ? thread_note(task, thread) : NULL;

	if (note) {
		__builtin_memset(note->names.thread, 0, TRACE_COMM_SIZE);
		bpf_probe_read_kernel_str(note->names.thread, TRACE_COMM_SIZE, comm);
		note_send(note);
	}
	return 0;
}

/* The last switch of a thread that is not followed may go unrecorded. */
SEC("tp_btf/sched_process_free")
int BPF_PROG(sched_process_free, struct task_struct *task)
{
	struct thread *thread = thread_find(task);
	bool named = start_time && thread && thread->tid;
	struct note *note = named && !is_followed(thread) ? note_begin(NOTE_EXIT) : NULL;

	if (note) {
		note->tid = thread->tid;
		note_send(note);
	}
	return 0;
}

/* A wake-up from an interrupt is not the doing of the thread that it interrupted. */
static __always_inline int mark_interrupt(enum interrupt_source source, bool inside)
{
	struct cpu *cpu = this_cpu();

	if (cpu)
		cpu->inside[source] = inside;
	return 0;
}

SEC("raw_tp/irq_handler_entry")
int irq_handler_entry(void *ctx)
{
	return mark_interrupt(IN_HARDIRQ, true);
}

SEC("raw_tp/irq_handler_exit")
int irq_handler_exit(void *ctx)
{
	return mark_interrupt(IN_HARDIRQ, false);
}

SEC("raw_tp/softirq_entry")
int softirq_entry(void *ctx)
{
	return mark_interrupt(IN_SOFTIRQ, true);
}

SEC("raw_tp/softirq_exit")
int softirq_exit(void *ctx)
{
	return mark_interrupt(IN_SOFTIRQ, false);
}

SEC("raw_tp/hrtimer_expire_entry")
int hrtimer_expire_entry(void *ctx)
{
	return mark_interrupt(IN_HRTIMER, true);
}

SEC("raw_tp/hrtimer_expire_exit")
int hrtimer_expire_exit(void *ctx)
{
	return mark_interrupt(IN_HRTIMER, false);
}

/* For `sluice trace misses`: keeps only the samples of followed threads. */
SEC("perf_event")
int filter_sample(void *ctx)
{
	return is_followed(thread_find(bpf_get_current_task_btf()));
}

/* The tracer runs the programs below itself. */

SEC("syscall")
int prepare(void *ctx)
{
	static const char start[] = "__sched_text_start", end[] = "__sched_text_end";
	struct task_struct *tracer = bpf_get_current_task_btf();
	struct thread *thread = thread_get(tracer);
	struct pid *pid = BPF_CORE_READ(tracer, thread_pid);

	if (!thread)
		return 1;
	thread->follows_children = follow_children;
	pid_level = BPF_CORE_READ(pid, level);
	pid_ns = (__u64)upid_at(pid, pid_level).ns;
	bpf_kallsyms_lookup_name(start, sizeof(start), 0, &sched_text_start);
	bpf_kallsyms_lookup_name(end, sizeof(end), 0, &sched_text_end);
	return 0;
}

char symbol[TRACE_TEXT_SIZE];

SEC("syscall")
int name_address(__u64 *address)
{
	BPF_SNPRINTF(symbol, sizeof(symbol), "%ps", *address);
	return 0;
}

/* Leaves @task at the root process, or at NULL if that is not among its ancestors. */
static long find_root(__u32 depth, struct task_struct **task)
{
	struct task_struct *self = *task;

	if (tid_of(BPF_CORE_READ(self, group_leader)) == root_pid)
		return 1;
	*task = depth + 1 < MAX_ANCESTORS && BPF_CORE_READ(self, pid) ?
			BPF_CORE_READ(self, real_parent) :
			NULL;
	return !*task;
}

/* For a wait that began before the trace. Returns its site. */
static __always_inline __u32 wait_found(struct task_struct *task, struct thread *thread, __u32 site,
					__u64 now)
{
	enum thread_state state = state_index(task->__state);

	if (state == STATE_RUNNABLE)
		return preemption_begin(task, thread, now);
	thread->site = site;
	thread->uninterruptible = state == STATE_UNINTERRUPTIBLE;
	thread->blocked_since = now;
	thread->blocked = true;
	return site;
}

/* Starts to follow the threads that were there first, and says what each is doing. */
SEC("iter/task")
int follow_existing(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task, *root = task;
	struct thread *thread;
	enum thread_state state;
	struct note *note;
	__u32 site = 0;

	if (!task || task->exit_state)
		return 0;
	if (!whole_system)
		bpf_loop(MAX_ANCESTORS, find_root, &root, 0);
	thread = root ? thread_get(task) : NULL;
	if (!thread)
		return 0;
	if (task->__state)
		site = sleeping_site(task);
	thread->followed = true;
	thread->follows_children = true;
	note = thread_note(task, thread);
	if (!note)
		return 0;
	state = state_index(task->__state);
	if (task->on_cpu)
		note->flags |= NOTE_ON_CPU;
	else if (!thread->blocked && !thread->runnable_since)
		site = wait_found(task, thread, site, note->time);
	note->value = state;
	note->id = site;
	note->cpu = task->thread_info.cpu;
	note_send(note);
	return 0;
}

/* Run on each CPU: closes its current thread's slice and counts, and ends its record. */
SEC("raw_tp")
int finish(void *ctx)
{
	struct task_struct *current = bpf_get_current_task_btf();
	struct cpu *cpu = this_cpu();
	struct counts counts = {};

	if (!cpu)
		return 0;
	/* Interrupts may be on, so first shut out their wakings. */
	cpu->finished = true;
	barrier();
	if (!cpu->recording && !is_followed(thread_find(current)))
		return 0;
	read_clock(cpu, current);
	read_counters(cpu, counts.of);
	send_event(cpu, (struct event){ .time = cpu->now, .prio = PRIO_UNTRACED }, &counts);
	return 0;
}
