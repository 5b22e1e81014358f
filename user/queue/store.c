// SPDX-License-Identifier: MIT
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store.h"

#define RECORDS "records"

struct record_name {
	char text[64];
};

static const char *chosen_folder(void)
{
	const char *folder = secure_getenv("SLUICE_SPOOL");

	return folder && *folder ? folder : NULL;
}

static int name_folder(const sluice_queue *queue, char *path, size_t size)
{
	const char *chosen = chosen_folder();
	char *here = chosen && *chosen != '/' ? getcwd(NULL, 0) : NULL;
	size_t length;

	if (!chosen)
		length = snprintf(path, size, "/var/tmp/sluice-%u", queue->identity.uid);
	else
		length = snprintf(path, size, "%s%s%s", here ?: "", here ? "/" : "", chosen);
	free(here);
	return length < size ? 0 : -ENAMETOOLONG;
}

/* Anyone can make the default name first, so there a link is not followed. */
static int open_folder(const char *path)
{
	int fd = open(path, O_PATH | O_CLOEXEC | (chosen_folder() ? 0 : O_NOFOLLOW)), err;
	struct stat status;

	if (fd < 0)
		return -errno;
	if (fstat(fd, &status))
		err = -errno;
	else if (status.st_uid != geteuid() || status.st_mode & 0022)
		err = -EPERM;
	else
		err = S_ISDIR(status.st_mode) ? 0 : -ENOTDIR;
	if (err)
		close(fd);
	return err ?: fd;
}

/* The mode does not depend on the umask. */
static int make_folder(int parent, const char *path)
{
	if (mkdirat(parent, path, 0700) ? errno != EEXIST : fchmodat(parent, path, 0700, 0))
		return -errno;
	return 0;
}

static int open_spool(const char *path, bool create)
{
	int fd = open_folder(path);

	return fd == -ENOENT && create ? make_folder(AT_FDCWD, path) ?: open_folder(path) : fd;
}

int sluice_queue_spool(sluice_queue *queue, char *path, size_t size)
{
	SLUICE_DEFER_CANCEL();
	int fd = name_folder(queue, path, size) ?: open_spool(path, true);

	return fd < 0 ? fd : close(fd);
}

int task_store_open(struct store *store, const sluice_queue *queue, bool create)
{
	char path[PATH_MAX];

	*store = (struct store){ .file = -1 };
	store->folder = name_folder(queue, path, sizeof(path)) ?: open_spool(path, create);
	/* The ids of a private queue name no record. */
	store->listed = store->folder < 0 || queue_is_private(queue);
	return MIN(store->folder, 0);
}

static struct record_name name_record(struct id_range range)
{
	struct record_name name;

	snprintf(name.text, sizeof(name.text), RECORDS "/%" PRIu64 "-%" PRIu64, range.first,
		 range.last);
	return name;
}

int task_write_all(int fd, const void *data, size_t size)
{
	while (size) {
		ssize_t wrote = write(fd, data, size);

		if (wrote < 0 && errno == EAGAIN)
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		else if (wrote < 0 && errno != EINTR)
			return -errno;
		data = (const char *)data + MAX(wrote, 0);
		size -= MAX(wrote, 0);
	}
	return 0;
}

int task_store_add(const struct store *store, const struct record *record)
{
	const struct record_header *header = &record->header;
	struct record_name name =
		name_record((struct id_range){ header->first, header->first + header->count - 1 });
	int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
	int fd = openat(store->folder, name.text, flags, 0600), err;

	if (fd < 0 && errno == ENOENT && !make_folder(store->folder, RECORDS))
		fd = openat(store->folder, name.text, flags, 0600);
	if (fd < 0)
		return -errno;
	/* The lock matters only to other queues that share the folder. */
	fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK });
	err = task_write_all(fd, record, header->size);
	if (!err)
		return fd;
	unlinkat(store->folder, name.text, 0);
	close(fd);
	return err;
}

bool task_store_has_worker(const struct store *store)
{
	struct flock lock = { .l_type = F_RDLCK };

	return !fcntl(store->file, F_OFD_GETLK, &lock) && lock.l_type != F_UNLCK;
}

static bool all_cleared(const struct record *record)
{
	for (size_t i = record->header.count; i--;)
		if (!record->tasks[i].cleared)
			return false;
	return true;
}

static void unload(struct store *store)
{
	if (store->changed && all_cleared(store->record))
		unlinkat(store->folder, name_record(store->range).text, 0);
	if (store->record)
		munmap((void *)store->record, store->size);
	if (store->file >= 0)
		close(store->file);
	store->range = (struct id_range){};
	store->record = NULL;
	store->file = -1;
	store->changed = false;
}

void task_store_close(struct store *store)
{
	unload(store);
	free(store->ranges);
	if (store->folder >= 0)
		close(store->folder);
}

