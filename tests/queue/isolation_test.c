// SPDX-License-Identifier: MIT
/* Users, sandboxes and limits, each as an unprivileged user meets them. */
#include <grp.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <sluice/worker.h>

#include "helpers.h"
#include "uapi/queue.h"

#define ALICE 1501
#define BOB 1502
#define PARAMETER(name) "/sys/module/sluice/parameters/" name
#define CGROUP "/sys/fs/cgroup/sluice-test"
#define COMMAND(...) TASK(.command.argv = (char *[]){ "true", NULL }, __VA_ARGS__)

/* The control device is opened first, as membership of its group would allow. */
static void become(uid_t user)
{
	CHECK(!sluice_module_status());
	CHECK(!setgroups(0, NULL) && !setresgid(user, user, user) && !setresuid(user, user, user));
	prctl(PR_SET_DUMPABLE, 1);
}

static void forget(sluice_queue *queue, uint64_t id)
{
	sluice_queue_cancel(queue, id);
	CHECK(!sluice_queue_wait(queue, &id, 1, LONG) && !sluice_queue_clear(queue, &id, 1));
}

TEST(users_are_apart)
{
	struct sluice_task_entry entry;
	sluice_queue *alices;
	uint64_t id;

	ASSERT_EQ(sluice_module_status(), 0);
	ASSERT_EQ(seteuid(ALICE), 0);
	alices = new_queue(0);
	id = submit(alices, NOP(.delay = INT64_MAX));
	ASSERT_EQ(seteuid(0), 0);

	EXPECT_TRUE(succeeds(CHILD({
		sluice_queue *bobs;

		become(BOB);
		bobs = new_queue(0);
		CHECK(sluice_queue_list(bobs, 0, &entry, 1) == 0);
		CHECK(sluice_queue_cancel(bobs, id) == -ENOENT);
		CHECK(try_submit(bobs, NOP(AFTER(id))) == -ENOENT);
		/* Her descriptor, which he inherited, is no better. */
		CHECK(sluice_queue_list(alices, 0, &entry, 1) == -EPERM);
		CHECK(sluice_queue_cancel(alices, id) == -EPERM);
		CHECK(try_submit(alices, NOP()) == -EPERM);
		CHECK(sluice_queue_pause(alices, true) == -EPERM);
	})));
	ASSERT_EQ(seteuid(ALICE), 0);
	EXPECT_EQ(peek(alices, id).state, SLUICE_TASK_WAITING);
	forget(alices, id);
}

TEST(a_kernel_task_keeps_to_its_submitters_cpus)
{
	sluice_queue *queue;
	uint64_t gate, id;

	become(ALICE);
	confine_to_cpu(1);
	queue = new_queue(SLUICE_QUEUE_PRIVATE);
	EXPECT_EQ(try_submit(queue, NOP(ON(0))), -ENXIO);
	gate = running(queue, submit(queue, SLEEPER()));
	id = submit(queue, NOP(.priority = 1));

	confine_to_cpu(0);
	EXPECT_EQ(await(queue, submit(queue, NOP())).cpu, 0);
	EXPECT_EQ(peek(queue, id).state, SLUICE_TASK_QUEUED);
	sluice_queue_cancel(queue, gate);
	EXPECT_EQ(await(queue, id).cpu, 1);
}

static bool no_new_privs(void)
{
	return !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
}

static bool seccomp(void)
{
	struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);

	return no_new_privs() &&
	       !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 1, &allow });
}

static bool landlock(void)
{
	struct landlock_ruleset_attr rules = { .handled_access_fs = LANDLOCK_ACCESS_FS_MAKE_FIFO };
	int fd = syscall(SYS_landlock_create_ruleset, &rules, sizeof(rules), 0);

	return fd >= 0 && no_new_privs() && !syscall(SYS_landlock_restrict_self, fd, 0);
}

static bool user_namespace(void)
{
	char map[32];

	snprintf(map, sizeof(map), "0 %d 1", geteuid());
	return !unshare(CLONE_NEWUSER) && write_file("/proc/self/uid_map", map);
}

