// SPDX-License-Identifier: MIT
#include "sampler.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* The kernel's layouts, given the sample_type below. Each ends with its time. */
struct sample_record {
	struct perf_event_header header;
	uint64_t ip;
	uint32_t pid, tid;
	uint64_t time;
};

struct mmap_record {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t address, length, offset;
	uint32_t major, minor;
	uint64_t inode, generation;
	uint32_t protection, flags;
	char path[];
};

struct fork_record {
	struct perf_event_header header;
	uint32_t pid, parent, tid;
};

struct lost_record {
	struct perf_event_header header;
	uint64_t id, lost;
};

/* Any of those, kept until all CPUs' can be put in order. */
struct record {
	uint64_t time;
	uint32_t type, pid, parent;
	bool in_kernel;
	struct mapping mapping; /* a sample's address is its start */
};

struct sample_ring {
	int fd;
	void *page;
	size_t size;
};

static void receive(struct sampler *sampler, struct perf_event_header *header)
{
	const struct sample_record *sample = (void *)header;
	const struct mmap_record *map = (void *)header;
	const struct fork_record *fork = (void *)header;
	struct record record = { .type = header->type };
	bool wanted = true;

	memcpy(&record.time, (char *)header + header->size - sizeof(record.time),
	       sizeof(record.time));
	switch (header->type) {
	case PERF_RECORD_SAMPLE:
		record.pid = sample->pid;
		record.mapping.start = sample->ip;
		record.in_kernel = (header->misc & PERF_RECORD_MISC_CPUMODE_MASK) ==
				   PERF_RECORD_MISC_KERNEL;
		break;
	case PERF_RECORD_MMAP2:
		record.pid = map->pid;
		record.mapping =
			(struct mapping){ map->address, map->address + map->length, map->offset,
					  symbols_object(sampler->symbols, map->path, map->inode) };
		break;
	case PERF_RECORD_EXIT:
		record.pid = fork->pid;
		wanted = fork->pid == fork->tid;
		break;
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
		record.pid = fork->pid;
		record.parent = fork->parent;
		wanted = header->type == PERF_RECORD_FORK ?
				 fork->pid != fork->parent :
				 header->misc & PERF_RECORD_MISC_COMM_EXEC;
		break;
	default:
		if (header->type == PERF_RECORD_LOST)
			sampler->lost += ((struct lost_record *)header)->lost;
		sampler->interrupted |= header->type == PERF_RECORD_THROTTLE;
		wanted = false;
	}
	if (wanted)
		g_array_append_val(sampler->records, record);
}

static guint hash_place(gconstpointer data)
{
	const struct place *place = data;

	return g_direct_hash(place->object) * 31 + place->offset;
}

static gboolean same_place(gconstpointer a, gconstpointer b)
{
	return !memcmp(a, b, sizeof(struct place));
}

struct perf_event_attr sampler_attr(const struct counter *counter)
{
	struct perf_event_attr attr = counter_attr(counter);

	attr.sample_period = counter->period;
	attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	attr.sample_id_all = true;
	attr.use_clockid = true;
	attr.clockid = CLOCK_MONOTONIC;
	attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = true;
	attr.disabled = true;
	return attr;
}

int sampler_add(struct sampler *sampler, int fd, size_t pages)
{
	struct sample_ring ring = { .fd = fd, .size = (pages + 1) * sysconf(_SC_PAGESIZE) };
	int error;

	ring.page = mmap(NULL, ring.size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (ring.page == MAP_FAILED) {
		error = -errno;
		close(fd);
		return error;
	}
	g_array_append_val(sampler->rings, ring);
	return ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) ? -errno : 0;
}

struct sampler *sampler_new(void)
{
	struct sampler *sampler = g_new0(struct sampler, 1);

	sampler->symbols = symbols_new();
	sampler->kernel = symbols_object(sampler->symbols, "[kernel]", 0);
	sampler->hits = g_hash_table_new_full(hash_place, same_place, g_free, NULL);
	sampler->records = g_array_new(false, false, sizeof(struct record));
	sampler->rings = g_array_new(false, false, sizeof(struct sample_ring));
	return sampler;
}

void sampler_free(struct sampler *sampler)
{
	for (guint i = 0; i < sampler->rings->len; i++) {
		const struct sample_ring *ring = &g_array_index(sampler->rings, struct sample_ring,
								i);

		munmap(ring->page, ring->size);
		close(ring->fd);
	}
	g_array_unref(sampler->rings);
	g_array_unref(sampler->records);
	g_hash_table_unref(sampler->hits);
	symbols_free(sampler->symbols);
	g_free(sampler);
}

static void drain(struct sampler *sampler, const struct sample_ring *ring)
{
	static uint64_t copy[(UINT16_MAX + 1) / sizeof(uint64_t)];
	struct perf_event_mmap_page *page = ring->page;
	const char *data = (char *)page + page->data_offset;
	/* This and the release below pair with the barriers in perf_output_put_handle(). */
	uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
	uint64_t size, count;

	for (uint64_t tail = page->data_tail; tail < head; tail += size) {
		uint64_t at = tail % page->data_size, before_wrap;

		size = ((const struct perf_event_header *)(data + at))->size;
		before_wrap = MIN(size, page->data_size - at);
		memcpy(copy, data + at, before_wrap);
		memcpy((char *)copy + before_wrap, data, size - before_wrap);
		receive(sampler, (struct perf_event_header *)copy);
	}
	__atomic_store_n(&page->data_tail, head, __ATOMIC_RELEASE);
	/* A pinned event that has lost its counter reads as empty. */
	sampler->interrupted |= sampler->samples && !read(ring->fd, &count, sizeof(count));
}

static void count_sample(struct sampler *sampler, const struct record *record)
{
	struct hit key = { .place = { sampler->kernel, record->mapping.start } }, *hit;

	if (!record->in_kernel)
		key.place = symbols_locate(sampler->symbols, record->pid, record->mapping.start);
	hit = g_hash_table_lookup(sampler->hits, &key);
	if (!hit) {
		hit = g_memdup2(&key, sizeof(key));
		g_hash_table_add(sampler->hits, hit);
	}
	hit->samples++;
	sampler->samples++;
}

static gint earlier_record(gconstpointer a, gconstpointer b)
{
	const struct record *left = a, *right = b;

	return (left->time > right->time) - (left->time < right->time);
}

void sampler_drain(struct sampler *sampler)
{
	g_array_remove_range(sampler->records, 0, sampler->handled);
	sampler->handled = 0;
	for (guint i = 0; i < sampler->rings->len; i++)
		drain(sampler, &g_array_index(sampler->rings, struct sample_ring, i));
	g_array_sort(sampler->records, earlier_record);
}

void sampler_advance(struct sampler *sampler, uint64_t end)
{
	for (; sampler->handled < sampler->records->len; sampler->handled++) {
		const struct record *record = &g_array_index(sampler->records, struct record,
							     sampler->handled);

		if (record->time >= end)
			break;
		if (record->type == PERF_RECORD_SAMPLE)
			count_sample(sampler, record);
		else if (record->type == PERF_RECORD_MMAP2)
			symbols_map(sampler->symbols, record->pid, record->mapping);
		else if (record->type == PERF_RECORD_FORK)
			symbols_fork(sampler->symbols, record->parent, record->pid);
		else if (record->type == PERF_RECORD_EXIT)
			symbols_exit(sampler->symbols, record->pid);
		else
			symbols_exec(sampler->symbols, record->pid);
	}
}
