// SPDX-License-Identifier: MIT
/* --pipe: a thread cuts the stream into blocks at line ends, and keeps every byte. */
#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "hash.h"
#include "map.h"
#include "source.h"
#include "thread.h"

/* A block travels to its worker as one value of the pool. */
#define LONGEST_BLOCK (SLUICE_MAX_VALUE - 65536)
/* What a request adds to a block fits behind it with no copy. */
#define SPARE_ROOM 4096
#define PIPE_SIZE (1024 * 1024)
#define MAX_AHEAD 65536

struct block {
	struct buffer bytes;
	hash_t hash; /* only for a job log */
};

static struct {
	int fd;
	sluice_chan *ready; /* of struct block */
	int64_t total;
	uint64_t number;
	struct block taken;
	ssize_t result; /* of the take that gave @taken; -EAGAIN once that is used */
	struct buffer name;
} blocks = { .total = -1, .result = -EAGAIN };

/* Fills @bytes up to the next multiple of the block size. Returns 1, 0 at the end, or -errno. */
static int fill(struct buffer *bytes)
{
	size_t left = map_options.block_size - bytes->size % map_options.block_size;

	if (bytes->size + left > LONGEST_BLOCK)
		return -EMSGSIZE;
	buffer_reserve(bytes, left + SPARE_ROOM);
	for (ssize_t got; left; left -= got, bytes->size += got) {
		got = read_blocking(blocks.fd, bytes->bytes + bytes->size, left);
		if (got <= 0)
			return got ? -errno : 0;
	}
	return 1;
}

/* Sends the first @size bytes on, and leaves the others in @bytes. */
static void send_block(struct buffer *bytes, size_t size)
{
	struct block block = { .bytes = *bytes };

	*bytes = (struct buffer){};
	buffer_reserve(bytes, map_options.block_size + SPARE_ROOM + block.bytes.size - size);
	buffer_add(bytes, block.bytes.bytes + size, block.bytes.size - size);
	block.bytes.size = size;
	if (map_options.joblog)
		block.hash = hash_bytes(block.bytes.bytes, size, 0);
	put_blocking(blocks.ready, &block, sizeof(block));
}

static void *read_blocks(void *unused)
{
	struct buffer bytes = {};
	size_t scanned = 0;
	int result;

	while ((result = fill(&bytes)) > 0) {
		const char *last = memrchr(bytes.bytes + scanned, map_options.delimiter,
					   bytes.size - scanned);

		if (last)
			send_block(&bytes, last + 1 - bytes.bytes);
		scanned = bytes.size;
	}
	if (!result && bytes.size)
		send_block(&bytes, bytes.size);
	buffer_free(&bytes);
	if (result == -EMSGSIZE)
		sluice_chan_close(blocks.ready, "a line is longer than a block can be (2 GB)");
	else
		sluice_chan_close(blocks.ready, result ? strerror(-result) : NULL);
	return NULL;
}

static struct sluice_case more_blocks(struct source *source)
{
	return sluice_case_take(blocks.ready, &blocks.taken, sizeof(blocks.taken));
}

static void took_block(struct source *source, ssize_t result)
{
	blocks.result = result;
}

/* Its name in the job log is its number, its size and the hash of its bytes. */
static void name_block(const struct block *block)
{
	char *name = must_format("block %" PRIu64 " %zu %s", ++blocks.number, block->bytes.size,
				 hash_text(block->hash).text);

	blocks.name.size = 0;
	values_add(&blocks.name, STARTS_INPUT, name, strlen(name));
	free(name);
}

static int next_block(struct source *source, struct input *out)
{
	struct sluice_chan_stat stat;

	if (blocks.result == -EAGAIN)
		blocks.result = sluice_chan_take(blocks.ready, &blocks.taken, sizeof(blocks.taken),
						 0);
	if (blocks.result == -ECONNABORTED && !sluice_chan_stat(blocks.ready, &stat)) {
		source->error = must_format("cannot read the input: %s", stat.reason);
		return -EINVAL;
	}
	if (blocks.result < 0)
		return (int)blocks.result;
	blocks.result = -EAGAIN;
	name_block(&blocks.taken);
	*out = (struct input){ .values = values_of(&blocks.name), .block = blocks.taken.bytes };
	return 0;
}

static int64_t estimate_blocks(struct source *source)
{
	return blocks.total;
}

struct source *blocks_open(const struct reading *reading)
{
	static struct source source = { .next = next_block,
					.more = more_blocks,
					.took = took_block,
					.total = estimate_blocks };
	size_t size = map_options.block_size, ahead = 1;
	struct stat status;

	blocks.fd = open_input(map_options.lists->path);
	if (!fstat(blocks.fd, &status) && S_ISREG(status.st_mode))
		blocks.total = (int64_t)howmany(status.st_size, size);
	else
		ahead = MAX(MIN(reading->pipe_ahead / (size + SPARE_ROOM), MAX_AHEAD), 1);
	fcntl(blocks.fd, F_SETPIPE_SZ, PIPE_SIZE);
	/* A freed block is used again, as new pages would cost more than the copy into them. */
	mallopt(M_MMAP_THRESHOLD, 32 << 20);
	mallopt(M_TRIM_THRESHOLD, 64 << 20);
	blocks.ready = local_channel(ahead, sizeof(struct block));
	start_thread(read_blocks, NULL);
	return &source;
}
