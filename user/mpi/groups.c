// SPDX-License-Identifier: MIT
#include "groups.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "comm.h"

#define MAX_IDLE 16
/* Each group holds a descriptor, and most of those must be left to the program. */
#define MAX_GROUPS 256
#define DESCRIPTORS_PER_GROUP 4
#define MAX_LANES 8
#define JOIN_NS 10000000000
#define HIGHEST_TAG 32767 /* that every MPI allows */

static pthread_mutex_t idle_lock = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(, group) idle_groups = TAILQ_HEAD_INITIALIZER(idle_groups);
static unsigned int nr_idle;
static atomic_uint nr_groups;
static atomic_int last_serial;
static atomic_bool joins_fail;

/*
 * A peer may be unable to come to a collective until this rank's pending messages have moved. A
 * probe moves them unless it finds a message, so the tag keeps changing. It is on the communicator
 * of the call, as MPICH does not poll for one that has a single rank.
 */
static void progress(void *unused)
{
	static __thread unsigned char probes;
	int found;

	mpi.Iprobe(mpi.any_source, HIGHEST_TAG - probes++, comm_recent.handle, &found,
		   mpi.status_ignore);
}

enum verdict groups_objection(void)
{
	struct rlimit descriptors;

	if (joins_fail || getrlimit(RLIMIT_NOFILE, &descriptors))
		return PASS_NO_GROUP;
	if (nr_groups >= MIN(MAX_GROUPS, descriptors.rlim_cur / DESCRIPTORS_PER_GROUP))
		return PASS_TOO_MANY;
	return TAKEN;
}

static int highest(mpi_handle comm, int value)
{
	mpi.Allreduce(mpi.in_place, &value, 1, mpi.type_int, mpi.op_max, comm);
	return value;
}

/* A group's members find each other on an abstract socket, and must have one user. */
static enum verdict join(struct group *group, mpi_handle machine)
{
	const struct sluice_group_options options = { .size = sizeof(options),
						      .flags = SLUICE_GROUP_EAGER,
						      .progress = progress };
	struct invitation {
		char name[64];
		ino_t network;
		uid_t user;
	} own = { .user = geteuid() }, first;
	struct stat network;
	int rank, size;

	mpi.Comm_rank(machine, &rank);
	mpi.Comm_size(machine, &size);
	if (size > SLUICE_MAX_RANKS)
		return PASS_TOO_LARGE;
	own.network = stat("/proc/self/ns/net", &network) ? 0 : network.st_ino;
	snprintf(own.name, sizeof(own.name), "mpi-%d-%d-%lld", getpid(), group->serial,
		 (long long)sluice_now());
	first = own;
	mpi.Bcast(&first, sizeof(first), mpi.type_byte, 0, machine);
	if (highest(machine, first.network != own.network || first.user != own.user))
		return PASS_NO_GROUP;
	if (sluice_group_join(first.name, size, rank, JOIN_NS, &group->local)) {
		joins_fail = true;
		return PASS_NO_GROUP;
	}
	sluice_group_configure(group->local, &options);
	group->whole = size == group->size;
	return TAKEN;
}

/* The first ranks of each machine share its traffic. Two levels gain nothing for lone ranks. */
static void link_machines(struct group *group, mpi_handle comm, mpi_handle machine)
{
	int size = sluice_group_size(group->local), fewest = -highest(comm, -size), first;
	struct sluice_network description;
	mpi_handle peers = 0;

	if (highest(comm, size) == 1)
		return;
	/* Every lane must have the machines in one order: that of their first ranks. */
	mpi.Comm_rank(comm, &first);
	mpi.Bcast(&first, 1, mpi.type_int, 0, machine);
	if (mpi.Comm_split(comm, sluice_group_rank(group->local), first, &peers))
		return;
	group->network = network_create(peers, MIN(fewest, MAX_LANES), &description);
	if (highest(comm, !group->network || sluice_cluster_create(group->local, &description,
								   &group->cluster))) {
		sluice_cluster_free(group->cluster);
		group->cluster = NULL;
	}
}

enum verdict group_create(mpi_handle comm, const int *members, int size, struct group **out)
{
	struct group *group = calloc(1, sizeof(*group) + size * sizeof(*members));
	enum verdict verdict = PASS_NO_GROUP;
	mpi_handle machine = 0;
	int rank;

	if (highest(comm, !group) || !group) {
		free(group);
		return PASS_NO_GROUP;
	}
	nr_groups++;
	group->size = size;
	memcpy(group->members, members, size * sizeof(*members));
	/* The first member numbers it, since it is in every group with these members. */
	mpi.Comm_rank(comm, &rank);
	group->serial = highest(comm, rank ? 0 : ++last_serial);
	if (!mpi.Comm_split_type(comm, mpi.comm_type_shared, rank, mpi.info_null, &machine)) {
		verdict = highest(comm, join(group, machine));
		if (verdict == TAKEN && !group->whole)
			link_machines(group, comm, machine);
		mpi.Comm_free(&machine);
	}
	if (verdict == TAKEN)
		*out = group;
	else
		group_destroy(group);
	return verdict;
}

void group_destroy(struct group *group)
{
	if (!group)
		return;
	sluice_cluster_free(group->cluster);
	network_free(group->network);
	sluice_group_free(group->local);
	free(group);
	nr_groups--;
}

static struct group *unlink_idle(struct group *group)
{
	if (group) {
		TAILQ_REMOVE(&idle_groups, group, idle);
		nr_idle--;
	}
	return group;
}

struct group *group_take_idle(const int *members, int size)
{
	struct group *group, *oldest = NULL;

	pthread_mutex_lock(&idle_lock);
	TAILQ_FOREACH(group, &idle_groups, idle)
		if (group->size == size && (!oldest || group->serial < oldest->serial) &&
		    !memcmp(group->members, members, size * sizeof(*members)))
			oldest = group;
	unlink_idle(oldest);
	pthread_mutex_unlock(&idle_lock);
	return oldest;
}

void group_release(struct group *group)
{
	/* A network's own communicator must not outlive the session that it came from. */
	if (group && !group->failed && (!group->network || abi_has_world())) {
		pthread_mutex_lock(&idle_lock);
		TAILQ_INSERT_TAIL(&idle_groups, group, idle);
		group = ++nr_idle > MAX_IDLE ? unlink_idle(TAILQ_FIRST(&idle_groups)) : NULL;
		pthread_mutex_unlock(&idle_lock);
	}
	group_destroy(group);
}

void groups_forget_idle(void)
{
	pthread_mutex_lock(&idle_lock);
	while (!TAILQ_EMPTY(&idle_groups)) {
		struct group *group = unlink_idle(TAILQ_FIRST(&idle_groups));

		if (group->network)
			group->network->comm = 0;
		group_destroy(group);
	}
	pthread_mutex_unlock(&idle_lock);
}