static bool network_namespace(void)
{
	return !unshare(CLONE_NEWNET);
}

static bool mount_namespace(void)
{
	return !unshare(CLONE_NEWNS);
}

static bool fewer_capabilities(void)
{
	return !prctl(PR_CAPBSET_DROP, 0);
}

static bool hard_limit(void)
{
	return !setrlimit(RLIMIT_CPU, &(struct rlimit){ 1000, 1000 });
}

static bool other_cgroup(void)
{
	return write_file(CGROUP "/cgroup.procs", "0");
}

FIXTURE(sandbox){};

/* Both submitters pass through @outer, so that @inner is all that differs. */
FIXTURE_VARIANT(sandbox)
{
	bool (*outer)(void);
	bool (*inner)(void);
};

/* clang-format off */
FIXTURE_VARIANT_ADD(sandbox, no_new_privs) { NULL, no_new_privs };
FIXTURE_VARIANT_ADD(sandbox, seccomp) { no_new_privs, seccomp };
FIXTURE_VARIANT_ADD(sandbox, more_seccomp) { seccomp, seccomp };
FIXTURE_VARIANT_ADD(sandbox, landlock) { no_new_privs, landlock };
FIXTURE_VARIANT_ADD(sandbox, user_namespace) { NULL, user_namespace };
FIXTURE_VARIANT_ADD(sandbox, network_namespace) { user_namespace, network_namespace };
FIXTURE_VARIANT_ADD(sandbox, mount_namespace) { user_namespace, mount_namespace };
FIXTURE_VARIANT_ADD(sandbox, capabilities) { user_namespace, fewer_capabilities };
FIXTURE_VARIANT_ADD(sandbox, hard_limit) { NULL, hard_limit };
FIXTURE_VARIANT_ADD(sandbox, cgroup) { NULL, other_cgroup };
/* clang-format on */

FIXTURE_SETUP(sandbox)
{
	if (variant->inner != other_cgroup)
		return;
	if (mkdir(CGROUP, 0755))
		SKIP(return, "no cgroups");
	ASSERT_EQ(chown(CGROUP "/cgroup.procs", ALICE, -1), 0);
	ASSERT_EQ(chown(CGROUP "/../cgroup.procs", ALICE, -1), 0);
}

FIXTURE_TEARDOWN_PARENT(sandbox)
{
	if (!rmdir(CGROUP))
		CHECK(!chown("/sys/fs/cgroup/cgroup.procs", 0, -1));
}

/* What a process can see of its own confinement. Landlock shows in whether it may make a FIFO. */
#define FINGERPRINT                                                                           \
	"grep -hE '^(Uid|NoNewPrivs|Seccomp|CapBnd|0:)' /proc/self/status /proc/self/cgroup;" \
	"readlink /proc/self/ns/*; ulimit -Ht; mkfifo /dev/shm/fifo$$ 2>/dev/null; echo $?"

static uint64_t submit_fingerprint(sluice_queue *queue)
{
	return submit(queue, TASK(.command.argv = (char *[]){ "sh", "-c", FINGERPRINT, NULL }));
}

static void fetch_text(sluice_queue *queue, uint64_t id, char text[4096])
{
	int output = memfd_create("output", 0);

	CHECK(await(queue, id).state == SLUICE_TASK_DONE);
	CHECK(!sluice_queue_fetch(queue, id, output, output) && pread(output, text, 4095, 0) > 0);
	forget(queue, id);
}

static void type_fingerprint(char text[4096])
{
	FILE *shell = popen(FINGERPRINT, "r"); /* NOLINT(cert-env33-c) */

	CHECK(fread(text, 1, 4095, shell) && !pclose(shell));
}

