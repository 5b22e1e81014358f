// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/output.h"
#include "common/text.h"
#include "flight.h"
#include "reader.h"
#include "session.h"
#include "summary.h"
#include "writer.h"

#define FILE_BUFFER_SIZE (256 * 1024)
#define RECORDER_NICENESS (-10)
#define DEFAULT_FILES 10
#define DEFAULT_SPAN 10000000000
#define AFTER_STALL 100000000 /* is recorded too */

enum {
	OPTION_LAST = 0x100,
	OPTION_WHEN_STALL,
	OPTION_MAX_FILES
};

struct record {
	struct session session;
	const char *path;
	/* The flight recorder's. */
	int64_t last, when_stall, max_files;
	unsigned int last_number, stall_files;
};

static char file_buffer[FILE_BUFFER_SIZE];

static bool is_recording(const char *path, FILE *file)
{
	const char *problem;
	struct reader *reader = reader_new(file, &problem);

	if (reader)
		reader_free(reader);
	return !problem;
}

static void check_path(const char *path)
{
	static const struct output_kind recording = { .name = "a recording",
						      .matches = is_recording };
	char *refusal = output_check(path, &recording);

	if (refusal)
		die(EXIT_USAGE, "%s", refusal);
}

static int64_t positive_time(const char *name, const char *text)
{
	int64_t time = option_time(name, text);

	if (time <= 0)
		die(EXIT_USAGE, "%s: the time must be more than 0", name);
	return time;
}

static void check_flight_options(struct record *record, struct argp_state *state)
{
	struct capture_options *options = &record->session.options;
	struct stat status;

	if (record->max_files && !record->when_stall)
		argp_error(state, "--max-files limits the files of --when-stall");
	if (!record->last && !record->when_stall)
		return;
	if (!stat(record->path, &status) && !S_ISREG(status.st_mode))
		argp_error(state, "the flight recorder numbers its files, so -o must name a file");
	if (record->when_stall && record->when_stall < LEAST_MIN_STALL)
		argp_error(state, "--when-stall: the time must be at least 100us");
	record->last = record->last ?: DEFAULT_SPAN;
	record->max_files = record->max_files ?: DEFAULT_FILES;
	options->min_stall = MIN(options->min_stall, record->when_stall ?: INT64_MAX);
	record->session.hears_requests = true;
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct record *record = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = state->child_inputs[1] = &record->session;
		return 0;
	case 'o':
		check_path(arg);
		record->path = arg;
		return 0;
	case OPTION_LAST:
		record->last = positive_time("--last", arg);
		return 0;
	case OPTION_WHEN_STALL:
		record->when_stall = positive_time("--when-stall", arg);
		return 0;
	case OPTION_MAX_FILES:
		record->max_files = option_integer("--max-files", arg, 1, INT32_MAX);
		return 0;
	case ARGP_KEY_END:
		if (!record->path)
			argp_error(state, "say where to write, with -o FILE.pftrace");
		check_flight_options(record, state);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp record_argp = {
	.options =
		(const struct argp_option[]){
			{ "output", 'o', "FILE", 0, "The recording, by custom FILE.pftrace", 0 },
			{ "last", OPTION_LAST, "T", 0,
			  "Keep only the last T, in memory. Write it to FILE at the end, and to a "
			  "numbered file at each SIGUSR1",
			  0 },
			{ "when-stall", OPTION_WHEN_STALL, "T", 0,
			  "Also write the last 10s, or --last, after each stall of T that stands out",
			  0 },
			{ "max-files", OPTION_MAX_FILES, "N", 0,
			  "Write at most N files for stalls (10)", 0 },
			{},
		},
	.parser = parse_option,
	.args_doc = "-o FILE " SESSION_ARGUMENTS,
	.doc = "Record the context switches and tasks of a command, a process or the whole system, "
	       "for `sluice trace report` and for Perfetto.\v"
	       "Examples:\n"
	       "  sudo sluice trace record -o build.pftrace -- make -j8\n"
	       "  sudo sluice trace record -o web.pftrace -p 1234 --when-stall 50ms",
	.children =
		(const struct argp_child[]){
			{ .argp = &session_argp },
			{ .argp = &session_buffer_argp },
			{},
		},
};

/* An earlier recording there is left as it is until the trace has begun. */
static FILE *open_output(const char *path)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);

	if (fd < 0)
		die_errno(EXIT_USAGE, errno, "cannot write %s", path);
	return must(fdopen(fd, "w"));
}

static void tell_of_file(const struct record *record, const char *path, off_t size,
			 const struct totals *totals)
{
	complain("wrote %" PRIu64 " events to %s (%s)", totals->produced - totals->lost, path,
		 size < 0 ? "a pipe" : format_size(size).text);
	complain_of_losses(totals, capture_info(record->session.capture));
}

