// SPDX-License-Identifier: MIT
/* Stalls and their call sites, in words and in JSON. */
#include <inttypes.h>

#include "call_sites.h"
#include "common/command.h"
#include "common/table.h"
#include "common/text.h"

#define STALLS_SHOWN 5
#define SITES_SHOWN 10
#define JSON_STALLS_PER_SITE 10
#define MAX_CHAIN 6
#define FRAMES_SHOWN 12
#define LINE_WIDTH 100
#define LIBRARY_FRAME_GAP 4

static const char *const severity_names[] = {
	[SEVERITY_USUAL] = "usual",
	[SEVERITY_LONG_IDLE] = "long idle",
	[SEVERITY_UNUSUAL] = "unusual",
	[SEVERITY_CONTENDED] = "contended",
};

static bool is_system_frame(const struct frame *frame)
{
	static const char *const libraries[] = { "libc.so",   "libpthread", "libstdc++", "libc++",
						 "libsluice", "ld-",	    "libgomp" };

	for (size_t i = 0; i < G_N_ELEMENTS(libraries); i++)
		if (g_str_has_prefix(frame->names.object, libraries[i]))
			return true;
	return g_str_has_prefix(frame->names.function, "std::") ||
	       g_str_has_prefix(frame->names.function, "__");
}

/* The index of the innermost frame that is the program's own. libsluice may be linked into it. */
static unsigned int own_frame(const struct stall *stall, const struct frame *const *frames,
			      unsigned int depth)
{
	unsigned int own = 0;

	while (own + 1 < depth && is_system_frame(frames[own]))
		own++;
	for (unsigned int i = own;
	     stall->flags & STALL_IN_LIBRARY && i + 1 < depth && i < own + LIBRARY_FRAME_GAP; i++)
		if (g_regex_match_simple("^(sluice|coll|await)_", frames[i]->names.function, 0, 0))
			own = i + 1;
	return own;
}

static char *describe_caller(const struct stall *stall)
{
	const struct frame *frames[MAX_STACK_DEPTH];
	unsigned int depth = stack_frames(stall->stack, frames);

	return depth ? frame_describe(&frames[own_frame(stall, frames, depth)]->names) : NULL;
}

static char *describe_lock(const struct stall *stall)
{
	if (!(stall->flags & STALL_LOCK) || !stall->futex)
		return NULL;
	return stall->lock ? g_strdup(stall->lock) : g_strdup_printf("%#" PRIx64, stall->futex);
}

/* Such as "blocked on the lock cache_lock". A @whole site may have many locks and competitors. */
static char *describe_wait(const struct stall *stall, bool whole)
{
	struct cause_key key = { .part = stall->part, .site = stall->site, .thread = stall->waker };
	g_autofree char *lock = describe_lock(stall), *by = NULL;

	if (lock && whole && !stall->lock)
		return g_strdup("blocked on a lock");
	if (lock)
		return g_strdup_printf("blocked on the lock %s", lock);
	if (stall->part != PART_BLOCKED && stall->waker)
		by = whole ? g_strdup(program_name(stall->waker)) : thread_describe(stall->waker);
	return cause_phrase(&key, by, NULL);
}

