// SPDX-License-Identifier: MIT
#include "notes.h"

#include <inttypes.h>

#define STANDS_OUT 4   /* times the usual */
#define ENOUGH_WAITS 8 /* to say what is usual where a thread idles */

uint64_t usual_wait(const struct wait_history *history)
{
	return history->waits ? history->time / history->waits : 0;
}

enum severity stall_severity(unsigned int flags, uint64_t length,
			     const struct wait_history *history)
{
	if (flags & (STALL_FOR_CPU | STALL_UNINTERRUPTIBLE | STALL_LOCK | STALL_FOR_RANK))
		return SEVERITY_CONTENDED;
	if (flags & STALL_SLEEP || length / STANDS_OUT < usual_wait(history))
		return SEVERITY_USUAL;
	if (history->time + length < history->age / 2)
		return SEVERITY_UNUSUAL;
	return history->waits >= ENOUGH_WAITS ? SEVERITY_LONG_IDLE : SEVERITY_USUAL;
}

struct frame_names frame_names_split(char *text)
{
	struct frame_names names = { .function = strsep(&text, "\t") };

	names.object = strsep(&text, "\t") ?: "";
	names.line = text ?: "";
	return names;
}

char *frame_describe(const struct frame_names *names)
{
	if (!*names->function)
		return g_strdup(names->object);
	return *names->line ? g_strdup_printf("%s (%s)", names->function, names->line) :
			      g_strdup(names->function);
}

/* The note has the path from the leaf upwards, and ends in empty names if it reaches the root. */
static char *cgroup_path(const char *upwards)
{
	g_auto(GStrv) names = g_strsplit(upwards, "/", -1);
	GString *path = g_string_new(NULL);
	char **name;

	for (name = names; *name && **name; name++)
		g_string_prepend_c(g_string_prepend(path, *name), '/');
	if (!*name)
		g_string_prepend(path, "...");
	return g_string_free(path, false);
}

char *site_note_name(const struct note *note)
{
	switch (note->value) {
	case SITE_FUNCTION:
		/* Drops what the compiler adds to the name, such as ".isra.0", but not its module. */
		return g_strdup_printf("%.*s%s", (int)strcspn(note->text, ". "), note->text,
				       strchrnul(note->text, ' '));
	case SITE_MESSAGE ... SITE_MESSAGE_OR_ROOM:
		return *note->text ? g_strdup(note->text) :
				     g_strdup_printf("#%" PRIu64, (uint64_t)note->other);
	case SITE_CGROUP:
		return cgroup_path(note->text);
	default:
		return g_strdup("");
	}
}

const char *site_awaits(enum site_kind kind)
{
	static const char *const things[NR_SITE_KINDS] = {
		[SITE_MESSAGE] = "a message",
		[SITE_ROOM] = "room",
		[SITE_MESSAGE_OR_ROOM] = "a message or room",
		[SITE_FUTURE] = "a future",
		[SITE_COLLECTIVE] = "a collective",
	};

	return kind < NR_SITE_KINDS ? things[kind] : NULL;
}

char *site_phrase(enum site_kind kind, const char *name)
{
	switch (kind) {
	case SITE_MESSAGE ... SITE_MESSAGE_OR_ROOM:
		return g_strdup_printf("on channel %s, for %s", name, site_awaits(kind));
	case SITE_FUTURE:
		return g_strdup("on a future");
	case SITE_COLLECTIVE:
		return g_strdup("in a collective");
	case SITE_CGROUP:
		return g_strdup_printf("by the CPU quota of cgroup %s", name);
	case SITE_FREEZER:
		return g_strdup("by the freezer");
	default:
		return g_strdup_printf("in %s", name);
	}
}
