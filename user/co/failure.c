// SPDX-License-Identifier: MIT
/* Failures: where they happened, and a report for those that nobody fetches. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

#include "os/cancel.h"
#include "worker.h"

/* @unfetched and @link are under failure_lock. */
struct co_failure {
	struct sluice_co_failure what;
	bool unfetched;
	LIST_ENTRY(co_failure) link;
};

static pthread_mutex_t failure_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, co_failure) unfetched;
static void (*reporter)(const struct sluice_co_failure *failure);

static void describe(const struct sluice_co *co, struct sluice_co_failure *what)
{
	if (co->extra && co->extra->failure)
		*what = co->extra->failure->what;
	else
		*what = (struct sluice_co_failure){ .error = co->error,
						    .file = "",
						    .function = "" };
}

static void format_failure(const struct sluice_co_failure *what, char *text, size_t size)
{
	FILE *stream = fmemopen(text, size, "w");

	text[0] = '\0';
	if (!stream)
		return;
	if (what->line)
		fprintf(stream, "%s:%d: %s: ", what->file, what->line, what->function);
	if (what->message[0])
		fprintf(stream, "%s: ", what->message);
	fputs(sluice_strerror(what->error), stream);
	fclose(stream);
	text[size - 1] = '\0';
}

void sluice_failure_text(struct sluice_co *co, char *text, size_t size)
{
	struct sluice_co_failure what;

	describe(co, &what);
	format_failure(&what, text, size);
}

static void report(const struct sluice_co_failure *what)
{
	SLUICE_DEFER_CANCEL();
	void (*custom)(const struct sluice_co_failure *failure) = sluice_load(&reporter);
	char text[2 * sizeof(what->message)];

	if (custom) {
		custom(what);
		return;
	}
	format_failure(what, text, sizeof(text));
	/* The message may quote a peer's input, which must not drive the terminal. */
	for (char *c = text; *c; c++)
		if ((unsigned char)*c < ' ' || *c == 0x7f)
			*c = '?';
	dprintf(STDERR_FILENO, "sluice: a coroutine failed, and nobody fetched it: %s\n", text);
}

void sluice_co_set_reporter(void (*custom)(const struct sluice_co_failure *failure))
{
	sluice_store(&reporter, custom);
}

static struct co_failure *record(struct sluice_co *co)
{
	struct co_extra *extra = sluice_co_extra(co);
	struct co_failure *failure;

	if (!extra || extra->failure)
		return extra ? extra->failure : NULL;
	failure = calloc(1, sizeof(*failure));
	if (failure)
		describe(co, &failure->what);
	extra->failure = failure;
	return failure;
}

void *sluice_co_fail_at(int error, const char *file, int line, const char *function,
			const char *format, ...)
{
	struct sluice_co *self = current_co();
	struct co_failure *failure;
	va_list arguments;

	if (!self || self->error)
		return NULL;
	self->error = error && error >= -MAX_ERRNO && error <= MAX_ERRNO ? -abs(error) : -EINVAL;
	failure = record(self);
	if (!failure)
		return NULL;
	failure->what.file = file;
	failure->what.line = line;
	failure->what.function = function;
	va_start(arguments, format);
	vsnprintf(failure->what.message, sizeof(failure->what.message), format, arguments);
	va_end(arguments);
	return NULL;
}

void sluice_failure_settle(struct sluice_co *co)
{
	struct co_failure *failure;

	/* Whoever cancelled it knows. */
	if (co->error == -ECANCELED && sluice_load(&co->cancelled))
		return;
	failure = record(co);
	if (!failure) {
		struct sluice_co_failure what;

		describe(co, &what);
		report(&what);
		return;
	}
	pthread_mutex_lock(&failure_lock);
	failure->unfetched = true;
	LIST_INSERT_HEAD(&unfetched, failure, link);
	pthread_mutex_unlock(&failure_lock);
}

/* Takes @failure, or else any, off the list. Returns it if it was there. */
static struct co_failure *mark_fetched(struct co_failure *failure)
{
	pthread_mutex_lock(&failure_lock);
	failure = failure ?: LIST_FIRST(&unfetched);
	if (failure && failure->unfetched) {
		failure->unfetched = false;
		LIST_REMOVE(failure, link);
	} else {
		failure = NULL;
	}
	pthread_mutex_unlock(&failure_lock);
	return failure;
}

void sluice_failure_fetched(struct sluice_co *co)
{
	if (co->extra && co->extra->failure)
		mark_fetched(co->extra->failure);
}

bool sluice_co_why(sluice_co *co, struct sluice_co_failure *out)
{
	if (!sluice_co_failed(co))
		return false;
	describe(co, out);
	sluice_failure_fetched(co);
	return true;
}

void sluice_failure_free(struct sluice_co *co)
{
	struct co_failure *failure = co->extra->failure;

	if (failure && mark_fetched(failure))
		report(&failure->what);
	free(failure);
}

static void lock_failures(void)
{
	pthread_mutex_lock(&failure_lock);
}

static void unlock_failures(void)
{
	pthread_mutex_unlock(&failure_lock);
}

static void leave_to_parent(void)
{
	unlock_failures();
	while (mark_fetched(NULL))
		;
}

__attribute__((constructor)) static void watch_for_forks(void)
{
	pthread_atfork(lock_failures, unlock_failures, leave_to_parent);
}

__attribute__((destructor)) static void report_the_rest(void)
{
	for (struct co_failure *failure; (failure = mark_fetched(NULL));)
		report(&failure->what);
}
