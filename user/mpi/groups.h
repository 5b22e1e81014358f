/* SPDX-License-Identifier: MIT */
/*
 * The sluice group behind a communicator. Making one costs as much as hundreds of small calls, so
 * that of a freed communicator stays idle for the next one with the same members.
 */
#ifndef SLUICE_MPI_GROUPS_H
#define SLUICE_MPI_GROUPS_H

#include <sys/queue.h>

#include "network.h"
#include "stats.h"

struct group {
	sluice_group *local; /* the ranks on this machine */
	bool whole;	     /* there are no others */
	/* If there are, and two levels are worth it. */
	sluice_cluster *cluster;
	struct network *network;
	bool failed;
	int serial; /* alike on every rank; groups with the same members differ in it */
	TAILQ_ENTRY(group) idle;
	int size;
	int members[]; /* their ranks in the launch */
};

/* TAKEN, or why this process should make no further group. */
enum verdict groups_objection(void);
/* Collective. Every rank gets TAKEN and a group, or the same reason for having none. */
enum verdict group_create(mpi_handle comm, const int *members, int size, struct group **out);
/* The oldest idle group with these members, or NULL. */
struct group *group_take_idle(const int *members, int size);
/* Both allow NULL. */
void group_release(struct group *group);
void group_destroy(struct group *group);
/* For when MPI has ended, and the handles in the idle groups with it. */
void groups_forget_idle(void);

#endif
