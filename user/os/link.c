// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "backend.h"
#include "cancel.h"
#include "compat.h"
#include "fd_event.h"
#include "link.h"
#include "region.h"

/* A local ring's core up to this size comes from the heap, where all of it is touched. */
#define HEAP_RING_BYTES 65536
#define RING_ALIGNMENT _Alignof(struct sluice_ring_header)
/* From this size, one call for all the pages is faster than a fault for each. */
#define POPULATE_BYTES 65536
#define CANCEL_CHECK_NS 250000000
#define RENDEZVOUS_NAP_NS 1000000
#define MAGIC_WITHOUT_FORMAT 0xffffffffffffULL

static long call(int fd, unsigned long command, void *argument)
{
	long result = ioctl(fd, command, argument);

	return result < 0 ? -errno : result;
}

static bool mapped_whole(const struct sluice_link *link)
{
	return link->kind != SLUICE_LINK_LOCAL && !sluice_shape_huge(&link->ring.shape);
}

static size_t part_size(const struct sluice_link *link, unsigned int part)
{
	return link->ring.part_offset[part + 1] - link->ring.part_offset[part];
}

/* A core dump would give memory to every page, and keep the peers waiting meanwhile. */
static char *map(int fd, uint64_t offset, size_t size)
{
	int flags = fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED;
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, fd < 0 ? 0 : offset);

	if (memory == MAP_FAILED)
		return NULL;
	madvise(memory, size, MADV_DONTDUMP);
	return memory;
}

char *sluice_link_map_part(struct sluice_link *link, unsigned int part)
{
	char *memory = sluice_load(&link->parts[part]);

	if (memory || (link->file.fd >= 0 && !sluice_file_intact(&link->file)))
		return memory;
	memory = map(link->file.fd, link->ring.part_offset[part], part_size(link, part));
	if (memory && !sluice_cas(&link->parts[part], NULL, memory))
		munmap(memory, part_size(link, part));
	return sluice_load(&link->parts[part]);
}

static int map_ring(struct sluice_link *link, int fd)
{
	struct sluice_ring *ring = &link->ring;
	struct stat status;
	char *memory;

	if (fstat(fd, &status))
		return -errno;
	if ((uint64_t)status.st_size < ring->bytes)
		return -EUCLEAN;
	link->id = status.st_ino ^ (uint64_t)status.st_dev << 40;
	memory = map(fd, 0, mapped_whole(link) ? ring->bytes : part_size(link, SLUICE_PART_CORE));
	if (!memory)
		return -errno;
	ring->header = (void *)memory;
	link->parts[SLUICE_PART_CORE] = memory;
	for (int part = 0; mapped_whole(link) && part < SLUICE_PART_CLASS + ring->classes; part++)
		link->parts[part] = memory + ring->part_offset[part];
	return 0;
}

static int allocate(struct sluice_link *link, uint64_t offset, uint64_t size)
{
	SLUICE_DEFER_CANCEL();

	if (!sluice_file_intact(&link->file))
		return -EBADF;
	while (fallocate(link->file.fd, 0, offset, size))
		if (errno != EINTR)
			return -errno;
	return 0;
}

int sluice_link_populate(struct sluice_link *link, unsigned int part, uint64_t offset,
			 uint64_t size)
{
	uint64_t first = offset & -(uint64_t)getpagesize();
	char *memory = sluice_link_map_part(link, part);

	if (!memory)
		return -ENOMEM;
	if (!link->can_fill && (size < POPULATE_BYTES || part == SLUICE_PART_CORE))
		return 0;
	if (!madvise(memory + first, offset + size - first, MADV_POPULATE_WRITE) || !link->can_fill)
		return 0;
	/* This names the cause, and works before Linux 5.14. */
	return allocate(link, link->ring.part_offset[part] + offset, size);
}

void sluice_link_punch(struct sluice_link *link, unsigned int part, uint64_t offset, uint64_t size)
{
	char *memory = sluice_link_map_part(link, part);

	if (memory)
		madvise(memory + offset, size,
			link->kind == SLUICE_LINK_LOCAL ? MADV_DONTNEED : MADV_REMOVE);
}

