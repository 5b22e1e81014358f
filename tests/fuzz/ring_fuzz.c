// SPDX-License-Identifier: MIT
/* Whatever a peer has written in the ring that it sends, each call stays inside it and returns. */
#include <fcntl.h>
#include <glib.h>
#include <sys/socket.h>
#include <unistd.h>

#include <sluice.h>

#include "os/region.h"
#include "os/socket.h"
#include "os/util.h"
#include "shared/ring_layout.h"

#define ROOM 512

/* The input is this, and then patches. */
struct start {
	uint8_t capacity, max_size, flags;
};

struct patch {
	uint8_t area, offset, bytes[4];
};

static int make_ring(const struct start *start, const struct patch *patches, size_t count)
{
	struct sluice_ring_header header = {
		.magic = SLUICE_RING_MAGIC,
		.shape = { start->capacity % 8, start->max_size * 2, 1 << start->flags % 4 >> 1, 4,
			   2 },
	};
	struct sluice_ring ring;
	int fd;

	if (sluice_ring_lay_out(&ring, &header.shape, SLUICE_RING_PARTICIPANTS))
		return -1;
	fd = sluice_region_create("fuzz", ring.bytes);
	g_assert(pwrite(fd, &header, sizeof(header), 0) == sizeof(header));
	for (const struct patch *patch = patches; patch < patches + count; patch++) {
		const uint64_t areas[] = { 0,
					   sizeof(header),
					   ring.participants_offset,
					   ring.slots_offset,
					   ring.part_offset[SLUICE_PART_TABLES],
					   ring.part_offset[SLUICE_PART_TABLES] + ring.calls_offset,
					   ring.part_offset[SLUICE_PART_CLASS],
					   ring.part_offset[SLUICE_PART_CLASS] +
						   ring.class[0].descriptors };
		uint64_t offset = areas[patch->area % G_N_ELEMENTS(areas)] + patch->offset;

		if (offset + sizeof(patch->bytes) <= ring.bytes)
			g_assert(pwrite(fd, patch->bytes, sizeof(patch->bytes), offset) > 0);
	}
	return fd;
}

static void use(sluice_chan *chan)
{
	g_autofree char *buffer = g_malloc0(ROOM);
	struct sluice_chan_stat stat;
	struct sluice_message message;
	sluice_chan *subscriber;

	g_assert(!sluice_chan_stat(chan, &stat) && memchr(stat.reason, 0, sizeof(stat.reason)));
	for (int i = 0; i < 3; i++) {
		g_assert(sluice_chan_peek(chan, buffer, ROOM, 0) <= (ssize_t)stat.max_size);
		g_assert(sluice_chan_take(chan, buffer, ROOM, 0) <= (ssize_t)stat.max_size);
		sluice_chan_put(chan, buffer, MIN(stat.max_size, ROOM) >> i, 0);
	}
	if (!sluice_chan_acquire(chan, &message, 0)) {
		g_assert(message.size <= stat.max_size);
		memcpy(buffer, message.data, MIN(message.size, ROOM));
		sluice_chan_reply(chan, &message, buffer, message.size);
	}
	if (!sluice_chan_subscribe(chan, 0, &subscriber)) {
		sluice_chan_put(chan, buffer, stat.max_size, 0);
		g_assert(sluice_chan_take(subscriber, buffer, ROOM, 0) <= (ssize_t)stat.max_size);
		sluice_chan_free(subscriber);
	}
	sluice_chan_close(chan, "done");
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	const struct start *start = (const void *)bytes;
	sluice_chan *chan;
	int ends[2], fd;

	if (size < sizeof(*start))
		return 0;
	fd = make_ring(start, (const void *)(start + 1),
		       (size - sizeof(*start)) / sizeof(struct patch));
	if (fd < 0)
		return 0;
	g_assert(!socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) &&
		 sluice_fd_send(ends[0], fd, "c", 1) >= 0);
	close(fd);
	if (!sluice_chan_receive(ends[1], &chan)) {
		use(chan);
		sluice_chan_free(chan);
	}
	close(ends[0]);
	close(ends[1]);
	return 0;
}
