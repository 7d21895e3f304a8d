/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_SHRINKER_H
#define SS_SHRINKER_H

int ss_shrinker_init(void);
void ss_shrinker_exit(void);

#endif
