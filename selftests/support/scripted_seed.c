// SPDX-License-Identifier: GPL-2.0
/* The script of a seed, and a script in words. */
#include <stdio.h>
#include <stdlib.h>

#include "scripted.h"

#define ROUNDS	8

#define PICK(...) ({						\
	const int choices[] = { __VA_ARGS__ };			\
	choices[random() % (sizeof(choices) / sizeof(int))];	\
})

static bool one_in(int count)
{
	return !(random() % count);
}

static void choose_trouble(struct round *round, int *mtu)
{
	switch (random() % 14) {
	case 0:
	case 1:
		round->lose = 1U << random() % 12 | (one_in(2) ? 1U << random() % 32 : 0);
		break;
	case 2:
		round->lose = 0xfU << random() % 12;
		break;
	case 3:
		round->lateness = 100;
		break;
	case 4:
		round->duplication = 100;
		break;
	case 5:
		round->marking = 100;
		break;
	case 6:
		round->ack_loss = 200;
		round->ack_duplication = 200;
		break;
	case 7:
		round->buffer = PICK(2048, 8192, 32768, 1 << 20);
		break;
	case 8:
		round->buffer = PICK(4096, 32768);
		round->stall_ms = PICK(100, 1000, 3000);
		break;
	case 9:
		*mtu -= 20;
		round->mtu = *mtu;
	}
}

void script_generate(struct script *script, unsigned int seed)
{
	static const char * const algorithms[] = { "cubic", "cubic", "reno", "bbr" };
	int mtu = 1500;

	srandom(seed);
	*script = (struct script) { .seed = seed, .count = ROUNDS };
	script->algorithm = algorithms[random() % 4];
	script->ipv6 = one_in(3);
	script->no_sack = one_in(5);
	script->no_stamps = one_in(5);
	script->ecn = one_in(2);
	script->no_offload = one_in(3);
	script->nagle = one_in(3);
	script->tuned_route = one_in(5);
	script->queue = one_in(4) ? QUEUE_FQ : QUEUE_PLAIN;
	script->rtt_us = PICK(2000, 10000, 30000);
	script->mbits = PICK(10, 100, 1000);
	script->buffer = PICK(2048, 65536, 1 << 20, 1 << 20);
	script->ack_delay_ms = PICK(0, 1, 10);
	for (struct round *round = script->rounds; round < script->rounds + ROUNDS; round++) {
		round->pause_ms = PICK(0, 0, 30, 700, 2000);
		round->request = 1 + random() % 1000;
		for (int i = PICK(1, 1, 2, SCRIPT_WRITES_MAX); i--;)
			round->writes[i] = 1 + random() % PICK(100, 3000, 20000, 60000);
		round->gap_ms = PICK(0, 7, 130);
		round->more = !round->gap_ms && one_in(2);
		round->ack_passed = one_in(4);
		choose_trouble(round, &mtu);
	}
}

static void show(const char *name, unsigned int value)
{
	if (value)
		printf(" %s %u", name, value);
}

void script_print(const struct script *script, int index)
{
	const struct round *round = &script->rounds[index];

	printf("# %s:", script->algorithm);
	show("seed", script->seed);
	show("ipv6", script->ipv6);
	show("no_sack", script->no_sack);
	show("no_stamps", script->no_stamps);
	show("ecn", script->ecn);
	show("no_offload", script->no_offload);
	show("nagle", script->nagle);
	show("tuned_route", script->tuned_route);
	show("queue", script->queue);
	show("rtt_us", script->rtt_us);
	show("mbits", script->mbits);
	show("buffer", script->buffer);
	show("ack_delay_ms", script->ack_delay_ms);
	printf("\n# round %d:", index);
	for (int i = 0; i < SCRIPT_WRITES_MAX; i++)
		show("write", round->writes[i]);
	show("pause_ms", round->pause_ms);
	show("gap_ms", round->gap_ms);
	show("more", round->more);
	show("lose", round->lose);
	show("lateness", round->lateness);
	show("duplication", round->duplication);
	show("marking", round->marking);
	show("ack_loss", round->ack_loss);
	show("ack_duplication", round->ack_duplication);
	show("ack_passed", round->ack_passed);
	show("buffer", round->buffer);
	show("stall_ms", round->stall_ms);
	show("mtu", round->mtu);
	printf("\n");
	fflush(stdout);
}
