// SPDX-License-Identifier: MIT
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "link.h"

/* A local ring up to this size comes from the heap, where all of it is touched. */
#define HEAP_RING_BYTES 65536
#define RING_ALIGNMENT _Alignof(struct sluice_ring_header)

static long call(int fd, unsigned long command, void *argument)
{
	long result = ioctl(fd, command, argument);

	return result < 0 ? -errno : result;
}

static int copy_name(char *to, const char *name)
{
	if (!name || !*name || strchr(name, '/'))
		return -EINVAL;
	return memccpy(to, name, '\0', SLUICE_NAME_SIZE) ? 0 : -ENAMETOOLONG;
}

static void open_events(struct sluice_link *link)
{
	for (int side = SLUICE_MESSAGE; side <= SLUICE_ROOM; side++)
		link->events[side] = (struct sluice_event){
			.eventcount = &link->ring.header->eventcounts[side],
			.fd = link->kind == SLUICE_LINK_MODULE ? link->fd : -1,
			.side = side,
			.local = link->kind == SLUICE_LINK_LOCAL,
		};
}

static int map_ring(struct sluice_link *link, int memfd)
{
	struct stat status;

	if (fstat(memfd, &status))
		return -errno;
	if ((uint64_t)status.st_size < link->ring.bytes)
		return -EUCLEAN;
	link->id = status.st_ino;
	link->ring.header = sluice_region_map(memfd, link->ring.bytes);
	return link->ring.header ? 0 : -errno;
}

static int create_local(struct sluice_link *link)
{
	size_t bytes = link->ring.bytes;
	void *memory;

	if (bytes <= HEAP_RING_BYTES) {
		link->allocation = calloc(1, bytes + RING_ALIGNMENT);
		if (!link->allocation)
			return -ENOMEM;
		memory = (void *)sluice_round_up((uintptr_t)link->allocation, RING_ALIGNMENT);
	} else {
		memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
		if (memory == MAP_FAILED)
			return -errno;
	}
	link->ring.header = memory;
	link->id = (uintptr_t)memory;
	return 0;
}

static int give_to_module(struct sluice_link *link, const char *name, unsigned int mode)
{
	struct sluice_ioc_create request = { link->ring.shape, link->fd, mode, "" };
	int error = name ? copy_name(request.name, name) : 0;
	int control = error ?: sluice_control();
	int fd = control < 0 ? control : call(control, SLUICE_IOC_CREATE, &request);

	if (fd < 0)
		return fd;
	close(link->fd);
	link->fd = fd;
	return 0;
}

static int create_shared(struct sluice_link *link, const char *name, unsigned int mode)
{
	int error;

	link->fd = sluice_region_create("sluice-chan", link->ring.bytes);
	error = link->fd < 0 ? link->fd : map_ring(link, link->fd);
	if (error)
		return error;
	link->ring.header->magic = SLUICE_RING_MAGIC;
	link->ring.header->shape = link->ring.shape;
	return link->kind == SLUICE_LINK_MODULE ? give_to_module(link, name, mode) : 0;
}

static int finish(struct sluice_link *link, int error)
{
	if (link->fd >= 0)
		sluice_file_init(&link->file, link->fd);
	if (error)
		sluice_link_free(link);
	else if (link->ring.header)
		open_events(link);
	return error;
}

int sluice_link_shared_kind(void)
{
	int module = sluice_use_module();

	return module < 0 ? module : module ? SLUICE_LINK_MODULE : SLUICE_LINK_PORTABLE;
}

int sluice_link_create(struct sluice_link *link, enum sluice_link_kind kind,
		       const struct sluice_shape *shape, const char *name, unsigned int mode)
{
	bool local = kind == SLUICE_LINK_LOCAL;

	*link = (struct sluice_link){ .kind = kind, .fd = -1 };
	if (!sluice_ring_lay_out(&link->ring, shape, local ? 1 : SLUICE_SEATS))
		return link->ring.bytes ? -EFBIG : -EINVAL;
	return finish(link, local ? create_local(link) : create_shared(link, name, mode));
}

static int adopt_memfd(struct sluice_link *link)
{
	struct sluice_ring_header header;

	link->kind = SLUICE_LINK_PORTABLE;
	if (pread(link->fd, &header, sizeof(header), 0) != sizeof(header) ||
	    header.magic != SLUICE_RING_MAGIC ||
	    !sluice_ring_lay_out(&link->ring, &header.shape, SLUICE_SEATS))
		return -EBADMSG;
	return map_ring(link, link->fd);
}

