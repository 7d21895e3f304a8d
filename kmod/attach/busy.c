// SPDX-License-Identifier: GPL-2.0
/*
 * How long the host's CPUs are busy: running a task, a softirq or a device's interrupt handler.
 *
 * The kernel's own idle time will not do. Linux 7.3 keeps it exactly only while the tick is
 * stopped, and can count most of a short burst of work as idle.
 */
#include <linux/interrupt.h>
#include <linux/tracepoint.h>

#include "attach/attach.h"

#define SS_BUSY_TASK	BIT(0)
#define SS_BUSY_SOFTIRQ	BIT(1)
#define SS_BUSY_IRQ	BIT(2)
#define SS_BUSY_ALL	(SS_BUSY_TASK | SS_BUSY_SOFTIRQ | SS_BUSY_IRQ)

struct ss_busy {
	seqcount_t seq;
	unsigned int work;	/* SS_BUSY_*; none while the CPU is idle */
	u64 since_ns;
	u64 total_ns;		/* up to then */
};

static DEFINE_PER_CPU(struct ss_busy, ss_busy);
static DEFINE_MUTEX(ss_busy_lock);
static unsigned int ss_busy_users;

static u64 ss_busy_until(const struct ss_busy *b, u64 now)
{
	return b->total_ns + (b->work ? now - b->since_ns : 0);
}

static void ss_busy_note(unsigned int ended, unsigned int begun)
{
	struct ss_busy *b;
	unsigned long flags;
	unsigned int work;

	/* On arm64 a handler may run as an NMI, and so interrupt this function. */
	if (in_nmi())
		return;
	local_irq_save(flags);
	b = this_cpu_ptr(&ss_busy);
	work = (b->work & ~ended) | begun;
	raw_write_seqcount_begin(&b->seq);
	if (!work != !b->work) {
		u64 now = ktime_get_mono_fast_ns();

		b->total_ns = ss_busy_until(b, now);
		b->since_ns = now;
	}
	b->work = work;
	raw_write_seqcount_end(&b->seq);
	local_irq_restore(flags);
}

static void ss_busy_note_task(const struct task_struct *task)
{
	ss_busy_note(SS_BUSY_ALL, is_idle_task(task) ? 0 : SS_BUSY_TASK);
}

static void ss_busy_look(void *unused)
{
	ss_busy_note_task(current);
}

static void ss_busy_switched(void *unused, bool preempt, struct task_struct *prev,
			     struct task_struct *next, unsigned int prev_state)
{
	ss_busy_note_task(next);
}

static void ss_busy_irq_begins(void *unused, int irq, struct irqaction *action)
{
	ss_busy_note(0, SS_BUSY_IRQ);
}

static void ss_busy_irq_ends(void *unused, int irq, struct irqaction *action, int ret)
{
	ss_busy_note(SS_BUSY_IRQ, 0);
}

static void ss_busy_softirq_begins(void *unused, unsigned int vector)
{
	ss_busy_note(0, SS_BUSY_SOFTIRQ);
}

static void ss_busy_softirq_ends(void *unused, unsigned int vector)
{
	ss_busy_note(SS_BUSY_SOFTIRQ, 0);
}

static struct ss_busy_probe {
	const char *name;
	void *call;
	struct tracepoint *point;
} ss_busy_probes[] = {
	{ "sched_switch", ss_busy_switched },
	{ "irq_handler_exit", ss_busy_irq_ends },
	{ "irq_handler_entry", ss_busy_irq_begins },
	{ "softirq_exit", ss_busy_softirq_ends },
	{ "softirq_entry", ss_busy_softirq_begins },
};

/* They use nothing that is freed before the module is, and ss_process_exit() waits for them. */
static void ss_busy_remove_probes(int count)
{
	while (count--)
		tracepoint_probe_unregister(ss_busy_probes[count].point,
					    ss_busy_probes[count].call, NULL);
}

static int ss_busy_add_probes(void)
{
	for (int i = 0; i < ARRAY_SIZE(ss_busy_probes); i++) {
		struct ss_busy_probe *probe = &ss_busy_probes[i];
		int err = -ENOENT;

		probe->point = ss_process_find_tracepoint(probe->name);
		if (probe->point)
			err = tracepoint_probe_register(probe->point, probe->call, NULL);
		if (err) {
			ss_busy_remove_probes(i);
			return err;
		}
	}
	/* A CPU may go on as it is for ever, and meet no probe. */
	on_each_cpu(ss_busy_look, NULL, true);
	return 0;
}

int ss_busy_get(void)
{
	int err;

	guard(mutex)(&ss_busy_lock);
	err = ss_busy_users ? 0 : ss_busy_add_probes();
	ss_busy_users += !err;
	return err;
}

void ss_busy_put(void)
{
	guard(mutex)(&ss_busy_lock);
	if (!--ss_busy_users)
		ss_busy_remove_probes(ARRAY_SIZE(ss_busy_probes));
}

/* Any user may ask, so each CPU tells only whole microseconds. */
u64 ss_busy_ns(void)
{
	u64 sum = 0;
	int cpu;

	for_each_online_cpu(cpu) {
		const struct ss_busy *b = per_cpu_ptr(&ss_busy, cpu);
		unsigned int seq;
		u64 busy;

		do {
			seq = raw_read_seqcount_begin(&b->seq);
			busy = ss_busy_until(b, ktime_get_mono_fast_ns());
		} while (read_seqcount_retry(&b->seq, seq));
		sum += rounddown(busy, NSEC_PER_USEC);
	}
	return sum;
}
