// SPDX-License-Identifier: GPL-2.0
/* Giving the rings of optional slots to a host or a cgroup that wants memory. */
#include <linux/wait_bit.h>

#include "compat.h"
#include "core/recall.h"
#include "core/shrinker.h"

static struct shrinker *ss_shrinker;

static unsigned long ss_shrinker_count(struct shrinker *shrinker, struct shrink_control *sc)
{
	return list_lru_shrink_count(&ss_optional_slots, sc) ?: SHRINK_EMPTY;
}

static enum lru_status ss_shrinker_isolate(SS_LRU_WALK_PARAMETERS(item, list, chosen))
{
	struct ss_slot *slot = container_of(item, struct ss_slot, lru);

	if (!kref_get_unless_zero(&slot->ref))
		return LRU_SKIP;
	list_lru_isolate_move(list, item, chosen);
	return LRU_REMOVED;
}

static bool ss_shrinker_is_used(const struct ss_slot *slot)
{
	return atomic_read(&slot->busy) == 1;
}

static unsigned long ss_shrinker_scan(struct shrinker *shrinker, struct shrink_control *sc)
{
	long patience = SS_SHRINKER_PATIENCE;
	struct ss_slot *slot, *next;
	unsigned long freed = 0;
	LIST_HEAD(chosen);

	list_lru_shrink_walk(&ss_optional_slots, sc, ss_shrinker_isolate, &chosen);
	list_for_each_entry(slot, &chosen, lru)
		if (ss_shrinker_is_used(slot))
			ss_session_freeze_sock(READ_ONCE(slot->sk), SPLITSTACK_REASON_MEMORY);
	list_for_each_entry_safe(slot, next, &chosen, lru) {
		if (patience)
			patience = wait_var_event_timeout(&slot->busy, !ss_shrinker_is_used(slot),
							  patience);
		freed += ss_slot_empty(slot);
		list_del_init(&slot->lru);
		if (atomic_read(&slot->busy) != SPLITSTACK_SLOT_EMPTIED)
			list_lru_add_obj(&ss_optional_slots, &slot->lru);
		ss_slot_put(slot);
	}
	return freed ?: SHRINK_STOP;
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
