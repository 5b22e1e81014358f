/* SPDX-License-Identifier: MIT */
/* A text file that several processes can each read a part of. */
#ifndef TRAIN_SOURCE_H
#define TRAIN_SOURCE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Parsers load whole words, so this many bytes past any text may be read. */
#define TEXT_PADDING 16
#define MAX_LINE_BYTES (1U << 30)

/* What is wrong with the input. Lines count from 1; 0 is the file as a whole. */
struct fault {
	uint64_t line;
	char text[1024];
	bool open_quote; /* a quoted cell did not end on its line */
};

/* Both return false, for the caller to pass on. */
bool fault_set(struct fault *fault, const char *format, ...) __attribute__((format(printf, 2, 3)));
bool fault_errno(struct fault *fault);

/* Bytes [start, size) of @fd are text in UTF-8, or in another superset of ASCII. */
struct source {
	int fd;
	uint64_t start, size;
	bool copied; /* from a pipe, a compressed file or UTF-16, to a nameless file */
};

/* Takes over @fd. */
bool source_adopt(struct source *source, int fd, struct fault *fault);
/* "-" is standard input. */
bool source_open(struct source *source, const char *path, struct fault *fault);
void source_close(struct source *source);

/* The first offset from @offset on at which a line starts, or the file's size. */
uint64_t source_line_start(const struct source *source, uint64_t offset);

/* Whole lines, the last one terminated too. @offset is where the next block starts. */
struct block {
	char *text;
	size_t size, room;
	uint64_t offset;
};

/* Reads about @wanted bytes of lines from before @end, which is the start of a line. */
bool source_read(const struct source *source, struct block *block, uint64_t end, size_t wanted,
		 struct fault *fault);

static inline bool is_line_end(char c)
{
	return c == '\n' || c == '\r';
}

static inline const char *line_end(const char *at)
{
	while (!is_line_end(*at))
		at++;
	return at;
}

static inline const char *next_line(const char *at)
{
	at = line_end(at);
	return at + 1 + (at[0] == '\r' && at[1] == '\n');
}

#endif
