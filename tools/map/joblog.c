// SPDX-License-Identifier: MIT
#include "joblog.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "printer.h"

/* Earlier logs are kept as FILE.1, the latest, to FILE.9. */
#define NR_KEPT 9

enum key_kind {
	INPUT_KEY,
	JOB_KEY,
	NUMBER_KEY
};

static hash_t key_of(struct values values, enum key_kind kind)
{
	return hash_bytes(values.bytes, values.size, kind);
}

static hash_t number_key(uint64_t number)
{
	return hash_bytes((const char *)&number, sizeof(number), NUMBER_KEY);
}

/* The log does not say in which slot a job ran, so {%} matches any number. */
static bool is_todays_command(const struct record *record)
{
	struct job_values job = { record->inputs, record->number, 0 };
	char *shown = template_show(&map_options.command, &job);
	const char *today = shown, *then = record->command;
	bool same;

	for (; *today; today++) {
		size_t length = *today == *then;

		if (!length && *today == UNKNOWN_SLOT)
			length = strspn(then, "0123456789");
		if (!length)
			break;
		then += length;
	}
	same = !*today && !*then;
	free(shown);
	return same;
}

static void note_success(struct joblog *log, const struct record *record)
{
	bool changed = !is_todays_command(record);
	struct values rest = record->inputs, input;
	size_t count = 0;

	if (changed) {
		free(log->old_command);
		log->old_command = must(strdup(record->command));
	}
	for (; values_next_input(&rest, &input); count++)
		multiset_add(&log->successes, key_of(input, INPUT_KEY), changed);
	log->most_inputs = MAX(log->most_inputs, count);
	log->last_number = MAX(log->last_number, record->number);
	if (map_options.max_inputs > 1) {
		multiset_add(&log->successes, key_of(record->inputs, JOB_KEY), false);
		multiset_add(&log->successes, number_key(record->number), false);
	}
}

bool joblog_claim(struct joblog *log, struct values input)
{
	bool changed;

	if (!log->most_inputs ||
	    !multiset_take(&log->successes, key_of(input, INPUT_KEY), &changed))
		return false;
	log->nr_changed += changed;
	return true;
}

bool joblog_claim_job(struct joblog *log, struct values inputs)
{
	if (!multiset_take(&log->successes, key_of(inputs, JOB_KEY), &(bool){ false }))
		return false;
	for (struct values input; values_next_input(&inputs, &input);)
		joblog_claim(log, input);
	return true;
}

bool joblog_has_number(struct joblog *log, uint64_t number)
{
	return multiset_has(&log->successes, number_key(number));
}

/* Ends the program unless the file is a job log. A kill may have cut even the header short. */
static void check_header(FILE *file, const char *path, bool resume)
{
	char line[2 * sizeof(RECORD_HEADER)] = "";
	const char *start = line;
	size_t length;

	if (!fgets(line, sizeof(line), file))
		return;
	start += strncmp(line, "\xef\xbb\xbf", 3) ? 0 : 3;
	length = strcspn(start, "\r\n");
	if (!strncmp(start, RECORD_HEADER, length) &&
	    (length == strlen(RECORD_HEADER) || (length && !start[length])))
		return;
	if (strncmp(start, GNU_COLUMNS, strlen(GNU_COLUMNS)) != 0)
		die(EXIT_USAGE, "%s exists and is not a job log, so it is left alone", path);
	if (resume)
		die(EXIT_USAGE, "cannot resume from %s: GNU parallel or a later sluice wrote it",
		    path);
}

/* Returns how much of the log to keep: a last line with no end was cut off by a kill. */
static off_t read_successes(struct joblog *log, FILE *file)
{
	struct buffer inputs = {};
	struct record record;
	size_t room = 0, count = 0;
	char *line = NULL;
	off_t whole = 0;

	while (getline(&line, &room, file) > 0)
		count++;
	multiset_reserve(&log->successes, count);
	rewind(file);
	for (ssize_t length; (length = getline(&line, &room, file)) > 0; whole += length) {
		if (line[length - 1] != '\n')
			break;
		if (record_parse(line, &inputs, &record))
			note_success(log, &record);
	}
	if (ferror(file))
		die_errno(EXIT_FAILURE, errno, "cannot read %s", log->path);
	buffer_free(&inputs);
	free(line);
	return whole;
}

/* Returns how many bytes are worth keeping: for --resume, or else as an earlier log. */
static off_t read_log(struct joblog *log)
{
	FILE *file = must(fdopen(dup(log->fd), "r"));
	off_t size;

	check_header(file, log->path, map_options.resume);
	size = map_options.resume ? read_successes(log, file) : fgetc(file) != EOF;
	fclose(file);
	return size;
}

/* Renames @from to PATH.@number, after moving on a log that has that name. */
static void keep_as(const char *from, const char *path, int number)
{
	char *to = must_format("%s.%d", path, number);
	FILE *there = fopen(to, "re");

	if (there) {
		check_header(there, to, false);
		fclose(there);
		if (number < NR_KEPT)
			keep_as(to, path, number + 1);
	}
	if (rename(from, to))
		die_errno(EXIT_FAILURE, errno, "cannot keep the earlier job log as %s", to);
	free(to);
}

static void open_log(struct joblog *log, int flags)
{
	struct stat status;

	log->fd = open(log->path, flags | O_CLOEXEC, 0666);
	if (log->fd < 0 || fstat(log->fd, &status))
		die_errno(EXIT_USAGE, errno, "cannot open %s", log->path);
	log->is_file = S_ISREG(status.st_mode);
	if (log->is_file && flags != O_RDONLY && flock(log->fd, LOCK_EX | LOCK_NB) &&
	    errno == EWOULDBLOCK)
		die(EXIT_USAGE, "another sluice map is using %s", log->path);
}

/* If the name is a symbolic link, it is the file that moves. */
static void start_anew(struct joblog *log)
{
	char *path = realpath(log->path, NULL);
	int old = log->fd;

	if (!path)
		die_errno(EXIT_FAILURE, errno, "cannot find %s", log->path);
	keep_as(path, path, 1);
	open_log(log, O_RDWR | O_CREAT | O_APPEND);
	close(old);
	free(path);
}

static void check_write(const struct joblog *log, int error)
{
	if (error)
		die_errno(EXIT_FAILURE, error, "cannot write %s", log->path);
}

void joblog_open(struct joblog *log)
{
	off_t keep = 0;

	*log = (struct joblog){ .path = map_options.joblog, .fd = -1 };
	if (!log->path)
		return;
	if (map_options.dry_run) {
		if (map_options.resume && !access(log->path, F_OK)) {
			open_log(log, O_RDONLY);
			read_log(log);
		}
		return;
	}
	open_log(log, O_RDWR | O_CREAT | O_APPEND);
	if (log->is_file)
		keep = read_log(log);
	if (keep && !map_options.resume) {
		start_anew(log);
		keep = 0;
	}
	if (log->is_file && ftruncate(log->fd, keep))
		check_write(log, errno);
	if (!keep)
		check_write(log, write_all(log->fd, RECORD_HEADER "\n", strlen(RECORD_HEADER) + 1));
}

int joblog_try_add(struct joblog *log, const struct record *record)
{
	struct buffer line = {};
	int error;

	record_format(&line, record);
	error = write_all(log->fd, line.bytes, line.size);
	buffer_free(&line);
	return error;
}

void joblog_add(struct joblog *log, const struct record *record)
{
	check_write(log, joblog_try_add(log, record));
}
