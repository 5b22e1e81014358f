// SPDX-License-Identifier: MIT
/*
 * late LIBRARY... -- ARGUMENT...: loads programs late and privately, as Python loads its
 * extensions, and then runs each.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
	int (*programs[argc])(int argc, char **argv);
	int end, status = 0;

	for (end = 1; end < argc && strcmp(argv[end], "--") != 0; end++) {
		void *library = dlopen(argv[end], RTLD_NOW | RTLD_LOCAL);

		programs[end] = library ? dlsym(library, "main") : NULL;
		if (!programs[end]) {
			fprintf(stderr, "late: %s\n", dlerror());
			return 1;
		}
	}
	for (int i = 1; i < end && !status; i++)
		status = programs[i](argc - end, argv + end);
	return status;
}
