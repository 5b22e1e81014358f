// SPDX-License-Identifier: MIT
/* main() of each program in libexec. */
#include "commands.h"

int main(int argc, char **argv)
{
	return command_main(&program, must_format("sluice %s", program.name), argc, argv);
}
