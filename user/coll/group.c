// SPDX-License-Identifier: MIT
/* A rank's handle on a group: making it, its options, and leaving. */
#include "group.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "failure.h"
#include "mapped.h"
#include "messages.h"
#include "offload.h"
#include "os/cancel.h"
#include "os/region.h"
#include "request.h"
#include "wait.h"

#define USUAL_CACHE_BYTES (32L << 20)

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

static int map_region(struct sluice_group *group)
{
	struct layout layout = coll_layout(group->ranks);
	char *base;

	if (sluice_region_size(group->region.fd) != (ssize_t)layout.size)
		return -EINVAL;
	base = sluice_region_map(group->region.fd, layout.size);
	if (!base)
		return -errno;
	/* A core dump would allocate every page. */
	madvise(base, layout.size, MADV_DONTDUMP);
	group->shared = (struct shared *)base;
	group->self = coll_member(group, group->rank);
	group->arrivals = (struct arrival *)(base + layout.arrivals);
	group->outboxes = base + layout.outboxes;
	group->cells = base + layout.cells;
	group->boxes = base + layout.boxes;
	group->links = base + layout.links;
	group->event = SLUICE_FUTEX_EVENT(&group->shared->eventcount);
	group->event.awaits = SLUICE_LABEL_COLLECTIVE;
	group->event.id = group->rank;
	group->inbox = SLUICE_FUTEX_EVENT(&group->self->inbox);
	return 0;
}

static int claim_rank(struct sluice_group *group)
{
	int error = sluice_presence_claim(&group->region, group->rank, &group->presence);

	if (error) {
		group->presence = NULL;
		return error;
	}
	add_allowed_cpus(group->shared);
	coll_note_cpu(group);
	/* An earlier process had this rank, and the others may have seen it. */
	if (!sluice_cas(&group->shared->states[group->rank], MEMBER_ABSENT, MEMBER_JOINED))
		return coll_fail(group, -EOWNERDEAD, "rank %u died", group->rank);
	coll_wake(group);
	return 0;
}

static void init_local_event(struct local_event *local)
{
	local->event = SLUICE_FUTEX_EVENT(&local->eventcount);
	local->event.local = true;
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
		.epoch = sluice_epoch(),
		.crowded = true, /* the others may have yet to start */
		.cell_bytes = coll_cell_bytes(ranks),
		.cell_stride = coll_cell_stride(ranks),
		.small_area = ranks > 4 ? CACHE_LINE : INLINE_BYTES / MAX(ranks - 1, 1),
		.stream_from = last_cache_bytes() / 2 / MIN(ranks, FAN_IN),
		.loops = coll_loops(),
		.pid = getpid(),
		.calls = 1, /* the join */
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.started = TAILQ_HEAD_INITIALIZER(group->started),
		.failure_lock = PTHREAD_MUTEX_INITIALIZER,
	};
	init_local_event(&group->turn);
	init_local_event(&group->collective_thread.work);
	init_local_event(&group->message_thread.work);
	coll_choose_policy(group);
	error = sluice_file_init(&group->region, region) ?: map_region(group) ?: claim_rank(group);
	if (error)
		sluice_group_free(group);
	else
		*out = group;
	return error;
}

static void leave(struct sluice_group *group)
{
	if (group->offloaded)
		coll_fail(group, -EOWNERDEAD, "rank %u left during an allreduce", group->rank);
	coll_stop_threads(group);
	coll_mark_left(group);
	sluice_presence_drop(group->presence);
}

void sluice_group_free(sluice_group *group)
{
	SLUICE_DEFER_CANCEL();

	if (!group)
		return;
	if (group->presence && !coll_inherited(group))
		leave(group);
	coll_offload_free(group);
	coll_messages_free(group);
	coll_unmap_peers(group);
	if (group->shared)
		munmap(group->shared, coll_layout(group->ranks).size);
	sluice_file_close(&group->region);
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

int64_t sluice_group_waited(const sluice_group *group)
{
	return sluice_load(&group->waited);
}

int sluice_group_set_algo(sluice_group *group, enum sluice_algo algo)
{
	if (!sluice_algo_name(algo))
		return -EINVAL;
	group->algo = algo;
	return 0;
}

int coll_copy_options(struct sluice_group_options *to, const struct sluice_group_options *from)
{
	int error = sluice_check_sized(from, sizeof(*from));

	if (error || from->flags & ~(SLUICE_GROUP_EAGER | SLUICE_GROUP_SLEEP))
		return error ?: -EINVAL;
	*to = *from;
	return 0;
}

int sluice_group_configure(sluice_group *group, const struct sluice_group_options *options)
{
	int error = coll_copy_options(&group->options, options);

	coll_choose_policy(group);
	return error;
}
