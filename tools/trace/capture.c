// SPDX-License-Identifier: MIT
#include "capture.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/command.h"
#include "stacks.h"
#include "trace.skel.h"

/* By default; a machine with many CPUs gives each less, down to the least. */
#define BUFFER_SIZE (8 << 20)
#define LEAST_BUFFER_SIZE (1 << 20)
#define ALL_BUFFERS_SIZE (256 << 20)
#define MAX_NOTES_SIZE (1 << 30)

/* A round ends this long ago, so that what was being written then has arrived. */
#define SETTLE_TIME 1000000

struct capture {
	struct capture_options options;
	struct trace_info info;
	struct trace_bpf *bpf;
	GPtrArray *links;
	struct ring *rings;
	const struct event *events;
	uint32_t ring_slots;
	struct ring_buffer *note_buffer;
	GArray *notes;	       /* received, and not yet in a round */
	struct stacks *stacks; /* NULL when sampling */
	uint64_t stack_notes;  /* that it has made */
	bool has_news;
	struct round *round;
};

static _Noreturn void fail(const struct capture *capture, int error, const char *what)
{
	int status = capture->options.failure_status;

	/* Where anyone may load some programs, a lack of privileges shows as other errors. */
	if (abs(error) == EPERM || !libbpf_probe_bpf_prog_type(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL))
		die(status, "tracing needs root, or CAP_BPF and CAP_PERFMON: run this with sudo");
	if (access("/sys/kernel/btf/vmlinux", F_OK))
		die(status, "tracing needs a kernel built with CONFIG_DEBUG_INFO_BTF, as those of "
			    "the main distributions are");
	die(status, "cannot %s: %s. Tracing needs Linux 5.18; SLUICE_BPF_LOG=1 gives the details",
	    what, strerror(abs(error)));
}

static uint32_t choose_ring_slots(const struct capture *capture)
{
	uint64_t size = capture->options.buffer_size;

	if (!size)
		size = CLAMP(ALL_BUFFERS_SIZE / capture->info.nr_cpus, LEAST_BUFFER_SIZE,
			     BUFFER_SIZE);
	if (capture->options.sampling)
		size = sysconf(_SC_PAGESIZE);
	return 1U << (g_bit_storage(size / sizeof(struct event)) - 1);
}

/* The programs on tracepoints of these families. The tracer runs or attaches the others itself. */
#define SCHEDULER_PROGRAMS "tp_btf/"
#define MODULE_PROGRAMS "raw_tp/sluice_"
#define RAW_PROGRAMS "raw_tp/"

static bool is_among(const struct bpf_program *program, const char *family)
{
	return bpf_program__autoload(program) &&
	       g_str_has_prefix(bpf_program__section_name(program), family);
}

static void leave_out_module(struct trace_bpf *bpf)
{
	struct bpf_program *program = NULL;

	bpf_map__set_max_entries(bpf->maps.tasks, 1);
	while ((program = bpf_object__next_program(bpf->obj, program)))
		if (is_among(program, MODULE_PROGRAMS))
			bpf_program__set_autoload(program, false);
}

static void configure(struct capture *capture)
{
	const struct capture_options *options = &capture->options;
	uint64_t slots = capture->ring_slots, cpus = capture->info.nr_cpus;
	struct trace_bpf *bpf = capture->bpf;

	if (slots * cpus > UINT32_MAX / sizeof(struct event))
		die(EXIT_USAGE, "--buffer: the buffers of all CPUs must come to less than 4 GiB");
	bpf->rodata->whole_system = !options->pid && !options->children;
	bpf->rodata->follow_children = options->children;
	bpf->rodata->root_pid = options->pid;
	bpf->rodata->ring_slots = slots;
	bpf->rodata->nr_counters = options->nr_counters;
	bpf->rodata->min_stall = options->min_stall;
	bpf_map__set_max_entries(bpf->maps.stacks,
				 options->sampling ? sysconf(_SC_PAGESIZE) : STACK_BUFFER_SIZE);
	bpf_map__set_max_entries(bpf->maps.interrupters, cpus);
	bpf_map__set_max_entries(bpf->maps.rings, cpus);
	bpf_map__set_max_entries(bpf->maps.events, cpus * slots);
	bpf_map__set_max_entries(bpf->maps.counters, cpus * TRACE_MAX_COUNTERS);
	bpf_map__set_max_entries(bpf->maps.notes,
				 CLAMP(slots * sizeof(struct event), BUFFER_SIZE, MAX_NOTES_SIZE));

	if (access("/sys/module/sluice", F_OK))
		leave_out_module(bpf);
	bpf_program__set_autoload(bpf->progs.follow_existing, !options->children);
	bpf_program__set_autoload(bpf->progs.filter_sample, options->sampling);
	bpf_program__set_autoload(bpf->progs.name_address, options->sampling);
	bpf_program__set_autoload(bpf->progs.sched_switch, !options->sampling);
	bpf_program__set_autoload(bpf->progs.after_switch, !options->sampling);
	bpf_program__set_autoload(bpf->progs.report_blocked, !options->sampling);
	bpf_program__set_autoload(bpf->progs.sched_migrate_task, !options->sampling);
	bpf_program__set_autoload(bpf->progs.sched_waking, !options->sampling);
	bpf_program__set_autoload(bpf->progs.sched_wakeup_new, !options->sampling);
}