/* Closes @file. Returns @error, or else that of closing it. */
static int finish_file(const struct record *record, FILE *file, const char *path,
		       const struct totals *totals, int error)
{
	off_t size = ftello(file);

	if (fclose(file))
		error = error ?: errno;
	if (!error)
		tell_of_file(record, path, size, totals);
	return error;
}

/* A pipe or a device has no length to cut. */
static int begin_file(FILE *file)
{
	setvbuf(file, file_buffer, _IOFBF, sizeof(file_buffer));
	return ftruncate(fileno(file), 0) && errno != EINVAL ? errno : 0;
}

/* After an error the command still runs to its end: its work matters more than its trace. */
static int record_all(struct record *record, FILE *file)
{
	struct session *session = &record->session;
	int error = begin_file(file);
	struct writer *writer = writer_new(file, capture_info(session->capture));
	const struct round *round;
	struct totals totals = {};

	session->longest_round = LONG_ROUND_TIME;
	while ((round = session_next(session))) {
		error = error ?: writer_add(writer, round, session->ended);
		totals = round->totals;
	}
	writer_free(writer);
	return finish_file(record, file, record->path, &totals, error);
}

static int write_flight(const struct record *record, struct flight *flight, FILE *file,
			const char *path)
{
	struct totals totals = {};
	int error = begin_file(file) ?: flight_write(flight, file, &totals);
	bool cut_short;
	uint64_t length = flight_length(flight, &cut_short);

	if (cut_short)
		complain("only the last %s fitted in the flight recorder's %s",
			 format_time(length / 1e9).text, format_size(FLIGHT_MAX_BYTES).text);
	return finish_file(record, file, path, &totals, error);
}

/* For x.pftrace, the first of x.1.pftrace, x.2.pftrace and so on that does not exist. */
static void write_numbered(struct record *record, struct flight *flight)
{
	const char *name = strrchr(record->path, '/') ?: record->path;
	const char *suffix = strrchr(name, '.') ?: strchr(name, 0);
	g_autofree char *path = NULL;
	FILE *file;
	int error;

	do {
		g_free(path);
		path = g_strdup_printf("%.*s.%u%s", (int)(suffix - record->path), record->path,
				       ++record->last_number, suffix);
		file = fopen(path, "wxe");
	} while (!file && errno == EEXIST);
	error = file ? write_flight(record, flight, file, path) : errno;
	if (error)
		complain("cannot write %s: %s", path, strerror(abs(error)));
}

static bool wants_file_for(struct record *record, const struct round *round)
{
	if (!record->when_stall || record->stall_files == record->max_files ||
	    !round_has_stall(round, record->when_stall))
		return false;
	if (++record->stall_files == record->max_files)
		complain("that is the last stall to get a file; --max-files allows more");
	return true;
}

static int record_latest(struct record *record, FILE *file)
{
	struct session *session = &record->session;
	struct flight *flight = flight_new(capture_info(session->capture), record->last);
	uint64_t due = 0; /* when the next numbered file is to end */
	const struct round *round;
	bool blocked_reported = false;
	int error;

	complain("keeping the last %s; `kill -USR1 %d` writes it",
		 format_time(record->last / 1e9).text, getpid());
	while ((round = session_next(session))) {
		flight_add(flight, round);
		if (!due && wants_file_for(record, round))
			due = round->end + MIN(AFTER_STALL, record->last / 4);
		if (session->requested && !blocked_reported)
			due = round->end;
		if (due && due <= round->end && !blocked_reported && !session->ended) {
			capture_report_blocked(session->capture);
			blocked_reported = true;
			session->requested = false;
			due = sluice_now();
		} else if (due && (due <= round->end || session->ended)) {
			write_numbered(record, flight);
			blocked_reported = false;
			due = 0;
		}
		session->longest_round = due ? 0 : MIN(LONG_ROUND_TIME, record->last / 8);
	}
	error = write_flight(record, flight, file, record->path);
	flight_free(flight);
	return error;
}

static int run(int argc, char **argv)
{
	struct record record = {};
	struct session *session = &record.session;
	int error, status;
	FILE *file;

	argp_parse(&record_argp, argc, argv, ARGP_IN_ORDER, NULL, &record);
	session_open(session);
	file = open_output(record.path);
	session_start(session);
	/* So as to keep up on a crowded machine. The command has not inherited this. */
	setpriority(PRIO_PROCESS, 0, RECORDER_NICENESS);
	error = record.last ? record_latest(&record, file) : record_all(&record, file);
	status = session_close(session);
	if (error)
		die_errno(session->options.failure_status, error, "%s is incomplete", record.path);
	return status;
}

const struct command record_command = { "record", "write a trace to a file", run };
