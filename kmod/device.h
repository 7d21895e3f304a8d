/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_DEVICE_H
#define SS_DEVICE_H

int ss_device_init(void);
void ss_device_exit(void);

#endif
