// SPDX-License-Identifier: MIT
/* A channel's life: making, finding, passing, closing and freeing it. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "message.h"
#include "os/cancel.h"
#include "os/name.h"
#include "os/sized.h"
#include "os/socket.h"

#define HAS_MODE SLUICE_CHAN_MODE(0)
#define CREATE_FLAGS                                                                         \
	(SLUICE_CHAN_STREAM | SLUICE_CHAN_OPEN | SLUICE_CHAN_LOCAL | SLUICE_CHAN_BROADCAST | \
	 SLUICE_CHAN_FOLLOW | SLUICE_CHAN_MODE(0777))
#define ONE_WAY (SLUICE_CHAN_RDONLY | SLUICE_CHAN_WRONLY)

#define DEFAULT_RETURNS 5
#define DEFAULT_HELD_BYTES (256U << 20)
#define DEFAULT_HELD_AT_LEAST 256

#define SAME_LIMIT(public, ring) _Static_assert((public) == (ring), "the public header states it")

SAME_LIMIT(SLUICE_MAX_CAPACITY, SLUICE_RING_MAX_CAPACITY);
SAME_LIMIT(SLUICE_MAX_MESSAGE, SLUICE_RING_MAX_MESSAGE);
SAME_LIMIT(SLUICE_MAX_HUGE_MESSAGE, SLUICE_RING_MAX_HUGE_MESSAGE);
SAME_LIMIT(SLUICE_MAX_HELD, SLUICE_RING_MAX_HELD);
SAME_LIMIT(SLUICE_NEVER_ASIDE, SLUICE_RING_MAX_RETURNS);
SAME_LIMIT(SLUICE_MAX_REASON + 1, SLUICE_REASON_SIZE);

sluice_chan *sluice_chan_alloc(void)
{
	sluice_chan *chan = calloc(1, sizeof(*chan));

	if (chan)
		chan->base = chan;
	return chan;
}

static void set_short_cuts(sluice_chan *chan)
{
	const struct sluice_ring *ring = &chan->link.ring;
	uint32_t size = sluice_most(ring->inline_size,
				    sluice_load(&chan->areas_populated) ? ring->area_size : 0);

	if (ring->header && !chan->denied[SLUICE_ROOM])
		sluice_store(&chan->quick_put_size, sluice_least(size, ring->shape.max_size));
}

bool sluice_chan_populate_areas(sluice_chan *chan)
{
	struct sluice_ring *ring = &chan->link.ring;

	if (sluice_load(&chan->areas_populated))
		return true;
	if (sluice_ring_populate(ring, SLUICE_PART_CORE, ring->areas_offset,
				 (uint64_t)ring->slots * ring->area_size))
		return false;
	sluice_store(&chan->areas_populated, true);
	set_short_cuts(chan);
	return true;
}

int sluice_chan_finish(sluice_chan *chan, int error, unsigned int flags, sluice_chan **out)
{
	struct sluice_link *link = &chan->link;

	if (error) {
		free(chan);
		return error;
	}
	chan->taker.follows = flags & SLUICE_CHAN_FOLLOW;
	if (sluice_chan_mapped(chan)) {
		sluice_taker_tell(&link->ring, &chan->taker);
		chan->denied[SLUICE_MESSAGE] = flags & SLUICE_CHAN_WRONLY;
		chan->denied[SLUICE_ROOM] = flags & SLUICE_CHAN_RDONLY;
		chan->areas_populated = !link->can_fill;
		chan->quick_take = !chan->denied[SLUICE_MESSAGE] &&
				   !(link->ring.shape.flags & SLUICE_SHAPE_BROADCAST);
		set_short_cuts(chan);
	}
	/* A descriptor that is open only to write refuses this, and has no use for it. */
	if (chan->taker.follows && sluice_link_is_device(link))
		sluice_link_follow(link);
	*out = chan;
	return 0;
}

/* A ring's file is sparse, and far larger than its memory, but these limits count all of it. */
static uint64_t size_limit(unsigned int parts)
{
	struct rlimit file = { RLIM_INFINITY, 0 }, space = file;

	getrlimit(RLIMIT_FSIZE, &file);
	getrlimit(RLIMIT_AS, &space);
	return sluice_least(file.rlim_cur / parts, space.rlim_cur / 16);
}

static uint32_t part_bits(void)
{
	uint32_t bits = 63 - __builtin_clzll(size_limit(2 * SLUICE_NR_PARTS) | 1);

	return sluice_least(sluice_most(bits, SLUICE_RING_MIN_PART_BITS),
			    SLUICE_RING_MAX_PART_BITS);
}

