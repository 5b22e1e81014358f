// SPDX-License-Identifier: MIT
/* sluice chan ls and stat. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "chan.h"
#include "common/output.h"
#include "common/table.h"
#include "common/text.h"

static const struct column channel_columns[] = {
	{ "name", "NAME", COLUMN_TEXT, 0 },
	{ "mode", "MODE", COLUMN_TEXT, 0 },
	{ "uid", "UID", COLUMN_NUMBER, 0 },
	{ "path", NULL, COLUMN_TEXT, 0 },
	{ "kind", "KIND", COLUMN_TEXT, 0 },
	{ "length", "LENGTH", COLUMN_NUMBER, 0 },
	{ "capacity", "CAPACITY", COLUMN_NUMBER, 0 },
	{ "max_size", "MAX SIZE", COLUMN_SIZE, 0 },
	{ "participants", "MAPPED BY", COLUMN_NUMBER, 0 },
	{ "state", "STATE", COLUMN_TEXT, 0 },
	{ "reason", "REASON", COLUMN_TEXT, 0 },
};

/* The columns from "kind" on, which only those who may open a channel can see. */
#define PRIVATE_COLUMNS (ARRAY_SIZE(channel_columns) - 4)

static const char *kind_of(const struct sluice_chan_stat *stat)
{
	if (stat->flags & SLUICE_CHAN_BROADCAST)
		return "broadcast";
	return chan_is_stream(stat) ? "stream" : "messages";
}

static void describe(struct table *table, const struct sluice_chan_stat *stat, bool device)
{
	table_text(table, kind_of(stat));
	table_integer(table, stat->length);
	if (stat->capacity == SLUICE_UNBOUNDED)
		table_none(table);
	else
		table_integer(table, stat->capacity);
	table_integer(table, stat->max_size);
	/* To count the messages of a broadcast in a file, this process has had to take part. */
	table_integer(table, stat->participants - (stat->flags & SLUICE_CHAN_BROADCAST && !device));
	table_text(table, !stat->closed ? "open" : stat->closed == -EPIPE ? "closed" : "failed");
	if (stat->closed == -EOWNERDEAD)
		table_text(table, "its bound process died");
	else
		table_text(table, *stat->reason ? stat->reason : NULL);
}

/* @status is NULL for a channel that cannot be opened. Adds no row if the name has gone. */
static void add_channel(struct table *table, const char *name,
			const struct sluice_chan_stat *status)
{
	char path[PATH_MAX], mode[8];
	struct stat node;

	if (sluice_chan_path(name, path, sizeof(path)) < 0 || stat(path, &node))
		return;
	snprintf(mode, sizeof(mode), "%04o", node.st_mode & 0777);
	table_text(table, name);
	table_text(table, mode);
	table_integer(table, node.st_uid);
	table_text(table, path);
	if (status)
		describe(table, status, S_ISCHR(node.st_mode));
	for (size_t i = 0; !status && i < PRIVATE_COLUMNS; i++)
		table_none(table);
}

static int list_one(const char *name, void *table)
{
	struct sluice_chan_stat status;
	sluice_chan *chan = NULL;
	int error = sluice_chan_open(name, 0, &chan) ?: sluice_chan_stat(chan, &status);

	add_channel(table, name, error ? NULL : &status);
	sluice_chan_free(chan);
	return 0;
}

static int run_ls(int argc, char **argv)
{
	static const struct argp argp = {
		.doc = "List the named channels.\vExample:\n  sluice chan ls",
		.children = json_option,
	};
	struct table *table = table_new(channel_columns, ARRAY_SIZE(channel_columns));
	int error;

	argp_parse(&argp, argc, argv, 0, NULL, NULL);
	error = sluice_chan_list(list_one, table);
	if (error)
		die(EXIT_FAILURE, "cannot list the channels: %s", sluice_strerror(error));
	table_finish(table, "channels", output_options.json);
	return EXIT_SUCCESS;
}

static struct table *counters_table(const char *name, sluice_chan *chan)
{
	static const struct column columns[] = {
		{ "bytes", "BYTES", COLUMN_SIZE, 0 },
		{ "memory", "MEMORY", COLUMN_SIZE, 0 },
		{ "put", "PUT", COLUMN_NUMBER, 0 },
		{ "taken", "TAKEN", COLUMN_NUMBER, 0 },
		{ "held", "HELD", COLUMN_NUMBER, 0 },
		{ "returned", "RETURNED", COLUMN_NUMBER, 0 },
		{ "redelivered", "REDELIVERED", COLUMN_NUMBER, 0 },
		{ "aside", "SET ASIDE", COLUMN_NUMBER, 0 },
		{ "restarts", "RESTARTS", COLUMN_NUMBER, 0 },
		{ "subscribers", NULL, COLUMN_NUMBER, 0 },
		{ "max_held", NULL, COLUMN_NUMBER, 0 },
		{ "max_returns", NULL, COLUMN_NUMBER, 0 },
	};
	struct table *table = table_new(columns, ARRAY_SIZE(columns));
	struct sluice_chan_counters c = { .size = sizeof(c) };
	int error = sluice_chan_counters(chan, &c);
	const uint64_t cells[ARRAY_SIZE(columns)] = {
		c.bytes,       c.memory, c.put,	     c.taken,	    c.held,	c.returned,
		c.redelivered, c.aside,	 c.restarts, c.subscribers, c.max_held, c.max_returns,
	};

