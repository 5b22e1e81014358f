# SPDX-License-Identifier: MIT

PACKAGES_bench-chan := g++ golang-go libboost-dev iceoryx libiceoryx-binding-c-dev libzmq3-dev \
	libhiredis-dev redis-tools
BENCH_chan := $(B)/tests/bench/chan/rate $(B)/tests/bench/chan/scene

bench_chan_objects = $(patsubst %,$(B)/obj/tests/bench/chan/%.o,$1) $(B)/obj/tools/bench/traffic.o

$(B)/obj/tests/bench/chan/iceoryx.%: INCLUDES += $(addprefix -isystem ,$(wildcard /usr/include/iceoryx/v*))
$(patsubst %,$(B)/obj/tests/bench/chan/%.o,boost iceoryx redis zeromq): | need-bench-chan

$(B)/obj/tests/bench/chan/boost.o: tests/bench/chan/boost.cpp tests/bench/chan/transports.h \
		tools/bench/traffic.h
	$(call say,CXX,$<)
	$(Q)$(CXX) -O2 -Itools -c -o $@ $<

$(B)/tests/bench/chan/rate: private LIBS += -liceoryx_binding_c -lzmq -lhiredis -lstdc++ $(COMMON_LIBS)
$(B)/tests/bench/chan/rate: $(call bench_chan_objects,rate ours boost iceoryx redis socket zeromq) \
		$$(COMMON) $(B)/libsluice.a
	$(link)

$(B)/tests/bench/chan/scene: private LIBS += $(COMMON_LIBS)
$(B)/tests/bench/chan/scene: $(call bench_chan_objects,scene waiting faults) $$(COMMON) \
		$(B)/libsluice.a
	$(link)
