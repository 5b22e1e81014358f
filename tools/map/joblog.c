// SPDX-License-Identifier: MIT
#include "joblog.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xxhash.h>

#include "spool.h"

/* GNU parallel's columns, and one more, whose name has the version. */
#define COLUMNS "Seq\tHost\tStarttime\tJobRuntime\tSend\tReceive\tExitval\tSignal\tCommand"
#define HEADER COLUMNS "\tInput(v1)"

enum {
	EXITVAL = 6,
	SIGNAL,
	COMMAND,
	INPUT,
	NR_COLUMNS
};

static const char specials[] = "\t\n\r\\", escapes[] = "tnr\\";

/* The table is in a file, with open addressing, so that a log of any length takes no memory. */
struct slot {
	XXH128_hash_t hash;
	uint64_t count; /* the successes left to claim, plus 1; 0 in a free slot */
};

static void write_escaped(FILE *to, const char *text)
{
	for (;; text++) {
		size_t plain = strcspn(text, specials);

		fwrite(text, 1, plain, to);
		text += plain;
		if (!*text)
			return;
		fputc('\\', to);
		fputc(escapes[strchr(specials, *text) - specials], to);
	}
}

static char *unescape(char *text)
{
	char *to = text;

	for (const char *from = text; *from; from++) {
		const char *escape = *from == '\\' && from[1] ? strchr(escapes, from[1]) : NULL;

		from += !!escape;
		*to++ = escape ? specials[escape - escapes] : *from;
	}
	*to = '\0';
	return text;
}

char *joblog_parse(char *line)
{
	char *cells[NR_COLUMNS];

	line[strcspn(line, "\r\n")] = '\0';
	for (int i = 0; i < NR_COLUMNS; i++)
		cells[i] = strsep(&line, "\t");
	if (!cells[INPUT] || strcmp(cells[EXITVAL], "0") || strcmp(cells[SIGNAL], "0"))
		return NULL;
	return unescape(cells[INPUT]);
}

/* Returns the offset of the input's slot, or of the free one where it belongs. */
static off_t find_slot(struct joblog *log, const char *input, struct slot *slot)
{
	XXH128_hash_t hash = XXH3_128bits(input, strlen(input));

	for (uint64_t i = hash.low64;; i++) {
		off_t offset = i % log->nr_slots * sizeof(*slot);

		*slot = (struct slot){};
		if (pread(log->table, slot, sizeof(*slot), offset) < 0)
			scratch_failed();
		if (!slot->count)
			slot->hash = hash;
		if (XXH128_isEqual(slot->hash, hash))
			return offset;
	}
}

static void store_slot(struct joblog *log, const struct slot *slot, off_t offset)
{
	errno = ENOSPC;
	if (pwrite(log->table, slot, sizeof(*slot), offset) != sizeof(*slot))
		scratch_failed();
}

static void note_success(struct joblog *log, const char *input)
{
	struct slot slot;
	off_t offset = find_slot(log, input, &slot);

	slot.count = (slot.count ?: 1) + 1;
	store_slot(log, &slot, offset);
}

bool joblog_claim(struct joblog *log, const char *input)
{
	struct slot slot = {};
	off_t offset = log->table < 0 ? 0 : find_slot(log, input, &slot);

	if (slot.count <= 1)
		return false;
	slot.count--;
	store_slot(log, &slot, offset);
	return true;
}

/* A kill may have cut even the header short. */
static void check_header(const struct joblog *log, char *line, bool resume)
{
	const char *start = strncmp(line, "\xef\xbb\xbf", 3) ? line : line + 3;
	size_t length = strcspn(start, "\r\n");

	if (!strncmp(start, HEADER, length) &&
	    (length == strlen(HEADER) || (length && !start[length])))
		return;
	if (strncmp(start, COLUMNS, strlen(COLUMNS)))
		die(EXIT_USAGE, "%s exists and is not a job log, so it is left alone", log->path);
	if (resume)
		die(EXIT_USAGE, "cannot resume from %s: GNU parallel or a later sluice wrote it",
		    log->path);
}

/* Returns how much of the log to keep: a last line with no end was cut off by a kill. */
static off_t read_log(struct joblog *log, bool resume)
{
	FILE *file = must(fdopen(dup(log->fd), "r"));
	char *line = NULL, *input;
	off_t whole = 0;
	size_t room = 0;

	if (getline(&line, &room, file) > 0)
		check_header(log, line, resume);
	for (log->nr_slots = 1; resume && getline(&line, &room, file) > 0;)
		log->nr_slots += 2;
	if (log->nr_slots > 1)
		log->table = scratch_file();
	rewind(file);
	for (ssize_t length; resume && (length = getline(&line, &room, file)) > 0;
	     whole += length) {
		if (line[length - 1] != '\n')
			break;
		input = joblog_parse(line);
		if (input)
			note_success(log, input);
	}
	if (ferror(file))
		die_errno(EXIT_FAILURE, errno, "cannot read %s", log->path);
	free(line);
	fclose(file);
	return whole;
}

static void append(struct joblog *log, const char *text, size_t length)
{
	for (ssize_t done; length; length -= done, text += done) {
		done = write(log->fd, text, length);
		if (done < 0)
			die_errno(EXIT_FAILURE, errno, "cannot write %s", log->path);
	}
}

static void take_over(struct joblog *log, bool resume)
{
	off_t keep = 0;
	struct stat status;

	if (!fstat(log->fd, &status) && S_ISREG(status.st_mode)) {
		if (flock(log->fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
			die(EXIT_USAGE, "another sluice map is using %s", log->path);
		keep = read_log(log, resume);
		if (ftruncate(log->fd, keep))
			die_errno(EXIT_FAILURE, errno, "cannot write %s", log->path);
	}
	if (!keep)
		append(log, HEADER "\n", strlen(HEADER) + 1);
}

void joblog_open(struct joblog *log, const char *path, bool resume, bool read_only)
{
	*log = (struct joblog){ .path = path, .fd = -1, .table = -1 };
	if (!path || (read_only && (!resume || access(path, F_OK))))
		return;
	log->fd = open(path, O_CLOEXEC | (read_only ? O_RDONLY : O_RDWR | O_CREAT | O_APPEND),
		       0666);
	if (log->fd < 0)
		die_errno(EXIT_USAGE, errno, "cannot open %s", path);
	if (read_only)
		read_log(log, resume);
	else
		take_over(log, resume);
}

void joblog_add(struct joblog *log, uint64_t number, const char *input, const char *command,
		const struct outcome *outcome, size_t output_size)
{
	int status = outcome->status;
	size_t length;
	char *line;
	FILE *to = must(open_memstream(&line, &length));

	fprintf(to, "%" PRIu64 "\t%s\t%.3f\t%.3f\t0\t%zu\t%d\t%d\t", number, outcome->host,
		outcome->started, outcome->seconds, output_size,
		outcome->timed_out ? -1 : WEXITSTATUS(status),
		WIFSIGNALED(status) ? WTERMSIG(status) : 0);
	write_escaped(to, command);
	fputc('\t', to);
	write_escaped(to, input);
	fputc('\n', to);
	must(fclose(to) ? NULL : line);
	append(log, line, length);
	free(line);
}
