// SPDX-License-Identifier: MIT
#include "worker.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/command.h"
#include "slot.h"

/* An idle slot is kept this long for the next command. */
#define IDLE_MS 1000
#define IDLE SIZE_MAX

struct child {
	pid_t pid;
	size_t index; /* of its command, or IDLE */
};

/* The two arrays go together. The last descriptor, after the slots' sockets, is the module's. */
struct slots {
	sluice_worker *worker;
	struct child *children;
	struct pollfd *fds;
	size_t count;
	struct rlimit files; /* the submitter's limit, if this process has raised its own */
};

static int open_socket(struct slots *slots, int ends[2])
{
	int type = SOCK_SEQPACKET | SOCK_CLOEXEC;

	if (!socketpair(AF_UNIX, type, 0, ends))
		return 0;
	if (errno != EMFILE || slots->files.rlim_max || getrlimit(RLIMIT_NOFILE, &slots->files))
		return -errno;
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ slots->files.rlim_max, slots->files.rlim_max });
	return socketpair(AF_UNIX, type, 0, ends) ? -errno : 0;
}

static _Noreturn void become_slot(const struct slots *slots, const int ends[2])
{
	close(ends[0]);
	for (size_t i = 0; i < slots->count; i++)
		close(slots->fds[i].fd);
	if (slots->files.rlim_max)
		setrlimit(RLIMIT_NOFILE, &slots->files);
	slot_main(slots->worker, ends[1]);
}

static int add_slot(struct slots *slots)
{
	size_t count = slots->count;
	int ends[2], err = open_socket(slots, ends);
	pid_t pid;

	if (err)
		return err;
	pid = fork();
	if (!pid)
		become_slot(slots, ends);
	err = pid < 0 ? -errno : 0;
	close(ends[1]);
	if (err) {
		close(ends[0]);
		return err;
	}
	slots->children = must(reallocarray(slots->children, count + 1, sizeof(struct child)));
	slots->fds = must(reallocarray(slots->fds, count + 2, sizeof(struct pollfd)));
	slots->fds[count + 1] = slots->fds[count];
	slots->fds[count] = (struct pollfd){ .fd = ends[0], .events = POLLIN };
	slots->children[count] = (struct child){ pid, IDLE };
	slots->count++;
	return 0;
}

/* Moves the last slot into its place. Closing the socket makes an idle one exit. */
static void remove_slot(struct slots *slots, size_t at, bool exits)
{
	close(slots->fds[at].fd);
	if (exits)
		TEMP_FAILURE_RETRY(waitpid(slots->children[at].pid, NULL, 0));
	slots->count--;
	slots->children[at] = slots->children[slots->count];
	slots->fds[at] = slots->fds[slots->count];
	slots->fds[slots->count] = slots->fds[slots->count + 1];
}

/* The slot that has the command at @index, or slots->count. */
static size_t find_slot(const struct slots *slots, size_t index)
{
	size_t at = 0;

	while (at < slots->count && slots->children[at].index != index)
		at++;
	return at;
}

static void send_order(const struct slots *slots, size_t at, int request, size_t index)
{
	struct slot_order order = { index, request };

	TEMP_FAILURE_RETRY(send(slots->fds[at].fd, &order, sizeof(order), MSG_NOSIGNAL));
}

/* If no process can be made while others run, the command is offered again later. */
static void start_command(struct slots *slots, size_t index)
{
	size_t at = find_slot(slots, IDLE);
	int err = at < slots->count ? 0 : add_slot(slots);

	if (!err) {
		slots->children[at].index = index;
		send_order(slots, at, SLUICE_REQUEST_START, index);
	} else if (!slots->count) {
		slot_fail(slots->worker, index, err);
	}
}

/* Two slots have it if a retry has begun before the first has answered. */
static void stop_command(const struct slots *slots, size_t index)
{
	for (size_t at = 0; at < slots->count; at++)
		if (slots->children[at].index == index)
			send_order(slots, at, SLUICE_REQUEST_STOP, index);
}

/* A slot that is killed takes its command with it, and the rest of its group is killed here. */
static void on_slot_death(struct slots *slots, size_t at)
{
	size_t index = slots->children[at].index;
	pid_t group = index == IDLE ? 0 : sluice_worker_abandon(slots->worker, index);

	if (group > 0)
		kill(-group, SIGKILL);
	remove_slot(slots, at, true);
}

