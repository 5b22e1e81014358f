// SPDX-License-Identifier: MIT
/*
 * A pre-forked service: workers count the lines of the files named as arguments.
 *
 * Requests and replies each have a channel. A killed worker takes at most its own request with it,
 * so the master starts another and asks again for what has no answer. The master is bound to the
 * channels, so if it is killed instead, the workers end.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <sluice.h>

#define WORKERS 4
#define CHECK_EVERY 100000000 /* ns */

struct reply {
	int file;
	int error;
	long lines;
};

static sluice_chan *requests, *replies;
static char **files;

static int must(long result, const char *what)
{
	if (result >= 0)
		return result;
	fprintf(stderr, "service: %s: %s\n", what, sluice_strerror(result));
	exit(1);
}

static struct reply count_lines(int file)
{
	struct reply reply = { .file = file };
	FILE *input = fopen(files[file], "r");

	if (!input) {
		reply.error = errno;
		return reply;
	}
	for (int c = getc(input); c != EOF; c = getc(input))
		reply.lines += c == '\n';
	reply.error = ferror(input) ? errno : 0;
	fclose(input);
	return reply;
}

static void start_worker(void)
{
	ssize_t size;
	pid_t pid;
	int file;

	fflush(stdout);
	pid = fork();
	if (must(pid < 0 ? -errno : pid, "fork"))
		return;
	sluice_chan_for_each(size, requests, &file, sizeof(file)) {
		struct reply reply = count_lines(file);

		if (sluice_chan_put(replies, &reply, sizeof(reply), SLUICE_FOREVER))
			break;
	}
	exit(0);
}

/* Returns whether any had died. */
static bool replace_dead_workers(void)
{
	bool any = false;

	while (waitpid(-1, NULL, WNOHANG) > 0) {
		start_worker();
		any = true;
	}
	return any;
}

static void print(const struct reply *reply)
{
	if (reply->error)
		printf("%s: %s\n", files[reply->file], strerror(reply->error));
	else
		printf("%s: %ld\n", files[reply->file], reply->lines);
}

/* One select both asks and listens, so neither channel can fill up and stall the other. */
static void serve(int count, sluice_timer *timer)
{
	enum {
		ASK,
		HEAR,
		CHECK,
		CASES
	};
	bool *answered = calloc(count + 1, sizeof(*answered));
	struct reply reply;
	int next = 0;

	must(answered ? 0 : -ENOMEM, "calloc");
	for (int left = count; left;) {
		struct sluice_case cases[CASES] = {
			[HEAR] = sluice_case_take(replies, &reply, sizeof(reply)),
			[CHECK] = sluice_case_timer(timer),
		};
		int chosen;

		while (answered[next])
			next++;
		if (next < count)
			cases[ASK] = sluice_case_put(requests, &next, sizeof(next));
		chosen = must(sluice_select(cases, CASES, SLUICE_FOREVER), "select");
		must(cases[chosen].result, "select");

		if (chosen == ASK) {
			next++;
		} else if (chosen == CHECK && replace_dead_workers()) {
			next = 0;
		} else if (chosen == HEAR && !answered[reply.file]) {
			answered[reply.file] = true;
			left--;
			print(&reply);
		}
	}
	free(answered);
}

int main(int argc, char **argv)
{
	sluice_timer *timer;

	files = argv + 1;
	must(sluice_chan_create(NULL, 64, sizeof(int), 0, &requests), "create");
	must(sluice_chan_create(NULL, 64, sizeof(struct reply), 0, &replies), "create");
	must(sluice_chan_bind(requests), "bind");
	must(sluice_chan_bind(replies), "bind");
	must(sluice_timer_create(CHECK_EVERY, CHECK_EVERY, 0, &timer), "timer");
	for (int i = 0; i < WORKERS; i++)
		start_worker();

	serve(argc - 1, timer);

	sluice_chan_close(requests, NULL);
	sluice_chan_close(replies, NULL);
	while (wait(NULL) > 0)
		;
	sluice_timer_free(timer);
	sluice_chan_free(replies);
	sluice_chan_free(requests);
	return 0;
}
