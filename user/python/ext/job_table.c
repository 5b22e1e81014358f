// SPDX-License-Identifier: MIT
/*
 * The parent's side of jobs.h: the jobs that have been sent and have no outcome yet.
 *
 * Each belongs to an owner, which is a future or has a dict of outcomes by index. A value for an
 * owner that nobody watches is stored here, with no Python code in between, so neither a thread nor
 * Ctrl-C can come between taking it and storing it. All else is deferred to the collector thread.
 */
#include "jobs.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/compat.h"
#include "os/epoch.h"
#include "os/region.h"

/* Past these, jobs wait in the parent and are not pickled yet. The other slots are for retries. */
#define MAX_JOBS (JOB_SLOTS / 2)
#define MAX_BYTES (64 << 20)
#define MAX_COLLECTED 256 /* in one call, so that signals and other threads get their turn */
#define FUTURE (-1)	  /* as an index */

struct job {
	uint64_t ticket; /* 0: the slot is free */
	PyObject *owner;
	PyObject *task; /* if it may be tried again */
	Py_ssize_t index;
	size_t size;
	int attempt;
	int next_free;
};

/* All under the GIL. */
struct job_table {
	PyObject ob_base;
	struct channel *jobs, *outcomes;
	PyObject *defer; /* takes a tuple for the collector, or None just to wake it */
	struct job_memory *memory;
	size_t memory_size;
	int fd, nr_workers, keep_tasks;
	uint32_t epoch;

	struct job *slots;
	int nr_slots, first_free; /* slots that were ever used; a list of the free ones, plus 1 */
	uint64_t serial;
	Py_ssize_t count;
	size_t bytes;
	uint64_t changes; /* a waiter reads this before it tests its condition */
	bool reading;	  /* one thread at a time reads the outcomes */
	bool parked;	  /* the collector waits for that to end */
	bool closed;
};

static struct {
	PyObject *watched, *dropped, *slot, *outcomes, *result, *state, *finished;
} names;

static int table_init(struct job_table *self, PyObject *args, PyObject *keywords)
{
	struct flock lock = { .l_type = F_WRLCK };
	struct channel *jobs, *outcomes;
	PyObject *defer;
	int error;

	if (!PyArg_ParseTuple(args, "O!O!Oip", channel_type, &jobs, channel_type, &outcomes, &defer,
			      &self->nr_workers, &self->keep_tasks))
		return -1;
	self->jobs = (struct channel *)Py_NewRef((PyObject *)jobs);
	self->outcomes = (struct channel *)Py_NewRef((PyObject *)outcomes);
	self->defer = Py_NewRef(defer);
	self->epoch = sluice_epoch();
	self->memory_size = sizeof(struct job_memory) +
			    self->nr_workers * sizeof(struct worker_status);
	self->fd = sluice_region_create("sluice-jobs", self->memory_size);
	error = self->fd < 0 ? self->fd : 0;
	if (!error) {
		self->memory = sluice_region_map(self->fd, self->memory_size);
		self->slots = malloc(JOB_SLOTS * sizeof(*self->slots));
		if (!self->memory || !self->slots || fcntl(self->fd, F_SETLK, &lock))
			error = -errno;
	}
	if (error)
		raise_error(error, NULL);
	return error ? -1 : 0;
}

static PyObject *table_kill_workers(struct job_table *self, PyObject *unused)
{
	if (self->defer && self->fd >= 0)
		close(self->fd);
	self->fd = -1;
	return Py_NewRef(Py_None);
}

static void table_dealloc(struct job_table *self)
{
	Py_DECREF(table_kill_workers(self, NULL));
	if (self->memory)
		munmap(self->memory, self->memory_size);
	free(self->slots);
	Py_XDECREF((PyObject *)self->jobs);
	Py_XDECREF((PyObject *)self->outcomes);
	Py_XDECREF(self->defer);
	free_object(self);
}

static int is_set(PyObject *owner, PyObject *name)
{
	PyObject *value = PyObject_GetAttr(owner, name);
	int truth = value ? PyObject_IsTrue(value) : -1;

	Py_XDECREF(value);
	return truth;
}

static int set_number(PyObject *owner, PyObject *name, long number)
{
	PyObject *value = PyLong_FromLong(number);
	int error = value ? PyObject_SetAttr(owner, name, value) : -1;

	Py_XDECREF(value);
	return error;
}

