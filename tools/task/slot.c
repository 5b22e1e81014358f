// SPDX-License-Identifier: MIT
#include "slot.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/supervisor.h"

struct slot {
	sluice_worker *worker;
	int socket;
	bool captures;
	struct sluice_attempt *attempt;
	struct run run;
	bool told;     /* by the module, to stop the command */
	bool orphaned; /* the worker has died */
};

static int enter(const void *attempt)
{
	return sluice_attempt_enter(attempt);
}

static bool receive_order(const struct slot *slot, struct slot_order *order)
{
	return TEMP_FAILURE_RETRY(recv(slot->socket, order, sizeof(*order), 0)) == sizeof(*order);
}

static void answer(const struct slot *slot, char byte)
{
	send(slot->socket, &byte, 1, MSG_NOSIGNAL);
}

/* If the spool is full, the pipes close, so that the command does not run on for nothing. */
static void store_output(struct slot *slot, enum run_event stream)
{
	static char buffer[64 * 1024];
	size_t size = supervisor_read(&slot->run, stream, buffer, sizeof(buffer));

	if (sluice_attempt_write(slot->attempt, stream, buffer, size))
		supervisor_close(&slot->run);
}

static void supervise_until(struct slot *slot, enum run_event last)
{
	struct pollfd orders = { .fd = slot->socket, .events = POLLIN };
	struct slot_order order;
	enum run_event event;

	while ((event = supervisor_wait(&slot->run, &orders, !slot->run.ended && !slot->orphaned,
					SLUICE_FOREVER)) != last) {
		if (event != RUN_READY) {
			store_output(slot, event);
			continue;
		}
		if (receive_order(slot, &order))
			slot->told = true;
		else
			slot->orphaned = true;
		supervisor_stop(&slot->run, SIGTERM);
	}
}

/* Returns the command's wait status, or a negative errno. */
static int run_command(struct slot *slot)
{
	struct run_spec spec = {
		.argv = slot->attempt->argv,
		.envp = slot->attempt->envp,
		.fds = { STDIN_FILENO, slot->captures ? RUN_CAPTURE : STDOUT_FILENO,
			 slot->captures ? RUN_CAPTURE : STDERR_FILENO },
		.may_use_terminal = !slot->captures,
		.prepare = enter,
		.arg = slot->attempt,
	};
	int err = supervisor_start(&slot->run, &spec);

	if (err)
		return err;
	sluice_attempt_started(slot->attempt, slot->run.pid);
	/* A kill of the worker's process group must leave this process to end the command. */
	if (!slot->run.shares_terminal)
		setpgid(0, 0);
	supervise_until(slot, RUN_ENDED);
	return slot->run.status;
}

/* Stays only for what the command's children still print, and does not hold the module. */
static _Noreturn void linger(struct slot *slot)
{
	answer(slot, SLOT_LEAVING);
	close(slot->socket);
	sluice_worker_free(slot->worker);
	supervise_until(slot, RUN_CLOSED);
	_exit(EXIT_SUCCESS);
}

static void run_attempt(struct slot *slot)
{
	struct sluice_attempt_outcome outcome = { .size = sizeof(outcome) };

	slot->told = false;
	outcome.status = run_command(slot);
	/* Without a report the task fails, as one whose worker died. */
	if (slot->orphaned || (slot->run.stopping && !slot->told))
		_exit(EXIT_FAILURE);
	outcome.stopped = slot->told;
	outcome.more_output = supervisor_output_is_open(&slot->run);
	outcome.cpu_time = slot->run.cpu_time;
	outcome.peak_memory = slot->run.peak_memory;
	sluice_attempt_end(slot->attempt, &outcome);
	if (outcome.status >= 0 && (outcome.more_output || supervisor_has_descendants(&slot->run)))
		linger(slot);
	sluice_attempt_free(slot->attempt);
}

/*
 * Commands get the submitter's signal mask, which the supervisor notes first. A command that has the
 * worker's streams gets its signals from the worker or the terminal, and this process takes none.
 */
static int set_up_signals(bool captures)
{
	sigset_t stop, blocked;
	int err;

	sigemptyset(&stop);
	if (captures)
		sigaddset(&stop, SIGTERM);
	err = supervisor_init(SUPERVISOR_INHERIT_SIGNALS, &stop);
	sigfillset(&blocked);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	return err;
}

void slot_main(sluice_worker *worker, int socket)
{
	struct slot slot = { .worker = worker,
			     .socket = socket,
			     .captures = !(sluice_worker_flags(worker) & SLUICE_WORKER_STREAMS) };
	int broken = set_up_signals(slot.captures);
	struct slot_order order;

	prctl(PR_SET_NAME, "task-supervisor");
	while (receive_order(&slot, &order)) {
		/* A stop can come when its command has just ended. */
		if (order.request != SLUICE_REQUEST_START)
			continue;
		if (broken)
			slot_fail(worker, order.index, broken);
		else if (!sluice_attempt_begin(worker, order.index, &slot.attempt))
			run_attempt(&slot);
		answer(&slot, SLOT_IDLE);
	}
	_exit(EXIT_SUCCESS);
}

void slot_fail(sluice_worker *worker, size_t index, int error)
{
	struct sluice_attempt_outcome outcome = { .size = sizeof(outcome), .status = error };
	struct sluice_attempt *attempt;

	if (sluice_attempt_begin(worker, index, &attempt))
		return;
	sluice_attempt_end(attempt, &outcome);
	sluice_attempt_free(attempt);
}