static void read_answers(struct slots *slots)
{
	for (size_t at = slots->count; at--;) {
		char answer;

		if (!slots->fds[at].revents)
			continue;
		/* A slot that exits with an order unread resets the socket, ahead of its answer. */
		if (recv(slots->fds[at].fd, &answer, 1, MSG_DONTWAIT) != 1 &&
		    recv(slots->fds[at].fd, &answer, 1, MSG_DONTWAIT) != 1) {
			on_slot_death(slots, at);
		} else if (answer == SLOT_IDLE) {
			slots->children[at].index = IDLE;
		} else {
			remove_slot(slots, at, false);
			while (waitpid(-1, NULL, WNOHANG) > 0)
				;
		}
	}
}

static void remove_idle_slots(struct slots *slots)
{
	for (size_t at = slots->count; at--;)
		if (slots->children[at].index == IDLE)
			remove_slot(slots, at, true);
}

/* Returns -EAGAIN, or why there will be no more. */
static int take_requests(struct slots *slots)
{
	size_t index;
	int request;

	while ((request = sluice_worker_next(slots->worker, &index)) >= 0)
		if (request == SLUICE_REQUEST_START)
			start_command(slots, index);
		else
			stop_command(slots, index);
	return request;
}

static int serve(sluice_worker *worker, int module)
{
	struct slots slots = { .worker = worker, .fds = must(malloc(sizeof(struct pollfd))) };
	int err;

	slots.fds[0] = (struct pollfd){ .fd = module, .events = POLLIN };
	while ((err = take_requests(&slots)) == -EAGAIN) {
		bool has_idle = find_slot(&slots, IDLE) < slots.count;
		int ready = poll(slots.fds, slots.count + 1, has_idle ? IDLE_MS : -1);

		if (ready > 0)
			read_answers(&slots);
		else if (!ready)
			remove_idle_slots(&slots);
	}
	/* A slot that has yet to answer may be one that stays for late output. */
	while (slots.count && err == -ESHUTDOWN) {
		remove_idle_slots(&slots);
		if (slots.count && poll(slots.fds, slots.count, -1) > 0)
			read_answers(&slots);
	}
	free(slots.children);
	free(slots.fds);
	return err == -ESHUTDOWN ? 0 : err;
}

int worker_serve(sluice_worker *worker)
{
	int module = sluice_worker_attach(worker);

	return module < 0 ? module : serve(worker, module);
}

/* Lets go of the submitter's streams, which a shell's $(...) waits for. */
static void silence(void)
{
	int null = open("/dev/null", O_RDWR);

	if (null < 0)
		die_errno(EXIT_FAILURE, errno, "cannot open /dev/null");
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(null, fd);
	close(null);
}

static _Noreturn void become_worker(sluice_worker *worker, sluice_queue *queue, int ready)
{
	int module;

	setsid();
	prctl(PR_SET_NAME, "sluice-worker");
	sluice_queue_free(queue);
	module = sluice_worker_attach(worker);
	if (module < 0)
		die_errno(EXIT_FAILURE, module, "cannot become the worker");
	if (!(sluice_worker_flags(worker) & SLUICE_WORKER_STREAMS))
		silence();
	/* The submitter may have been killed, so the SIGPIPE of a pipe will not do. */
	send(ready, "", 1, MSG_NOSIGNAL);
	close(ready);
	_exit(serve(worker, module) ? EXIT_FAILURE : EXIT_SUCCESS);
}

/* The submitter stays until the worker has left its session, whose end would kill it. */
void worker_detach(sluice_worker *worker, sluice_queue *queue)
{
	int ready[2];
	char byte;
	pid_t pid;

	/* Each slot is a copy of this process, and its size is the least that a command's peak shows. */
	malloc_trim(0);
	pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ready) ?: fork();
	if (pid < 0)
		die_errno(EXIT_FAILURE, errno, "cannot start a worker");
	close(ready[pid ? 1 : 0]);
	if (!pid)
		become_worker(worker, queue, ready[1]);
	sluice_worker_free(worker);
	if (TEMP_FAILURE_RETRY(read(ready[0], &byte, 1)) != 1)
		die(EXIT_FAILURE, "the worker failed to start");
	close(ready[0]);
}
