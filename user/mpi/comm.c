// SPDX-License-Identifier: MIT
/* Whatever one rank finds out about a communicator is put to a vote, so that all act alike. */
#include "comm.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "layout.h"
#include "loader.h"
#include "shared/eventcount.h"

#define UNCACHED_LOOK_UPS 10000

__thread struct recent comm_recent;
unsigned long comm_generation = 1;

/* MPI forgets every attribute key when its world and all of its sessions have ended. */
static struct {
	pthread_mutex_t lock;
	int key, sessions;
	bool has_key;
} lifetime = { .lock = PTHREAD_MUTEX_INITIALIZER };

/*
 * The program's own attribute functions run after forget(), and may still use the communicator.
 * Nothing would then tell the cache when its handle is reused, so for a while it is not cached.
 */
static __thread struct {
	mpi_handle handle;
	unsigned int look_ups;
} freed;

static bool asked_to_pass;

__attribute__((constructor)) static void read_environment(void)
{
	asked_to_pass = !strcmp(getenv("SLUICE_MPI_TAKE") ?: "", "0");
}

static void invalidate_caches(void)
{
	__atomic_add_fetch(&comm_generation, 1, __ATOMIC_SEQ_CST); /* pairs with comm_of() */
}

static int forget(mpi_handle communicator, int key, void *attribute, void *unused)
{
	struct comm *comm = attribute;

	invalidate_caches();
	freed.handle = comm->handle;
	freed.look_ups = UNCACHED_LOOK_UPS;
	group_release(comm->group);
	free(comm);
	return MPI_SUCCESS;
}

void comm_count_sessions(int change)
{
	pthread_mutex_lock(&lifetime.lock);
	/* A first session may also follow the end of the world. */
	if (change > 0 && !lifetime.sessions && !abi_has_world()) {
		lifetime.has_key = false;
		layout_forget_key();
		groups_forget_idle();
	}
	lifetime.sessions += change;
	invalidate_caches();
	pthread_mutex_unlock(&lifetime.lock);
}

static int attribute_key(void)
{
	if (unlikely(!sluice_load(&lifetime.has_key))) {
		pthread_mutex_lock(&lifetime.lock);
		if (!lifetime.has_key)
			mpi.Comm_create_keyval(abi_copy_nothing, forget, &lifetime.key, NULL);
		sluice_store(&lifetime.has_key, true);
		pthread_mutex_unlock(&lifetime.lock);
	}
	return lifetime.key;
}

/*
 * Finds each member's rank among the processes that were launched along with this one, and returns
 * whether all have one. @members has room for twice their number.
 */
static bool find_in_launch(const struct comm *comm, int *members)
{
	int *ranks = members + comm->size;
	mpi_handle session = 0, launch = 0, group = 0;
	bool has_world = abi_has_world(), all = true;

	if (has_world) {
		mpi.Comm_group(mpi.comm_world, &launch);
	} else {
		mpi.Session_init(mpi.info_null, mpi.errors_return, &session);
		mpi.Group_from_session_pset(session, "mpi://WORLD", &launch);
	}
	for (int i = 0; i < comm->size; i++)
		ranks[i] = i;
	mpi.Comm_group(comm->handle, &group);
	mpi.Group_translate_ranks(group, comm->size, ranks, launch, members);
	for (int i = 0; i < comm->size; i++)
		all &= members[i] != MPI_UNDEFINED;
	mpi.Group_free(&group);
	mpi.Group_free(&launch);
	if (!has_world)
		mpi.Session_finalize(&session);
	return all;
}

static enum verdict objection(bool can_reuse)
{
	if (loader_has_gpu())
		return PASS_GPU;
	return can_reuse ? TAKEN : groups_objection();
}

static void decide(struct comm *comm, const int *members)
{
	struct group *idle = group_take_idle(members, comm->size);
	int serial = idle ? idle->serial : 0;
	/* Each becomes the highest of all ranks' values. */
	struct {
		int verdict, asked_to_pass, unmeasured, serial, negated_serial;
	} vote = { objection(idle), asked_to_pass, !stats_wanted, serial, -serial };

	comm->waited = -sluice_now();
	mpi.Allreduce(mpi.in_place, &vote, sizeof(vote) / sizeof(int), mpi.type_int, mpi.op_max,
		      comm->handle);
	comm->waited += sluice_now();
	comm->measured = !vote.unmeasured;
	if (vote.verdict == TAKEN && vote.serial && vote.serial == -vote.negated_serial) {
		comm->group = idle;
	} else {
		group_destroy(idle);
		comm->verdict = vote.verdict;
		if (comm->verdict == TAKEN)
			comm->verdict = group_create(comm->handle, members, comm->size,
						     &comm->group);
	}
	if (comm->group && !comm->group->whole)
		comm->verdict = PASS_REMOTE;
	if (vote.asked_to_pass)
		comm->verdict = PASS_ASKED;
}

static struct comm *describe(mpi_handle communicator, int key)
{
	struct comm *comm = calloc(1, sizeof(*comm));
	int inter, size, *members;

	mpi.Comm_size(communicator, &size);
	members = calloc(2UL * size, sizeof(*members));
	if (!comm || !members) {
		free(members);
		free(comm);
		errno = ENOMEM;
		return NULL;
	}
	comm->handle = communicator;
	comm->size = size;
	mpi.Comm_test_inter(communicator, &inter);
	mpi.Comm_rank(communicator, &comm->rank);
	if (inter)
		comm->verdict = PASS_INTERCOMM;
	else if (comm->size == 1)
		comm->verdict = asked_to_pass	 ? PASS_ASKED :
				loader_has_gpu() ? PASS_GPU :
						   PASS_ALONE;
	else if (!find_in_launch(comm, members))
		comm->verdict = PASS_OTHER_LAUNCH; /* it may have no drop-in to answer a vote */
	else
		decide(comm, members);
	free(members);
	mpi.Comm_set_attr(communicator, key, comm);
	return comm;
}

struct comm *comm_look_up(mpi_handle communicator)
{
	unsigned long generation = sluice_load(&comm_generation);
	struct comm *comm;
	int found;

	if (!communicator || communicator == mpi.comm_null ||
	    mpi.Comm_get_attr(communicator, attribute_key(), &comm, &found)) {
		errno = EINVAL;
		return NULL;
	}
	if (!found)
		comm = describe(communicator, attribute_key());
	if (!comm)
		return NULL;
	if (communicator == freed.handle && freed.look_ups) {
		freed.look_ups--;
		generation = 0;
	}
	comm_recent = (struct recent){ comm, communicator, generation };
	return comm;
}