/* Both commands are queued at once, and each gets what its own submitter had. */
TEST_F(sandbox, keeps_its_commands)
{
	struct {
		uint64_t id;
		char typed[4096], queued[4096];
	} *inner = shared(sizeof(*inner)), *outer = shared(sizeof(*outer));
	sluice_queue *queue;
	pid_t child;
	int status;

	become(ALICE);
	if (variant->outer && !variant->outer())
		SKIP(return, "this kernel lacks the outer sandbox: %s", strerror(errno));
	queue = new_queue(0);
	ASSERT_EQ(sluice_queue_pause(queue, true), 0);
	outer->id = submit_fingerprint(queue);
	type_fingerprint(outer->typed);
	child = CHILD({
		if (!variant->inner())
			_exit(KSFT_SKIP);
		inner->id = submit_fingerprint(queue);
		type_fingerprint(inner->typed);
	});
	ASSERT_EQ(waitpid(child, &status, 0), child);
	ASSERT_EQ(sluice_queue_pause(queue, false), 0);
	fetch_text(queue, outer->id, outer->queued);
	if (WIFEXITED(status) && WEXITSTATUS(status) == KSFT_SKIP)
		SKIP(return, "this kernel lacks the sandbox");
	ASSERT_EQ(status, 0);
	fetch_text(queue, inner->id, inner->queued);
	EXPECT_STREQ(outer->queued, outer->typed);
	EXPECT_STREQ(inner->queued, inner->typed);
	EXPECT_STRNE(inner->typed, outer->typed);
}

/* Another sandbox of the user can write to the spool. */
TEST(a_changed_record_changes_no_command)
{
	struct sluice_task task = TASK(.command.argv = (char *[]){ "echo", "genuine", NULL });
	sluice_queue *queue = new_queue(0);
	char text[4096] = "", path[96], *word;
	uint64_t id;
	FILE *record;

	ASSERT_EQ(sluice_queue_pause(queue, true), 0);
	id = submit(queue, task);
	snprintf(path, sizeof(path), "/var/tmp/sluice-0/records/%lu-%lu", id, id);
	record = fopen(path, "r+");
	ASSERT_EQ(fseek(record, -(long)sizeof("genuine"), SEEK_END), 0);
	word = fgets(text, sizeof(text), record);
	ASSERT_STREQ(word, "genuine");
	ASSERT_EQ(fseek(record, -(long)sizeof("genuine"), SEEK_END), 0);
	fputs("changed", record);
	fclose(record);
	ASSERT_EQ(sluice_queue_pause(queue, false), 0);
	fetch_text(queue, id, text);
	EXPECT_STREQ(text, "genuine\n");
}

TEST(a_worker_reaches_only_its_own_batch)
{
	sluice_queue *queue = new_queue(SLUICE_QUEUE_PRIVATE);
	sluice_worker *mine, *theirs;
	struct sluice_start start = {};
	uint64_t ids[2];
	int fd;

	ASSERT_EQ(sluice_worker_submit(queue, &COMMAND(), 1, 0, &ids[0], &theirs), 0);
	ASSERT_EQ(sluice_worker_submit(queue, &COMMAND(.delay = INT64_MAX), 1, 0, &ids[1], &mine),
		  0);
	fd = sluice_worker_attach(mine);
	start.id = ids[0];
	EXPECT_EQ(sluice_worker_next(mine, &(size_t){ 0 }), -EAGAIN);
	EXPECT_TRUE(ioctl(fd, SLUICE_WORKER_START, &start) && errno == ENOENT);
	sluice_worker_free(mine);
	EXPECT_EQ(peek(queue, ids[1]).reason, SLUICE_REASON_WORKER);
	EXPECT_EQ(peek(queue, ids[0]).state, SLUICE_TASK_QUEUED);
}

FIXTURE(limits){};

FIXTURE_SETUP(limits)
{
}

FIXTURE_TEARDOWN_PARENT(limits)
{
	write_file(PARAMETER("max_tasks"), "1000000");
	write_file(PARAMETER("max_task_bytes"), "0");
}

TEST_F(limits, tasks)
{
	sluice_queue *queue, *other;

	ASSERT_TRUE(write_file(PARAMETER("max_tasks"), "3"));
	become(BOB);
	queue = new_queue(SLUICE_QUEUE_PRIVATE);
	other = new_queue(SLUICE_QUEUE_PRIVATE);
	for (int i = 0; i < 3; i++)
		await(queue, submit(queue, NOP()));
	EXPECT_EQ(try_submit(other, NOP()), -EDQUOT);
	forget(queue, 1);
	EXPECT_EQ(try_submit(other, NOP()), 1);
}

