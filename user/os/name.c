// SPDX-License-Identifier: MIT
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <sluice.h>

#include "backend.h"
#include "cancel.h"
#include "compat.h"
#include "name.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-+:@"

/* The places that a name can stand for. */
struct places {
	char device[sizeof(SLUICE_DEVICE_FOLDER) + SLUICE_NAME_SIZE]; /* or empty */
	char file[PATH_MAX];
	int file_error; /* why there can be no such file */
	int open_flags;
};

static const char *chosen_folder(void)
{
	const char *folder = secure_getenv("SLUICE_DIR");

	return folder && *folder ? folder : NULL;
}

/*
 * Anyone may make a name in /dev/shm, but only its owner may replace one. So the default folder is
 * safe for as long as it is ours, and closed to others.
 */
static int find_folder(char *folder, bool make)
{
	const char *chosen = chosen_folder();
	struct stat status;

	if (!chosen)
		snprintf(folder, PATH_MAX, "/dev/shm/sluice-%u", geteuid());
	else if (snprintf(folder, PATH_MAX, "%s", chosen) >= PATH_MAX - SLUICE_NAME_SIZE)
		return -ENAMETOOLONG;
	if (make && mkdir(folder, 0700) && errno != EEXIST)
		return -errno;
	if (chosen)
		return 0;
	if (lstat(folder, &status))
		return -errno;
	if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || status.st_mode & 022)
		return -EKEYREJECTED;
	return 0;
}

/* The module's rule, so that a name works wherever the program runs. */
static int check_name(const char *name)
{
	if (!*name || *name == '.' || name[strspn(name, NAME_CHARACTERS)] ||
	    !strcmp(name, "control"))
		return -EINVAL;
	return strlen(name) < SLUICE_NAME_SIZE ? 0 : -ENAMETOOLONG;
}

static int find_places(struct places *places, const char *name, bool make_folder)
{
	size_t length;
	int error;

	*places->device = '\0';
	places->file_error = 0;
	places->open_flags = O_CLOEXEC | O_NOCTTY;
	if (!name)
		return -EINVAL;
	if (strchr(name, '/'))
		return snprintf(places->file, PATH_MAX, "%s", name) < PATH_MAX ? 0 : -ENAMETOOLONG;
	error = check_name(name);
	if (error)
		return error;

	if (!chosen_folder())
		snprintf(places->device, sizeof(places->device), SLUICE_DEVICE_FOLDER "/%s", name);
	places->open_flags |= O_NOFOLLOW;
	places->file_error = find_folder(places->file, make_folder);
	length = strlen(places->file);
	snprintf(places->file + length, PATH_MAX - length, "/%s", name);
	return 0;
}

/* NULL unless @path is that of a device, as sluice_chan_path() gives it. */
static const char *device_name(const char *path)
{
	if (strncmp(path, SLUICE_DEVICE_FOLDER "/", sizeof(SLUICE_DEVICE_FOLDER)))
		return NULL;
	path += sizeof(SLUICE_DEVICE_FOLDER);
	return check_name(path) ? NULL : path;
}

/* 0 if there is a device, -ENOENT if there is nothing. */
static int look_for_device(const struct places *places)
{
	struct stat status;

	if (!*places->device || lstat(places->device, &status))
		return -ENOENT;
	return S_ISCHR(status.st_mode) ? 0 : -ENOSTR;
}

/* 0 if there is a channel's file, or a device at its path. */
static int look_for_file(const struct places *places)
{
	struct stat status;
	int fd, error;

	if (places->file_error)
		return places->file_error;
	if (fstatat(AT_FDCWD, places->file, &status,
		    places->open_flags & O_NOFOLLOW ? AT_SYMLINK_NOFOLLOW : 0))
		return -errno;
	if (S_ISCHR(status.st_mode))
		return device_name(places->file) ? 0 : -ENOSTR;
	if (!S_ISREG(status.st_mode))
		return -ENOSTR;
	fd = open(places->file, O_RDONLY | places->open_flags);
	if (fd < 0)
		return -errno;
	error = sluice_link_is_ring(fd) ? 0 : -ENOSTR;
	sluice_file_close(&(struct sluice_file){ fd, status.st_dev, status.st_ino });
	return error;
}