static void *map_array(const struct capture *capture, const struct bpf_map *map, int protection)
{
	size_t size = (size_t)bpf_map__max_entries(map) * bpf_map__value_size(map);
	void *memory = mmap(NULL, size, protection, MAP_SHARED, bpf_map__fd(map), 0);

	if (memory == MAP_FAILED)
		fail(capture, errno, "map the trace's buffers");
	return memory;
}

static int receive_note(void *context, void *data, size_t size)
{
	struct capture *capture = context;
	struct note note = {};

	memcpy(&note, data, MIN(size, sizeof(note)));
	g_array_append_val(capture->notes, note);
	capture->has_news |= !NOTE_IS_ROUTINE(note.kind);
	if (capture->stacks && note_finds_process(&note))
		stacks_expect(capture->stacks, note.other);
	return 0;
}

static int receive_stack(void *context, void *copy, size_t size)
{
	struct capture *capture = context;
	guint before = capture->notes->len;

	stacks_add(capture->stacks, copy);
	capture->stack_notes += capture->notes->len - before;
	return 0;
}

/* The interrupters' records are all discarded, so reading them only makes room. */
static void open_stacks(struct capture *capture)
{
	const struct trace_bpf *bpf = capture->bpf;

	capture->stacks = stacks_new(capture->info.nr_cpus, capture->notes);
	if (ring_buffer__add(capture->note_buffer, bpf_map__fd(bpf->maps.stacks), receive_stack,
			     capture))
		fail(capture, errno, "map the trace's buffers");
	for (unsigned int cpu = 0; cpu < capture->info.nr_cpus; cpu++) {
		int fd = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "interrupter", 0, 0, INTERRUPTER_SIZE,
					NULL);

		if (fd < 0 ||
		    bpf_map_update_elem(bpf_map__fd(bpf->maps.interrupters), &cpu, &fd, BPF_ANY) ||
		    ring_buffer__add(capture->note_buffer, fd, receive_note, capture))
			fail(capture, errno, "make the trace's buffers");
		close(fd);
	}
}

/* The kernel gives ENODEV for such a CPU, but also for an event that the PMU lacks. */
static bool is_offline(const struct counter *counter, unsigned int cpu)
{
	g_autofree char *folder = g_strdup_printf("/sys/devices/system/cpu/cpu%u", cpu);
	g_autofree char *path = g_strconcat(folder, "/online", NULL), *online = NULL;

	/* With no folder, it is only a slot for a CPU to be added. */
	if (!g_file_get_contents(path, &online, NULL, NULL))
		return access(folder, F_OK);
	if (*online == '0')
		complain("CPU %u is offline, so %s will not be counted on it; to include it, first "
			 "run `echo 1 >%s`",
			 cpu, counter->name, path);
	return *online == '0';
}

/* Where one kind of core lacks the event, one that never happens takes its place. */
int *capture_open_counter(const struct capture *capture, const struct counter *counter,
			  struct perf_event_attr attr)
{
	const char *verb = attr.sample_period ? "sample" : "count";
	g_autoptr(GString) lacking = g_string_new(NULL);
	int *fds = g_new(int, capture->info.nr_cpus);
	struct perf_event_attr nothing = attr;
	bool opened = false;
	int error = 0;

