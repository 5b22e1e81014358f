// SPDX-License-Identifier: MIT
/*
 * Makes groups lazily, as Fortran bindings do not pass through MPI_Init(). Whatever one rank finds
 * out is put to a vote, so that all take a call or all pass it on.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "comm.h"
#include "coll/group.h"
#include "library.h"

/*
 * Making a group costs as much as a few hundred small calls save. A program that has made this many
 * may be making a communicator for every call, so later ones must first show that they last.
 */
#define EAGER_GROUPS 32
#define PATIENCE 200
/* Each holds one of the program's descriptors. */
#define MOST_GROUPS 64
#define UNCACHED_LOOK_UPS 10000
#define JOIN_NS 10000000000
#define HIGHEST_TAG 32767 /* that every MPI allows */

__thread struct recent comm_recent;
unsigned long comm_generation = 1;

static int keyval;
static atomic_uint groups_made, groups_alive;
static atomic_bool joins_fail;

/*
 * The program's own attribute functions run after forget(), and may still use the communicator.
 * Nothing would then tell the cache when its handle is reused, so for a while it is not cached.
 */
static __thread struct {
	MPI_Comm handle;
	unsigned int look_ups;
} freed;

/*
 * A peer may be unable to come to a collective until this rank's pending messages have moved. A
 * probe moves them unless it finds a message, so the tag keeps changing. It is on the communicator
 * of the call, as MPICH does not poll for one that has a single rank.
 */
static void progress(void)
{
	static __thread unsigned char probes;
	int found;

	PMPI_Iprobe(MPI_ANY_SOURCE, HIGHEST_TAG - probes++, comm_recent.handle, &found,
		    MPI_STATUS_IGNORE);
}

static int forget(MPI_Comm handle, int key, void *attribute, void *unused)
{
	struct comm *comm = attribute;

	__atomic_add_fetch(&comm_generation, 1, __ATOMIC_SEQ_CST); /* pairs with comm_of() */
	freed.handle = handle;
	freed.look_ups = UNCACHED_LOOK_UPS;
	if (comm->group)
		groups_alive--;
	span_free(comm->span);
	sluice_group_free(comm->group);
	free(comm);
	return MPI_SUCCESS;
}

static _Noreturn void give_up(const char *why)
{
	dprintf(STDERR_FILENO, "sluice: %s\n", why);
	_exit(125);
}

static void start(void)
{
	int has_world, rank = 0;

	if (library_is_foreign() || !library_bind())
		give_up("this drop-in is for another MPI: `sluice mpi` picks the one that fits");
	PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, forget, &keyval, NULL);
	/* A program that uses only sessions has no world. */
	if (!PMPI_Initialized(&has_world) && has_world)
		PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
	stats_start(rank);
}

static struct comm *describe(MPI_Comm handle)
{
	struct comm *comm = malloc(sizeof(*comm));
	int inter;

	/* To pass calls on here alone would leave the other ranks waiting for ever. */
	if (!comm)
		give_up("out of memory");
	*comm = (struct comm){ .handle = handle };
	PMPI_Comm_test_inter(handle, &inter);
	PMPI_Comm_rank(handle, &comm->rank);
	PMPI_Comm_size(handle, &comm->size);
	if (inter || comm->size == 1)
		comm->verdict = inter ? PASS_INTERCOMM : PASS_ALONE;
	else
		comm->patience = 1;
	PMPI_Comm_set_attr(handle, keyval, comm);
	return comm;
}

struct comm *comm_look_up(MPI_Comm handle)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	unsigned long generation = sluice_load(&comm_generation);
	struct comm *comm;
	int found;

	pthread_once(&once, start);
	if (handle == MPI_COMM_NULL || PMPI_Comm_get_attr(handle, keyval, &comm, &found))
		return NULL;
	if (!found)
		comm = describe(handle);
	if (handle == freed.handle && freed.look_ups) {
		freed.look_ups--;
		generation = 0;
	}
	comm_recent = (struct recent){ comm, handle, generation };
	return comm;
}

/* The gravest of all ranks' verdicts. */
static enum verdict vote(const struct comm *comm, int verdict)
{
	PMPI_Allreduce(MPI_IN_PLACE, &verdict, 1, MPI_INT, MPI_MAX, comm->handle);
	return verdict;
}

static enum verdict objection(const struct comm *comm)
{
	if (joins_fail)
		return PASS_NO_GROUP;
	if (groups_alive >= MOST_GROUPS)
		return PASS_TOO_MANY;
	if (groups_made >= EAGER_GROUPS && comm->verdict == TAKEN)
		return PASS_NEW;
	return library_has_gpu() ? PASS_GPU : TAKEN;
}

static enum verdict join(struct comm *comm, MPI_Comm machine)
{
	char name[64] = "";
	int rank, size;

	PMPI_Comm_rank(machine, &rank);
	PMPI_Comm_size(machine, &size);
	if (size > SLUICE_MAX_RANKS)
		return PASS_TOO_LARGE;
	snprintf(name, sizeof(name), "mpi-%d-%u-%lld", getpid(), groups_made++,
		 (long long)sluice_now());
	PMPI_Bcast(name, sizeof(name), MPI_CHAR, 0, machine);
	PMPI_Barrier(machine);
	if (sluice_group_join(name, size, rank, JOIN_NS, &comm->group)) {
		joins_fail = true;
		return PASS_NO_GROUP;
	}
	comm->group->progress = progress;
	groups_alive++;
	return size < comm->size ? PASS_REMOTE : TAKEN;
}

void comm_consider(struct comm *comm)
{
	MPI_Comm machine;

	comm->verdict = vote(comm, objection(comm));
	if (comm->verdict == PASS_NEW || comm->verdict == PASS_TOO_MANY)
		comm->patience = PATIENCE;
	if (comm->verdict != TAKEN)
		return;
	if (PMPI_Comm_split_type(comm->handle, MPI_COMM_TYPE_SHARED, comm->rank, MPI_INFO_NULL,
				 &machine)) {
		comm->verdict = PASS_NO_GROUP;
		return;
	}
	comm->verdict = vote(comm, join(comm, machine));
	if (comm->verdict == PASS_REMOTE)
		comm->span = span_create(comm->handle, machine, comm->group);
	PMPI_Comm_free(&machine);
}
