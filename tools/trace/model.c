// SPDX-License-Identifier: MIT
/* Where a thread's time goes: its states, as the scheduler's events move it through them. */
#include "account.h"

static void init_placeholder(struct thread *thread, const char *name)
{
	g_strlcpy(thread->comm, name, sizeof(thread->comm));
	thread->state = PART_NONE;
}

struct model *model_new(const struct trace_info *info, struct model_hooks hooks)
{
	struct model *model = g_malloc0(sizeof(*model) + info->nr_cpus * sizeof(struct cpu));

	model->info = info;
	model->hooks = hooks;
	model->now = info->start;
	model->to = UINT64_MAX;
	model->threads = g_ptr_array_new_with_free_func(g_free);
	model->tasks = g_ptr_array_new_with_free_func(task_free);
	model->live_threads = g_hash_table_new(NULL, NULL);
	model->last_ended = g_hash_table_new(NULL, NULL);
	model->tasks_by_key = task_table_new(NULL);
	model->causes = cause_table_new();
	model->strings = g_string_chunk_new(4096);
	model->sites = g_new0(const struct site *, NR_SITES);
	model->sites_by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	model->programs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	model->stalls = g_ptr_array_new_with_free_func(g_free);
	model->frames = frame_table_new();
	model->frames_by_id = g_hash_table_new(NULL, NULL);
	init_placeholder(&model->idle, "(idle)");
	model->idle.is_idle = true;
	init_placeholder(&model->interrupt, "(interrupt)");
	init_placeholder(&model->others, "(others)");
	for (unsigned int cpu = 0; cpu < info->nr_cpus; cpu++)
		model->cpus[cpu].current = &model->others;
	return model;
}

void model_free(struct model *model)
{
	g_hash_table_unref(model->live_threads);
	g_hash_table_unref(model->last_ended);
	g_hash_table_unref(model->tasks_by_key);
	g_hash_table_unref(model->causes);
	g_ptr_array_unref(model->threads);
	g_ptr_array_unref(model->tasks);
	g_string_chunk_free(model->strings);
	g_hash_table_unref(model->sites_by_name);
	g_hash_table_unref(model->programs);
	g_ptr_array_unref(model->stalls);
	g_hash_table_unref(model->frames);
	g_hash_table_unref(model->frames_by_id);
	g_free(model->sites);
	for (unsigned int cpu = 0; cpu < model->info->nr_cpus; cpu++)
		g_free(model->cpus[cpu].history);
	g_free(model);
}

static struct thread *new_thread(struct model *model, uint32_t tid)
{
	struct thread *thread = g_new(struct thread, 1);

	*thread = (struct thread){
		.tid = tid, .pid = tid, .state = PART_NONE, .index = model->threads->len
	};
	g_ptr_array_add(model->threads, thread);
	g_hash_table_insert(model->live_threads, GUINT_TO_POINTER(tid), thread);
	return thread;
}

static struct thread *find_thread(struct model *model, uint32_t tid)
{
	if (!tid)
		return &model->idle;
	return g_hash_table_lookup(model->live_threads, GUINT_TO_POINTER(tid)) ?:
		       new_thread(model, tid);
}

static void move_at(struct model *model, struct thread *thread, enum part state, uint64_t time)
{
	if (!thread->followed)
		return;
	if (thread->task && state == PART_NONE)
		task_leave(model, thread);
	else if (thread->task)
		task_thread_moves(model, thread, state, time);
	if (thread->state != PART_NONE)
		account_charge_as(model, &thread->account, thread, thread->since, time);
	else if (!thread->account.start)
		thread->account.start = time;
	else
		thread->account.parts[PART_UNKNOWN] += within_window(model, thread->since, time);
	thread->state = state;
	thread->account.end = thread->since = time;
}

static void move(struct model *model, struct thread *thread, enum part state)
{
	move_at(model, thread, state, model->now);
}

static void end_slice(struct model *model, unsigned int number, uint64_t time)
{
	struct cpu *cpu = &model->cpus[number];
	uint64_t start;

	if (!cpu->current->tid)
		return;
	start = MIN(cpu->history[(cpu->slices - 1) % CPU_HISTORY].start, time);
	cpu->current->cpu_time += within_window(model, start, time);
	if (model->hooks.ran)
		model->hooks.ran(model->hooks.context, number, cpu->current, start, time);
}