	nothing.type = no_counter.type;
	nothing.config = no_counter.config;
	for (unsigned int cpu = 0; cpu < capture->info.nr_cpus; cpu++) {
		fds[cpu] = counter_open(&attr, -1, cpu);
		opened |= fds[cpu] >= 0;
		if (fds[cpu] >= 0 || (fds[cpu] == -ENODEV && is_offline(counter, cpu)))
			continue;
		error = fds[cpu];
		fds[cpu] = counter_is_lacking(error) ? counter_open(&nothing, -1, cpu) : error;
		if (fds[cpu] < 0) {
			opened = false;
			break;
		}
		g_string_append_printf(lacking, "%s%u", lacking->len ? "," : "", cpu);
	}
	if (!opened)
		die(capture->options.failure_status, "cannot %s %s: %s", verb, counter->name,
		    counter_trouble(error));
	if (lacking->len)
		complain(
			"CPUs %s cannot %s %s, so what runs on them is left out; `taskset` can keep "
			"a program on the others",
			lacking->str, verb, counter->name);
	return fds;
}

static void open_counters(struct capture *capture)
{
	for (unsigned int i = 0; i < capture->options.nr_counters; i++) {
		const struct counter *counter = &capture->options.counters[i];
		g_autofree int *fds = capture_open_counter(capture, counter, counter_attr(counter));

		if (counter_meaning(counter))
			complain("%s", counter_meaning(counter));
		for (unsigned int cpu = 0; cpu < capture->info.nr_cpus; cpu++) {
			uint32_t index = cpu * TRACE_MAX_COUNTERS + i;

			if (fds[cpu] < 0)
				continue;
			/* The map keeps the counter open. */
			if (bpf_map_update_elem(bpf_map__fd(capture->bpf->maps.counters), &index,
						&fds[cpu], BPF_ANY))
				fail(capture, errno, "share a counter with the eBPF programs");
			close(fds[cpu]);
		}
	}
}

static int run_program(const struct bpf_program *program, struct bpf_test_run_opts options)
{
	options.sz = sizeof(options);
	if (bpf_prog_test_run_opts(bpf_program__fd(program), &options))
		return -errno;
	return options.retval ? -ENOMEM : 0;
}

static void attach_programs(struct capture *capture)
{
	struct bpf_program *program = NULL;
	struct bpf_link *link;

	while ((program = bpf_object__next_program(capture->bpf->obj, program))) {
		if (!is_among(program, SCHEDULER_PROGRAMS) && !is_among(program, RAW_PROGRAMS))
			continue;
		link = bpf_program__attach(program);
		if (!link)
			fail(capture, errno,
			     must_format("attach to %s", bpf_program__name(program)));
		g_ptr_array_add(capture->links, link);
	}
}

static void destroy_link(gpointer link)
{
	bpf_link__destroy(link);
}

struct capture *capture_open(const struct capture_options *options)
{
	struct capture *capture = g_new0(struct capture, 1);
	int cpus, error;

	capture->options = *options;
	if (!getenv("SLUICE_BPF_LOG"))
		libbpf_set_print(NULL);
	cpus = libbpf_num_possible_cpus();
	if (cpus < 0)
		die_errno(options->failure_status, cpus, "cannot count the CPUs in /sys");
	capture->info.nr_cpus = cpus;
	capture->info.nr_counters = options->nr_counters;
	capture->info.min_stall = options->min_stall;
	for (unsigned int i = 0; i < options->nr_counters; i++)
		capture->info.counters[i] = options->counters[i].name;
	capture->ring_slots = choose_ring_slots(capture);
	capture->round = round_new(cpus);
	capture->notes = g_array_new(false, false, sizeof(struct note));
	capture->links = g_ptr_array_new_with_free_func(destroy_link);

