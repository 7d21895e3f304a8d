# SPDX-License-Identifier: GPL-2.0
# "make help" lists the targets; Documentation/testing.rst explains them.

O := $(or $(SPLITSTACK_BUILD),build)
# One spelling for each directory, since the dependency files repeat it.
override O := $(patsubst $(CURDIR)/%,%,$(abspath $(O)))
KVER ?= $(shell uname -r)
KERNELS ?= 6.1 6.12 $(if $(filter check-full,$(MAKECMDGOALS)),newest)
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/splitstack
CACHED_SOURCE := $(CACHE)/linux-source-6.12
LINUX_SOURCE ?= $(CACHED_SOURCE)
KSELFTEST := $(abspath $(LINUX_SOURCE))/tools/testing/selftests

# The runner and the tests find the build and the harness through these.
export SPLITSTACK_BUILD := $(abspath $(O))
export SPLITSTACK_KSELFTEST := $(KSELFTEST)

# To kbuild, O= means the kernel's own output directory.
MAKEOVERRIDES := $(filter-out O=%,$(MAKEOVERRIDES))
MAKEFLAGS += --no-builtin-rules --no-print-directory
SUBMAKE_FLAGS = O=$(O) KERNELS="$(KERNELS)" $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

CFLAGS ?= -O2 -g
BASE_CFLAGS := -I. -iquote userlib -D_GNU_SOURCE -Wall -Wextra $(if $(WERROR),-Werror)
LIB_CFLAGS := -fPIC -fvisibility=hidden -flto -ftls-model=initial-exec -U_FORTIFY_SOURCE
TEST_CFLAGS := -pthread -isystem $(KSELFTEST)
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

VERSION := $(shell sed -n 's/.*COMMAND_VERSION "\(.*\)"/\1/p' tools/commands.h)
SONAME := libsplitstack.so.0
LIB := $(O)/libsplitstack.so
LIB_MAP := userlib/libsplitstack.map
LIB_LDFLAGS := -shared -Wl,-soname,$(SONAME),--version-script,$(LIB_MAP) \
	-Wl,-z,now,-z,nodelete
USE_LIB := -L$(O) -lsplitstack -Wl,-rpath,'$$ORIGIN/..:$$ORIGIN/../..:$$ORIGIN/../../..'

