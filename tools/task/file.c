// SPDX-License-Identifier: MIT
#include "file.h"

#include <errno.h>
#include <json-c/json.h>
#include <limits.h>
#include <paths.h>
#include <stdlib.h>
#include <string.h>

#include "common/command.h"
#include "common/text.h"
#include "cpus.h"
#include "graph.h"

#define obstack_chunk_alloc allocate
#define obstack_chunk_free free

#define BLANKS " \t"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct reader {
	struct obstack *memory;
	const struct sluice_task *defaults;
	json_tokener *tokener; /* if the first command was JSON */
	struct graph_node *nodes;
	size_t count;
	/* Of the current line */
	struct graph_node *node;
	struct sluice_command_options *options;
	const char *script;
	char *error;
};

#define FAIL(reader, ...) ((reader)->error = must_format(__VA_ARGS__), false)

static void *allocate(size_t size)
{
	return must(malloc(size));
}

/* Words that a shell does not simply look for in PATH. */
static const char *const builtins[] = {
	".",	   ":",	       "alias", "bg",	    "break",  "case",  "cd",	"chdir",
	"command", "continue", "do",	"done",	    "echo",   "elif",  "else",	"esac",
	"eval",	   "exec",     "exit",	"export",   "false",  "fc",    "fg",	"fi",
	"for",	   "getopts",  "hash",	"if",	    "in",     "jobs",  "kill",	"local",
	"printf",  "pwd",      "read",	"readonly", "return", "set",   "shift", "source",
	"test",	   "then",     "time",	"times",    "trap",   "true",  "type",	"ulimit",
	"umask",   "unalias",  "unset", "until",    "wait",   "while",
};

static bool needs_shell(const char *script)
{
	size_t first = strcspn(script, BLANKS);

	if (!first || script[strspn(script, PLAIN_CHARACTERS BLANKS)] || memchr(script, '=', first))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(builtins); i++)
		if (!strncmp(script, builtins[i], first) && !builtins[i][first])
			return true;
	return false;
}

static char *keep(struct reader *reader, const char *text)
{
	return obstack_copy0(reader->memory, text, strlen(text));
}

/* As make does, this spares a plain command the start of a shell. */
static void set_script(struct reader *reader, const char *script)
{
	char *copy = keep(reader, script), *rest;

	reader->script = script;
	if (needs_shell(script)) {
		obstack_ptr_grow(reader->memory, _PATH_BSHELL);
		obstack_ptr_grow(reader->memory, "-c");
		obstack_ptr_grow(reader->memory, "--");
		obstack_ptr_grow(reader->memory, copy);
	} else {
		for (char *word = strtok_r(copy, BLANKS, &rest); word;
		     word = strtok_r(NULL, BLANKS, &rest))
			obstack_ptr_grow(reader->memory, word);
	}
	obstack_ptr_grow(reader->memory, NULL);
	reader->node->task.command.argv = obstack_finish(reader->memory);
}

/* Cuts a long text short, between two characters. */
static const char *keep_as_label(struct reader *reader, const char *text)
{
	size_t length = SLUICE_LABEL_SIZE - sizeof("...");

	if (strlen(text) < SLUICE_LABEL_SIZE)
		return keep(reader, text);
	while (length && (text[length] & 0xc0) == 0x80)
		length--;
	obstack_grow(reader->memory, text, length);
	return keep(reader, "...");
}

/* A string or a number as text, or NULL. It lasts as long as @value. */
static const char *text_of(json_object *value)
{
	const char *text = json_object_get_string(value);

	if (json_object_is_type(value, json_type_string))
		return strlen(text) == (size_t)json_object_get_string_len(value) ? text : NULL;
	return json_object_is_type(value, json_type_int) ||
			       json_object_is_type(value, json_type_double) ?
		       text :
		       NULL;
}

static const char *string_of(json_object *value)
{
	return json_object_is_type(value, json_type_string) ? text_of(value) : NULL;
}

static bool is_between(json_object *value, int64_t min, int64_t max)
{
	return json_object_is_type(value, json_type_int) && json_object_get_int64(value) >= min &&
	       json_object_get_int64(value) <= max;
}

/* One value stands for a list of one. */
static size_t list_length(json_object *value)
{
	return json_object_is_type(value, json_type_array) ? json_object_array_length(value) : 1;
}

static json_object *list_item(json_object *value, size_t index)
{
	return json_object_is_type(value, json_type_array) ?
		       json_object_array_get_idx(value, index) :
		       value;
}

static bool read_command(struct reader *reader, json_object *value)
{
	size_t count = list_length(value);
	char **argv;

	if (!json_object_is_type(value, json_type_array)) {
		if (!string_of(value) || !*string_of(value))
			return false;
		set_script(reader, string_of(value));
		return true;
	}
	argv = obstack_alloc(reader->memory, (count + 1) * sizeof(*argv));
	for (size_t i = 0; i < count; i++) {
		if (!text_of(list_item(value, i)))
			return false;
		argv[i] = keep(reader, text_of(list_item(value, i)));
	}
	argv[count] = NULL;
	reader->node->task.command.argv = argv;
	return count;
}