/* The file gets its name last, so that nobody opens it half made, and a death leaves nothing. */
static int create_file(struct sluice_link *link, const char *path, const struct sluice_shape *shape,
		       unsigned int mode)
{
	char text[PATH_MAX];
	int fd, error;

	snprintf(text, sizeof(text), "%s", path);
	fd = open(dirname(text), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	error = fd < 0 ? -errno : sluice_link_create_file(link, shape, fd);
	if (error)
		return error;
	snprintf(text, sizeof(text), "/proc/thread-self/fd/%d", fd);
	if (!fchmod(fd, mode) && !linkat(AT_FDCWD, text, AT_FDCWD, path, AT_SYMLINK_FOLLOW))
		return 0;
	error = -errno;
	sluice_link_free(link);
	return error == -ENOENT && access("/proc/thread-self", F_OK) ? -ENOMEDIUM : error;
}

int sluice_name_create(struct sluice_link *link, const char *name, const struct sluice_shape *shape,
		       unsigned int mode)
{
	SLUICE_DEFER_CANCEL();
	struct places places;
	int error = find_places(&places, name, false), kind;

	if (error)
		return error;
	error = look_for_device(&places);
	if (error == -ENOENT && !places.file_error)
		error = look_for_file(&places);
	if (error != -ENOENT)
		return error ?: -EEXIST;

	kind = *places.device ? sluice_link_shared_kind(shape) : SLUICE_LINK_PORTABLE;
	if (kind < 0)
		return kind;
	if (kind == SLUICE_LINK_MODULE)
		return sluice_link_create_device(link, shape, name, mode);
	find_places(&places, name, true);
	return places.file_error ?: create_file(link, places.file, shape, mode);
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

static int open_device(struct sluice_link *link, const char *path, int access)
{
	int fd = open_node(path, access), error;

	if (fd < 0 && errno == EACCES && access == O_RDWR)
		fd = open_node(path, O_RDONLY);
	if (fd < 0 && errno == EACCES && access == O_RDWR)
		fd = open_node(path, O_WRONLY);
	error = fd < 0 ? -errno : sluice_link_adopt(link, fd);
	/* To open it has subscribed, which a handle does only when asked. */
	if (!error)
		sluice_link_unsubscribe(link);
	/* The node is a channel, so one that does not understand us has another version. */
	return error == -EBADMSG ? -EPROTONOSUPPORT : error;
}

/* Sets *@path to where @name is. */
static int locate(struct places *places, const char *name, const char **path)
{
	int error = find_places(places, name, false);

	*path = places->device;
	if (error)
		return error;
	error = look_for_device(places);
	if (error != -ENOENT)
		return error;
	*path = places->file;
	return look_for_file(places);
}

int sluice_name_open(struct sluice_link *link, const char *name, int access)
{
	SLUICE_DEFER_CANCEL();
	struct places places;
	const char *path;
	int fd, error = locate(&places, name, &path);

	if (error)
		return error;
	if (device_name(path))
		return open_device(link, path, access);
	fd = open(path, O_RDWR | places.open_flags);
	return fd < 0 ? -errno : sluice_link_adopt(link, fd);
}

ssize_t sluice_chan_path(const char *name, char *path, size_t room)
{
	SLUICE_DEFER_CANCEL();
	struct places places;
	const char *found;
	int error = locate(&places, name, &found);

	if (error && error != -ENOSTR)
		return error;
	return strlen(found) < room ? snprintf(path, room, "%s", found) : -ERANGE;
}

static int unlink_device(const char *name)
{
	struct sluice_ioc_name request = {};
	int control = check_name(name) ?: sluice_control();

	if (control < 0)
		return control;
	memcpy(request.name, name, strlen(name));
	return ioctl(control, SLUICE_IOC_UNLINK, &request) ? -errno : 0;
}

int sluice_chan_unlink(const char *name)
{
	SLUICE_DEFER_CANCEL();
	struct places places;
	const char *path;
	int error = locate(&places, name, &path);

	/* The module may have a name whose node has been removed. */
	if (error == -ENOENT && *places.device && !unlink_device(name))
		return 0;
	if (error)
		return error;
	if (device_name(path))
		return unlink_device(device_name(path));
	return unlink(path) ? -errno : 0;
}

static int list_folder(const char *folder, bool devices, int (*each)(const char *, void *),
		       void *context)
{
	struct dirent **entries;
	int count = scandir(folder, &entries, NULL, alphasort), result = 0;

	if (count < 0)
		return errno == ENOENT ? 0 : -errno;
	for (int i = 0; i < count; i++) {
		struct places places;
		const char *path;
		int error = result ? -ENOENT : locate(&places, entries[i]->d_name, &path);

		if ((!error || error == -EACCES) && (path == places.device) == devices)
			result = each(entries[i]->d_name, context);
		free(entries[i]);
	}
	free(entries);
	return result;
}

int sluice_chan_list(int (*each)(const char *name, void *context), void *context)
{
	SLUICE_DEFER_CANCEL();
	char folder[PATH_MAX];
	int result = chosen_folder() ? 0 : list_folder(SLUICE_DEVICE_FOLDER, true, each, context);

	if (result)
		return result;
	result = find_folder(folder, false);
	if (result)
		return result == -ENOENT ? 0 : result;
	return list_folder(folder, false, each, context);
}
