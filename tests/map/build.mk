# SPDX-License-Identifier: MIT

PACKAGES_test += parallel time

FUZZ_map := tools/map/joblog.c tools/map/spool.c tools/map/template.c tools/common/command.c \
	tools/common/text.c

$(B)/tests/map/supervisor_test: $(addprefix $(B)/obj/tools/common/,supervisor.o spawn.o descendants.o)