uint64_t sluice_link_memory(struct sluice_link *link)
{
	struct stat status;

	return sluice_file_intact(&link->file) && !fstat(link->file.fd, &status) ?
		       status.st_blocks * 512 :
		       0;
}

static int begin(struct sluice_link *link, enum sluice_link_kind kind,
		 const struct sluice_shape *shape, int fd)
{
	memset(link, 0, sizeof(*link));
	link->kind = kind;
	link->file.fd = fd;
	if (fd >= 0)
		sluice_file_init(&link->file, fd);
	if (!shape)
		return 0;
	return sluice_ring_lay_out(&link->ring, shape,
				   kind == SLUICE_LINK_LOCAL ? 1 : SLUICE_RING_PARTICIPANTS);
}

static int finish(struct sluice_link *link, int error)
{
	if (error)
		sluice_link_free(link);
	for (int side = SLUICE_MESSAGE; !error && link->ring.header && side <= SLUICE_ROOM; side++)
		link->events[side] = (struct sluice_event){
			.eventcount = &link->ring.header->eventcounts[side],
			.fd = link->kind == SLUICE_LINK_MODULE ? link->file.fd : -1,
			.side = side,
			.awaits = side == SLUICE_ROOM ? SLUICE_LABEL_ROOM : SLUICE_LABEL_MESSAGE,
			.id = link->id,
			.name = link->name,
			.local = link->kind == SLUICE_LINK_LOCAL,
		};
	return error;
}

static int create_local(struct sluice_link *link)
{
	struct sluice_ring *ring = &link->ring;
	size_t bytes = ring->areas_offset + (size_t)ring->slots * ring->area_size;
	char *memory;

	if (bytes <= HEAP_RING_BYTES) {
		link->allocation = calloc(1, bytes + RING_ALIGNMENT);
		memory = (void *)sluice_round_up((uintptr_t)link->allocation, RING_ALIGNMENT);
	} else {
		memory = map(-1, 0, part_size(link, SLUICE_PART_CORE));
	}
	link->parts[SLUICE_PART_CORE] = memory;
	ring->header = (void *)memory;
	link->id = (uintptr_t)memory;
	return memory ? 0 : -ENOMEM;
}

static int map_new_ring(struct sluice_link *link)
{
	int error = map_ring(link, link->file.fd);

	if (!error) {
		link->ring.header->shape = link->ring.shape;
		link->ring.header->magic = SLUICE_RING_MAGIC;
	}
	return error;
}

static int create_memfd(struct sluice_link *link)
{
	int fd = sluice_region_create("sluice-chan", link->ring.bytes);

	return fd < 0 ? fd : sluice_file_init(&link->file, fd) ?: map_new_ring(link);
}

static int give_to_module(struct sluice_link *link, const char *name, unsigned int mode)
{
	struct sluice_ioc_create request = { link->ring.shape, link->file.fd, mode, "" };
	int fd = sluice_control();

	memcpy(request.name, name, strnlen(name, sizeof(request.name) - 1));
	fd = fd < 0 ? fd : call(fd, SLUICE_IOC_CREATE, &request);
	if (fd < 0)
		return fd;
	sluice_file_close(&link->file);
	link->named = *name;
	return sluice_file_init(&link->file, fd);
}

int sluice_link_shared_kind(const struct sluice_shape *shape)
{
	int module = sluice_shape_huge(shape) ? 0 : sluice_use_module();

	return module < 0 ? module : module ? SLUICE_LINK_MODULE : SLUICE_LINK_PORTABLE;
}

int sluice_link_create_device(struct sluice_link *link, const struct sluice_shape *shape,
			      const char *name, unsigned int mode)
{
	int error = begin(link, SLUICE_LINK_MODULE, shape, -1) ?: create_memfd(link);

	return finish(link, error ?: give_to_module(link, name, mode));
}

int sluice_link_create(struct sluice_link *link, enum sluice_link_kind kind,
		       const struct sluice_shape *shape)
{
	int error;

	if (kind == SLUICE_LINK_MODULE)
		return sluice_link_create_device(link, shape, "", 0);
	error = begin(link, kind, shape, -1);
	if (!error)
		error = kind == SLUICE_LINK_LOCAL ? create_local(link) : create_memfd(link);
	return finish(link, error);
}