/* A file that is locked may be one that is being written. */
static void map_record(struct store *store, size_t size)
{
	const struct record *record = mmap(NULL, size, PROT_READ, MAP_SHARED, store->file, 0);

	/* Some network file systems map only privately. */
	if (record == MAP_FAILED)
		record = mmap(NULL, size, PROT_READ, MAP_PRIVATE, store->file, 0);
	if (record == MAP_FAILED) {
		store->error = -errno;
	} else if (task_record_is_valid(record, size) &&
		   record->header.first == store->range.first &&
		   record->header.count == store->range.last - store->range.first + 1) {
		store->record = record;
		store->size = size;
	} else {
		store->unreadable += !task_store_has_worker(store);
		munmap((void *)record, size);
	}
}

/* Returns whether there is such a file. */
static bool load(struct store *store, struct id_range range)
{
	struct record_name name = name_record(range);
	struct stat status;

	unload(store);
	store->file = openat(store->folder, name.text, O_RDWR | O_CLOEXEC);
	if (store->file < 0 && (errno == EACCES || errno == EROFS))
		store->file = openat(store->folder, name.text, O_RDONLY | O_CLOEXEC);
	if (store->file < 0) {
		if (errno != ENOENT && errno != EACCES)
			store->error = -errno;
		return false;
	}
	store->range = range;
	if (!fstat(store->file, &status) && status.st_size)
		map_record(store, status.st_size);
	return true;
}

static bool parse_name(const char *name, struct id_range *range)
{
	char *end;

	range->first = strtoull(name, &end, 10);
	if (*end != '-')
		return false;
	range->last = strtoull(end + 1, &end, 10);
	return !*end && range->first && range->first <= range->last &&
	       range->last < SLUICE_CHOSEN_ID;
}

static int add_range(struct store *store, struct id_range range)
{
	if (!(store->nr_ranges & (store->nr_ranges - 1))) {
		void *grown = reallocarray(store->ranges, 2 * store->nr_ranges + 1, sizeof(range));

		if (!grown)
			return -ENOMEM;
		store->ranges = grown;
	}
	store->ranges[store->nr_ranges++] = range;
	return 0;
}

static int compare_ranges(const void *a, const void *b)
{
	const struct id_range *left = a, *right = b;

	return (left->last > right->last) - (left->last < right->last);
}

static void list_records(struct store *store)
{
	struct id_range range;
	struct dirent *entry;
	DIR *folder;
	int fd;

	if (store->listed)
		return;
	store->listed = true;
	fd = openat(store->folder, RECORDS, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	folder = fd < 0 ? NULL : fdopendir(fd);
	if (!folder) {
		if (errno != ENOENT && errno != EACCES)
			store->error = -errno;
		if (fd >= 0)
			close(fd);
		return;
	}
	while (!store->error && (entry = readdir(folder)))
		if (parse_name(entry->d_name, &range))
			store->error = add_range(store, range);
	closedir(folder);
	if (store->ranges)
		qsort(store->ranges, store->nr_ranges, sizeof(range), compare_ranges);
}

/* The first record that ends at @id or later, or NULL. */
static const struct id_range *range_from(struct store *store, uint64_t id)
{
	size_t low = 0, high;

	list_records(store);
	for (high = store->nr_ranges; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (store->ranges[middle].last < id)
			low = middle + 1;
		else
			high = middle;
	}
	return low < store->nr_ranges ? &store->ranges[low] : NULL;
}

static bool contains(struct id_range range, uint64_t id)
{
	return id && range.first <= id && id <= range.last;
}

const struct record_task *task_store_find(struct store *store, uint64_t id)
{
	const struct record_task *task;

	/* Most submits have one task, whose record is found without reading the whole folder. */
	if (!contains(store->range, id) &&
	    (store->listed || !load(store, (struct id_range){ id, id }))) {
		const struct id_range *range = range_from(store, id);

		if (!range || !contains(*range, id) || !load(store, *range))
			return NULL;
	}
	task = store->record ? &store->record->tasks[id - store->range.first] : NULL;
	return task && !task->cleared ? task : NULL;
}

uint64_t task_store_next(struct store *store, uint64_t id, uint64_t last)
{
	const struct id_range *range;

	if (id == last)
		return task_store_find(store, id) ? id : 0;
	while ((range = range_from(store, id)) && (id = MAX(id, range->first)) <= last) {
		if (task_store_find(store, id))
			return id;
		id = store->record ? id + 1 : range->last + 1;
	}
	return 0;
}

uint64_t task_store_last(struct store *store)
{
	list_records(store);
	return store->nr_ranges ? store->ranges[store->nr_ranges - 1].last : 0;
}

int task_store_clear(struct store *store, uint64_t id)
{
	off_t offset = offsetof(struct record, tasks[id - store->range.first].cleared);

	if (store->range.first == store->range.last)
		return unlinkat(store->folder, name_record(store->range).text, 0) ? -errno : 0;
	store->changed = true;
	return pwrite(store->file, "\1", 1, offset) == 1 ? 0 : -errno;
}
