/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Proving that two sessions are the ends of one connection. Addresses and sequence
 * numbers prove nothing: another namespace may have the same, and NAT changes them.
 * So each migration has a secret tag, which its packets carry beside their data, where no
 * program can read it and no wire keeps it. Two sessions are a pair if each has
 * accepted a segment with the other's.
 */
#ifndef SS_PAIRING_H
#define SS_PAIRING_H

#include "shortcut/state.h"

/* The socket is locked for all of these. */
void ss_pairing_begin(struct ss_session *s, bool first);
struct ss_session *ss_pairing_find_peer(const struct ss_session *s);
void ss_pairing_refuse(struct ss_session *s, enum splitstack_pairing why);
void ss_pairing_end(struct ss_session *s);

#endif
