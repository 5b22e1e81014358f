/* SPDX-License-Identifier: MIT */
/* The module as a whole, for tests that run as root in the VM. */
#ifndef SLUICE_TESTS_SOAK_MODULE_H
#define SLUICE_TESTS_SOAK_MODULE_H

#include <dirent.h>
#include <grp.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "helpers.h"
#include "uapi/control.h"

#define ALICE 1001
#define BOB 1002
#define MEMBERS 999 /* stands for the group sluice */

static inline bool put_text(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY);
	bool done = fd >= 0 && write(fd, text, strlen(text)) >= 0;

	close(fd);
	return done;
}

static inline long get_number(const char *path)
{
	char text[32] = "";
	int fd = open(path, O_RDONLY);

	CHECK(fd >= 0 && read(fd, text, sizeof(text) - 1) > 0);
	close(fd);
	return atol(text);
}

static inline bool load_module(void)
{
	char path[256];
	bool loaded;
	int fd;

	snprintf(path, sizeof(path), "%s/sluice.ko", getenv("B") ?: "build");
	fd = open(path, O_RDONLY);
	CHECK(fd >= 0);
	loaded = !syscall(SYS_finit_module, fd, "", 0);
	close(fd);
	return loaded;
}

/* A ring's files are closed some time after its process has ended. */
static inline bool unload_module(void)
{
	return EVENTUALLY(!syscall(SYS_delete_module, "sluice", O_NONBLOCK));
}

static inline void become(uid_t uid)
{
	CHECK(!chown(SLUICE_CONTROL_PATH, 0, MEMBERS));
	CHECK(!setgroups(0, NULL) && !setgid(MEMBERS) && !setuid(uid));
	/* A change of user clears both. */
	prctl(PR_SET_DUMPABLE, 1);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static inline bool holds_nothing(sluice_queue *queue)
{
	struct sluice_task_entry entries[64];
	struct sluice_queue_stats stats;
	int count = sluice_queue_list(queue, 0, entries, ARRAY_SIZE(entries));

	for (int i = 0; i < count; i++) {
		uint64_t id = entries[i].result.id;

		sluice_queue_cancel(queue, id);
		sluice_queue_clear(queue, &id, 1);
	}
	CHECK(!sluice_queue_stats(queue, &stats, NULL, 0));
	return !stats.user_tasks && !stats.user_bytes;
}

/* Ends the tasks that @uid's dead processes left, and says whether its account returns to zero. */
static inline bool settles(uid_t uid)
{
	return succeeds(CHILD({
		sluice_queue *queue;

		become(uid);
		CHECK(EVENTUALLY(!sluice_queue_open(0, &queue)));
		CHECK(EVENTUALLY(holds_nothing(queue)));
	}));
}

/* Whether all that the last test did can be undone. It leaves a fresh module for the next. */
static inline bool reloads(void)
{
	return settles(ALICE) && settles(BOB) && unload_module() &&
	       access(SLUICE_DEVICE_FOLDER, F_OK) && load_module();
}

#endif