/* All that is touched unasked gets its memory now: the header, the participants and the slots. */
int sluice_link_create_file(struct sluice_link *link, const struct sluice_shape *shape, int fd)
{
	struct sluice_ring *ring = &link->ring;
	int error = begin(link, SLUICE_LINK_PORTABLE, shape, fd) ?:
			    sluice_file_size_allowed(ring->bytes);

	link->named = true;
	link->can_fill = true;
	if (!error && ftruncate(fd, ring->bytes))
		error = -errno;
	if (!error)
		error = allocate(link, 0,
				 ring->slots_offset + (size_t)ring->slots * ring->slot_size);
	return finish(link, error ?: map_new_ring(link));
}

static bool is_magic(uint64_t word)
{
	return !((word ^ SLUICE_RING_MAGIC) & MAGIC_WITHOUT_FORMAT);
}

bool sluice_link_is_ring(int fd)
{
	SLUICE_DEFER_CANCEL();
	uint64_t magic;

	return pread(fd, &magic, sizeof(magic), 0) == sizeof(magic) && is_magic(magic);
}

static int adopt_file(struct sluice_link *link)
{
	struct sluice_ring_header header;

	link->kind = SLUICE_LINK_PORTABLE;
	link->named = sluice_region_size(link->file.fd) < 0;
	link->can_fill = link->named;
	if (pread(link->file.fd, &header, sizeof(header), 0) != sizeof(header) ||
	    !is_magic(header.magic))
		return -EBADMSG;
	if (header.magic != SLUICE_RING_MAGIC)
		return -EPROTONOSUPPORT;
	if (sluice_ring_lay_out(&link->ring, &header.shape, SLUICE_RING_PARTICIPANTS))
		return -EUCLEAN;
	return map_ring(link, link->file.fd);
}

static int adopt_device(struct sluice_link *link)
{
	struct sluice_ioc_stat stat;
	int memfd, error = sluice_link_stat(link, 0, &stat);

	/* Files that are no channel refuse the ioctl in many ways; these two are a channel's own. */
	if (error == -ENOMEM || error == -EFAULT)
		return error;
	if (error || sluice_ring_lay_out(&link->ring, &stat.shape, SLUICE_RING_PARTICIPANTS) ||
	    sluice_shape_huge(&stat.shape))
		return -EBADMSG;
	link->named = stat.flags & SLUICE_STAT_NAMED;
	link->subscribed = stat.flags & SLUICE_STAT_SUBSCRIBED;
	memfd = call(link->file.fd, SLUICE_IOC_RING, NULL);
	link->kind = memfd == -EACCES ? SLUICE_LINK_ONE_WAY : SLUICE_LINK_MODULE;
	if (memfd < 0)
		return memfd == -EACCES ? 0 : memfd;
	error = map_ring(link, memfd);
	close(memfd);
	return error ?: link->ring.header->magic == SLUICE_RING_MAGIC ? 0 : -EPROTONOSUPPORT;
}

int sluice_link_adopt(struct sluice_link *link, int fd)
{
	SLUICE_DEFER_CANCEL();
	struct stat status;

	if (fstat(fd, &status))
		return -errno;
	begin(link, SLUICE_LINK_PORTABLE, NULL, fd);
	/* Some kernels call an anonymous inode regular, but give it no size. */
	return finish(link, S_ISREG(status.st_mode) && status.st_size ? adopt_file(link) :
									adopt_device(link));
}

void sluice_link_free(struct sluice_link *link)
{
	if (link->allocation) {
		free(link->allocation);
		link->parts[SLUICE_PART_CORE] = NULL;
	}
	if (mapped_whole(link) && link->ring.header)
		munmap(link->ring.header, link->ring.bytes);
	for (int part = 0; !mapped_whole(link) && part < SLUICE_PART_CLASS + link->ring.classes;
	     part++)
		if (link->parts[part])
			munmap(link->parts[part], part_size(link, part));
	if (link->file.fd >= 0)
		sluice_file_close(&link->file);
}

int sluice_link_join(struct sluice_link *link, unsigned int number, void **token)
{
	if (link->kind == SLUICE_LINK_PORTABLE)
		return sluice_presence_claim(&link->file, number, token);
	if (!sluice_file_intact(&link->file))
		return -EBADF;
	*token = mmap(NULL, 1, PROT_NONE, MAP_SHARED, link->file.fd, (off_t)number * getpagesize());
	return *token == MAP_FAILED ? -errno : 0;
}

