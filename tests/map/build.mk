# SPDX-License-Identifier: MIT

PACKAGES_test += parallel time

FUZZ_map_columns := tools/map/columns.c tools/common/command.c tools/common/text.c
FUZZ_map := $(addprefix tools/map/,record.c template.c expand.c script.c placeholder.c) \
	tools/common/command.c tools/common/text.c

$(B)/tests/map/supervisor_test: $(addprefix $(B)/obj/tools/common/,supervisor.o spawn.o descendants.o)
