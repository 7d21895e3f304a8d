// SPDX-License-Identifier: MIT
/* splitstack bench: chooses the cases, has them measured and prints the results. */
#include <stdlib.h>
#include <unistd.h>

#include "process.h"
#include "tools/commands.h"
#include "tools/device.h"
#include "tools/preload.h"
#include "tools/settings.h"
#include "tools/util.h"

struct plan {
	struct bench_result results[MODE_COUNT * (PROTOCOL_COUNT * BENCH_SIZES_MAX + 1)];
	size_t count;
	unsigned int stacks;	/* of all the cases */
};

static bool wanted(int choice, unsigned int value)
{
	return choice == BENCH_ANY || choice == (int)value;
}

static bool mode_wanted(const struct bench_options *options, enum mode mode)
{
	return options->mode == BENCH_ANY ? mode != MODE_ONE_THREAD : options->mode == (int)mode;
}

static void plan_add(struct plan *plan, const struct bench_options *options,
		     struct bench_case what, bool ipv6)
{
	struct bench_result *result = &plan->results[plan->count++];

	result->what = what;
	for (enum stack stack = 0; stack_seek(options->stacks, &stack); stack++)
		if (bench_stack_can_run(stack, &what, ipv6))
			result->stacks |= MEMBER(stack);
	plan->stacks |= result->stacks;
}

static void plan_add_sizes(struct plan *plan, const struct bench_options *options,
			   struct bench_case what, bool ipv6)
{
	const unsigned int usual[] = {
		1, 100, 512, 1024, bench_packet_size(what.protocol, ipv6), 16 << 10, 64 << 10,
		BENCH_SIZE_MAX,
	};
	const unsigned int *sizes = options->size_count ? options->sizes : usual;
	size_t count = options->size_count ? options->size_count : ARRAY_SIZE(usual);
	unsigned int most = BENCH_SIZE_MAX;

	if (what.protocol == PROTOCOL_UDP || what.burst > 1)
		most = options->size_count ? BENCH_BUFFERED_MAX : BENCH_MTU;
	for (size_t i = 0; i < count; i++) {
		what.size = sizes[i];
		if (what.size <= most)
			plan_add(plan, options, what, ipv6);
	}
}

static void plan_add_round_trips(struct plan *plan, const struct bench_options *options, bool ipv6)
{
	struct bench_case what = { .test = TEST_ROUND_TRIP, .burst = options->burst };

	for (what.mode = 0; what.mode < MODE_COUNT; what.mode++)
		for (what.protocol = 0; what.protocol < PROTOCOL_COUNT; what.protocol++)
			if (mode_wanted(options, what.mode) &&
			    wanted(options->protocol, what.protocol))
				plan_add_sizes(plan, options, what, ipv6);
}

static void plan_add_bulk(struct plan *plan, const struct bench_options *options, bool ipv6)
{
	struct bench_case what = {
		.test = TEST_BULK,
		.protocol = PROTOCOL_TCP,
		.size = BENCH_BULK_WRITE,
		.burst = 1,
	};

	for (what.mode = 0; what.mode < MODE_COUNT; what.mode++)
		if (mode_wanted(options, what.mode) && wanted(options->protocol, what.protocol))
			plan_add(plan, options, what, ipv6);
}

static void plan_add_sends(struct plan *plan, const struct bench_options *options, bool ipv6)
{
	struct bench_case what = { TEST_SEND, PROTOCOL_TCP, MODE_SLEEPING, BENCH_SEND_SIZE, 1 };

	if (options->size_count)
		plan_add_sizes(plan, options, what, ipv6);
	else
		plan_add(plan, options, what, ipv6);
}

static void plan_make(struct plan *plan, const struct bench_options *options, bool ipv6)
{
	if (wanted(options->test, TEST_ROUND_TRIP))
		plan_add_round_trips(plan, options, ipv6);
	if (wanted(options->test, TEST_BULK))
		plan_add_bulk(plan, options, ipv6);
	if (options->test == TEST_SEND)
		plan_add_sends(plan, options, ipv6);
	for (enum stack stack = 0; stack_seek(options->stacks & ~plan->stacks, &stack); stack++)
		say("leaving out %s, which can run none of these cases", bench_stacks[stack].name);
}

static void plan_run(struct plan *plan, const struct bench_rig *rig,
		     const struct bench_options *options)
{
	for (size_t i = 0; i < plan->count; i++) {
		const struct bench_case *what = &plan->results[i].what;
		char *label = xasprintf("[%zu/%zu] %s %s, %u B, %s", i + 1, plan->count,
					protocol_names[what->protocol], test_names[what->test],
					what->size, mode_names[what->mode]);

		bench_measure(rig, options, &plan->results[i], label);
		free(label);
	}
}

static void plan_warn(const struct plan *plan)
{
	for (enum stack stack = 0; stack_seek(plan->stacks, &stack); stack++) {
		size_t idle = 0;

		for (size_t i = 0; i < plan->count; i++)
			idle += plan->results[i].stacks & MEMBER(stack) &&
				!plan->results[i].figures[stack].carried;
		if (idle && bench_stacks[stack].pairs)
			say("the ends of %s did not pair in %zu cases, so those measure packets",
			    bench_stacks[stack].name, idle);
		else if (idle && bench_stack_carries(stack))
			say("%s carried nothing in %zu cases, so those measure only the kernel",
			    bench_stacks[stack].name, idle);
	}
}

/* Two ends that spin on one CPU would measure the scheduler's time slice. */
static void bench_check_cpus(struct bench_options *options)
{
	if (options->host || !mode_wanted(options, MODE_SPINNING) || process_cpu_count() > 1)
		return;
	if (options->mode == MODE_SPINNING)
		die("--mode spinning needs two CPUs, and only one is available");
	say("only one CPU is available: leaving out the spinning mode");
	options->mode = MODE_SLEEPING;
}

static void bench_run(const struct bench_options *options)
{
	struct bench_rig rig = { .stacks = options->stacks, .ipv6 = options->ipv6 };
	static struct plan plan;

	if (options->breakdown) {
		/* On one CPU, a round trip takes as long as the work of both ends. */
		process_pin(ROLE_CLIENT);
		bench_profile_init();
	}
	/* The server's address decides the IP version, and the cases decide the local workers. */
	if (options->host)
		bench_remote_start(&rig, options);
	plan_make(&plan, options, rig.ipv6);
	rig.stacks = plan.stacks;
	if (!options->host)
		bench_local_start(&rig, options);
	plan_run(&plan, &rig, options);
	for (enum stack stack = 0; stack_seek(rig.stacks, &stack); stack++) {
		process_stop_worker(&rig.clients[stack]);
		process_stop_worker(&rig.servers[stack]);
	}
	plan_warn(&plan);
	if (options->json)
		bench_json_print(&rig, options, plan.results, plan.count);
	else
		bench_table_print(&rig, options, plan.results, plan.count);
}

int bench_main(int argc, char **argv)
{
	struct bench_options options;

	bench_options_parse(&options, argc, argv);
	settings_check();
	close(device_require("The benchmark would only compare the kernel with itself."));
	preload_check();
	if (options.server) {
		bench_remote_serve(&options);
	} else {
		bench_check_cpus(&options);
		bench_run(&options);
	}
	return EXIT_SUCCESS;
}