	capture->bpf = must(trace_bpf__open());
	configure(capture);
	error = trace_bpf__load(capture->bpf) ?:
			run_program(capture->bpf->progs.prepare, (struct bpf_test_run_opts){});
	if (error)
		fail(capture, error, "load the eBPF programs");
	malloc_trim(0); /* libbpf has parsed the kernel's BTF, in some 10 MiB */
	if (!capture->bpf->bss->sched_text_start && !options->sampling)
		complain("the kernel hides its symbols, so the functions that threads block in "
			 "have no names; `sysctl kernel.kptr_restrict=1` shows them to root");
	capture->rings = map_array(capture, capture->bpf->maps.rings, PROT_READ | PROT_WRITE);
	capture->events = map_array(capture, capture->bpf->maps.events, PROT_READ);
	capture->note_buffer = ring_buffer__new(bpf_map__fd(capture->bpf->maps.notes), receive_note,
						capture, NULL);
	if (!capture->note_buffer ||
	    ring_buffer__add(capture->note_buffer, bpf_map__fd(capture->bpf->maps.alarm),
			     receive_note, capture))
		fail(capture, errno, "map the trace's buffers");
	if (!options->sampling)
		open_stacks(capture);
	attach_programs(capture);
	open_counters(capture);
	return capture;
}

void capture_free(struct capture *capture)
{
	size_t cpus = capture->info.nr_cpus;

	if (getenv("SLUICE_BPF_LOG"))
		complain("%llu kernel stacks had to be unwound", capture->bpf->bss->nr_unwound);
	g_ptr_array_unref(capture->links);
	ring_buffer__free(capture->note_buffer);
	g_clear_pointer(&capture->stacks, stacks_free);
	munmap(capture->rings, cpus * sizeof(struct ring));
	munmap((void *)capture->events, cpus * capture->ring_slots * sizeof(struct event));
	trace_bpf__destroy(capture->bpf);
	g_array_unref(capture->notes);
	round_free(capture->round);
	g_free(capture);
}

static void receive_notes(struct capture *capture)
{
	if (capture->stacks)
		stacks_begin_round(capture->stacks);
	ring_buffer__consume(capture->note_buffer);
}

static void for_each_thread(struct capture *capture, const struct bpf_program *program)
{
	struct bpf_link *link = bpf_program__attach_iter(program, NULL);
	int fd = link ? bpf_iter_create(bpf_link__fd(link)) : -1;
	char byte;

	while (fd < 0 || read(fd, &byte, sizeof(byte)) < 0) {
		if (fd < 0 || errno != EAGAIN)
			fail(capture, errno, "list the running threads");
		receive_notes(capture);
	}
	close(fd);
	bpf_link__destroy(link);
}

void capture_report_blocked(struct capture *capture)
{
	if (capture->stacks)
		for_each_thread(capture, capture->bpf->progs.report_blocked);
}

void capture_start(struct capture *capture)
{
	memset(capture->bpf->bss->counter_failed, 0, sizeof(capture->bpf->bss->counter_failed));
	capture->info.start = sluice_now();
	__atomic_store_n(&capture->bpf->bss->start_time, capture->info.start, __ATOMIC_SEQ_CST);
	if (!capture->options.children)
		for_each_thread(capture, capture->bpf->progs.follow_existing);
}

const struct trace_info *capture_info(const struct capture *capture)
{
	return &capture->info;
}

static void drain_ring(struct capture *capture, unsigned int cpu, uint64_t end)
{
	const struct event *slots = capture->events + (size_t)cpu * capture->ring_slots;
	struct ring *ring = &capture->rings[cpu];
	uint64_t mask = capture->ring_slots - 1, tail = ring->tail;
	/* Pairs with batch_end(). */
	uint64_t head = __atomic_load_n(&ring->head, __ATOMIC_ACQUIRE);

	capture->round->totals.produced += head + ring->lost;
	capture->round->totals.lost += ring->lost;
	while (head > tail && slots[(head - 1) & mask].time >= end)
		head--;
	while (tail < head) {
		uint64_t count = MIN(head - tail, capture->ring_slots - (tail & mask));

		g_array_append_vals(capture->round->events[cpu], &slots[tail & mask], count);
		tail += count;
	}
	/* Pairs with the test for room in batch_begin(). */
	__atomic_store_n(&ring->tail, tail, __ATOMIC_RELEASE);
}

static gint compare_notes(gconstpointer a, gconstpointer b)
{
	const struct note *left = a, *right = b;

	return (left->time > right->time) - (left->time < right->time);
}

