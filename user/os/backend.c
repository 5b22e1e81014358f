// SPDX-License-Identifier: MIT
/* Whether the module is there, and the words for when it is not. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "os.h"
#include "uapi/control.h"

static bool backend_is(const char *name)
{
	return !strcmp(secure_getenv("SLUICE_BACKEND") ?: "", name);
}

int sluice_control(void)
{
	static int control = -1;
	int fd = sluice_load(&control);

	if (backend_is("portable"))
		return -ENODEV;
	if (fd >= 0)
		return fd;
	fd = open(SLUICE_CONTROL_PATH, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		return errno == EMFILE || errno == ENFILE || errno == ENOMEM ? -errno : -ENODEV;
	if (!sluice_cas(&control, -1, fd))
		close(fd);
	return sluice_load(&control);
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
	if (backend_is("portable"))
		return "this needs the sluice module, which SLUICE_BACKEND=portable turns off";
	if (!access(SLUICE_CONTROL_PATH, F_OK))
		return "the sluice module is only for root and the group sluice: join that group";
	return "this needs the sluice module, which is not loaded: modprobe sluice, or use tools/vm";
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
		return "this needs io_uring, which the kernel lacks or a sandbox forbids";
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
