# SPDX-License-Identifier: MIT

PACKAGES_build += libdw-dev libprotobuf-c-dev protobuf-c-compiler libiberty-dev zlib1g-dev
TRACE_PKGS := libbpf libdw libprotobuf-c zlib
TRACE_INCLUDES := -I. -isystem $(B)/gen

$(B)/gen/%.pb-c.c $(B)/gen/%.pb-c.h: tools/trace/%.proto | need-build
	$(call say,PROTO,$<)
	$(Q)protoc-c --proto_path=$(<D) --c_out=$(@D) $<

# These are system headers to the compiler, so it leaves them out of its dependencies.
$(call objects,$(call sources,tools/trace)): $(B)/gen/perfetto.pb-c.h
$(B)/obj/tools/trace/capture.o: $(B)/gen/trace.skel.h
$(B)/obj/tools/trace/%: INCLUDES += $(TRACE_INCLUDES)

$(B)/libexec/sluice-trace: private PKGS += $(TRACE_PKGS)
$(B)/libexec/sluice-trace: private LIBS += -liberty
$(B)/libexec/sluice-trace: $(B)/obj/$(B)/gen/perfetto.pb-c.o