static void print_text(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* One line, whatever bytes the names in it hold. */
static void print_text(const char *format, ...)
{
	g_autofree char *raw = NULL, *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	raw = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	text = text_printable(raw);
	puts(text);
}

/* From the system's call that the program made, outwards to where the system started it. */
static void print_stack(const struct stall *stall, const struct frame *stack)
{
	const struct frame *frames[MAX_STACK_DEPTH];
	unsigned int depth = stack_frames(stack, frames), first;
	g_autoptr(GString) line = g_string_new(NULL);

	if (!depth)
		return;
	first = MAX(own_frame(stall, frames, depth), 1) - 1;
	while (depth > first + 2 && (is_system_frame(frames[depth - 1]) ||
				     !strcmp(frames[depth - 1]->names.function, "_start")))
		depth--;
	for (unsigned int i = first; i < depth && i <= first + FRAMES_SHOWN; i++) {
		g_autofree char *name = i < first + FRAMES_SHOWN ?
						frame_describe(&frames[i]->names) :
						g_strdup_printf("%u more", depth - i);

		if (line->len && line->len + strlen(name) + 9 > LINE_WIDTH) {
			print_text("     %s", line->str);
			g_string_truncate(line, 0);
		}
		g_string_append_printf(line, i == first ? " %s" : " < %s", name);
	}
	print_text("     %s", line->str);
}

/* Returns whether a thread woke it. */
static bool print_waker(const struct stall *stall)
{
	g_autofree char *waker = stall->waker ? thread_describe(stall->waker) : NULL;

	if (stall->flags & STALL_UNFINISHED)
		print_text("  and still waiting at the end");
	else if (stall->flags & STALL_TIMED_OUT)
		print_text("  woken by its timer");
	else if (stall->part != PART_BLOCKED || !waker)
		return false;
	else if (stall->last_rank >= 0)
		print_text("  woken by %s: rank %" PRId64 " came last", waker, stall->last_rank);
	else
		print_text("  woken by %s", waker);
	print_stack(stall, stall->waker_stack);
	return stall->waker && stall->waker->tid;
}

/* A lock goes from waiter to waiter. Returns the one that got it first during @stall. */
static const struct stall *first_waiter(const struct stall *stall, unsigned int *ahead)
{
	const struct stall *first = stall, *before;

	for (*ahead = 0; stall->flags & STALL_LOCK && stall->futex; ++*ahead) {
		before = first->waker_stall;
		if (!before || before->futex != stall->futex || before->end <= stall->start ||
		    before->end >= first->end)
			break;
		first = before;
	}
	return first;
}

static void print_chain(const struct stall *stall)
{
	for (int link = 0; stall && link < MAX_CHAIN; link++, stall = stall->waker_stall) {
		g_autofree char *wait = describe_wait(stall, false);
		unsigned int ahead;

		if (link)
			print_text("  which had been %s for %s", wait,
				   format_time(stall_length(stall) / 1e9).text);
		print_stack(stall, stall->stack);
		stall = first_waiter(stall, &ahead);
		if (ahead)
			print_text("  behind %u other waiter%s, and the first was", ahead,
				   ahead > 1 ? "s" : "");
		if (!print_waker(stall))
			return;
		if (!stall->waker_stall && stall->waker->followed)
			print_text("  which had been running, with no long wait");
	}
}

static void print_stall(const struct model *model, const struct call_site *site)
{
	const struct stall *stall = worst_stall(site);
	g_autofree char *thread = thread_describe(stall->thread);
	g_autofree char *wait = describe_wait(stall, false);
	g_autoptr(GString) remarks = g_string_new(NULL);

	if (stall->history.waits)
		g_string_append_printf(remarks, "; usually %s",
				       format_time(usual_wait(&stall->history) / 1e9).text);
	if (severity_of(stall) == SEVERITY_LONG_IDLE)
		g_string_append(remarks, "; it may only be idle");
	if (site->standing_out > 1)
		g_string_append_printf(remarks, "; %u more like it", site->standing_out - 1);
	putchar('\n');
	print_text("stall of %s at %.3f s: %s %s%s", format_time(stall_length(stall) / 1e9).text,
		   (stall->start - model->info->start) / 1e9, thread, wait, remarks->str);
	print_chain(stall);
}

static json_object *stack_json(const struct frame *stack)
{
	const struct frame *frames[MAX_STACK_DEPTH];
	unsigned int depth = stack_frames(stack, frames);
	json_object *list = depth ? must(json_object_new_array_ext(depth)) : NULL;

	for (unsigned int i = 0; i < depth; i++) {
		const struct frame_names *names = &frames[i]->names;
		json_object *frame = must(json_object_new_object());

		if (*names->function)
			json_object_object_add(frame, "function", json_text(names->function));
		json_object_object_add(frame, "object", json_text(names->object));
		if (*names->line)
			json_object_object_add(frame, "line", json_text(names->line));
		json_object_array_add(list, frame);
	}
	return list;
}

static void add_place_json(json_object *object, const struct stall *stall)
{
	json_object_object_add(object, "part", json_text(part_names[stall->part]));
	site_add_json(object, stall->site);
	json_object_object_add(object, "stack", stack_json(stall->stack));
}

static json_object *stall_json(const struct model *model, const struct stall *stall)
{
	json_object *object = must(json_object_new_object());
	g_autofree char *lock = describe_lock(stall);

	json_object_object_add(object, "thread", thread_json(stall->thread));
	json_object_object_add(object, "at", json_real((stall->start - model->info->start) / 1e9));
	json_object_object_add(object, "time", json_real(stall_length(stall) / 1e9));
	json_object_object_add(object, "kind", json_text(severity_names[severity_of(stall)]));
	json_object_object_add(object, "finished",
			       json_object_new_boolean(!(stall->flags & STALL_UNFINISHED)));
	add_place_json(object, stall);
	if (stall->history.waits)
		json_object_object_add(object, "usual",
				       json_real(usual_wait(&stall->history) / 1e9));
	if (lock)
		json_object_object_add(object, "lock", json_text(lock));
	if (stall->part == PART_BLOCKED && stall->last_rank >= 0)
		json_object_object_add(object, "last_rank",
				       json_object_new_int64(stall->last_rank));
	json_object_object_add(object, stall->part == PART_BLOCKED ? "waker" : "by",
			       thread_json(stall->waker));
	json_object_object_add(object, "waker_stack", stack_json(stall->waker_stack));
	return object;
}

static json_object *chain_json(const struct model *model, const struct stall *stall)
{
	json_object *object = stall_json(model, stall), *chain = must(json_object_new_array());

	for (int link = 1; link < MAX_CHAIN; link++) {
		unsigned int ahead;
		const struct stall *first = first_waiter(stall, &ahead);

		stall = ahead ? first : stall->waker_stall;
		if (!stall)
			break;
		json_object_array_add(chain, stall_json(model, stall));
	}
	json_object_object_add(object, "chain", chain);
	return object;
}

static void show_standing_out(const struct model *model, const GPtrArray *sites, size_t limit,
			      json_object *document)
{
	json_object *list = document ? must(json_object_new_array()) : NULL;
	size_t count = 0;

	while (count < sites->len && ((struct call_site *)sites->pdata[count])->standing_out)
		count++;
	for (size_t i = 0; i < MIN(count, limit); i++) {
		const struct call_site *site = sites->pdata[i];

		if (!list)
			print_stall(model, site);
		for (guint n = 0; list && n < MIN(site->standing_out, JSON_STALLS_PER_SITE); n++)
			json_object_array_add(list, chain_json(model, site->stalls->pdata[n]));
	}
	if (list)
		json_object_object_add(document, "stalls", list);
	else if (count > limit)
		printf("\nand stalls at %zu more call sites; --slowest shows more\n",
		       count - limit);
}

static gint costlier_site(gconstpointer a, gconstpointer b)
{
	uint64_t left = (*(struct call_site **)a)->total, right = (*(struct call_site **)b)->total;

	return (left < right) - (left > right);
}

static void add_site_row(struct table *table, const struct call_site *site)
{
	const struct stall *stall = worst_stall(site);
	g_autofree char *caller = describe_caller(stall), *wait = describe_wait(stall, true);

	table_integer(table, site->stalls->len);
	table_real(table, site->total / 1e9);
	table_real(table, site->median / 1e9);
	table_real(table, site->longest / 1e9);
	table_text(table, program_name(stall->thread));
	table_text(table, caller);
	table_text(table, wait);
}

static void show_sites(GPtrArray *sites, size_t limit, json_object *document)
{
	static const struct column columns[] = {
		{ "count", "LONG WAITS", COLUMN_NUMBER, 0 },
		{ "time", "TOTAL", COLUMN_TIME, 0 },
		{ "median", "MEDIAN", COLUMN_TIME, 0 },
		{ "max", "MAX", COLUMN_TIME, 0 },
		{ "program", "PROGRAM", COLUMN_TEXT, 0 },
		{ "caller", "CALL SITE", COLUMN_TEXT, 0 },
		{ "wait", "WAIT", COLUMN_TEXT, 0 },
	};
	struct table *table = table_new(columns, ARRAY_SIZE(columns));
	size_t shown = MIN(sites->len, limit);
	uint64_t rest = 0;

	g_ptr_array_sort(sites, costlier_site);
	for (size_t i = 0; i < sites->len; i++) {
		if (i < shown)
			add_site_row(table, sites->pdata[i]);
		else
			rest += ((struct call_site *)sites->pdata[i])->total;
	}
	if (document) {
		json_object *rows = table_json(table);

		for (size_t i = 0; i < shown; i++)
			add_place_json(json_object_array_get_idx(rows, i),
				       worst_stall(sites->pdata[i]));
		json_object_object_add(document, "call_sites", rows);
	} else if (shown) {
		putchar('\n');
		table_print(table);
		if (shown < sites->len)
			printf("and %s at %zu more call sites\n", format_time(rest / 1e9).text,
			       sites->len - shown);
	}
	table_free(table);
}

void stalls_show(const struct model *model, const struct summary_options *options,
		 json_object *document)
{
	g_autoptr(GPtrArray) sites = call_sites_new(model, options);

	show_standing_out(model, sites,
			  options->slowest ?:
				  document ? SIZE_MAX :
					     STALLS_SHOWN,
			  document);
	show_sites(sites, options->slowest ?: document ? SIZE_MAX : SITES_SHOWN, document);
}