static bool read_name(struct reader *reader, json_object *value)
{
	return string_of(value) && (reader->node->name = keep(reader, string_of(value)));
}

static bool read_label(struct reader *reader, json_object *value)
{
	return text_of(value) && (reader->node->task.label = keep_as_label(reader, text_of(value)));
}

static bool read_folder(struct reader *reader, json_object *value)
{
	const char *folder = string_of(value);
	char *path = folder ? realpath(folder, NULL) : NULL, *here;

	if (!folder || !*folder)
		return false;
	/* An earlier command may be the one to make it. */
	here = path || *folder == '/' ? NULL : realpath(".", NULL);
	path = path ?: must_format("%s%s%s", here ?: "", here ? "/" : "", folder);
	reader->options->folder = keep(reader, path);
	free(path);
	free(here);
	return true;
}

static bool read_after(struct reader *reader, json_object *value)
{
	struct graph_node *node = reader->node;
	size_t count = list_length(value), given = node->task.nr_after;

	node->after = obstack_alloc(reader->memory, (given + count) * sizeof(*node->after));
	node->after_names = obstack_alloc(reader->memory, count * sizeof(*node->after_names));
	for (size_t i = 0; i < given; i++)
		node->after[i] = node->task.after[i];
	node->task.after = node->after;
	for (size_t i = 0; i < count; i++) {
		json_object *item = list_item(value, i);

		if (is_between(item, 1, SLUICE_CHOSEN_ID - 1))
			node->after[node->task.nr_after++] = json_object_get_int64(item);
		else if (string_of(item))
			node->after_names[node->nr_names++] = keep(reader, string_of(item));
		else
			return false;
	}
	return true;
}

static bool read_on(struct reader *reader, json_object *value)
{
	struct sluice_command_options *options = reader->options;
	struct cpu_list list = {}, part;

	for (size_t i = 0; i < list_length(value); i++) {
		const char *text = text_of(list_item(value, i));

		if (!text || !cpu_list_parse(text, &part))
			return false;
		CPU_OR_S(sizeof(list), list.set, list.set, part.set);
	}
	if (!list_length(value) || !cpu_list_is_allowed(&list))
		return false;
	cpu_list_apply(&list, &reader->node->task, options);
	if (options->cpus)
		options->cpus = obstack_copy(reader->memory, options->cpus, options->cpus_size);
	return true;
}

static bool read_priority(struct reader *reader, json_object *value)
{
	reader->node->task.priority = json_object_get_int(value);
	return is_between(value, INT_MIN, INT_MAX);
}

static bool read_retries(struct reader *reader, json_object *value)
{
	reader->node->task.retries = json_object_get_int(value);
	return is_between(value, 0, SLUICE_MAX_RETRIES);
}

static bool read_slots(struct reader *reader, json_object *value)
{
	reader->options->slots = json_object_get_int(value);
	return is_between(value, 1, SLUICE_MAX_SLOTS);
}

static bool read_delay(struct reader *reader, json_object *value)
{
	return text_of(value) && !parse_time(text_of(value), &reader->node->task.delay);
}

static bool read_timeout(struct reader *reader, json_object *value)
{
	return text_of(value) && !parse_time(text_of(value), &reader->node->task.timeout);
}

static bool read_backoff(struct reader *reader, json_object *value)
{
	return text_of(value) && !parse_time(text_of(value), &reader->options->backoff);
}

#define A_TIME "a time, such as 90 or \"5m\""

static const struct {
	const char *key;
	bool (*read)(struct reader *reader, json_object *value);
	const char *expected;
} keys[] = {
	{ "command", read_command, "a shell command, or an array of words" },
	{ "name", read_name, "a string" },
	{ "after", read_after, "an array of names and of earlier tasks' ids" },
	{ "label", read_label, "a string" },
	{ "folder", read_folder, "a path" },
	{ "on", read_on, "CPUs that this process may use, such as 1 or \"0,2-3\"" },
	{ "slots", read_slots, "a number from 1 to 4096" },
	{ "priority", read_priority, "a whole number" },
	{ "retries", read_retries, "a number from 0 to 1000" },
	{ "backoff", read_backoff, A_TIME },
	{ "delay", read_delay, A_TIME },
	{ "timeout", read_timeout, A_TIME },
};

static bool read_member(struct reader *reader, const char *key, json_object *value)
{
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (!strcmp(key, keys[i].key))
			return !value || keys[i].read(reader, value) ||
			       FAIL(reader, "\"%s\" must be %s", key, keys[i].expected);
	return FAIL(
		reader,
		"no key is called \"%s\"; there are command, name, after, label, folder, on, slots, priority, retries, backoff, delay and timeout",
		key);
}

static void choose_label(struct reader *reader)
{
	struct graph_node *node = reader->node;

	if (!node->task.label && (node->name || reader->script))
		node->task.label = keep_as_label(reader, node->name ?: reader->script);
}