TEST_F(limits, bytes)
{
	char *memory = shared(1 << 20);
	struct sluice_task task = NOP(.after = (uint64_t *)memory, .nr_after = 10000);
	sluice_queue *queue;
	int buffer;

	ASSERT_TRUE(write_file(PARAMETER("max_task_bytes"), "700000"));
	become(BOB);
	queue = new_queue(SLUICE_QUEUE_PRIVATE);
	EXPECT_EQ(sluice_queue_add_buffer(queue, memory, 1 << 20), -EDQUOT);
	buffer = sluice_queue_add_buffer(queue, memory, 1 << 19);
	for (size_t i = 0; i < task.nr_after; i++)
		((uint64_t *)memory)[i] = 1;
	await(queue, submit(queue, NOP()));
	EXPECT_EQ(try_submit(queue, task), -EDQUOT);
	EXPECT_EQ(sluice_queue_remove_buffer(queue, buffer), 0);
	forget(queue, submit(queue, task));
	EXPECT_EQ(stats_of(queue).user_bytes, 0);
}

TEST_F(limits, queues)
{
	sluice_queue *queue;
	int count = 0, err;

	become(BOB + 1);
	while (!(err = sluice_queue_open(SLUICE_QUEUE_PRIVATE, &queue)))
		count++;
	EXPECT_EQ(err, -EDQUOT);
	EXPECT_EQ(count, 128);
}

/* Were each queue a runnable thread, one user could crowd out all others. */
TEST_F(limits, many_queues_get_one_turn_on_a_cpu)
{
	char text[64];
	FILE *load;

	become(ALICE);
	for (int i = 0; i < 40; i++) {
		sluice_queue *queue = new_queue(SLUICE_QUEUE_PRIVATE);
		struct sluice_task walk = TASK(.kind = SLUICE_TASK_WALK, ON(1));

		walk.walk.buffer = sluice_queue_add_buffer(queue, shared(4096), 4096);
		walk.walk.size = 4096;
		walk.walk.steps = UINT64_MAX;
		running(queue, submit(queue, walk));
	}
	/* Its fourth field begins with the number of runnable threads. */
	load = fopen("/proc/loadavg", "r");
	ASSERT_EQ(fscanf(load, "%*s %*s %*s %63s", text), 1);
	EXPECT_LT(atoi(text), 20);
	fclose(load);
}

static long slab_bytes(void)
{
	FILE *meminfo = fopen("/proc/meminfo", "r");
	char line[128];
	long total = 0;

	while (fgets(line, sizeof(line), meminfo))
		if (!strncmp(line, "Slab:", 5))
			total = strtol(line + 5, NULL, 10) * 1024;
	fclose(meminfo);
	return total;
}

/* Commands, each with a label and a dependency. */
TEST(a_task_takes_under_512_bytes)
{
	enum {
		BATCH = 1000,
		BATCHES = 20
	};
	static struct sluice_task tasks[BATCH];
	sluice_queue *queue = new_queue(SLUICE_QUEUE_PRIVATE);
	struct sluice_task task = COMMAND(AFTER(1));
	sluice_worker *worker;
	long before, each;

	if (!strcmp(getenv("SLUICE_KERNEL") ?: "", "debug"))
		SKIP(return, "a debugging kernel pads every object");
	submit(queue, SLEEPER());
	for (int i = 0; i < BATCH; i++)
		tasks[i] = task;
	before = slab_bytes();
	for (int i = 0; i < BATCHES; i++)
		ASSERT_EQ(sluice_worker_submit(queue, tasks, BATCH, 0, NULL, &worker), 0);
	each = (slab_bytes() - before) / BATCH / BATCHES;
	TH_LOG("%ld bytes each", each);
	EXPECT_LT(each, 512);
	EXPECT_GT(each, 0);
}

TEST_HARNESS_MAIN
