// SPDX-License-Identifier: MIT
/* A rank's seat in a group: taking it, leaving it, and ending the group on an error. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "group.h"

#define USUAL_CACHE_BYTES (32L << 20)

static size_t boxes_offset(unsigned int ranks)
{
	return roundup(sizeof(struct shared) + ranks * sizeof(struct seat), 4096);
}

static size_t cells_offset(unsigned int ranks)
{
	return boxes_offset(ranks) + 2 * BOX_STRIDE * ranks;
}

size_t coll_region_size(unsigned int ranks)
{
	return cells_offset(ranks) + coll_cell_stride(ranks) * ranks * ranks;
}

/* A virtual machine may report a whole socket's cache, of which it has only a share. */
static size_t last_cache_bytes(void)
{
	long bytes = sysconf(_SC_LEVEL3_CACHE_SIZE);

	return bytes > 0 ? MIN(bytes, USUAL_CACHE_BYTES) : USUAL_CACHE_BYTES;
}

static void add_allowed_cpus(struct shared *shared)
{
	uint64_t mine[ARRAY_SIZE(shared->allowed)];
	bool known = !sched_getaffinity(0, sizeof(mine), (cpu_set_t *)mine);

	for (size_t i = 0; i < ARRAY_SIZE(mine); i++)
		__atomic_fetch_or(&shared->allowed[i], known ? mine[i] : ~0ULL, __ATOMIC_RELAXED);
}

static int take_seat(struct sluice_group *group)
{
	size_t size = coll_region_size(group->ranks);
	int error;

	if (sluice_region_size(group->region) != (ssize_t)size)
		return -EINVAL;
	group->shared = sluice_region_map(group->region, size);
	if (!group->shared)
		return -errno;
	group->boxes = (char *)group->shared + boxes_offset(group->ranks);
	group->cells = (char *)group->shared + cells_offset(group->ranks);
	group->event = SLUICE_FUTEX_EVENT(&group->shared->eventcount);
	error = sluice_file_init(&group->file, group->region) ?:
			sluice_presence_claim(&group->file, group->rank, &group->presence);
	if (error) {
		group->presence = NULL;
		return error;
	}
	add_allowed_cpus(group->shared);
	coll_note_cpu(group);
	return 0;
}

int coll_attach(int region, unsigned int ranks, unsigned int rank, struct sluice_group **out)
{
	struct sluice_group *group = malloc(sizeof(*group));
	int error;

	if (!group) {
		close(region);
		return -ENOMEM;
	}
	*group = (struct sluice_group){
		.rank = rank,
		.ranks = ranks,
		.region = region,
		.loops = coll_loops(),
		.stream_from = last_cache_bytes() / 2 / MIN(ranks, FAN_IN),
		.pid = getpid(),
		.epoch = sluice_epoch(),
	};
	error = take_seat(group);
	if (error)
		sluice_group_free(group);
	else
		*out = group;
	return error;
}

int coll_convene(struct sluice_group *group, int64_t deadline)
{
	int error;

	group->deadline = deadline;
	group->crowded = true; /* the others may have yet to start */
	error = coll_meet(group, 0);
	group->crowded = CPU_COUNT((cpu_set_t *)group->shared->allowed) < (int)group->ranks;
	return error;
}

int coll_fail(struct sluice_group *group, int error)
{
	sluice_cas(&group->shared->error, 0, error);
	coll_wake(group);
	group->error = sluice_load(&group->shared->error);
	return group->error;
}

void sluice_group_free(sluice_group *group)
{
	if (!group)
		return;
	coll_offload_free(group);
	coll_unmap_peers(group);
	if (group->presence && group->epoch == sluice_epoch())
		sluice_presence_drop(group->presence);
	if (group->shared)
		munmap(group->shared, coll_region_size(group->ranks));
	close(group->region);
	free(group);
}

unsigned int sluice_group_rank(const sluice_group *group)
{
	return group->rank;
}

unsigned int sluice_group_size(const sluice_group *group)
{
	return group->ranks;
}

int sluice_group_set_algo(sluice_group *group, enum sluice_algo algo)
{
	if (!sluice_algo_name(algo))
		return -EINVAL;
	group->algo = algo;
	return 0;
}
