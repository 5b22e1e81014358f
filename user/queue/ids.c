// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <unistd.h>

#include "ids.h"
#include "os/region.h"

#define IDS "ids"
#define IDS_MAGIC "sluice ids 1\n"
/* One flush to the disk serves so many submits. A reload skips what is left of them. */
#define ID_BLOCK 100

struct reservation {
	char magic[16];
	struct queue_tag tag;
	uint64_t first, end;
};

/* Gives zeros if the file is new or damaged. */
static struct reservation read_from(int fd)
{
	struct reservation reserved;

	if (pread(fd, &reserved, sizeof(reserved), 0) == sizeof(reserved) &&
	    !memcmp(reserved.magic, IDS_MAGIC, sizeof(IDS_MAGIC)) &&
	    reserved.first < reserved.end && reserved.end < SLUICE_CHOSEN_ID / 2)
		return reserved;
	return (struct reservation){};
}

static struct reservation read_reservation(const struct store *store)
{
	int fd = openat(store->folder, IDS, O_RDONLY | O_CLOEXEC);
	struct reservation reserved = {};

	if (fd >= 0) {
		reserved = read_from(fd);
		close(fd);
	}
	return reserved;
}

int ids_reserved(const struct store *store, const sluice_queue *queue, struct sluice_submit *args)
{
	struct reservation reserved = read_reservation(store);

	args->min_id = reserved.first;
	args->end_id = reserved.end;
	return queue_has_tag(queue, reserved.tag) ? 0 : -EOVERFLOW;
}

uint64_t ids_of_others(const struct store *store, const sluice_queue *queue)
{
	struct reservation reserved = read_reservation(store);

	return queue_has_tag(queue, reserved.tag) ? reserved.first : reserved.end;
}

/* If the file was lost, the records that are left tell where to go on. */
static uint64_t after_records(const sluice_queue *queue)
{
	struct store store;
	uint64_t last;

	task_store_open(&store, queue, false);
	last = task_store_last(&store);
	task_store_close(&store);
	return last + 1;
}

static int extend(int fd, sluice_queue *queue, struct sluice_submit *args)
{
	struct reservation reserved = read_from(fd);
	struct sluice_stats stats = {};
	int err = queue_ioctl(queue, SLUICE_QUEUE_STATS, &stats);
	uint64_t needed;

	if (err)
		return err;
	if (!queue_has_tag(queue, reserved.tag))
		reserved = (struct reservation){ .magic = IDS_MAGIC,
						 .tag = queue_tag(queue),
						 .first = reserved.end ?: after_records(queue) };
	needed = MAX(reserved.first, stats.next_id) + args->count;
	if (needed >= SLUICE_CHOSEN_ID / 4)
		return -ERANGE;
	reserved.end = MAX(reserved.end, roundup(needed + 1, ID_BLOCK));
	args->min_id = reserved.first;
	args->end_id = reserved.end;
	err = task_write_all(fd, &reserved, sizeof(reserved));
	return err ?: fdatasync(fd) ? -errno : 0;
}

int ids_reserve(const struct store *store, sluice_queue *queue, struct sluice_submit *args)
{
	int err = sluice_file_size_allowed(sizeof(struct reservation)), fd;

	if (err)
		return err;
	fd = openat(store->folder, IDS, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	if (fd < 0)
		return -errno;
	while (flock(fd, LOCK_EX) && errno == EINTR)
		;
	err = extend(fd, queue, args);
	/* Another thread's child may have a copy of the descriptor. */
	flock(fd, LOCK_UN);
	close(fd);
	return err;
}