static void begin_slice(struct model *model, unsigned int number, struct thread *thread,
			uint64_t time)
{
	struct cpu *cpu = &model->cpus[number];

	end_slice(model, number, time);
	if (!cpu->history)
		cpu->history = g_new(struct slice, CPU_HISTORY);
	cpu->history[cpu->slices++ % CPU_HISTORY] = (struct slice){ thread, time };
	cpu->current = thread;
	thread->cpu = number;
}

void thread_gets_cpu(struct model *model, struct thread *thread, unsigned int cpu)
{
	/* Its waker came while it was still on its way off the CPU. */
	if (thread->state == PART_BLOCKED && thread->waker)
		move_at(model, thread, PART_QUEUED, thread->since);
	/* A preempted thread waits on the CPU that it left, a woken one on the CPU that it gets. */
	if (thread->state != PART_PREEMPTED && thread->state != PART_THROTTLED)
		thread->cpu = cpu;
}

/* Puts @thread on a CPU. Returns how long it had waited for one, or -1. */
static int64_t switch_in(struct model *model, unsigned int cpu, struct thread *thread)
{
	int64_t waited = -1;

	thread_gets_cpu(model, thread, cpu);
	if (is_runnable(thread->state) && !spans_loss(model, thread->since) && in_window(model)) {
		uint64_t microseconds = (model->now - thread->since) / 1000;
		unsigned int bucket = microseconds ? g_bit_storage(microseconds) : 0;

		waited = model->now - thread->since;
		model->latencies[MIN(bucket, LATENCY_BUCKETS - 1)]++;
		thread->longest_wait = MAX(thread->longest_wait, (uint64_t)waited);
	}
	move(model, thread, PART_RUNNING);
	return waited;
}

static void begin_wait(struct model *model, struct thread *thread, bool runnable,
		       const struct site *site)
{
	bool throttled = runnable && site && site->kind == SITE_CGROUP;

	move(model, thread, throttled ? PART_THROTTLED : runnable ? PART_PREEMPTED : PART_BLOCKED);
	thread->site = site;
	if (throttled) {
		model->cpus[thread->cpu].throttled = site;
		model->cpus[thread->cpu].throttled_at = model->now;
	}
}

static void switch_out(struct model *model, struct thread *thread, const struct event *event)
{
	bool runnable = event->state == STATE_RUNNABLE || event->state == STATE_PREEMPTED;

	if (thread->followed && in_window(model)) {
		thread->account.voluntary += event->voluntary;
		thread->account.involuntary += !event->voluntary;
		if (thread->task) {
			thread->task->account.voluntary += event->voluntary;
			thread->task->account.involuntary += !event->voluntary;
		}
	}
	if (event->state == STATE_DEAD) {
		move(model, thread, PART_NONE);
		/* Its tid is free from before its last switch, so it may have a new owner. */
		if (g_hash_table_lookup(model->live_threads, GUINT_TO_POINTER(thread->tid)) ==
		    thread)
			g_hash_table_remove(model->live_threads, GUINT_TO_POINTER(thread->tid));
		return;
	}
	begin_wait(model, thread, runnable, model_site(model, event->site));
	if (runnable)
		thread->waker = NULL;
}

static void set_losing(struct model *model, struct cpu *cpu, bool losing)
{
	if (cpu->losing == losing)
		return;
	cpu->losing = losing;
	model->cpus_losing += losing ? 1 : -1;
	model->loss_end = model->now;
}

/* The record of a CPU stops, or goes on with @thread: no switch is known to have happened. */
static void resume_with(struct model *model, unsigned int cpu, struct thread *thread, uint64_t time)
{
	struct thread *before = model->cpus[cpu].current;

	if (before != thread && before->state == PART_RUNNING && before->cpu == cpu)
		move(model, before, PART_UNKNOWN);
	if (before != thread)
		begin_slice(model, cpu, thread, time);
	move(model, thread, PART_RUNNING);
}

static void on_switch(struct model *model, unsigned int number, const struct event *event)
{
	struct thread *from = model->cpus[number].current, *to = find_thread(model, event->tid);
	bool paused = !event->tid && event->prio >= PRIO_UNTRACED;
	struct context_switch change = {
		.time = model->now, .cpu = number, .from = from, .to = to, .state = event->state
	};

	if (paused || from == &model->others || from == to) {
		resume_with(model, number, paused ? &model->others : to, event->time);
		set_losing(model, &model->cpus[number], paused && event->prio == PRIO_LOST);
		return;
	}
	switch_out(model, from, event);
	change.site = from->site = model_site(model, event->site);
	change.waited = switch_in(model, number, to);
	change.waker = to->waker;
	to->waker = NULL;
	begin_slice(model, number, to, event->time);
	if ((!from->followed && !to->followed) || !in_window(model))
		return;
	model->switches++;
	if (model->hooks.switched)
		model->hooks.switched(model->hooks.context, &change);
}

