/* SPDX-License-Identifier: MIT */
/* Within the model: model.c has the threads, tasks.c the tasks, stalls.c the stalls. */
#ifndef TRACE_ACCOUNT_H
#define TRACE_ACCOUNT_H

#include "model.h"

#define NR_SITES (UINT16_MAX + 1)

GHashTable *cause_table_new(void);
void account_charge(struct model *model, struct cause_key key, uint64_t time);
/* Charges for what @thread has been doing. Returns that part, or PART_UNKNOWN across a loss. */
enum part account_charge_as(struct model *model, struct account *account,
			    const struct thread *thread, uint64_t from, uint64_t to);

/* The thread, or the crowd of one program, that had @cpu for most of that time. */
const struct thread *main_competitor(struct model *model, unsigned int cpu, uint64_t from,
				     uint64_t to);

/* @thread's wait ends on @cpu. Call it before judging that wait. */
void thread_gets_cpu(struct model *model, struct thread *thread, unsigned int cpu);

GHashTable *frame_table_new(void);
void stall_add(struct model *model, struct thread *thread, const struct note *note);
void stall_add_stack(struct model *model, struct thread *thread, const struct note *note);
void stall_add_frame(struct model *model, const struct note *note);

/* Call it before @thread takes the new @state at @time. */
void task_thread_moves(struct model *model, struct thread *thread, enum part state, uint64_t time);
void task_join(struct model *model, struct task *task, struct thread *thread);
void task_leave(struct model *model, struct thread *thread);
/* @thread is the one that the note names, or NULL. */
void task_note(struct model *model, const struct note *note, struct thread *thread);
void task_close(struct model *model, struct task *task);
void task_free(gpointer task);

/* Were any events lost between @from and now? */
static inline bool spans_loss(const struct model *model, uint64_t from)
{
	return model->cpus_losing || from < model->loss_end;
}

static inline bool is_runnable(enum part state)
{
	return state == PART_QUEUED || state == PART_PREEMPTED || state == PART_THROTTLED;
}

static inline const struct site *model_site(const struct model *model, uint64_t number)
{
	return number < NR_SITES ? model->sites[number] : NULL;
}

static inline bool in_window(const struct model *model)
{
	return model->now >= model->from && model->now <= model->to;
}

#endif