static uint32_t default_max_held(const struct sluice_shape *shape, bool local)
{
	uint64_t size = sluice_class_size(sluice_class_of(shape->max_size)), held;

	if (sluice_shape_huge(shape))
		return sluice_least(SLUICE_RING_MAX_HELD, 1ULL << shape->part_bits >> 9);
	if (!shape->capacity || shape->flags & SLUICE_SHAPE_BROADCAST)
		return 1;
	held = sluice_most(DEFAULT_HELD_BYTES / size, DEFAULT_HELD_AT_LEAST);
	if (!local)
		held = sluice_least(held, sluice_most(size_limit(1) / 16 / size, 16));
	return sluice_least(held, SLUICE_RING_MAX_HELD);
}

static int make_shape(const struct sluice_chan_options *options, struct sluice_shape *shape)
{
	bool unbounded = options->capacity == SLUICE_UNBOUNDED;

	if (options->flags & ~CREATE_FLAGS || options->max_size > SLUICE_MAX_HUGE_MESSAGE ||
	    (!unbounded && options->capacity > SLUICE_MAX_CAPACITY) ||
	    options->max_held > SLUICE_MAX_HELD)
		return -EINVAL;
	*shape = (struct sluice_shape){
		.capacity = unbounded ? SLUICE_RING_FIRST_LEVEL : options->capacity,
		.max_size = options->max_size,
		.flags = (options->flags & SLUICE_CHAN_STREAM ? SLUICE_SHAPE_STREAM : 0) |
			 (options->flags & SLUICE_CHAN_BROADCAST ? SLUICE_SHAPE_BROADCAST : 0) |
			 (unbounded ? SLUICE_SHAPE_UNBOUNDED : 0),
		.max_returns = options->max_returns ?: DEFAULT_RETURNS,
	};
	shape->part_bits = sluice_shape_huge(shape) ? part_bits() : 0;
	shape->max_held = options->max_held ?:
				  default_max_held(shape, options->flags & SLUICE_CHAN_LOCAL);
	return sluice_shape_valid(shape) ? 0 : -EINVAL;
}

/* What the caller left to the default may be anything. */
static int open_alike(struct sluice_link *link, const char *name, const struct sluice_shape *shape,
		      const struct sluice_chan_options *options)
{
	const struct sluice_shape *found = &link->ring.shape;
	int error = sluice_name_open(link, name, O_RDWR);

	if (error || (found->capacity == shape->capacity && found->max_size == shape->max_size &&
		      found->flags == shape->flags &&
		      (!options->max_held || found->max_held == shape->max_held) &&
		      (!options->max_returns || found->max_returns == shape->max_returns)))
		return error;
	sluice_link_free(link);
	return -EEXIST;
}

static int create_named(struct sluice_link *link, const char *name,
			const struct sluice_shape *shape, const struct sluice_chan_options *options)
{
	unsigned int mode = options->flags & HAS_MODE ? options->flags >> 16 : 0600;
	int error;

	if (options->flags & SLUICE_CHAN_LOCAL || !mode)
		return -EINVAL;

	/* Others may make and remove it between the two steps, but hardly time after time. */
	for (int tries = 0; tries < 100; tries++) {
		error = sluice_name_create(link, name, shape, mode);
		if (error != -EEXIST || !(options->flags & SLUICE_CHAN_OPEN))
			break;
		error = open_alike(link, name, shape, options);
		if (error != -ENOENT)
			break;
	}
	return error;
}

static int create(const char *name, const struct sluice_chan_options *options, sluice_chan **out)
{
	struct sluice_shape shape;
	sluice_chan *chan;
	int kind, error = make_shape(options, &shape);

	if (error)
		return error;
	chan = sluice_chan_alloc();
	if (!chan)
		return -ENOMEM;
	if (name) {
		error = create_named(&chan->link, name, &shape, options);
		sluice_link_set_name(&chan->link, name);
	} else {
		kind = options->flags & SLUICE_CHAN_LOCAL ? SLUICE_LINK_LOCAL :
							    sluice_link_shared_kind(&shape);
		error = kind < 0 ? kind : sluice_link_create(&chan->link, kind, &shape);
	}
	return sluice_chan_finish(chan, error, options->flags, out);
}

int sluice_chan_create(const char *name, size_t capacity, size_t max_size, unsigned int flags,
		       sluice_chan **out)
{
	if (capacity != SLUICE_UNBOUNDED && max_size > SLUICE_MAX_MESSAGE)
		return -EINVAL;
	return create(name,
		      &(struct sluice_chan_options){
			      .capacity = capacity, .max_size = max_size, .flags = flags },
		      out);
}