	if (error)
		chan_fail(name, chan, error);
	for (size_t i = 0; i < ARRAY_SIZE(cells); i++)
		table_integer(table, cells[i]);
	return table;
}

static const char *waits_for(unsigned int flags)
{
	if (flags & SLUICE_PARTICIPANT_PUTTING)
		return flags & SLUICE_PARTICIPANT_TAKING ? "a message or room" : "room";
	if (flags & SLUICE_PARTICIPANT_TAKING)
		return "a message";
	return flags & SLUICE_PARTICIPANT_CALLING ? "a reply" : NULL;
}

static void add_participant(struct table *table, const struct sluice_participant *who)
{
	bool subscribed = who->flags & SLUICE_PARTICIPANT_SUBSCRIBED;

	if (who->pid)
		table_integer(table, who->pid);
	else
		table_none(table);
	table_text(table, who->pid ? who->name : "(readers of the device)");
	table_text(table, who->flags & SLUICE_PARTICIPANT_BOUND ? "bound" :
			  subscribed				? "subscriber" :
								  NULL);
	table_text(table, waits_for(who->flags));
	table_integer(table, who->held);
	if (who->held)
		table_real(table, who->held_for / 1e9);
	else
		table_none(table);
	if (subscribed)
		table_integer(table, who->lag);
	else
		table_none(table);
}

/* It has no rows for a user who may only read the channel, or only write it. */
static struct table *participants_table(const char *name, sluice_chan *chan)
{
	static const struct column columns[] = {
		{ "pid", "PID", COLUMN_NUMBER, 0 },
		{ "name", "NAME", COLUMN_TEXT, 0 },
		{ "role", "ROLE", COLUMN_TEXT, 0 },
		{ "waits_for", "WAITS FOR", COLUMN_TEXT, 0 },
		{ "holds", "HOLDS", COLUMN_NUMBER, 0 },
		{ "held_seconds", "FOR", COLUMN_TIME, 0 },
		{ "lag", "LAG", COLUMN_NUMBER, 0 },
	};
	struct table *table = table_new(columns, ARRAY_SIZE(columns));
	struct sluice_participant *all = NULL;
	ssize_t count = 0, room;

	do {
		room = count + 64;
		all = must(reallocarray(all, room, sizeof(*all)));
		all->size = sizeof(*all);
		count = sluice_chan_participants(chan, all, room);
	} while (count > room);
	if (count < 0 && count != -EACCES)
		chan_fail(name, chan, count);
	for (ssize_t i = 0; i < count; i++)
		if (all[i].pid != getpid() || all[i].flags || all[i].held)
			add_participant(table, &all[i]);
	free(all);
	return table;
}

/* Adds the cells of @table's one row to @object. */
static void add_row(json_object *object, const struct table *table)
{
	json_object *rows = table_json(table);

	if (json_object_array_length(rows)) {
		json_object_object_foreach(json_object_array_get_idx(rows, 0), key, value)
			json_object_object_add(object, key, json_object_get(value));
	}
	json_object_put(rows);
}

static int run_stat(int argc, char **argv)
{
	static const struct argp_option options[] = {
		{ "json", OPTION_JSON, 0, 0, "print JSON", 0 },
		{},
	};
	struct chan_request request = chan_parse(
		options, "NAME",
		"Show what a channel has in it, and who uses it: who waits, who holds messages and for how long, and who lags.\v"
		"Example:\n  sluice chan stat jobs",
		argc, argv);
	struct table *summary = table_new(channel_columns, ARRAY_SIZE(channel_columns));
	struct sluice_chan_stat status;
	sluice_chan *chan = chan_open(request.name, 0, &status);
	struct table *counters = counters_table(request.name, chan);
	struct table *participants = participants_table(request.name, chan);

	add_channel(summary, request.name, &status);
	if (request.json) {
		json_object *object = must(json_object_new_object());

		add_row(object, summary);
		add_row(object, counters);
		json_object_object_add(object, "participants", table_json(participants));
		json_print(object);
	} else {
		table_print(summary);
		putchar('\n');
		table_print(counters);
		putchar('\n');
		table_print(participants);
	}
	table_free(summary);
	table_free(counters);
	table_free(participants);
	sluice_chan_free(chan);
	return EXIT_SUCCESS;
}

const struct command chan_ls_command = { "ls", "list the channels", run_ls };
const struct command chan_stat_command = { "stat", "show who waits, holds or lags", run_stat };