void sluice_link_settle(struct sluice_link *link)
{
	call(link->file.fd, SLUICE_IOC_SETTLE, NULL);
}

/* The module says -EBADF of a descriptor that is open the other way. */
static long call_one_way(struct sluice_link *link, unsigned long command, void *argument)
{
	long result = call(link->file.fd, command, argument);

	return result == -EBADF ? -EACCES : result;
}

/* A sleep in the module would stop the coroutine's whole thread. */
static ssize_t transfer_in_coroutine(struct sluice_link *link, struct sluice_ioc_transfer *request)
{
	int64_t deadline = sluice_deadline(request->timeout);
	ssize_t result;

	/* At a rendezvous, two that only poll never meet: so wait in the module, but briefly. */
	for (;;) {
		request->timeout = link->ring.shape.capacity ? 0 : RENDEZVOUS_NAP_NS;
		result = call_one_way(link, SLUICE_IOC_TRANSFER, request);
		if (result != -EAGAIN && result != -ETIMEDOUT)
			return result;
		result = (request->op == SLUICE_TRANSFER_PUT ? sluice_wait_writable :
							       sluice_wait_readable)(
			link->file.fd,
			link->ring.shape.capacity ?
				deadline :
				sluice_earlier(deadline, sluice_deadline(10 * RENDEZVOUS_NAP_NS)));
		if (result && (result != -ETIMEDOUT || sluice_now() >= deadline))
			return result;
	}
}

/* To cancel a thread inside the ioctl could lose a message, so it comes out now and then. */
static ssize_t transfer_in_thread(struct sluice_link *link, struct sluice_ioc_transfer *request)
{
	int64_t left = request->timeout < 0 ? SLUICE_NEVER : request->timeout;

	for (;; left -= CANCEL_CHECK_NS) {
		ssize_t result;

		pthread_testcancel();
		request->timeout = sluice_earlier(left, CANCEL_CHECK_NS);
		result = call_one_way(link, SLUICE_IOC_TRANSFER, request);
		if (result != -ETIMEDOUT || left <= CANCEL_CHECK_NS)
			return result;
	}
}

ssize_t sluice_link_transfer(struct sluice_link *link, enum sluice_transfer op, const void *buffer,
			     size_t size, int64_t timeout)
{
	struct sluice_ioc_transfer request = { (uintptr_t)buffer, size, timeout, op, 0 };

	if (op != SLUICE_TRANSFER_PUT && link->ring.shape.flags & SLUICE_SHAPE_BROADCAST &&
	    !link->subscribed)
		return -EINVAL;
	if (!timeout)
		return call_one_way(link, SLUICE_IOC_TRANSFER, &request);
	return (sluice_in_coroutine() ? transfer_in_coroutine : transfer_in_thread)(link, &request);
}

int sluice_link_close(struct sluice_link *link, int error, const char *reason, size_t size)
{
	struct sluice_ioc_close request = { .error = error };

	memcpy(request.reason, reason, size);
	return call_one_way(link, SLUICE_IOC_CLOSE, &request);
}

int sluice_link_stat(struct sluice_link *link, unsigned int flags, struct sluice_ioc_stat *stat)
{
	*stat = (struct sluice_ioc_stat){ .flags = flags };
	return call(link->file.fd, SLUICE_IOC_STAT, stat);
}

int sluice_link_follow(struct sluice_link *link)
{
	return call_one_way(link, SLUICE_IOC_FOLLOW, NULL);
}

int sluice_link_subscribe(struct sluice_link *link, bool lags, struct sluice_link *out)
{
	int fd = call_one_way(link, SLUICE_IOC_SUBSCRIBE,
			      (void *)(uintptr_t)(lags ? SLUICE_SUBSCRIBE_LAG : 0));

	return fd < 0 ? fd : sluice_link_adopt(out, fd);
}

void sluice_link_unsubscribe(struct sluice_link *link)
{
	if (link->subscribed)
		call(link->file.fd, SLUICE_IOC_UNSUBSCRIBE, NULL);
	link->subscribed = false;
}
