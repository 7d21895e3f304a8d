/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_INGRESS_H
#define SS_INGRESS_H

#include "session.h"

nf_hookfn ss_ingress;
void ss_ingress_missed(struct ss_session *s, int ifindex, bool ipv4);

#endif
