// SPDX-License-Identifier: MIT
/* Whether the module is there, and the words for when it is not. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <sluice.h>

#include "backend.h"
#include "cancel.h"
#include "shared/eventcount.h"
#include "uapi/control.h"

static bool backend_is(const char *name)
{
	return !strcmp(secure_getenv("SLUICE_BACKEND") ?: "", name);
}

/* A passing failure must not be taken for a missing module. */
static int control_error(int error)
{
	if (error == EMFILE || error == ENFILE || error == ENOMEM || error == EFAULT)
		return -error;
	return -ENODEV;
}

/* Returns a descriptor or an error. Stores the module's ABI version, or 0 if it cannot be asked. */
static int open_control(unsigned int *abi)
{
	struct sluice_ioc_version version = { .abi = SLUICE_ABI_VERSION };
	int fd = open(SLUICE_CONTROL_PATH, O_RDWR | O_CLOEXEC), error;

	*abi = 0;
	if (fd < 0)
		return control_error(errno);
	if (!ioctl(fd, SLUICE_IOC_VERSION, &version))
		return fd;
	error = control_error(errno);
	if (errno == ENOTTY)
		*abi = 1;
	else if (errno == EPROTONOSUPPORT)
		*abi = version.abi;
	close(fd);
	return error;
}

static int control = -1;
static dev_t control_device;

/* The program may have closed the descriptor, as closefrom() does, and used its number again. */
static bool is_control(int fd)
{
	struct stat status;

	return fd >= 0 && !fstat(fd, &status) && S_ISCHR(status.st_mode) &&
	       status.st_rdev == sluice_load(&control_device);
}

int sluice_control(void)
{
	SLUICE_DEFER_CANCEL();
	int fd, before = sluice_load(&control);
	struct stat status;
	unsigned int abi;

	if (backend_is("portable"))
		return -ENODEV;
	if (is_control(before))
		return before;
	fd = open_control(&abi);
	if (fd < 0)
		return fd;
	if (!fstat(fd, &status))
		sluice_store(&control_device, status.st_rdev);
	if (!sluice_cas(&control, before, fd))
		close(fd);
	return sluice_load(&control);
}

void sluice_control_close(void)
{
	SLUICE_DEFER_CANCEL();
	int fd = __atomic_exchange_n(&control, -1, __ATOMIC_RELAXED);

	if (is_control(fd))
		close(fd);
}

int sluice_module_status(void)
{
	int fd = sluice_control();

	return fd < 0 ? fd : 0;
}

int sluice_use_module(void)
{
	int status = sluice_module_status();

	if (backend_is("module"))
		return status ?: 1;
	if (!backend_is("") && !backend_is("portable"))
		return -EINVAL;
	return status == -ENODEV ? 0 : status ?: 1;
}

static const char *why_no_module(void)
{
	SLUICE_DEFER_CANCEL();
	unsigned int abi;
	int fd;

	if (backend_is("portable"))
		return "this needs the sluice module, which SLUICE_BACKEND=portable turns off";
	fd = open_control(&abi);
	if (fd >= 0) {
		close(fd);
		return "this needs the sluice module in every process that takes part";
	}
	if (abi > SLUICE_ABI_VERSION)
		return "the loaded sluice module is newer than libsluice " SLUICE_VERSION
		       ": upgrade the library, or relink this program if it is static";
	if (abi)
		return "the loaded sluice module is older than libsluice " SLUICE_VERSION
		       ": install that release's module, then rmmod sluice and modprobe sluice";
	if (!access(SLUICE_CONTROL_PATH, F_OK))
		return "the sluice module is only for root and the group sluice: join that group";
	return "this needs the sluice module, which is not loaded: modprobe sluice, or use tools/vm";
}

const char *sluice_version(void)
{
	return SLUICE_VERSION;
}

const char *sluice_strerror(int error)
{
	switch (abs(error)) {
	case ENODEV:
		return why_no_module();
	case EPIPE:
		return "closed";
	case ECONNABORTED:
		return "closed with an error";
	case EOWNERDEAD:
		return "a process that this depends on has died";
	case ETIMEDOUT:
		return "timed out";
	case ENOSYS:
		return "this needs io_uring: the kernel lacks it, a sandbox forbids it, or libsluice was built without liburing";
	case EPROTONOSUPPORT:
		return "this was made by another release of sluice: give the module and every program the same one";
	case ENOSTR:
		return "a file that is no channel has that name, perhaps from an early `echo >NAME`: remove it";
	case EKEYREJECTED:
		return "the folder for channels in /dev/shm belongs to another user, or is open to others: set SLUICE_DIR";
	case ENOBUFS:
		return "too many messages are held or set aside";
	case ENOMSG:
		return "the request was taken, and got no reply";
	case EREMOTEIO:
		return "the request failed too often, and was set aside";
	case EUSERS:
		return "too many participants";
	case ENOMEDIUM:
		return "without the sluice module this needs /proc, which is not mounted here";
	case EFBIG:
		return "too large, or over the limit on file size (ulimit -f)";
	case EUCLEAN:
		return "a participant has overwritten the shared memory";
	default:
		return strerror(abs(error));
	}
}
