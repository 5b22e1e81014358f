/* SPDX-License-Identifier: MIT */
/* A command with holes, such as {} and {.}, for an input to fill. */
#ifndef SLUICE_TOOLS_MAP_TEMPLATE_H
#define SLUICE_TOOLS_MAP_TEMPLATE_H

#include <stdbool.h>
#include <stdint.h>

struct template
{
	char **words; /* up to a NULL */
	bool shell;   /* the words are a script */

	/* From template_prepare() */
	char **filled; /* the words, and a {} if they had no hole */
	char *script;
};

void template_prepare(struct template *template);
/* The arguments to execute, for template_free(). */
char **template_argv(const struct template *template, const char *input, uint64_t number);
void template_free(char **argv);
/* The same command as one would type it to a shell, malloc'd. */
char *template_show(const struct template *template, const char *input, uint64_t number);

#endif
