# SPDX-License-Identifier: MIT
PACKAGES_test += gdb valgrind
TEST_PROGRAMS += $(B)/tests/co/patient $(B)/tests/co/patient-asan

$(B)/tests/co/patient-asan: tests/co/patient.c $(B)/libsluice.so
	$(call say,CC)
	$(Q)$(CC) $(compile_flags) -fsanitize=address -o $@ $< -L$(B) -lsluice \
		-Wl,-rpath,'$$ORIGIN/../..'
