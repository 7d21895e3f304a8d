// SPDX-License-Identifier: MIT
/* splitstack bench: chooses the cases, has them measured and prints the results. */
#include <stdlib.h>
#include <unistd.h>

#include "bench_process.h"
#include "commands.h"
#include "device.h"
#include "preload.h"
#include "settings.h"
#include "util.h"

#define ETHERNET_MTU 1500

struct plan {
	struct bench_result results[MODE_COUNT * (PROTOCOL_COUNT * BENCH_SIZES_MAX + 1)];
	size_t count;
};

static bool wanted(int choice, unsigned int value)
{
	return choice == BENCH_ANY || choice == (int)value;
}

static bool mode_wanted(const struct bench_options *options, enum mode mode)
{
	return options->mode == BENCH_ANY ? mode != MODE_ONE_THREAD : options->mode == (int)mode;
}

static void plan_add(struct plan *plan, struct bench_case what, unsigned int size)
{
	what.size = size;
	plan->results[plan->count++].what = what;
}

static void plan_add_sizes(struct plan *plan, const struct bench_options *options,
			   struct bench_case what, bool ipv6)
{
	unsigned int headers = (ipv6 ? 40 : 20) + (what.protocol == PROTOCOL_TCP ? 20 : 8);
	const unsigned int usual[] = { 1, 100, 512, 1024, ETHERNET_MTU - headers };
	const unsigned int *sizes = options->size_count ? options->sizes : usual;
	size_t count = options->size_count ? options->size_count : ARRAY_SIZE(usual);

	for (size_t i = 0; i < count; i++)
		plan_add(plan, what, sizes[i]);
}

static void plan_add_round_trips(struct plan *plan, const struct bench_options *options, bool ipv6)
{
	struct bench_case what = { .test = TEST_ROUND_TRIP };

	for (what.mode = 0; what.mode < MODE_COUNT; what.mode++)
		for (what.protocol = 0; what.protocol < PROTOCOL_COUNT; what.protocol++)
			if (mode_wanted(options, what.mode) &&
			    wanted(options->protocol, what.protocol))
				plan_add_sizes(plan, options, what, ipv6);
}

static void plan_add_bulk(struct plan *plan, const struct bench_options *options)
{
	struct bench_case what = { .test = TEST_BULK, .protocol = PROTOCOL_TCP };

	for (what.mode = 0; what.mode < MODE_ONE_THREAD; what.mode++)
		if (mode_wanted(options, what.mode) && wanted(options->protocol, what.protocol))
			plan_add(plan, what, BENCH_BULK_WRITE);
}

static void plan_run(struct plan *plan, const struct bench_rig *rig, unsigned int count)
{
	for (size_t i = 0; i < plan->count; i++) {
		const struct bench_case *what = &plan->results[i].what;
		char *label = xasprintf("[%zu/%zu] %s %s, %u B, %s", i + 1, plan->count,
					protocol_names[what->protocol], test_names[what->test],
					what->size, mode_names[what->mode]);

		bench_measure(rig, &plan->results[i], count, label);
		free(label);
	}
}

static void plan_warn(const struct plan *plan)
{
	size_t idle = 0;

	for (size_t i = 0; i < plan->count; i++)
		idle += !plan->results[i].figures[STACK_LIBRARY].carried;
	if (idle)
		say("the library carried nothing in %zu of %zu cases: those time only the kernel",
		    idle, plan->count);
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
	struct bench_rig rig = {};
	struct plan plan = {};

	if (options->host)
		bench_remote_start(&rig, options);
	else
		bench_local_start(&rig, options);
	if (wanted(options->test, TEST_ROUND_TRIP))
		plan_add_round_trips(&plan, options, rig.ipv6);
	if (wanted(options->test, TEST_BULK))
		plan_add_bulk(&plan, options);
	plan_run(&plan, &rig, options->count);
	for (enum stack stack = 0; stack < STACK_COUNT; stack++) {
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