static int adopt_device(struct sluice_link *link)
{
	struct sluice_ioc_stat stat;
	int memfd, error = sluice_link_stat(link, &stat);

	/* Files that are no channel refuse the ioctl in many ways; these two are a channel's own. */
	if (error == -ENOMEM || error == -EFAULT)
		return error;
	if (error || !sluice_ring_lay_out(&link->ring, &stat.shape, SLUICE_SEATS))
		return -EBADMSG;
	memfd = call(link->fd, SLUICE_IOC_RING, NULL);
	link->kind = memfd == -EACCES ? SLUICE_LINK_ONE_WAY : SLUICE_LINK_MODULE;
	if (memfd < 0)
		return memfd == -EACCES ? 0 : memfd;
	error = map_ring(link, memfd);
	close(memfd);
	return error;
}

int sluice_link_adopt(struct sluice_link *link, int fd)
{
	*link = (struct sluice_link){ .fd = fd };
	return finish(link, sluice_region_size(fd) < 0 ? adopt_device(link) : adopt_memfd(link));
}

/*
 * devtmpfs makes a node as root's, and then gives it to its owner. It keeps the folder locked over
 * both steps, so a refusal is final only after a read of the folder.
 */
static int open_node(const char *path, int access)
{
	int fd = open(path, access | O_CLOEXEC), folder;
	struct dirent64 entry;

	if (fd >= 0 || errno != EACCES)
		return fd;
	folder = open(SLUICE_DEVICE_FOLDER, O_RDONLY | O_CLOEXEC);
	if (folder >= 0) {
		getdents64(folder, &entry, sizeof(entry));
		close(folder);
	}
	return open(path, access | O_CLOEXEC);
}

int sluice_link_open(struct sluice_link *link, const char *name, int access)
{
	char path[sizeof(SLUICE_DEVICE_FOLDER) + SLUICE_NAME_SIZE] = SLUICE_DEVICE_FOLDER "/";
	int fd, error = copy_name(path + strlen(path), name);

	if (error)
		return error;
	if (*name == '.' || !strcmp(path, SLUICE_CONTROL_PATH))
		return -EINVAL;
	fd = open_node(path, access);
	if (fd < 0 && errno == EACCES && access == O_RDWR)
		fd = open_node(path, O_RDONLY);
	if (fd < 0 && errno == EACCES && access == O_RDWR)
		fd = open_node(path, O_WRONLY);
	if (fd >= 0)
		return sluice_link_adopt(link, fd);
	error = -errno;
	if (error == -ENOENT && faccessat(AT_FDCWD, SLUICE_CONTROL_PATH, F_OK, 0))
		return -ENODEV;
	return error;
}

void sluice_link_free(struct sluice_link *link)
{
	if (link->allocation)
		free(link->allocation);
	else if (link->ring.header)
		munmap(link->ring.header, link->ring.bytes);
	if (link->fd >= 0)
		sluice_file_close(&link->file);
}

int sluice_link_unlink(const char *name)
{
	struct sluice_ioc_name request = {};
	int control = copy_name(request.name, name) ?: sluice_control();

	return control < 0 ? control : call(control, SLUICE_IOC_UNLINK, &request);
}

int sluice_link_sit(struct sluice_link *link, unsigned int seat, void **token)
{
	if (link->kind == SLUICE_LINK_PORTABLE)
		return sluice_presence_claim(&link->file, seat, token);
	if (!sluice_file_intact(&link->file))
		return -EBADF;
	*token = mmap(NULL, 1, PROT_NONE, MAP_SHARED, link->fd, (off_t)seat * getpagesize());
	return *token == MAP_FAILED ? -errno : 0;
}

void sluice_link_settle(struct sluice_link *link)
{
	call(link->fd, SLUICE_IOC_SETTLE, NULL);
}

ssize_t sluice_link_transfer(struct sluice_link *link, enum sluice_transfer op, const void *buffer,
			     size_t size, int64_t timeout)
{
	struct sluice_ioc_transfer request = { (uintptr_t)buffer, size, timeout, op, 0 };
	ssize_t result = call(link->fd, SLUICE_IOC_TRANSFER, &request);

	return result == -EBADF ? -EACCES : result;
}

int sluice_link_close(struct sluice_link *link, int error, const char *reason, size_t size)
{
	struct sluice_ioc_close request = { .error = error };

	memcpy(request.reason, reason, size);
	error = call(link->fd, SLUICE_IOC_CLOSE, &request);
	return error == -EBADF ? -EACCES : error;
}

int sluice_link_stat(struct sluice_link *link, struct sluice_ioc_stat *stat)
{
	return call(link->fd, SLUICE_IOC_STAT, stat);
}
