// SPDX-License-Identifier: MIT
/* The module and the library check each other's version. A mock plays another release's module. */
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>

#include "helpers.h"
#include "uapi/chan.h"
#include "uapi/queue.h"

int __real_open(const char *path, int flags, mode_t mode);
int __real_ioctl(int fd, unsigned long request, void *argument);

static unsigned int mock_abi; /* 0: no mock */

int __wrap_open(const char *path, int flags, mode_t mode)
{
	bool mocked = mock_abi && !strcmp(path, SLUICE_CONTROL_PATH);

	return __real_open(mocked ? "/dev/null" : path, flags, mode);
}

/* Like the first release's module, /dev/null gives ENOTTY. */
int __wrap_ioctl(int fd, unsigned long request, void *argument)
{
	if (mock_abi < 2 || request != SLUICE_IOC_VERSION)
		return __real_ioctl(fd, request, argument);
	((struct sluice_ioc_version *)argument)->abi = mock_abi;
	errno = EPROTONOSUPPORT;
	return -1;
}

TEST(an_older_module_is_named_and_not_used)
{
	sluice_queue *queue;
	sluice_chan *chan;

	mock_abi = 1;
	EXPECT_EQ(-ENODEV, sluice_module_status());
	EXPECT_EQ(-ENODEV, sluice_queue_open(0, &queue));
	EXPECT_TRUE(strstr(sluice_strerror(-ENODEV), "module is older"));
	EXPECT_TRUE(strstr(sluice_strerror(-ENODEV), "modprobe"));
	ASSERT_EQ(0, sluice_chan_create(NULL, 1, 1, 0, &chan));
	EXPECT_EQ(0, sluice_chan_put(chan, "x", 1, 0));
	sluice_chan_free(chan);
}

TEST(a_newer_module_is_named)
{
	mock_abi = SLUICE_ABI_VERSION + 1;
	EXPECT_EQ(-ENODEV, sluice_module_status());
	EXPECT_TRUE(strstr(sluice_strerror(-ENODEV), "upgrade the library"));
}

static int error_of(int fd, unsigned long request, void *argument)
{
	return ioctl(fd, request, argument) < 0 ? errno : 0;
}

TEST(the_module_serves_only_its_own_version)
{
	struct sluice_ioc_version version = { .abi = SLUICE_ABI_VERSION, .reserved = 1 };
	int fd = open(SLUICE_CONTROL_PATH, O_RDWR);
	__u64 flags = SLUICE_OPEN_PRIVATE;

	ASSERT_GE(fd, 0);
	EXPECT_EQ(EFAULT, error_of(fd, SLUICE_IOC_VERSION, NULL));
	EXPECT_EQ(EINVAL, error_of(fd, SLUICE_IOC_VERSION, &version));
	version = (struct sluice_ioc_version){ .abi = SLUICE_ABI_VERSION + 1 };
	EXPECT_EQ(EPROTONOSUPPORT, error_of(fd, SLUICE_IOC_VERSION, &version));
	EXPECT_EQ(SLUICE_ABI_VERSION, version.abi);
	EXPECT_EQ(EPROTONOSUPPORT, error_of(fd, SLUICE_QUEUE_OPEN, &flags));
	EXPECT_EQ(EPROTONOSUPPORT, error_of(fd, SLUICE_IOC_CREATE, NULL));

	EXPECT_EQ(0, error_of(fd, SLUICE_IOC_VERSION, &version));
	EXPECT_EQ(0, error_of(fd, SLUICE_QUEUE_OPEN, &flags));
}

TEST_HARNESS_MAIN
