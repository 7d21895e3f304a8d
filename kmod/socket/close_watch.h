/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SS_DESCRIPTOR_H
#define SS_DESCRIPTOR_H

struct file;

int ss_descriptor_watch(int fd, struct file *file);

#endif