objects = $(patsubst %.c,$(O)/obj/%.o,$(wildcard $(1)/*.c))
programs = $(patsubst %.c,$(O)/%,$(wildcard $(1)/*.c))
LIB_OBJS := $(call objects,userlib/*)
TOOL_OBJS := $(call objects,tools)
BENCH_OBJS := $(call objects,tools/bench)
LOAD_OBJS := $(call objects,tools/bench/load)
LISTENERS_OBJS := $(call objects,tools/bench/host)
NATS_OBJS := $(call objects,tools/bench/nats)
TEXT_OBJS := $(addprefix $(O)/obj/tools/,text.o util.o)
COMMON_OBJS := $(TEXT_OBJS) \
	$(addprefix $(O)/obj/tools/,address.o attachment.o device.o preload.o settings.o) \
	$(addprefix $(O)/obj/userlib/,base/names.o policy/selection.o policy/settings.o)
TOOLS := $(O)/splitstack $(O)/splitstack-bench
BENCH_HELPERS := $(O)/bench-requests $(O)/bench-requests-static $(O)/bench-listeners
SUBJECTS := $(filter-out $(addprefix selftests/,fixtures fuzz support unit vm),$(wildcard selftests/*))
SUPPORT_OBJS := $(call objects,selftests/support)
TEST_OBJS := $(call objects,selftests/unit) $(SUPPORT_OBJS) \
	$(foreach subject,$(SUBJECTS),$(call objects,$(subject)))
OBJS := $(LIB_OBJS) $(TOOL_OBJS) $(BENCH_OBJS) $(LOAD_OBJS) $(LISTENERS_OBJS) $(NATS_OBJS) \
	$(call objects,examples) $(TEST_OBJS)
EXAMPLES := $(call programs,examples)
GUEST_TESTS := $(foreach subject,$(SUBJECTS),$(call programs,$(subject)))
UNIT_TESTS := $(call programs,selftests/unit)
FUZZERS := $(call programs,selftests/fuzz)
STATIC_FIXTURES := $(call programs,selftests/fixtures)
GO_FIXTURES := $(patsubst %.go,$(O)/%,$(wildcard selftests/fixtures/*.go))
MUSL_FIXTURES := $(O)/selftests/fixtures/round_trips-musl
GO_SUITES := $(addprefix $(O)/selftests/fixtures/go-,net.test net-http.test)
SUSPECTS := $(addprefix $(O)/selftests/fixtures/suspect-,plain address thread)
RELEASES := $(shell sed -n 's/^\([0-9a-f]\{40\}\).*/\1/p' $(wildcard selftests/control/releases.list) /dev/null)

ifeq ($(V),1)
step = @mkdir -p $(@D)
else
step = @mkdir -p $(@D) && printf '  %-8s%s\n' $(1) $@
Q := @
endif

.DELETE_ON_ERROR:
.PHONY: all user module modules tests releases kernels harness check check-full check-debug \
	demo bench bench-programs lint html clean help

all: user module

user: $(LIB) $(TOOLS) $(EXAMPLES) $(BENCH_HELPERS)

# These need libraries that only the benchmark installs.
bench-programs: $(O)/bench-nats

# A script among TESTS may run any of the programs.
TEST_PROGRAMS := $(GUEST_TESTS) $(UNIT_TESTS)
NAMED_SCRIPTS := $(filter-out $(TEST_PROGRAMS:$(O)/selftests/%=%) $(notdir $(TEST_PROGRAMS)),$(TESTS))
tests: $(filter $(or $(if $(NAMED_SCRIPTS),,$(addprefix %/,$(TESTS))),%),$(TEST_PROGRAMS)) $(FUZZERS)
tests: $(if $(TESTS),$(if $(NAMED_SCRIPTS),$(SUSPECTS)),$(SUSPECTS))

releases: $(RELEASES:%=$(O)/releases/%/built)

# Each is built by its own Makefile, with none of this one's settings.
$(O)/releases/%/built:
	$(call step,RELEASE)
	$(Q)git archive -o $(@D)/source.tar $* && tar -xf $(@D)/source.tar -C $(@D)
	$(Q)env -u MAKEFLAGS -u SPLITSTACK_BUILD -u WERROR make -s -C $(@D) O=build \
		$(addprefix build/examples/,capture echo linked raw) >/dev/null
	$(Q)touch $@

module:
	+$(Q)scripts/build-module --select $(O) $(or $(abspath $(KDIR)),$(KVER))

modules: $(KERNELS:%=module-%)

module-%:
	+$(Q)scripts/build-module $(O) $*

kernels: $(KERNELS:%=kernel-%)

kernel-debug:
	$(Q)scripts/build-debug-kernel selftests/vm/debug.config \
		$(if $(SMALL),,selftests/vm/debug-features.config)

kernel-%:
	$(Q)scripts/fetch-kernel $*

harness:
ifeq ($(LINUX_SOURCE),$(CACHED_SOURCE))
	$(Q)scripts/fetch-source
endif
	@test -f $(KSELFTEST)/kselftest_harness.h || \
		{ echo 'LINUX_SOURCE: no kselftest_harness.h in $(KSELFTEST)' >&2; exit 1; }

$(LIB_OBJS): private PART_CFLAGS := $(LIB_CFLAGS)
$(O)/obj/userlib/base/memcpy.o: private PART_CFLAGS += -fno-lto -fno-builtin -fno-plt
$(TEST_OBJS): private PART_CFLAGS := $(TEST_CFLAGS)
$(call objects,selftests/unit): private PART_CFLAGS += $(SANITIZE)
$(TEST_OBJS): | harness

$(OBJS): $(O)/obj/%.o: %.c Makefile
	$(call step,CC)
	$(Q)$(CC) $(BASE_CFLAGS) $(CPPFLAGS) $(CFLAGS) $(PART_CFLAGS) -MMD -MP -c -o $@ $<

# Depending on the directories relinks after a source file is removed.
$(O)/$(SONAME): $(LIB_OBJS) $(LIB_MAP) scripts/link-library $(wildcard userlib/*/)
	$(call step,LD)
	$(Q)scripts/link-library $@ $(CC) -- $(BASE_CFLAGS) $(CFLAGS) $(LIB_CFLAGS) $(LDFLAGS) \
		$(LIB_LDFLAGS) $(LIB_OBJS)

$(LIB): $(O)/$(SONAME)
	$(Q)ln -sf $(SONAME) $@

$(O)/splitstack: $(TOOL_OBJS)
$(O)/splitstack: private TOOL_LIBS := -lsmartcols -lelf -lm
$(O)/splitstack-bench: $(BENCH_OBJS)
$(O)/splitstack-bench: private TOOL_LIBS := -luring -lxdp -lbpf

$(TOOLS): $(COMMON_OBJS) tools tools/bench
	$(call step,LD)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) -Wl,--as-needed $(TOOL_LIBS) $(LDLIBS)

$(O)/bench-requests $(O)/bench-requests-static: $(LOAD_OBJS) $(TEXT_OBJS)
$(O)/bench-requests-static: private TOOL_LIBS := -static
$(O)/bench-listeners: $(LISTENERS_OBJS)
$(O)/bench-nats: $(NATS_OBJS) $(TEXT_OBJS)
$(O)/bench-nats: private TOOL_LIBS := -lnats

$(BENCH_HELPERS) $(O)/bench-nats:
	$(call step,LD)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(TOOL_LIBS) $(LDLIBS)

$(EXAMPLES): $(O)/%: $(O)/obj/%.o $(LIB)
	$(call step,LD)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $< -Wl,--as-needed $(USE_LIB)

# A test gets the library's hooks even if it calls none of them by name.
$(GUEST_TESTS): $(O)/%: $(O)/obj/%.o $(SUPPORT_OBJS) $(LIB)
	$(call step,LD)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -pthread -o $@ $< $(SUPPORT_OBJS) -Wl,--no-as-needed $(USE_LIB)

$(UNIT_TESTS): $(O)/%: $(O)/obj/%.o
	$(call step,LD)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) $(SANITIZE) -pthread -o $@ $<

$(O)/selftests/compat/processes $(O)/selftests/attach/processes: | \
	$(STATIC_FIXTURES) $(GO_FIXTURES) $(MUSL_FIXTURES)

$(O)/selftests/safety/selinux: | $(O)/selftests/fixtures/selinux.policy

# Linux 6.1 and 6.12 read no later version.
$(O)/%.policy: %.cil Makefile
	$(call step,SECILC)
	$(Q)secilc --policyvers 33 --output $@ --filecontext /dev/null $<

$(STATIC_FIXTURES): $(O)/%: %.c Makefile
	$(call step,CC)
	$(Q)$(CC) $(BASE_CFLAGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -static -o $@ $<

$(MUSL_FIXTURES): $(O)/%-musl: %.c Makefile
	$(call step,CC)
	$(Q)musl-gcc $(BASE_CFLAGS) $(CFLAGS) -o $@ $<

$(SUSPECTS): $(O)/selftests/fixtures/suspect-%: selftests/fixtures/dynamic/suspect.c Makefile
	$(call step,CC)
	$(Q)$(CC) $(BASE_CFLAGS) -g $(patsubst %,-fsanitize=%,$(filter-out plain,$*)) -pthread -o $@ $<

$(GO_FIXTURES): $(O)/%: %.go Makefile
	$(call step,GO)
	$(Q)CGO_ENABLED=0 GOCACHE=$(abspath $(O))/obj/go go build -o $@ $<

$(GO_SUITES): $(O)/selftests/fixtures/go-%.test:
	$(call step,GO)
	$(Q)CGO_ENABLED=0 GOCACHE=$(abspath $(O))/obj/go go test -c -vet=off -o $@ $(subst -,/,$*)

$(FUZZERS): $(O)/%: %.c Makefile
	$(call step,CLANG)
	$(Q)clang $(BASE_CFLAGS) -O1 -g -fsanitize=fuzzer $(SANITIZE) -MMD -MP -o $@ $<

check-debug:
	$(Q)$(MAKE) O=$(O) check KERNELS=debug

check check-full:
	$(Q)scripts/install-packages build guest check $(if $(filter check-full,$@),full deb arm64) \
		$(filter debug,$(KERNELS))
	$(Q)$(MAKE) $(SUBMAKE_FLAGS) kernels harness
	$(Q)$(MAKE) $(SUBMAKE_FLAGS) user tests modules $(if $(filter check-full,$@),$(GO_SUITES))
# Without the history this fails, and then so does the one test that needs it.
	-$(Q)$(if $(findstring releases,$(or $(TESTS),releases)),$(MAKE) $(SUBMAKE_FLAGS) releases)
	$(Q)scripts/check $(if $(filter check-full,$@),--full) $(TIMEOUT:%=--timeout %) \
		$(KERNELS:%=--kernel %) $(TESTS)

demo:
	$(Q)scripts/install-packages build guest demo
	$(Q)scripts/fetch-kernel 6.12
	$(Q)$(MAKE) $(SUBMAKE_FLAGS) user module-6.12
	$(Q)selftests/vm/run --kernel 6.12 --timeout 480 -- scripts/demo.sh

bench:
	$(Q)scripts/install-packages build guest bench
	$(Q)scripts/fetch-kernel 6.12
	$(Q)$(MAKE) $(SUBMAKE_FLAGS) user module-6.12 bench-programs
	$(Q)scripts/bench/run $(ROWS)

lint:
	$(Q)scripts/install-packages build lint
	$(Q)$(MAKE) $(SUBMAKE_FLAGS) kernels harness
	$(Q)scripts/lint $(abspath $(LINUX_SOURCE)) "$(KERNELS)" $(LINTERS)

html:
	$(Q)sphinx-build -q -W --keep-going -d $(O)/obj/doctrees -D version=$(VERSION) \
		-D release=$(VERSION) Documentation $(O)/html

clean:
	$(Q)rm -rf $(addprefix $(O)/,obj examples selftests releases lint logs html deb bench splitstack.ko) \
		$(TOOLS) $(BENCH_HELPERS) $(O)/bench-nats $(LIB) $(O)/$(SONAME) \
		$(dir $(wildcard $(O)/*/.lock))

help:
	@echo 'all         the module, the library, the command and the examples, in $(O)/'
	@echo 'user        all but the module'
	@echo 'module      the module, for KVER=RELEASE (default: the running kernel) or KDIR=TREE'
	@echo 'install     both, below DESTDIR and PREFIX=$(PREFIX); or install-user, install-module'
	@echo 'uninstall   remove what install put there'
	@echo 'deb         Debian packages, in $(O)/deb/'
	@echo 'html        the manual, in $(O)/html/'
	@echo 'kernels     download the guest kernels, KERNELS="$(KERNELS)", into $(CACHE)'
	@echo 'modules     the module, for each guest kernel'
	@echo 'tests       the test programs'
	@echo 'releases    the library and examples of each release, for the test of compatibility'
	@echo 'demo        compare sockperf with and without splitstack, in a guest'
	@echo 'bench       measure the figures of the manual, or those in ROWS="NAME..."'
	@echo 'check       run the tests, or those in TESTS="NAME..."'
	@echo 'check-full  the same, with the long tests and the newest kernel'
	@echo 'check-debug the guest tests, on a kernel built with KASAN, lockdep and kmemleak'
	@echo 'lint        run the static checks, or those in LINTERS="NAME..."'
	@echo 'clean       remove what was built'
	@echo
	@echo 'O=DIRECTORY builds elsewhere. V=1 shows the commands.'

include dist/install.mk
include selftests/support/endurance/build.mk

-include $(OBJS:.o=.d) $(FUZZERS:=.d)
