/* The entry function of each verb (subcommand). It gets the verb as argv[0], and returns an exit status. */
#pragma once

#define EXIT_USAGE 2

int verb_run(int argc, char **argv);
int verb_daemon(int argc, char **argv);
int verb_reload(int argc, char **argv);
int verb_release(int argc, char **argv);
int verb_job(int argc, char **argv);
int verb_check(int argc, char **argv);
int verb_scan(int argc, char **argv);
int verb_doctor(int argc, char **argv);
int verb_status(int argc, char **argv);
int verb_top(int argc, char **argv);
int verb_why(int argc, char **argv);
int verb_recycle(int argc, char **argv);
int verb_pause(int argc, char **argv);
int verb_resume(int argc, char **argv);
int verb_report(int argc, char **argv);
int verb_suggest(int argc, char **argv);