static bool read_object(struct reader *reader, json_object *object)
{
	if (!json_object_is_type(object, json_type_object))
		return FAIL(reader,
			    "each line must be one JSON object; `jq -c '.[]'` splits an array");
	json_object_object_foreach(object, key, value)
		if (!read_member(reader, key, value))
			return false;
	if (!reader->node->task.command.argv)
		return FAIL(reader, "it has no \"command\"");
	choose_label(reader);
	return true;
}

static bool read_json(struct reader *reader, const char *line)
{
	json_object *object;
	enum json_tokener_error error;
	bool good;

	json_tokener_reset(reader->tokener);
	object = json_tokener_parse_ex(reader->tokener, line, (int)strlen(line) + 1);
	error = json_tokener_get_error(reader->tokener);
	good = error ? FAIL(reader, "it is not a whole JSON object: %s",
			    json_tokener_error_desc(error)) :
		       read_object(reader, object);
	json_object_put(object);
	return good;
}

/* A shell's own { and [ are followed by a blank, and then by something other than JSON. */
static bool looks_like_json(const char *line)
{
	const char *next = line + 1 + strspn(line + 1, BLANKS);
	const char *end = *next == '"' ? strchr(next + 1, '"') : NULL;

	if (*line != '{' && *line != '[')
		return false;
	return next == line + 1 || !*next || *next == '{' ||
	       (end && end[1 + strspn(end + 1, BLANKS)] == ':');
}

static bool read_script(struct reader *reader, const char *line)
{
	size_t length = strlen(line), backslashes = 0;

	while (backslashes < length && line[length - 1 - backslashes] == '\\')
		backslashes++;
	if (backslashes % 2)
		return FAIL(reader, "a command cannot go on in the next line");
	if (looks_like_json(line))
		return FAIL(reader, "this is JSON, but the first command was not");
	set_script(reader, line);
	choose_label(reader);
	return true;
}

static void add_node(struct reader *reader, size_t line)
{
	if (!(reader->count & (reader->count - 1)))
		reader->nodes = must(
			reallocarray(reader->nodes, 2 * reader->count + 1, sizeof(*reader->nodes)));
	reader->node = &reader->nodes[reader->count++];
	*reader->node = (struct graph_node){ .task = *reader->defaults, .line = line };
	reader->options = obstack_copy(reader->memory, reader->defaults->command.options,
				       sizeof(*reader->options));
	reader->node->task.command.options = reader->options;
	reader->script = NULL;
}

static bool read_line(struct reader *reader, char *line, size_t length, size_t number)
{
	if (memchr(line, '\0', length))
		return FAIL(reader, "it has a NUL byte; if the file is UTF-16, save it as UTF-8");
	if (length > SLUICE_MAX_COMMAND)
		return FAIL(reader, "it is longer than 4 MiB");
	while (length && strchr("\r\n", line[length - 1]))
		line[--length] = '\0';
	if (strchr(line, '\r'))
		return FAIL(reader,
			    "it has a carriage return inside; end each line with a newline");
	if (!strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		line += strlen(BYTE_ORDER_MARK);
	line += strspn(line, BLANKS);
	if (!*line || *line == '#')
		return true;
	if (reader->count == SLUICE_MAX_IDS)
		return FAIL(reader, "a file may have at most %d commands", SLUICE_MAX_IDS);
	if (!reader->count && looks_like_json(line)) {
		reader->tokener = must(json_tokener_new());
		json_tokener_set_flags(reader->tokener, JSON_TOKENER_STRICT);
	}
	add_node(reader, number);
	return reader->tokener ? read_json(reader, line) : read_script(reader, line);
}

static char *read_lines(struct reader *reader, FILE *input)
{
	char *line = NULL, *error = NULL;
	size_t room = 0, number = 0;
	ssize_t length;

	while (!error && (length = getline(&line, &room, input)) >= 0)
		if (!read_line(reader, line, length, ++number))
			error = must_format("line %zu: %s", number, reader->error);
	if (!error && !feof(input))
		error = must_format("cannot read it: %s", strerror(errno));
	free(reader->error);
	free(line);
	return error;
}

char *task_file_read(FILE *input, const struct sluice_task *defaults, struct task_file *file)
{
	struct reader reader = { .memory = &file->memory, .defaults = defaults };
	char *error;

	obstack_init(&file->memory);
	error = read_lines(&reader, input);
	file->count = reader.count;
	file->tasks = must(calloc(file->count + 1, sizeof(*file->tasks)));
	file->index_of = must(calloc(file->count + 1, sizeof(*file->index_of)));
	error = error ?: graph_sort(reader.nodes, file->count, file->tasks, file->index_of);
	if (reader.tokener)
		json_tokener_free(reader.tokener);
	free(reader.nodes);
	return error;
}

void task_file_free(struct task_file *file)
{
	free(file->tasks);
	free(file->index_of);
	obstack_free(&file->memory, NULL);
}
