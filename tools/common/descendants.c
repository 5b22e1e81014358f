// SPDX-License-Identifier: MIT
/* Not every kernel has /proc/PID/task/TID/children, so this reads the parent of each process. */
#include "descendants.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct process {
	pid_t pid, parent, group;
	bool zombie, descendant;
};

struct processes {
	struct process *list;
	size_t count, room;
};

static bool read_process(int proc, const char *name, struct process *process)
{
	char path[32], text[256] = "", *field;
	bool got;
	int fd;

	*process = (struct process){ .pid = (pid_t)strtol(name, NULL, 10) };
	snprintf(path, sizeof(path), "%d/stat", process->pid);
	fd = process->pid ? openat(proc, path, O_RDONLY | O_CLOEXEC) : -1;
	if (fd < 0)
		return false;
	got = read(fd, text, sizeof(text) - 1) > 0;
	close(fd);
	/* "PID (NAME) STATE PARENT GROUP ...", where the name may hold any byte. */
	field = strrchr(text, ')');
	if (!got || !field)
		return false;
	process->zombie = field[2] == 'Z';
	process->parent = (pid_t)strtol(field + 3, &field, 10);
	process->group = (pid_t)strtol(field, NULL, 10);
	return true;
}

/* The /proc of another pid namespace would give the numbers of unrelated processes. */
static bool proc_is_ours(void)
{
	char self[16] = "";

	return readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
	       strtol(self, NULL, 10) == getpid();
}

static bool make_room(struct processes *all)
{
	struct process *list;

	if (all->count < all->room)
		return true;
	list = reallocarray(all->list, 2 * all->room + 256, sizeof(*list));
	if (!list)
		return false;
	all->list = list;
	all->room = 2 * all->room + 256;
	return true;
}

static void list_processes(struct processes *all)
{
	DIR *proc = proc_is_ours() ? opendir("/proc") : NULL;
	struct dirent *entry;

	if (!proc)
		return;
	while (make_room(all) && (entry = readdir(proc)))
		all->count += read_process(dirfd(proc), entry->d_name, &all->list[all->count]);
	closedir(proc);
}

static int by_pid(const void *a, const void *b)
{
	return ((const struct process *)a)->pid - ((const struct process *)b)->pid;
}

/* A child usually has a higher pid than its parent, so the first pass finds nearly all. */
static void mark_descendants(struct processes *all)
{
	pid_t self = getpid();

	qsort(all->list, all->count, sizeof(*all->list), by_pid);
	for (bool found = true; found;) {
		found = false;
		for (struct process *p = all->list; p < all->list + all->count; p++) {
			const struct process *parent =
				bsearch(&(struct process){ .pid = p->parent }, all->list,
					all->count, sizeof(*p), by_pid);

			if (!p->descendant && (p->parent == self || (parent && parent->descendant)))
				found = p->descendant = true;
		}
	}
}

unsigned int signal_descendants(int signal, pid_t skip, pid_t skip_group)
{
	struct processes all = {};
	unsigned int count = 0;

	list_processes(&all);
	if (!all.list)
		return 0;
	mark_descendants(&all);
	/* A zombie gets the signal too, as it may be the first thread of several. */
	for (const struct process *p = all.list; p < all.list + all.count; p++)
		if (p->descendant && p->pid != skip && (!skip_group || p->group != skip_group))
			count += !kill(p->pid, signal) && !p->zombie;
	free(all.list);
	return count;
}
