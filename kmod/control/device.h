/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_DEVICE_H
#define SS_DEVICE_H

#include "core/part.h"

extern struct ss_part ss_device_part;

#endif
