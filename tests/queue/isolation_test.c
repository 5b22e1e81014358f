// SPDX-License-Identifier: MIT
/* Users, sandboxes and limits, each as an unprivileged user meets them. */
#include <grp.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "helpers.h"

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
		CHECK(sluice_queue_serve(alices, 1, 0) == -EPERM);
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

static bool other_root(void)
{
	char jail[] = "/dev/shm/jail-XXXXXX";

	return mkdtemp(jail) && !chroot(jail) && !chdir("/") && !mkdir("/dev", 0700) &&
	       !mknod("/dev/null", 0600, 0) && !setenv("SLUICE_SPOOL", "/spool", 1);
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

/* The worker and the submitter both pass through @outer, so that @inner is all that differs. */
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
FIXTURE_VARIANT_ADD(sandbox, more_landlock) { landlock, landlock };
FIXTURE_VARIANT_ADD(sandbox, user_namespace) { NULL, user_namespace };
FIXTURE_VARIANT_ADD(sandbox, network_namespace) { user_namespace, network_namespace };
FIXTURE_VARIANT_ADD(sandbox, mount_namespace) { user_namespace, mount_namespace };
FIXTURE_VARIANT_ADD(sandbox, chroot) { user_namespace, other_root };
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

static uint64_t take_and_finish(sluice_queue *worker)
{
	struct sluice_job *job;
	uint64_t id;

	CHECK(!sluice_job_take(worker, &job));
	id = job->id;
	CHECK(!sluice_job_finish(job, 0));
	return id;
}

/* The inner command has the higher priority, so the outer worker would take it first if it could. */
TEST_F(sandbox, keeps_its_commands)
{
	uint64_t *inner = shared(sizeof(*inner)), outer;
	sluice_queue *queue;
	pid_t child;
	int status;

	become(ALICE);
	if (variant->outer && !variant->outer())
		SKIP(return, "this kernel lacks the outer sandbox: %s", strerror(errno));
	queue = new_queue(0);
	ASSERT_EQ(sluice_queue_serve(queue, 1, 0), 0);

	child = CHILD({
		struct sluice_job *job;
		sluice_queue *worker;

		if (!variant->inner())
			_exit(KSFT_SKIP);
		*inner = submit(queue, COMMAND(.priority = 1));
		raise(SIGSTOP);
		/* The outer worker's descriptor gives nothing away, and a worker in here serves. */
		CHECK(sluice_job_take(queue, &job) == -EPERM);
		worker = new_queue(0);
		CHECK(!sluice_queue_serve(worker, 1, 0) && take_and_finish(worker) == *inner);
	});
	ASSERT_EQ(waitpid(child, &status, WUNTRACED), child);
	if (WIFEXITED(status) && WEXITSTATUS(status) == KSFT_SKIP)
		SKIP(return, "this kernel lacks the sandbox");
	ASSERT_TRUE(WIFSTOPPED(status));

	outer = submit(queue, COMMAND());
	EXPECT_EQ(take_and_finish(queue), outer);
	forget(queue, outer);
	outer = submit(queue, COMMAND(.priority = 2));
	kill(child, SIGCONT);
	EXPECT_TRUE(succeeds(child));
	forget(queue, outer);
	forget(queue, *inner);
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
	sluice_queue *queue;
	int buffer;

	ASSERT_TRUE(write_file(PARAMETER("max_task_bytes"), "700000"));
	become(BOB);
	queue = new_queue(SLUICE_QUEUE_PRIVATE);
	EXPECT_EQ(sluice_queue_add_buffer(queue, memory, 1 << 20), -EDQUOT);
	buffer = sluice_queue_add_buffer(queue, memory, 1 << 19);
	memset(memory, 'x', 1 << 19);
	EXPECT_EQ(try_submit(queue, TASK(.command.argv = (char *[]){ memory, NULL })), -EDQUOT);
	EXPECT_EQ(sluice_queue_remove_buffer(queue, buffer), 0);
	forget(queue, submit(queue, TASK(.command.argv = (char *[]){ memory, NULL })));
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

/* Commands, each with a label and a dependency, and with the test's whole environment. */
TEST(a_task_takes_under_512_bytes)
{
	enum {
		BATCH = 1000,
		BATCHES = 20
	};
	static struct sluice_task tasks[BATCH];
	sluice_queue *queue = new_queue(SLUICE_QUEUE_PRIVATE);
	struct sluice_task task = COMMAND(AFTER(1));
	long before, each;

	if (!strcmp(getenv("SLUICE_KERNEL") ?: "", "debug"))
		SKIP(return, "a debugging kernel pads every object");
	submit(queue, SLEEPER());
	for (int i = 0; i < BATCH; i++)
		tasks[i] = task;
	before = slab_bytes();
	for (int i = 0; i < BATCHES; i++)
		ASSERT_EQ(sluice_queue_submit(queue, tasks, BATCH, NULL), 0);
	each = (slab_bytes() - before) / BATCH / BATCHES;
	TH_LOG("%ld bytes each", each);
	EXPECT_LT(each, 512);
	EXPECT_GT(each, 0);
}

TEST_HARNESS_MAIN
