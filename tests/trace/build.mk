# SPDX-License-Identifier: MIT

PACKAGES_test += libxml2-utils protobuf-compiler time util-linux
TEST_PROGRAMS += $(B)/tests/trace/workload $(B)/tests/trace/service $(B)/tests/trace/mock_pmu.so

TRACE_READER := $(addprefix tools/trace/,reader.c round.c model.c account.c tasks.c stalls.c notes.c) \
	$(B)/gen/perfetto.pb-c.c
FUZZ_recording := $(TRACE_READER)

$(B)/obj/tests/trace/% $(B)/obj/tests/fuzz/recording_%: INCLUDES += $(TRACE_INCLUDES)
$(B)/obj/tests/trace/% $(B)/obj/tests/fuzz/recording_%: PKGS += glib-2.0

# Its lines are what `trace misses` must find, whatever the user's flags.
$(B)/obj/tests/trace/workload.o: FLAGS += -g
$(B)/obj/tests/trace/service.o: FLAGS += -g -fomit-frame-pointer -fno-optimize-sibling-calls

$(B)/obj/tests/trace/mock_pmu.o: FLAGS += -fPIC -fno-sanitize=all
$(B)/tests/trace/mock_pmu.so: private LINK := -shared -fno-sanitize=all
$(B)/tests/trace/mock_pmu.so: $(B)/obj/tests/trace/mock_pmu.o
	$(link)

$(B)/tests/trace/model_test: private PKGS += glib-2.0 libprotobuf-c zlib
$(B)/tests/trace/model_test: \
	$(call objects,$(TRACE_READER) $(addprefix tools/trace/,writer.c tracks.c stall_tracks.c \
		flight.c prologue.c))