/* Every worker must have a job and a next one, however large they are. */
static bool is_fuller_than(const struct job_table *self, unsigned int fraction)
{
	return self->count >= MAX_JOBS / fraction ||
	       (self->bytes >= MAX_BYTES / fraction && self->count > 2 * self->nr_workers);
}

static struct job *add_job(struct job_table *self, PyObject *owner, Py_ssize_t index)
{
	int slot = self->first_free ? self->first_free - 1 : self->nr_slots++;
	struct job *job = &self->slots[slot];
	uint64_t ticket;

	if (self->first_free)
		self->first_free = job->next_free;
	self->serial = self->serial % (TICKET_MASK / JOB_SLOTS) + 1;
	ticket = self->serial * JOB_SLOTS + slot;
	*job = (struct job){ .ticket = ticket, .owner = Py_NewRef(owner), .index = index };
	self->count++;
	sluice_store(&self->memory->words[slot], job_word(ticket, NOT_STARTED));
	return job;
}

/* The caller gets the job's references. */
static struct job remove_job(struct job_table *self, struct job *job)
{
	struct job removed = *job;

	job->ticket = 0;
	job->next_free = self->first_free;
	self->first_free = job - self->slots + 1;
	self->count--;
	self->bytes -= removed.size;
	self->changes++;
	return removed;
}

static void free_job(struct job job)
{
	Py_DECREF(job.owner);
	Py_XDECREF(job.task);
}

static PyObject *send_job(struct job_table *self, struct job *job, PyObject *task)
{
	uint64_t ticket = job->ticket;
	ssize_t size = RAISED;

	if (job->index != FUTURE || !set_number(job->owner, names.slot, job - self->slots))
		size = send_job_message(self->jobs, (struct job_header){ .ticket = ticket }, task);
	/* Other threads may have run meanwhile, and cancelled the job or even collected it. */
	if (job->ticket == ticket && size < 0) {
		free_job(remove_job(self, job));
	} else if (job->ticket == ticket) {
		job->size = size;
		self->bytes += size;
	}
	return size < 0 ? NULL : Py_NewRef(Py_True);
}

/* submit(owner, index, task, attempt=0): False if the table is full or closed, or @owner dropped. */
static PyObject *table_submit(struct job_table *self, PyObject *const *args, Py_ssize_t count)
{
	Py_ssize_t index = count >= 3 ? PyLong_AsSsize_t(args[1]) : PyErr_BadArgument();
	long attempt = count > 3 ? PyLong_AsLong(args[3]) : 0;
	int dropped = PyErr_Occurred() ? -1 : is_set(args[0], names.dropped);
	struct job *job;

	if (dropped < 0)
		return NULL;
	if (dropped || self->closed || self->epoch != sluice_epoch() ||
	    (attempt ? self->count == JOB_SLOTS : is_fuller_than(self, 1)))
		return Py_NewRef(Py_False);
	job = add_job(self, args[0], index);
	job->attempt = attempt;
	job->task = self->keep_tasks ? Py_NewRef(args[2]) : NULL;
	return send_job(self, job, args[2]);
}

static int defer(struct job_table *self, PyObject *item)
{
	PyObject *none = item ? PyObject_CallFunctionObjArgs(self->defer, item, NULL) : NULL;

	Py_XDECREF(item);
	Py_XDECREF(none);
	return none ? 0 : -1;
}

static int store_value(const struct job *job, PyObject *value)
{
	PyObject *outcomes, *index;
	int error;

	if (job->index == FUTURE)
		return PyObject_SetAttr(job->owner, names.result, value) ?:
			       PyObject_SetAttr(job->owner, names.state, names.finished);
	outcomes = PyObject_GetAttr(job->owner, names.outcomes);
	index = PyLong_FromSsize_t(job->index);
	error = outcomes && index ? PyObject_SetItem(outcomes, index, value) : -1;
	Py_XDECREF(outcomes);
	Py_XDECREF(index);
	return error;
}

