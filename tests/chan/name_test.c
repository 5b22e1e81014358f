// SPDX-License-Identifier: MIT
/* Named channels that are files, and restarts. Each test has a /dev/shm of its own, of 64 MiB. */
#include <dirent.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "helpers.h"

#define MIB (1 << 20)
#define NOBODY 65534

static void write_file(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CREAT, 0600);

	CHECK(fd >= 0 && write(fd, text, strlen(text)) == strlen(text));
	close(fd);
}

static bool become_root_of_a_namespace(int others)
{
	char user[32], group[32];

	snprintf(user, sizeof(user), "0 %d 1", geteuid());
	snprintf(group, sizeof(group), "0 %d 1", getegid());
	if (unshare(CLONE_NEWUSER | others))
		return false;
	write_file("/proc/self/setgroups", "deny");
	write_file("/proc/self/uid_map", user);
	write_file("/proc/self/gid_map", group);
	return true;
}

FIXTURE(shm)
{
	bool root;
};

FIXTURE_SETUP(shm)
{
	self->root = !unshare(CLONE_NEWNS);
	if (!self->root && !become_root_of_a_namespace(CLONE_NEWNS))
		SKIP(return, "needs root or user namespaces, for a tmpfs of its own");
	ASSERT_EQ(0, mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	ASSERT_EQ(0, mount("tmpfs", "/dev/shm", "tmpfs", 0, "size=64m"));
	unsetenv("SLUICE_DIR");
	setenv("SLUICE_BACKEND", "portable", 1);
}

FIXTURE_TEARDOWN(shm)
{
}

static sluice_chan *created(const char *name, size_t capacity, size_t max_size, unsigned int flags)
{
	sluice_chan *chan;

	CHECK(!sluice_chan_create(name, capacity, max_size, flags, &chan));
	may_leak(chan);
	return chan;
}

static int append_name(const char *name, void *text)
{
	sprintf(strchr(text, 0), "%s ", name);
	return 0;
}

TEST_F(shm, a_name_is_a_file_in_a_private_folder)
{
	char text[64] = "";
	struct stat status;
	sluice_chan *chan;

	EXPECT_EQ(-ENOENT, sluice_chan_open("jobs", 0, &chan));
	EXPECT_TRUE(succeeds(CHILD(put(created("jobs", 4, 8, SLUICE_CHAN_MODE(0660)), 1, 0))));
	EXPECT_EQ(-EEXIST, sluice_chan_create("jobs", 4, 8, 0, &chan));
	EXPECT_EQ(-EEXIST, sluice_chan_create("jobs", 5, 8, SLUICE_CHAN_OPEN, &chan));
	chan = created("jobs", 4, 8, SLUICE_CHAN_OPEN);
	created("a", 1, 1, 0);
	write_file("/dev/shm/sluice-0/other", "text");
	EXPECT_EQ(0, sluice_chan_list(append_name, text));
	EXPECT_STREQ("a jobs ", text);

	EXPECT_LT(0, sluice_chan_path("jobs", text, sizeof(text)));
	EXPECT_STREQ("/dev/shm/sluice-0/jobs", text);
	EXPECT_TRUE(!stat(text, &status) && status.st_mode == (S_IFREG | 0660));
	EXPECT_TRUE(!stat("/dev/shm/sluice-0", &status) && status.st_mode == (S_IFDIR | 0700));
	EXPECT_EQ(-EACCES, put(opened(text, SLUICE_CHAN_RDONLY), 2, 0));
	EXPECT_EQ(-EACCES, take(opened(text, SLUICE_CHAN_WRONLY), 0));
	EXPECT_EQ(0, sluice_chan_unlink("jobs"));
	EXPECT_EQ(-ENOENT, sluice_chan_unlink("jobs"));
	EXPECT_EQ(1, take(chan, 0));
}

TEST_F(shm, other_files_are_left_alone)
{
	sluice_chan *chan;

	setenv("SLUICE_DIR", "/dev/shm/chosen", 1);
	created("real", 1, 8, 0);
	write_file("/dev/shm/chosen/notes", "some text that is no channel");
	write_file("/dev/shm/chosen/old", "slring1");
	ASSERT_EQ(0, truncate("/dev/shm/chosen/old", MIB));
	ASSERT_EQ(0, symlink("real", "/dev/shm/chosen/link"));
	EXPECT_EQ(-ENOSTR, sluice_chan_create("notes", 1, 8, SLUICE_CHAN_OPEN, &chan));
	EXPECT_EQ(-ENOSTR, sluice_chan_open("notes", 0, &chan));
	EXPECT_EQ(-ENOSTR, sluice_chan_unlink("/dev/shm/chosen/notes"));
	EXPECT_EQ(-ENOSTR, sluice_chan_unlink("/dev/null"));
	EXPECT_EQ(-ENOSTR, sluice_chan_open("link", 0, &chan));
	EXPECT_EQ(-EPROTONOSUPPORT, sluice_chan_open("old", 0, &chan));
	EXPECT_EQ(0, sluice_chan_unlink("old"));
	EXPECT_EQ(0, access("/dev/shm/chosen/notes", F_OK));
	EXPECT_EQ(-EINVAL, sluice_chan_create("two words", 1, 8, 0, &chan));
}

static void expect_a_refusal(void)
{
	sluice_chan *chan;

	CHECK(sluice_chan_create("jobs", 1, 8, SLUICE_CHAN_OPEN, &chan) == -EKEYREJECTED);
	CHECK(sluice_chan_open("jobs", 0, &chan) == -EKEYREJECTED);
}

TEST_F(shm, nobody_else_can_plant_a_name)
{
	sluice_chan *chan;

	ASSERT_EQ(0, mkdir("/dev/shm/theirs", 0700));
	created("/dev/shm/theirs/jobs", 1, 8, 0);
	ASSERT_EQ(0, symlink("theirs", "/dev/shm/sluice-0"));
	expect_a_refusal();
	ASSERT_EQ(0, unlink("/dev/shm/sluice-0") ?: rename("/dev/shm/theirs", "/dev/shm/sluice-0"));
	chmod("/dev/shm/sluice-0", 0777);
	expect_a_refusal();
	if (!self->root)
		SKIP(return, "needs root, to act as another user");
	chmod("/dev/shm/sluice-0", 0755);
	EXPECT_TRUE(succeeds(
		CHILD(CHECK(!setuid(NOBODY));
		      CHECK(sluice_chan_open("/dev/shm/sluice-0/jobs", 0, &chan) == -EACCES))));
	ASSERT_EQ(0, chown("/dev/shm/sluice-0", NOBODY, NOBODY));
	expect_a_refusal();
}

TEST_F(shm, a_full_tmpfs_is_an_error)
{
	static const size_t sizes[] = { MIB, 20000, 3000, 200 };
	sluice_chan *chan = created("jobs", 100000, MIB, 0), *small = created("small", 8, 4000, 0);
	struct sluice_message message;
	long count = 0;
	int error;

	for (int i = 0; i < ARRAY_SIZE(sizes); i++) {
		while (!(error = put_sized(chan, count, sizes[i], 0)))
			count++;
		EXPECT_EQ(-ENOSPC, error);
	}
	EXPECT_EQ(-ENOSPC, put_sized(small, 1, 4000, 0));
	EXPECT_EQ(0, put(small, 1, 0));
	EXPECT_EQ(-ENOSPC, sluice_chan_acquire(small, &message, 0));
	EXPECT_EQ(-ENOSPC, sluice_chan_call(small, "", 0, NULL, 0, LONG));
	EXPECT_EQ(-ENOSPC, sluice_chan_create("more", 1, 8, 0, &small));
	EXPECT_EQ(-ENOENT, sluice_chan_unlink("more"));
	EXPECT_TRUE(succeeds(CHILD(CHECK(counters_of(opened("jobs", 0)).length == count))));
	for (long number = 0; number < count; number++)
		ASSERT_EQ(number, take_any(chan, 0));
	EXPECT_TRUE(EVENTUALLY(!usleep(20000) && !put_sized(small, 2, 4000, 0)));
}

TEST_F(shm, a_killed_creator_leaves_a_whole_channel_or_nothing)
{
	unsigned int seed = 1;

	setenv("SLUICE_DIR", "/dev/shm", 1);
	for (int i = 0; i < 100 / slowness; i++) {
		pid_t creator = CHILD(created("jobs", 1000, 100, 0); sleep_for_ever());
		struct dirent **entries;
		sluice_chan *chan;

		usleep(rand_r(&seed) % 600);
		slay(creator);
		ASSERT_EQ(0, sluice_chan_create("jobs", 1000, 100, SLUICE_CHAN_OPEN, &chan));
		EXPECT_TRUE(!put(chan, i, 0) && take(chan, 0) == i);
		sluice_chan_free(chan);
		sluice_chan_unlink("jobs");
		ASSERT_EQ(2, scandir("/dev/shm", &entries, NULL, NULL));
		free(entries[0]), free(entries[1]), free(entries);
	}
}

static void hold_in_a_container(void)
{
	struct sluice_message message;

	if (!become_root_of_a_namespace(CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWNET | CLONE_NEWNS))
		_exit(errno == EPERM || errno == ENOSPC ? KSFT_SKIP : 1);
	CHECK(succeeds(CHILD(CHECK(getpid() == 1); CHECK(!sluice_chan_acquire(
		opened("/dev/shm/jobs", 0), &message, LONG)))));
}

TEST_F(shm, a_death_is_seen_across_namespaces)
{
	sluice_chan *chan;
	int status;

	if (UNDER_TSAN)
		SKIP(return, "ThreadSanitizer's own thread makes unshare() fail");
	chan = created("/dev/shm/jobs", 1, 8, 0);
	put(chan, 1, 0);
	waitpid(CHILD(hold_in_a_container()), &status, 0);
	if (WEXITSTATUS(status) == KSFT_SKIP)
		SKIP(return, "user namespaces are not allowed");
	EXPECT_EQ(0, status);
	EXPECT_EQ(1, take(chan, LONG));
	EXPECT_EQ(1, counters_of(chan).redelivered);
}

TEST_HARNESS_MAIN
