// SPDX-License-Identifier: MIT
/* Each rank reads its slice of every input, and writes it to every result. */
#include "mapped.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "barrier.h"
#include "fold.h"
#include "os/cancel.h"
#include "os/region.h"
#include "slices.h"

#define MAPS_PER_PEER 16
#define BLOCK_BYTES 2048

struct mapping {
	char *base;
	uint64_t inode, size;
};

/* One peer's buffers as this rank has mapped them, most recently used first. */
struct peer_maps {
	uint32_t generation;
	struct mapping mappings[MAPS_PER_PEER];
};

static void unmap(struct mapping *mapping)
{
	if (mapping->base)
		munmap(mapping->base, mapping->size);
	*mapping = (struct mapping){};
}

static void unmap_all(struct peer_maps *maps)
{
	for (unsigned int i = 0; i < MAPS_PER_PEER; i++)
		unmap(&maps->mappings[i]);
}

void coll_unmap_peers(struct sluice_group *group)
{
	for (unsigned int rank = 0; group->maps && rank < group->ranks; rank++)
		unmap_all(&group->maps[rank]);
	free(group->maps);
}

/* The pid may name a stranger in this rank's namespace, so nothing is opened before it is known. */
static bool map(struct mapping *mapping, pid_t pid, const struct alloc_place *place)
{
	struct stat status;
	char path[64];
	int fd;

	SLUICE_DEFER_CANCEL();
	snprintf(path, sizeof(path), "/proc/%d/fd/%d", pid, (int)place->fd);
	if (stat(path, &status) || !S_ISREG(status.st_mode) || status.st_ino != place->inode)
		return false;
	fd = open(path, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		return false;
	if (sluice_region_size(fd) == (ssize_t)place->size)
		*mapping = (struct mapping){ sluice_region_map(fd, place->size), place->inode,
					     place->size };
	close(fd);
	return mapping->base;
}

static char *reach(struct peer_maps *maps, pid_t pid, const struct alloc_place *place)
{
	struct mapping *all = maps->mappings, found;
	unsigned int i = 0;

	while (i < MAPS_PER_PEER - 1 && all[i].inode != place->inode)
		i++;
	if (all[i].inode != place->inode || !all[i].base) {
		unmap(&all[i]);
		if (!map(&all[i], pid, place))
			return NULL;
	}
	found = all[i];
	memmove(all + 1, all, i * sizeof(*all));
	all[0] = found;
	return found.base + place->offset;
}

/* Finds every rank's buffers in this address space. */
static bool reach_all(struct sluice_group *group, const struct call *call, const char **sends,
		      char **recvs)
{
	if (!group->maps)
		group->maps = calloc(group->ranks, sizeof(*group->maps));
	for (unsigned int rank = 0; group->maps && rank < group->ranks; rank++) {
		const struct buffer_places *peer = &coll_member(group, rank)->buffers;
		struct peer_maps *maps = &group->maps[rank];
		bool own = rank == group->rank;

		/* Or the mapping would keep alive a buffer that the peer has freed. */
		if (maps->generation != peer->generation)
			unmap_all(maps);
		maps->generation = peer->generation;
		sends[rank] = own ? call->send : reach(maps, peer->pid, &peer->send);
		recvs[rank] = own ? call->recv : reach(maps, peer->pid, &peer->recv);
		if (!sends[rank] || !recvs[rank])
			return false;
	}
	return group->maps;
}

static bool reduce_own_slice(struct sluice_group *group, const struct call *call)
{
	struct range slice = coll_slice(group, group->rank, call->bytes);
	copy_fn *copy = coll_result_copier(group, call, call->bytes);
	char total[BLOCK_BYTES] __attribute__((aligned(CACHE_LINE)));
	const char *sends[SLUICE_MAX_RANKS], *operands[SLUICE_MAX_RANKS];
	char *recvs[SLUICE_MAX_RANKS];

	if (!reach_all(group, call, sends, recvs))
		return false;
	for (size_t at = slice.start; at < slice.end; at += BLOCK_BYTES) {
		size_t block = MIN(slice.end - at, BLOCK_BYTES);

		for (unsigned int rank = 0; rank < group->ranks; rank++)
			operands[rank] = sends[rank] + at;
		coll_fold(
			call, total,
			&(struct operands){ operands, group->ranks, operands[group->rank], false },
			block);
		for (unsigned int rank = 0; rank < group->ranks; rank++)
			copy(recvs[rank] + at, total, block);
	}
	coll_stream_end(); /* peers read these results after the next barrier */
	return true;
}

/* A slice that its rank could not reach is still untouched in every buffer. */
static int stage_missing_slices(struct sluice_group *group, const struct call *call)
{
	int error = 0;

	group->unmappable = true;
	for (unsigned int rank = 0; rank < group->ranks && !error; rank++) {
		struct range slice = coll_slice(group, rank, call->bytes);
		struct call part = *call;

		part.send += slice.start;
		part.recv += slice.start;
		part.bytes = slice.end - slice.start;
		if (coll_member(group, rank)->unmapped)
			error = coll_slices(group, &part);
	}
	return error;
}

static bool publish(struct sluice_group *group, const struct call *call)
{
	struct buffer_places *published = &group->self->buffers;
	struct buffer_places mine = { .generation = sluice_alloc_generation(), .pid = group->pid };

	if (!sluice_alloc_find(call->send, call->bytes, &mine.send) ||
	    !sluice_alloc_find(call->recv, call->bytes, &mine.recv))
		return false;
	/* A loop passes the same buffers each time, and the line can stay in the peers' caches. */
	if (memcmp(published, &mine, sizeof(mine)) != 0)
		*published = mine;
	return true;
}

static int reduce_in_place(struct sluice_group *group, const struct call *call)
{
	int flags = coll_barrier(group, FLAG_MAPPABLE);

	if (flags < 0)
		return flags;
	if (flags & FLAG_STAGED)
		return MIXED_MEMORY;
	flags = reduce_own_slice(group, call) ? 0 : FLAG_UNMAPPED;
	if (flags)
		group->self->unmapped = true;
	flags = coll_barrier(group, flags);
	return flags > 0 ? stage_missing_slices(group, call) : flags;
}

int coll_mapped_or_slices(struct sluice_group *group, const struct call *call)
{
	bool mappable = !group->unmappable && publish(group, call);
	int error = mappable ? reduce_in_place(group, call) : coll_slices(group, call);

	return error == MIXED_MEMORY ? coll_slices(group, call) : error;
}