static int settle(struct job_table *self, struct job job, enum outcome kind, PyObject *value)
{
	int error;

	if (kind == RETURNED && !is_set(job.owner, names.watched))
		error = store_value(&job, value);
	else
		error = defer(self, Py_BuildValue("(OniOOi)", job.owner, job.index, kind, value,
						  job.task ?: Py_None, job.attempt));
	free_job(job);
	return error;
}

static PyObject *take_exception(void)
{
	PyObject *type, *value, *traceback;

	PyErr_Fetch(&type, &value, &traceback);
	PyErr_NormalizeException(&type, &value, &traceback);
	Py_XDECREF(type);
	Py_XDECREF(traceback); /* its frames refer to the message, which is about to be released */
	return value;
}

static int handle_outcome(struct job_table *self, const struct received *message)
{
	struct job_header header;
	struct job *job;
	PyObject *value;
	int error = 0;

	memcpy(&header, message->data, sizeof(header));
	job = &self->slots[header.ticket % JOB_SLOTS];
	/* A worker may die just after it has sent a job's value. Then the first outcome counts. */
	if (!header.ticket || job->ticket != header.ticket)
		return 0;
	value = decode(message->data + sizeof(header), message->size - sizeof(header));
	if (!value && PyErr_ExceptionMatches(PyExc_KeyboardInterrupt) &&
	    !sluice_chan_put(message->chan, message->data, message->size, 0))
		return -1;
	if (!value) {
		value = take_exception();
		header.outcome = UNREADABLE;
	}
	if (job->ticket == header.ticket)
		error = settle(self, remove_job(self, job), header.outcome, value);
	Py_DECREF(value);
	return error;
}

/* It returns to Python after a signal, so that no handler runs while this thread is the reader. */
static int read_outcomes(struct job_table *self, int64_t timeout)
{
	struct received message;
	int error;

	message.chan = self->outcomes->chan;
	error = receive(&message, 0);
	if (error == -EAGAIN && timeout) {
		PyThreadState *thread = PyEval_SaveThread();

		error = receive(&message, timeout);
		PyEval_RestoreThread(thread);
	}
	for (int i = 1; !error; i++) {
		error = handle_outcome(self, &message) ? RAISED : 0;
		received_free(&message);
		if (error || i == MAX_COLLECTED || !self->count)
			break;
		error = receive(&message, 0);
	}
	return error == -EAGAIN || error == -ETIMEDOUT || error == -EINTR ? 0 : error;
}

/* collect(changes, timeout): False if the caller cannot be the reader. */
static PyObject *table_collect(struct job_table *self, PyObject *const *args, Py_ssize_t count)
{
	uint64_t seen = count == 2 ? PyLong_AsUnsignedLongLong(args[0]) :
				     (uint64_t)PyErr_BadArgument();
	int64_t timeout;
	int error;

	if (PyErr_Occurred() || !parse_timeout(args[1], &timeout))
		return NULL;
	if (seen != self->changes)
		return Py_NewRef(Py_True);
	if (self->reading || self->closed || self->epoch != sluice_epoch())
		return Py_NewRef(Py_False);
	if (!channel_enter(self->outcomes))
		return NULL;
	self->reading = true;
	error = read_outcomes(self, timeout);
	self->reading = false;
	channel_leave(self->outcomes);
	if (self->parked) {
		PyObject *type, *value, *traceback;

		self->parked = false;
		PyErr_Fetch(&type, &value, &traceback);
		defer(self, Py_NewRef(Py_None));
		PyErr_Restore(type, value, traceback);
	}
	return error ? raise_error(error, NULL) : Py_NewRef(Py_True);
}

static PyObject *table_park(struct job_table *self, PyObject *unused)
{
	self->parked = self->reading;
	return PyBool_FromLong(self->parked);
}

static PyObject *table_wake(struct job_table *self, PyObject *unused)
{
	self->changes++;
	if (self->reading && self->epoch == sluice_epoch())
		sluice_chan_put(self->outcomes->chan, &(struct job_header){},
				sizeof(struct job_header), 0);
	return Py_NewRef(Py_None);
}

static bool cancel_job(struct job_table *self, struct job *job, PyObject *owner)
{
	if (!job->ticket || job->owner != owner || self->epoch != sluice_epoch() ||
	    !sluice_cas(&self->memory->words[job - self->slots], job_word(job->ticket, NOT_STARTED),
			0))
		return false;
	free_job(remove_job(self, job));
	return true;
}

