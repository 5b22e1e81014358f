/* SPDX-License-Identifier: GPL-2.0-only */
/* A task's life. The queue's serial number and the task's id name it. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM sluice

#if !defined(SLUICE_QUEUE_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define SLUICE_QUEUE_TRACE_H

#include <linux/tracepoint.h>

/* clang-format off */

/* In the submitter's context, before any other event of the task. */
TRACE_EVENT(sluice_task_submit,
	TP_PROTO(u64 queue, u64 id, const char *label, unsigned int kind, int cpu),
	TP_ARGS(queue, id, label, kind, cpu),
	TP_STRUCT__entry(
		__field(u64, queue)
		__field(u64, id)
		__string(label, label)
		__field(unsigned int, kind)
		__field(int, on)
	),
	TP_fast_assign(
		__entry->queue = queue;
		__entry->id = id;
		strscpy(__get_str(label), label, __get_dynamic_array_len(label));
		__entry->kind = kind;
		__entry->on = cpu;
	),
	TP_printk("queue=%llu id=%llu kind=%u on=%d label=%s", __entry->queue, __entry->id,
		  __entry->kind, __entry->on, __get_str(label))
);

TRACE_EVENT(sluice_task_depend,
	TP_PROTO(u64 queue, u64 id, u64 after),
	TP_ARGS(queue, id, after),
	TP_STRUCT__entry(
		__field(u64, queue)
		__field(u64, id)
		__field(u64, after)
	),
	TP_fast_assign(
		__entry->queue = queue;
		__entry->id = id;
		__entry->after = after;
	),
	TP_printk("queue=%llu id=%llu after=%llu", __entry->queue, __entry->id, __entry->after)
);

DECLARE_EVENT_CLASS(sluice_task,
	TP_PROTO(u64 queue, u64 id),
	TP_ARGS(queue, id),
	TP_STRUCT__entry(
		__field(u64, queue)
		__field(u64, id)
	),
	TP_fast_assign(
		__entry->queue = queue;
		__entry->id = id;
	),
	TP_printk("queue=%llu id=%llu", __entry->queue, __entry->id)
);

/* Each time that it is queued. */
DEFINE_EVENT(sluice_task, sluice_task_ready, TP_PROTO(u64 queue, u64 id), TP_ARGS(queue, id));

/* In the kworker that runs it, or in the worker's thread whose next child is the command. */
DEFINE_EVENT(sluice_task, sluice_task_start, TP_PROTO(u64 queue, u64 id), TP_ARGS(queue, id));

/*
 * Once for each start, and once for a task that ends while it is not running. The state is
 * SLUICE_TASK_QUEUED if it will run again. The result is the code of struct sluice_task_result.
 */
TRACE_EVENT(sluice_task_end,
	TP_PROTO(u64 queue, u64 id, unsigned int state, int result),
	TP_ARGS(queue, id, state, result),
	TP_STRUCT__entry(
		__field(u64, queue)
		__field(u64, id)
		__field(unsigned int, state)
		__field(int, result)
	),
	TP_fast_assign(
		__entry->queue = queue;
		__entry->id = id;
		__entry->state = state;
		__entry->result = result;
	),
	TP_printk("queue=%llu id=%llu state=%u result=%d", __entry->queue, __entry->id,
		  __entry->state, __entry->result)
);

/* clang-format on */

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH queue
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