static void on_waking(struct model *model, unsigned int cpu, const struct event *event)
{
	struct thread *thread = find_thread(model, event->tid), *current = model->cpus[cpu].current;

	/* Only an interrupt can do anything on an idle CPU. */
	thread->waker = event->interrupt || current == &model->idle ? &model->interrupt : current;
	if (thread->state != PART_RUNNING && !is_runnable(thread->state))
		move(model, thread, PART_QUEUED);
}

static void add_count(struct model *model, struct thread *thread, unsigned int counter,
		      uint64_t count)
{
	if (!in_window(model))
		return;
	thread->account.counts[counter] += count;
	if (thread->task)
		thread->task->account.counts[counter] += count;
}

static void on_event(void *context, unsigned int cpu, const struct event *event)
{
	struct model *model = context;

	model->now = MAX(model->now, event->time);
	if (event->kind == EVENT_SWITCH)
		on_switch(model, cpu, event);
	else if (event->kind == EVENT_WAKING)
		on_waking(model, cpu, event);
	else
		add_count(model, model->cpus[cpu].current, event->prio, event_count(event));
}

static struct program *find_program(struct model *model, const struct note *note)
{
	bool leads = note->tid == note->other || !*note->names.program;
	g_autofree char *name = g_strndup(leads ? note->names.thread : note->names.program,
					  TRACE_COMM_SIZE - 1);
	g_autofree char *key = g_strdup_printf("%u %s", note->cgroup_site, name);
	struct program *program = g_hash_table_lookup(model->programs, key);

	if (program)
		return program;
	program = g_new0(struct program, 1);
	program->name = g_string_chunk_insert_const(model->strings, name);
	program->cgroup = model_site(model, note->cgroup_site);
	init_placeholder(&program->crowd, name);
	program->crowd.program = program;
	g_hash_table_insert(model->programs, g_steal_pointer(&key), program);
	return program;
}

static void on_thread(struct model *model, const struct note *note)
{
	struct thread *thread = find_thread(model, note->tid);

	/* Following never stops, so this is another thread: the last owner of its tid has ended. */
	if (thread->followed && !(note->flags & NOTE_FOLLOWED)) {
		if (thread->state != PART_RUNNING)
			move(model, thread, PART_NONE);
		thread = new_thread(model, note->tid);
	}
	g_strlcpy(thread->comm, note->text, sizeof(thread->comm));
	thread->pid = note->other;
	thread->program = find_program(model, note);
	thread->followed |= note->flags & NOTE_FOLLOWED;
	if (!thread->followed || thread->state != PART_NONE)
		return;
	/* It is followed from here on. The note may say what it is doing. */
	if (model->cpus[thread->cpu].current == thread) {
		move(model, thread, PART_RUNNING);
	} else if (note->flags & NOTE_ON_CPU) {
		resume_with(model, note->cpu, thread, model->now);
	} else if (note->value < NR_STATES) {
		thread->cpu = note->cpu;
		begin_wait(model, thread, note->value == STATE_RUNNABLE,
			   model_site(model, note->id));
	}
}

static void on_fork(struct model *model, const struct note *note)
{
	struct thread *parent = find_thread(model, note->other);
	struct thread *child = new_thread(model, note->tid);
	struct task *task = parent->task;
	bool hands_over = note->value;

	child->followed = true;
	child->cpu = note->cpu;
	move(model, child, PART_QUEUED);
	if (!task || (parent == task->starter && !hands_over))
		return;
	child->command = task;
	task_join(model, task, child);
	if (hands_over)
		task_leave(model, parent);
}

static void on_site(struct model *model, const struct note *note)
{
	g_autofree char *name = site_note_name(note);
	g_autofree char *key = g_strdup_printf("%d %s", note->value, name);
	struct site *site = g_hash_table_lookup(model->sites_by_name, key);

	if (!note->id || note->id >= NR_SITES || note->value < 0 || note->value >= NR_SITE_KINDS)
		return;
	if (!site) {
		site = g_new(struct site, 1);
		*site = (struct site){ .name = g_string_chunk_insert(model->strings, name),
				       .kind = note->value };
		g_hash_table_insert(model->sites_by_name, g_steal_pointer(&key), site);
	}
	model->sites[note->id] = site;
}