/* The job that @future was last sent as. NULL if none, or with an exception. */
static struct job *job_of(struct job_table *self, PyObject *future)
{
	PyObject *number = PyObject_GetAttr(future, names.slot);
	long slot = number ? PyLong_AsLong(number) : -1;

	Py_XDECREF(number);
	return slot >= 0 && slot < self->nr_slots ? &self->slots[slot] : NULL;
}

static PyObject *table_cancel(struct job_table *self, PyObject *future)
{
	struct job *job = job_of(self, future);

	if (job)
		return PyBool_FromLong(cancel_job(self, job, future));
	return PyErr_Occurred() || PyObject_SetAttr(future, names.dropped, Py_True) ?
		       NULL :
		       Py_NewRef(Py_True);
}

static PyObject *table_cancel_batch(struct job_table *self, PyObject *owner)
{
	Py_ssize_t first = -1;

	for (int i = 0; i < self->nr_slots; i++) {
		Py_ssize_t index = self->slots[i].index;

		if (cancel_job(self, &self->slots[i], owner) && (first < 0 || index < first))
			first = index;
	}
	return PyLong_FromSsize_t(first);
}

static PyObject *table_is_running(struct job_table *self, PyObject *future)
{
	struct job *job = job_of(self, future);

	if (!job)
		return PyErr_Occurred() ? NULL : Py_NewRef(Py_False);
	return PyBool_FromLong(!job->ticket || job->owner != future ||
			       sluice_load(&self->memory->words[job - self->slots]) !=
				       job_word(job->ticket, NOT_STARTED));
}

static PyObject *table_list(struct job_table *self, PyObject *remove)
{
	PyObject *list = PyList_New(0);

	for (int i = 0; list && i < self->nr_slots; i++) {
		struct job job = self->slots[i];
		PyObject *row;

		if (!job.ticket)
			continue;
		if (remove == Py_True) {
			/* A worker that ignores SIGTERM must not go on to start it. */
			sluice_store(&self->memory->words[i], 0);
			remove_job(self, &self->slots[i]);
		}
		row = Py_BuildValue("(KNn)", job.ticket, Py_NewRef(job.owner), job.index);
		if (!row || PyList_Append(list, row))
			Py_CLEAR(list);
		Py_XDECREF(row);
		if (remove == Py_True)
			free_job(job);
	}
	return list;
}

static PyObject *table_has_room(struct job_table *self, PyObject *unused)
{
	return PyBool_FromLong(!is_fuller_than(self, 2));
}

static PyObject *table_close(struct job_table *self, PyObject *even_if_busy)
{
	self->closed |= !self->count || even_if_busy == Py_True;
	return PyBool_FromLong(self->closed);
}

static struct worker_status *status_of(struct job_table *self, int index)
{
	if (index >= 0 && index < self->nr_workers)
		return &self->memory->workers[index];
	PyErr_SetString(PyExc_IndexError, "no such worker");
	return NULL;
}

/* The ticket of the job that the worker runs, or 0. */
static uint64_t running_job(struct job_table *self, int index)
{
	uint64_t ticket = sluice_load(&self->memory->workers[index].ticket) & ~TIMED_OUT;

	return sluice_load(&self->memory->words[ticket % JOB_SLOTS]) == job_word(ticket, index) ?
		       ticket :
		       0;
}

static PyObject *table_expire(struct job_table *self, PyObject *args)
{
	struct worker_status *status;
	uint64_t ticket;
	double limit, left;
	int index;

	status = PyArg_ParseTuple(args, "id", &index, &limit) ? status_of(self, index) : NULL;
	if (!status)
		return NULL;
	ticket = running_job(self, index);
	left = limit - (sluice_now() - sluice_load(&status->started_at)) / 1e9;
	if (!ticket || (left <= 0 && !sluice_cas(&status->ticket, ticket, ticket | TIMED_OUT)))
		left = limit;
	return PyFloat_FromDouble(left);
}

