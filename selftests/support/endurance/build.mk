# SPDX-License-Identifier: GPL-2.0
# The endurance test. Its workload is not linked with the library; the driver preloads that.

ENDURANCE := $(O)/selftests/support/endurance
ENDURANCE_OBJS := $(patsubst %.c,$(O)/obj/%.o,$(wildcard selftests/support/endurance/*.c))
ENDURANCE_WORKLOAD_OBJS := $(filter %/workload.o %/end.o %/event_loop.o,$(ENDURANCE_OBJS))
ENDURANCE_DRIVER_OBJS := $(filter-out $(ENDURANCE_WORKLOAD_OBJS),$(ENDURANCE_OBJS))
endurance_support = $(patsubst %,$(O)/obj/selftests/support/%.o,$(1))

tests: $(if $(TESTS),$(if $(findstring endurance,$(TESTS)),endurance),endurance)

.PHONY: endurance
endurance: $(ENDURANCE)/driver $(ENDURANCE)/workload

$(ENDURANCE_OBJS): $(O)/obj/%.o: %.c Makefile
	$(call step,CC)
	$(Q)$(CC) $(BASE_CFLAGS) $(CPPFLAGS) $(CFLAGS) -pthread -MMD -MP -c -o $@ $<

$(ENDURANCE)/workload: $(ENDURANCE_WORKLOAD_OBJS) $(call endurance_support,checked)
	$(call step,LD)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -pthread -o $@ $^

$(ENDURANCE)/driver: $(ENDURANCE_DRIVER_OBJS) $(LIB) \
		$(call endurance_support,checked knob listing observe pair policy_cgroup)
	$(call step,LD)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) $(USE_LIB)

-include $(ENDURANCE_OBJS:.o=.d)
