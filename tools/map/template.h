/* SPDX-License-Identifier: MIT */
/* The command as the user gave it, from which each job's command is made. */
#ifndef SLUICE_TOOLS_MAP_TEMPLATE_H
#define SLUICE_TOOLS_MAP_TEMPLATE_H

#include <stdint.h>

#include "script.h"

/* What template_show() writes for {%} when the slot is 0, which is none. */
#define UNKNOWN_SLOT '\1'

struct template_word {
	const char *text;
	struct placeholders placeholders;
};

struct command_template {
	char **given; /* up to a NULL */
	struct placeholder_syntax syntax;
	bool shell;	    /* the words are a script */
	bool repeats_words; /* -X */
	bool appends;	    /* if there is no placeholder, the input is the last argument */

	/* From template_prepare() */
	struct template_word *words;
	size_t nr_words;
	struct template_word *script; /* the one of @words that a shell runs, or NULL */
	bool unquotable;	      /* as in struct script */
	size_t values_needed;	      /* the highest position that it names */
	char *joined;		      /* the given words, as one script */
};

/* What the placeholders of one job stand for. */
struct job_values {
	struct values inputs;
	uint64_t number;
	unsigned int slot;
};

/* Returns NULL, or why the command is refused. */
const char *template_prepare(struct command_template *template);
void template_free(struct command_template *template);
bool template_takes_values(const struct command_template *template);

/* The most bytes of arguments that the command takes with no input, and that @input adds. */
size_t template_size(const struct command_template *template);
size_t template_size_of(const struct command_template *template, struct values input);

/* The arguments to execute, in one malloc'd block. */
char **template_argv(const struct command_template *template, const struct job_values *job);
/* What one would type to a shell to do the same, malloc'd. */
char *template_show(const struct command_template *template, const struct job_values *job);

#endif