int sluice_chan_create_with(const char *name, const struct sluice_chan_options *options,
			    sluice_chan **out)
{
	return sluice_check_sized(options, sizeof(*options)) ?: create(name, options, out);
}

int sluice_chan_open(const char *name, unsigned int flags, sluice_chan **out)
{
	int access = flags & SLUICE_CHAN_RDONLY ? O_RDONLY :
		     flags & SLUICE_CHAN_WRONLY ? O_WRONLY :
						  O_RDWR;
	sluice_chan *chan;
	int error;

	if (flags & ~(ONE_WAY | SLUICE_CHAN_FOLLOW) || (flags & ONE_WAY) == ONE_WAY)
		return -EINVAL;
	chan = sluice_chan_alloc();
	if (!chan)
		return -ENOMEM;
	error = sluice_name_open(&chan->link, name, access);
	if (!error)
		sluice_link_set_name(&chan->link, name);
	return sluice_chan_finish(chan, error, flags, out);
}

static bool trim(struct sluice_watch *watch, bool notified)
{
	sluice_chan *chan = container_of(watch, sluice_chan, trimmer);

	if (sluice_ring_trim(&chan->link.ring, sluice_now()))
		return true;
	sluice_store(&chan->trimming, 0);
	return false;
}

/* If no thread can be started, the next large message tries again. */
void sluice_chan_start_trimming(sluice_chan *chan)
{
	uint32_t before = sluice_load(&chan->trimming);

	if (before == sluice_epoch() || !sluice_cas(&chan->trimming, before, sluice_epoch()))
		return;
	sluice_watch_stop(&chan->trimmer);
	chan->trimmer = (struct sluice_watch){ .interval = SLUICE_TRIM_PERIOD_NS,
					       .callback = trim };
	if (sluice_watch_start(&chan->trimmer))
		sluice_store(&chan->trimming, 0);
}

static void free_handle(sluice_chan *chan)
{
	sluice_levels_free(chan);
	if (chan->base != chan) {
		sluice_chan_unsubscribe(chan);
	} else {
		sluice_watch_stop(&chan->trimmer);
		sluice_chan_leave(chan);
		sluice_link_free(&chan->link);
		free(chan->call_events);
	}
	free(chan);
}

void sluice_chan_free(sluice_chan *chan)
{
	while (chan && sluice_add(&chan->references, -1) < 0) {
		sluice_chan *base = chan->base == chan ? NULL : chan->base;

		free_handle(chan);
		chan = base;
	}
}

/* The descriptor that stands for the channel. A subscriber that maps the ring has none. */
static int descriptor(sluice_chan *chan)
{
	if (chan->base != chan || chan->link.kind == SLUICE_LINK_LOCAL)
		return -EINVAL;
	return sluice_file_intact(&chan->link.file) ? chan->link.file.fd : -EBADF;
}

int sluice_chan_export(sluice_chan *chan)
{
	int fd = descriptor(chan);

	if (fd < 0)
		return fd;
	fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return fd < 0 ? -errno : fd;
}

int sluice_chan_import(int fd, sluice_chan **out)
{
	sluice_chan *chan = sluice_chan_alloc();
	struct sluice_file file;

	if (chan)
		return sluice_chan_finish(chan, sluice_link_adopt(&chan->link, fd), 0, out);
	if (!sluice_file_init(&file, fd))
		sluice_file_close(&file);
	return -ENOMEM;
}

int sluice_chan_send(sluice_chan *chan, int socket)
{
	int fd = descriptor(chan);

	return fd < 0 ? fd : sluice_fd_send(socket, fd, "c", 1);
}

int sluice_chan_receive(int socket, sluice_chan **out)
{
	char byte;
	int fd = sluice_fd_receive(socket, &byte, 1);

	return fd < 0 ? fd : sluice_chan_import(fd, out);
}

/* A reason that is too long is cut between two characters. */
static size_t reason_size(const char *reason)
{
	size_t size = strnlen(reason, SLUICE_MAX_REASON);

	while (size && (reason[size] & 0xc0) == 0x80)
		size--;
	return size;
}

int sluice_chan_close(sluice_chan *chan, const char *error)
{
	int code = error ? ECONNABORTED : EPIPE, refusal;
	const char *reason = error ?: "";

	if (!sluice_chan_mapped(chan))
		return sluice_link_close(&chan->link, code, reason, reason_size(reason));
	refusal = sluice_chan_join_side(chan, SLUICE_ROOM);
	if (refusal)
		return refusal;
	sluice_chan_repair_dead(chan, SLUICE_BOUND);
	sluice_ring_close(&chan->link.ring, code, reason, reason_size(reason));
	return sluice_chan_done(chan, SLUICE_ROOM, 0);
}
