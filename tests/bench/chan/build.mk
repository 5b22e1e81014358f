# SPDX-License-Identifier: MIT

PACKAGES_bench-chan := g++ golang-go libboost-dev iceoryx libiceoryx-binding-c-dev
BENCH_chan := $(B)/tests/bench/chan/peers $(B)/tests/bench/chan/channel

$(B)/tests/bench/chan/peers: tests/bench/chan/peers.cpp $(B)/obj/tools/bench/traffic.o $$(COMMON) \
		$(B)/libsluice.a | need-bench-chan
	$(call say,CXX)
	$(Q)$(CXX) -O2 -Itools -isystem $$(echo /usr/include/iceoryx/v*) -o $@ $^ $(COMMON_LIBS) \
		-liceoryx_binding_c

$(B)/tests/bench/chan/channel: tests/bench/chan/channel.go | need-bench-chan
	$(call say,GO)
	$(Q)go build -o $@ $<
