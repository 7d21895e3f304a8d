/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_MIGRATE_H
#define SS_MIGRATE_H

#include <linux/net.h>

#include "uapi/splitstack.h"

int ss_migrate(struct socket *sock, struct splitstack_migrate *request, int held);
int ss_migrate_enrol(struct socket *sock, const struct splitstack_enrol *request, int held);

#endif
