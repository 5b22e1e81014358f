/* SPDX-License-Identifier: GPL-2.0-only */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM sluice

#if !defined(SLUICE_CHAN_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define SLUICE_CHAN_TRACE_H

#include <linux/tracepoint.h>

/* clang-format off */

/* A thread is about to sleep. @id is the ring's inode; @sides has a bit for an enum sluice_side. */
TRACE_EVENT(sluice_chan_block,
	    TP_PROTO(const char *name, u64 id, unsigned int sides),
	    TP_ARGS(name, id, sides),
	    TP_STRUCT__entry(__string(name, name) __field(u64, id) __field(unsigned int, sides)),
	    TP_fast_assign(strscpy(__get_str(name), name, __get_dynamic_array_len(name));
			   __entry->id = id; __entry->sides = sides;),
	    TP_printk("name=%s id=%llu for=%s", __get_str(name), __entry->id,
		      __print_flags(__entry->sides, "|", { 1, "message" }, { 2, "room" })));

TRACE_EVENT(sluice_chan_unblock,
	    TP_PROTO(u64 id),
	    TP_ARGS(id),
	    TP_STRUCT__entry(__field(u64, id)),
	    TP_fast_assign(__entry->id = id;),
	    TP_printk("id=%llu", __entry->id));

/* clang-format on */

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH chan
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
