/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_CLOSE_WATCH_H
#define SS_CLOSE_WATCH_H

struct file;

int ss_close_watch_add(int fd, struct file *file);

#endif
