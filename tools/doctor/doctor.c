// SPDX-License-Identifier: MIT
/* sluice doctor: try each thing that sluice needs, and say how to mend those that fail. */
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <glib.h>
#include <liburing.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <sluice.h>

#include "commands.h"
#include "common/counter.h"
#include "common/output.h"
#include "common/table.h"

/* Each returns NULL if the thing works, and otherwise the cause and the mend. */

static const char *check_shared_memory(void)
{
	sluice_chan *chan = NULL;
	int error = sluice_chan_create(NULL, 1, 1, 0, &chan) ?: sluice_chan_put(chan, "", 0, 0);

	sluice_chan_free(chan);
	if (error == -EINVAL)
		return "set SLUICE_BACKEND to module or portable, or unset it";
	if (error == -ENOENT)
		return "mount /proc";
	return error ? sluice_strerror(error) : NULL;
}

static const char *check_module(void)
{
	int error = sluice_module_status();

	return error ? sluice_strerror(error) : NULL;
}

static const char *check_uring(void)
{
	struct io_uring_params params = {};
	struct io_uring uring;
	int error = io_uring_queue_init_params(1, &uring, &params);

	if (error && error != -ENOSYS)
		return "io_uring is forbidden: allow it in the container's seccomp profile, or set the sysctl kernel.io_uring_disabled to 0";
	if (!error)
		io_uring_queue_exit(&uring);
	if (error || !(params.features & IORING_FEAT_EXT_ARG))
		return "io_uring is missing or too old: use Linux 5.11 or later, and a seccomp profile that allows it";
	return NULL;
}

/* A probe cannot ask for one that may sleep. */
static bool has_bpf_helper(const char *name)
{
	struct btf *btf = btf__load_vmlinux_btf();
	bool found = btf && btf__find_str(btf, name) > 0;

	btf__free(btf);
	return found;
}

static const char *check_bpf(void)
{
	libbpf_set_print(NULL);
	if (access("/sys/kernel/btf/vmlinux", R_OK))
		return "the kernel has no BTF: boot one with CONFIG_DEBUG_INFO_BTF, as Debian's has";
	if (libbpf_probe_bpf_prog_type(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL) != 1)
		return "tracing needs CAP_BPF and CAP_PERFMON: use sudo";
	if (!has_bpf_helper("BPF_FUNC_copy_from_user_task"))
		return "the kernel is too old: tracing needs Linux 5.18";
	return NULL;
}

static const char *check_counters(void)
{
	struct counter counter = counter_parse("cache-misses");
	struct perf_event_attr attr = counter_attr(&counter);
	int fd;

	attr.exclude_kernel = true;
	fd = counter_open(&attr, 0, -1);
	if (fd < 0)
		return counter_trouble(fd);
	close(fd);
	return NULL;
}

static bool on_path(const char *name)
{
	g_autofree char *path = g_find_program_in_path(name);

	return path;
}

static const char *check_mpi(void)
{
	return on_path("mpirun") || on_path("srun") ?
		       NULL :
		       "there is no mpirun: install Open MPI or MPICH (apt install openmpi-bin)";
}

static const char *check_valgrind(void)
{
	return on_path("valgrind") ? NULL : "there is no Valgrind: apt install valgrind";
}

static const struct {
	const char *name;
	const char *needed_for;
	const char *(*try)(void);
} checks[] = {
	{ "shared memory", "everything", check_shared_memory },
	{ "module", "channel devices, task queues", check_module },
	{ "io_uring", "coroutines' I/O", check_uring },
	{ "BPF", "trace", check_bpf },
	{ "counters", "trace misses", check_counters },
	{ "MPI", "mpi, several machines", check_mpi },
	{ "Valgrind", "cache sim -- CMD", check_valgrind },
};

static int run(int argc, char **argv)
{
	static const struct argp argp = {
		.children = json_option,
		.doc = "Say what works on this machine, and how to mend what does not. Exit 1 only if nothing can work.\v"
		       "Example:\n  sluice doctor",
	};
	static const struct column columns[] = {
		{ "name", "CHECK", COLUMN_TEXT, 0 },
		{ "works", "WORKS", COLUMN_TEXT, 0 },
		{ "needed_for", "NEEDED FOR", COLUMN_TEXT, 0 },
		{ "mend", "MEND", COLUMN_TEXT, 0 },
	};
	struct table *table = table_new(columns, ARRAY_SIZE(columns));
	int status = EXIT_SUCCESS;

	argp_parse(&argp, argc, argv, 0, NULL, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		const char *mend = checks[i].try();

		table_text(table, checks[i].name);
		table_text(table, mend ? "no" : "yes");
		table_text(table, checks[i].needed_for);
		table_text(table, mend);
		if (mend && !i)
			status = EXIT_FAILURE;
	}
	table_finish(table, "checks", output_options.json);
	return status;
}

const struct command doctor_command = { .name = "doctor", .run = run };
