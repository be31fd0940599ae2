/*
 * launcher HOW COMMAND: has the shell run the command, by one of libc's ways of starting a program.
 * With a third argument it goes into the background first, and waits until its parent's parent is
 * gone.
 */
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void outlive(pid_t pid)
{
    if (fork())
        exit(0);
    setsid();
    while (kill(pid, 0) == 0)
        usleep(1000);
}

static int spawn(char **words, int closes_all)
{
    posix_spawn_file_actions_t actions;
    pid_t pid;
    posix_spawn_file_actions_init(&actions);
    for (int fd = 3; closes_all && fd < 1000; fd++)
        posix_spawn_file_actions_addclose(&actions, fd);
    return posix_spawnp(&pid, "sh", closes_all ? &actions : NULL, NULL, words, (char *[]){NULL}) ||
           wait(NULL) < 0;
}

int main(int count, char **given)
{
    if (count < 3)
        return 2;
    char *how = given[1], *words[] = {"sh", "-c", given[2], NULL};
    if (count > 3)
        outlive(getppid());
    if (!strcmp(how, "system"))
        return system(words[2]) != 0;
    if (!strcmp(how, "popen"))
        return pclose(popen(words[2], "w")) != 0;
    if (!strncmp(how, "spawn", 5))
        return spawn(words, how[5]);
    if (!strcmp(how, "execle"))
        execle("/bin/sh", "sh", "-c", words[2], NULL, (char *[]){NULL});
    if (!strcmp(how, "execvp") && clearenv() == 0)
        execvp("sh", words);
    if (!strcmp(how, "vfork")) {
        if (vfork() == 0) { /* NOLINT: it is what is tested */
            execv("/bin/sh", words);
            _exit(1);
        }
        return wait(NULL) < 0;
    }
    return 1;
}
