// SPDX-License-Identifier: MIT
/* A worker's side of jobs.h. */
#include "jobs.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "os/region.h"
#include "os/thread.h"

/* It lasts as long as its process, and so never gives up its channels or its memory. */
struct job_worker {
	PyObject ob_base;
	struct channel *jobs, *outcomes;
	struct job_memory *memory;
	int index;
	uint64_t ticket; /* of the job that it has started, or 0 */
};

ssize_t send_job_message(struct channel *channel, struct job_header header, PyObject *value)
{
	struct encoded message;
	ssize_t result = RAISED;

	if (!channel_enter(channel))
		return RAISED;
	if (!encode(value, &header, sizeof(header), &message)) {
		result = channel_send(channel, &message, SLUICE_FOREVER) ?: (ssize_t)message.size;
		if (result < 0)
			channel_error(channel, result, NULL);
	}
	channel_leave(channel);
	return result < 0 ? RAISED : result;
}

/* PR_SET_PDEATHSIG would follow one thread of the parent, or the fork server. */
static void *die_with_parent(void *fd)
{
	struct flock lock = { .l_type = F_RDLCK };

	if (!TEMP_FAILURE_RETRY(fcntl((intptr_t)fd, F_OFD_SETLKW, &lock)))
		kill(getpid(), SIGKILL);
	return NULL;
}

static int worker_init(struct job_worker *self, PyObject *args, PyObject *keywords)
{
	struct channel *jobs, *outcomes;
	ssize_t size;
	int fd, error;

	if (!PyArg_ParseTuple(args, "O!O!ii", channel_type, &jobs, channel_type, &outcomes, &fd,
			      &self->index) ||
	    !channel_enter(jobs))
		return -1;
	self->jobs = (struct channel *)Py_NewRef((PyObject *)jobs);
	self->outcomes = (struct channel *)Py_NewRef((PyObject *)outcomes);
	fcntl(fd, F_SETFD, FD_CLOEXEC);
	size = sluice_region_size(fd);
	self->memory = size < 0 ? NULL : sluice_region_map(fd, size);
	error = size < 0      ? size :
		!self->memory ? -errno :
				sluice_thread_start("sluice-parent", die_with_parent,
						    (void *)(intptr_t)fd, NULL);
	if (error)
		raise_error(error, NULL);
	return error ? -1 : 0;
}

/* If the worker dies before this, the channel gives the job to another. */
static bool start(struct job_worker *self, uint64_t ticket)
{
	struct worker_status *status = &self->memory->workers[self->index];

	sluice_store(&status->started_at, sluice_now());
	sluice_store(&status->ticket, ticket);
	if (!sluice_cas(&self->memory->words[ticket % JOB_SLOTS], job_word(ticket, NOT_STARTED),
			job_word(ticket, self->index))) {
		sluice_store(&status->ticket, 0);
		return false;
	}
	self->ticket = ticket;
	return true;
}

static PyObject *worker_next(struct job_worker *self, PyObject *unused)
{
	PyObject *task = NULL;

	while (!self->ticket) {
		const struct job_header *header;
		struct sluice_message held;
		int error = channel_acquire(self->jobs, &held, SLUICE_FOREVER);

		if (error)
			return error == -EPIPE ? Py_NewRef(Py_None) : raise_error(error, NULL);
		header = held.data;
		if (start(self, header->ticket))
			task = decode((const char *)(header + 1), held.size - sizeof(*header));
		sluice_chan_release(self->jobs->chan, &held);
	}
	return task;
}

static PyObject *finish(struct job_worker *self, enum outcome outcome, PyObject *value)
{
	if (send_job_message(self->outcomes, (struct job_header){ self->ticket, outcome }, value) <
	    0)
		return NULL;
	if (!sluice_cas(&self->memory->workers[self->index].ticket, self->ticket, 0))
		kill(getpid(), SIGKILL);
	self->ticket = 0;
	return Py_NewRef(Py_None);
}

static PyObject *worker_return(struct job_worker *self, PyObject *value)
{
	return finish(self, RETURNED, value);
}

static PyObject *worker_fail(struct job_worker *self, PyObject *failure)
{
	return finish(self, RAISED_IN_JOB, failure);
}

static PyObject *worker_set_initialized(struct job_worker *self, PyObject *unused)
{
	self->memory->workers[self->index].initialized = true;
	return Py_NewRef(Py_None);
}

int add_job_worker(PyObject *module)
{
	static PyMethodDef methods[] = {
		METHOD("set_initialized", worker_set_initialized, METH_NOARGS, NULL),
		METHOD("next", worker_next, METH_NOARGS,
		       "Start a job and return its task; None at the end."),
		METHOD("send_value", worker_return, METH_O, NULL),
		METHOD("send_failure", worker_fail, METH_O, NULL),
		{},
	};
	static PyMemberDef members[] = {
		{ "ticket", T_ULONGLONG, offsetof(struct job_worker, ticket), READONLY, NULL },
		{},
	};
	static PyType_Slot slots[] = {
		{ Py_tp_init, worker_init },
		{ Py_tp_methods, methods },
		{ Py_tp_members, members },
		{},
	};
	static PyType_Spec spec = { "sluice._sluice.JobWorker", sizeof(struct job_worker), 0,
				    Py_TPFLAGS_DEFAULT, slots };

	return add_type(module, &spec) ? 0 : -1;
}
