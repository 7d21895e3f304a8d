/* SPDX-License-Identifier: MIT */
#ifndef TOOLS_COMMANDS_H
#define TOOLS_COMMANDS_H

#define COMMAND_VERSION "0.1.0"

/* Each takes the command line from its own name on, and gives the exit status. */
int run_main(int argc, char **argv);
int attach_main(int argc, char **argv);
int detach_main(int argc, char **argv);
int ls_main(int argc, char **argv);
int stat_main(int argc, char **argv);
int doctor_main(int argc, char **argv);
int compare_main(int argc, char **argv);
int recall_main(int argc, char **argv);
int disable_main(int argc, char **argv);
int enable_main(int argc, char **argv);
int bench_main(int argc, char **argv);
int bench_worker_main(int argc, char **argv);

#endif