static PyObject *table_on_exit(struct job_table *self, PyObject *args)
{
	struct worker_status *status;
	int index, pid, code;
	bool initialized;
	uint64_t ticket;

	status = PyArg_ParseTuple(args, "iii", &index, &pid, &code) ? status_of(self, index) : NULL;
	if (!status)
		return NULL;
	ticket = running_job(self, index);
	if (ticket) {
		PyObject *how = Py_BuildValue("(iii)", pid, code, !!(status->ticket & TIMED_OUT));
		ssize_t size = how ? send_job_message(self->outcomes,
						      (struct job_header){ ticket, DIED }, how) :
				     RAISED;

		Py_XDECREF(how);
		if (size < 0)
			return NULL;
	}
	initialized = status->initialized;
	*status = (struct worker_status){};
	return PyBool_FromLong(initialized);
}

/* A Python that was built for old kernels has no os.pidfd_open(). */
static PyObject *open_pidfd(PyObject *module, PyObject *args)
{
	int pid, fd;

	if (!PyArg_ParseTuple(args, "i", &pid))
		return NULL;
	fd = syscall(SYS_pidfd_open, pid, 0);
	return fd < 0 ? raise_error(-errno, NULL) : PyLong_FromLong(fd);
}

static int intern_names(void)
{
	const struct {
		PyObject **name;
		const char *text;
	} all[] = {
		{ &names.watched, "_watched" },	 { &names.dropped, "_dropped" },
		{ &names.slot, "_slot" },	 { &names.outcomes, "_outcomes" },
		{ &names.result, "_result" },	 { &names.state, "_state" },
		{ &names.finished, "FINISHED" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
		*all[i].name = PyUnicode_InternFromString(all[i].text);
		if (!*all[i].name)
			return -1;
	}
	return 0;
}

int add_job_table(PyObject *module)
{
	static PyMethodDef functions[] = {
		METHOD("open_pidfd", open_pidfd, METH_VARARGS, NULL),
		{},
	};
	static PyMethodDef methods[] = {
		METHOD("submit", table_submit, METH_FASTCALL, NULL),
		METHOD("collect", table_collect, METH_FASTCALL, NULL),
		METHOD("park", table_park, METH_NOARGS,
		       "If there is a reader, defer None when it stops."),
		METHOD("wake", table_wake, METH_NOARGS, "Make collect() return."),
		METHOD("cancel", table_cancel, METH_O,
		       "Cancel a future, unless its job has started."),
		METHOD("cancel_batch", table_cancel_batch, METH_O,
		       "Return the lowest index cancelled, or -1."),
		METHOD("is_running", table_is_running, METH_O, NULL),
		METHOD("list", table_list, METH_O,
		       "Each job's ticket, owner and index. Removes them if told to."),
		METHOD("has_room", table_has_room, METH_NOARGS, "Whether it is at most half full."),
		METHOD("close", table_close, METH_O,
		       "Refuse further jobs, if it is empty or if told to."),
		METHOD("expire", table_expire, METH_VARARGS,
		       "The time that a worker's job has left. With none, the caller must kill it."),
		METHOD("on_exit", table_on_exit, METH_VARARGS,
		       "Fail a dead worker's job. Return whether it had been initialized."),
		METHOD("kill_workers", table_kill_workers, METH_NOARGS, NULL),
		{},
	};
	static PyMemberDef members[] = {
		{ "changes", T_ULONGLONG, offsetof(struct job_table, changes), READONLY, NULL },
		{ "count", T_PYSSIZET, offsetof(struct job_table, count), READONLY, NULL },
		{ "fd", T_INT, offsetof(struct job_table, fd), READONLY, NULL },
		{},
	};
	static PyType_Slot slots[] = {
		{ Py_tp_init, table_init },
		{ Py_tp_dealloc, table_dealloc },
		{ Py_tp_methods, methods },
		{ Py_tp_members, members },
		{},
	};
	static PyType_Spec spec = { "sluice._sluice.JobTable", sizeof(struct job_table), 0,
				    Py_TPFLAGS_DEFAULT, slots };

	if (intern_names() || !add_type(module, &spec) ||
	    PyModule_AddFunctions(module, functions) || PyModule_AddIntMacro(module, RETURNED) ||
	    PyModule_AddIntMacro(module, RAISED_IN_JOB) || PyModule_AddIntMacro(module, DIED) ||
	    PyModule_AddIntMacro(module, UNREADABLE))
		return -1;
	return PyModule_AddIntMacro(module, MAX_JOB_WORKERS);
}