static void drain_notes(struct capture *capture, uint64_t end)
{
	GArray *notes = capture->notes;
	guint count;

	receive_notes(capture);
	if (capture->stacks)
		stacks_end_round(capture->stacks, end);
	g_array_sort(notes, compare_notes);
	for (count = notes->len; count; count--)
		if (g_array_index(notes, struct note, count - 1).time < end)
			break;
	g_array_append_vals(capture->round->notes, notes->data, count);
	g_array_remove_range(notes, 0, count);
}

static struct round *collect(struct capture *capture, uint64_t end)
{
	const struct trace_bpf__bss *shared = capture->bpf->bss;
	struct round *round = capture->round;

	round_clear(round);
	round->end = MAX(end, capture->info.start);
	round->totals = (struct totals){ shared->notes_produced, shared->notes_lost, 0,
					 shared->stacks_lost };
	for (unsigned int i = 0; i < TRACE_MAX_COUNTERS; i++)
		round->totals.failed_counters |= shared->counter_failed[i] << i;
	for (unsigned int cpu = 0; cpu < round->nr_cpus; cpu++)
		drain_ring(capture, cpu, end);
	drain_notes(capture, end);
	round->totals.produced += capture->stack_notes;
	return round;
}

int capture_set_alarm(struct capture *capture)
{
	__atomic_store_n(&capture->bpf->bss->alarm_is_set, true, __ATOMIC_SEQ_CST);
	return bpf_map__fd(capture->bpf->maps.alarm);
}

const struct round *capture_poll(struct capture *capture)
{
	capture->has_news = false;
	return collect(capture, sluice_now() - SETTLE_TIME);
}

bool capture_is_urgent(const struct capture *capture)
{
	return capture->has_news || (capture->stacks && !stacks_outlive_processes(capture->stacks));
}

/*
 * The kernel skips a program that an interrupt would run within itself. That loses an event, unless
 * the program only marks an interrupt.
 */
static uint64_t skipped_runs(const struct capture *capture)
{
	struct bpf_program *program = NULL;
	uint64_t skipped = 0;

	while ((program = bpf_object__next_program(capture->bpf->obj, program))) {
		struct bpf_prog_info info = {};
		uint32_t size = sizeof(info);

		if ((is_among(program, SCHEDULER_PROGRAMS) || is_among(program, MODULE_PROGRAMS)) &&
		    !bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size))
			skipped += info.recursion_misses;
	}
	return skipped;
}

/* A hypervisor may accept an event and never count it. A raw one may well never happen. */
static unsigned int dead_counters(const struct capture *capture)
{
	unsigned int dead = 0;

	for (unsigned int i = 0; i < capture->options.nr_counters; i++) {
		uint32_t type = capture->options.counters[i].type;

		if (type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE)
			dead |= !capture->bpf->bss->counter_moved[i] << i;
	}
	return dead;
}

const struct round *capture_stop(struct capture *capture)
{
	uint64_t end, skipped;
	struct round *round;

	capture_report_blocked(capture);
	/* It fails only for a CPU that is offline, and so has nothing to finish. */
	for (unsigned int cpu = 0; cpu < capture->info.nr_cpus; cpu++)
		run_program(
			capture->bpf->progs.finish,
			(struct bpf_test_run_opts){ .flags = BPF_F_TEST_RUN_ON_CPU, .cpu = cpu });
	__atomic_store_n(&capture->bpf->bss->start_time, 0, __ATOMIC_SEQ_CST);
	end = sluice_now();
	skipped = skipped_runs(capture);
	g_ptr_array_set_size(capture->links, 0);
	g_usleep(SETTLE_TIME / 1000);

	round = collect(capture, UINT64_MAX);
	round->end = end;
	round->totals.produced += skipped;
	round->totals.lost += skipped;
	round->totals.failed_counters |= dead_counters(capture);
	return round;
}

int64_t capture_tasks_in_flight(const struct capture *capture)
{
	return __atomic_load_n(&capture->bpf->bss->tasks_in_flight, __ATOMIC_RELAXED);
}

int capture_sample_filter(const struct capture *capture)
{
	return bpf_program__fd(capture->bpf->progs.filter_sample);
}

const char *capture_kernel_symbol(struct capture *capture, uint64_t address)
{
	struct bpf_test_run_opts input = { .ctx_in = &address, .ctx_size_in = sizeof(address) };

	if (run_program(capture->bpf->progs.name_address, input))
		return NULL;
	return capture->bpf->bss->symbol;
}
