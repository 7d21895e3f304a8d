// SPDX-License-Identifier: GPL-2.0
/* Giving the rings of optional slots to a host or a cgroup that wants memory. */
#include <linux/swap.h>
#include <linux/wait_bit.h>

#include "core/recall.h"

static struct shrinker *ss_shrinker;

static unsigned long ss_shrinker_count(struct shrinker *shrinker, struct shrink_control *sc)
{
	return list_lru_shrink_count(&ss_optional_slots, sc) ?: SHRINK_EMPTY;
}

struct ss_chosen {
	struct ss_slot *slots[SS_SHRINKER_BATCH];
	int count;
};

/* Slots stay on the list, or a second thread in reclaim would find none and have one killed. */
static enum lru_status ss_shrinker_choose(struct list_head *item, SS_LRU_WALK_PARAMETERS,
					  void *arg)
{
	struct ss_slot *slot = container_of(item, struct ss_slot, lru);
	struct ss_chosen *chosen = arg;

	if (chosen->count < ARRAY_SIZE(chosen->slots) && kref_get_unless_zero(&slot->ref))
		chosen->slots[chosen->count++] = slot;
	return LRU_ROTATE;
}

/* Only direct reclaim ends in a kill. False if it has waited in vain. */
static bool ss_shrinker_await(struct ss_slot *slot)
{
	unsigned long until = READ_ONCE(slot->wanted_until);
	long left = until - jiffies;

	return !until || left <= 0 || current_is_kswapd() ||
	       wait_var_event_timeout(&slot->busy, atomic_read(&slot->busy) != SS_SLOT_BUSY, left);
}

static unsigned long ss_shrinker_scan(struct shrinker *shrinker, struct shrink_control *sc)
{
	struct ss_chosen chosen = {};
	unsigned long freed = 0;
	bool stuck = false;
	int i;

	list_lru_shrink_walk(&ss_optional_slots, sc, ss_shrinker_choose, &chosen);
	for (i = 0; i < chosen.count; i++)
		if (atomic_read(&chosen.slots[i]->busy) == SS_SLOT_BUSY) {
			cmpxchg(&chosen.slots[i]->wanted_until, 0, jiffies + SS_SHRINKER_PATIENCE);
			ss_session_freeze_sock(READ_ONCE(chosen.slots[i]->sk),
					       SPLITSTACK_REASON_MEMORY);
		}
	for (i = 0; i < chosen.count; i++) {
		stuck |= !ss_shrinker_await(chosen.slots[i]);
		freed += ss_slot_empty(chosen.slots[i]);
		ss_slot_put(chosen.slots[i]);
	}
	return stuck ? SHRINK_STOP : freed;
}

int ss_shrinker_init(void)
{
	int err;

	ss_shrinker = shrinker_alloc(SHRINKER_MEMCG_AWARE | SHRINKER_NUMA_AWARE, KBUILD_MODNAME);
	if (!ss_shrinker)
		return -ENOMEM;
	ss_shrinker->count_objects = ss_shrinker_count;
	ss_shrinker->scan_objects = ss_shrinker_scan;
	ss_shrinker->batch = SS_SHRINKER_BATCH;
	err = ss_shrinker_register(ss_shrinker, &ss_optional_slots);
	if (err)
		shrinker_free(ss_shrinker);
	return err;
}

/* The list outlasts this, until its last slot has been freed. */
void ss_shrinker_exit(void)
{
	shrinker_free(ss_shrinker);
}