/* The kernel says for how long @thread's wait was throttled. Others' switches say from when. */
static void on_throttled(struct model *model, struct thread *thread, const struct note *note)
{
	const struct site *cgroup = model_site(model, note->id);
	const struct cpu *cpu = &model->cpus[note->cpu];
	uint64_t length = MIN(note->other, model->now - thread->since);
	uint64_t start = model->now - length;

	thread_gets_cpu(model, thread, note->cpu);
	if (!is_runnable(thread->state))
		return;
	if (thread->state == PART_THROTTLED) {
		start = thread->since;
	} else if (cpu->throttled == cgroup && cpu->throttled_at + note->other > thread->since) {
		start = CLAMP(cpu->throttled_at, thread->since, start);
		length = MIN(length, MAX(cpu->throttled_at + note->other, start) - start);
	}
	if (thread->state != PART_THROTTLED)
		move_at(model, thread, PART_THROTTLED, start);
	thread->site = cgroup;
	move_at(model, thread, PART_QUEUED, start + length);
	thread->throttled_for = length;
	thread->throttled_until = start + length;
}

static void on_task(struct model *model, const struct note *note)
{
	struct thread *thread = note->tid ? find_thread(model, note->tid) : NULL;

	if (thread && note->kind == NOTE_START && thread->state != PART_RUNNING)
		resume_with(model, note->cpu, thread, model->now);
	for (unsigned int i = 0; thread && note_has_counts(note) && i < TRACE_MAX_COUNTERS; i++)
		add_count(model, thread, i, note->counts[i]);
	task_note(model, note, thread);
}

static void on_note(void *context, const struct note *note)
{
	struct model *model = context;

	model->now = MAX(model->now, note->time);
	if (note->kind == NOTE_THREAD && note->tid)
		on_thread(model, note);
	else if (note->kind == NOTE_FORK && note->tid)
		on_fork(model, note);
	else if (note->kind == NOTE_SITE)
		on_site(model, note);
	else if (note->kind >= NOTE_SUBMIT && note->kind <= NOTE_JOIN)
		on_task(model, note);
	else if (note->kind == NOTE_THROTTLED && note->tid)
		on_throttled(model, find_thread(model, note->tid), note);
	else if (note->kind == NOTE_STALL && note->tid)
		stall_add(model, find_thread(model, note->tid), note);
	else if (note->kind == NOTE_STACK && note->tid)
		stall_add_stack(model, find_thread(model, note->tid), note);
	else if (note->kind == NOTE_FRAME)
		stall_add_frame(model, note);
}

static void close_accounts(struct model *model)
{
	for (guint i = 0; i < model->threads->len; i++) {
		struct thread *thread = model->threads->pdata[i];

		/* One that was running when its CPU's record ended has been charged to there. */
		if (thread->state != PART_NONE && thread->state != PART_UNKNOWN)
			move(model, thread, thread->state);
	}
	for (guint i = 0; i < model->tasks->len; i++)
		task_close(model, model->tasks->pdata[i]);
	for (unsigned int cpu = 0; cpu < model->info->nr_cpus; cpu++)
		if (model->cpus[cpu].slices)
			begin_slice(model, cpu, model->cpus[cpu].current, model->now);
}

void model_add(struct model *model, const struct round *round)
{
	static const struct round_visitor visitor = { on_note, on_event };

	/* It may lack whole CPUs, so its switches count but its times do not. */
	if (round->partial && round_size(round)) {
		close_accounts(model);
		model->cpus_losing++;
	}
	round_replay(round, &visitor, model);
	model->now = MAX(model->now, round->end);
	model->totals = round->totals;
	model->received += round_size(round);
}

static void narrow(const struct model *model, struct account *account)
{
	bool outside = account->end < model->from || account->start > model->to;

	account->start = outside ? 0 : MAX(account->start, model->from);
	account->end = outside ? 0 : MIN(account->end, model->to);
}

void model_finish(struct model *model)
{
	close_accounts(model);
	for (guint i = 0; i < model->threads->len; i++)
		narrow(model, &((struct thread *)model->threads->pdata[i])->account);
	for (guint i = 0; i < model->tasks->len; i++) {
		struct task *task = model->tasks->pdata[i];

		task->whole_time = account_total(&task->account);
		task->seen &= task->account.end >= model->from && task->account.start <= model->to;
		narrow(model, &task->account);
	}
}
