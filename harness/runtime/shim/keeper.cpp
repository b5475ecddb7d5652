// keeper SOCKET MILLISECONDS PROGRAM [ARGUMENT...]
//
// Runs a program, and leaves none of its processes behind: when it ends, when its time is up, or when
// the socket's other end closes, as it does if warpdiff is killed. It then says there how it ended.

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

// Mirrored in src/child/keeper.rs.
enum How : int32_t { EXITED, SIGNALLED, TIMED_OUT, STOPPED, NOT_STARTED };

static void say(int socket, How how, int32_t value) {
  const int32_t report[] = {how, value};
  if (write(socket, report, sizeof report) < 0) _exit(1);
}

static void kill_children() {
  DIR* processes = opendir("/proc");
  while (dirent* entry = processes ? readdir(processes) : nullptr) {
    const pid_t id = atoi(entry->d_name);
    char text[512];
    snprintf(text, sizeof text, "/proc/%d/stat", id);
    FILE* file = id ? fopen(text, "r") : nullptr;
    if (!file) continue;
    text[fread(text, 1, sizeof text - 1, file)] = 0;
    fclose(file);
    // The parent follows the name, which may hold anything, and the state.
    const char* after_name = strrchr(text, ')');
    pid_t parent;
    if (after_name && sscanf(after_name, ") %*c %d", &parent) == 1 && parent == getpid()) kill(id, SIGKILL);
  }
  if (processes) closedir(processes);
}

static How wait_for(pid_t program, int socket, const sigset_t& all, int& value) {
  pollfd ready[] = {{socket, POLLIN, 0}, {signalfd(-1, &all, 0), POLLIN, 0}};
  for (;;) {
    if (poll(ready, 2, -1) < 0) continue;
    signalfd_siginfo signal = {};
    if (ready[0].revents || read(ready[1].fd, &signal, sizeof signal) < 0) return STOPPED;
    int status;
    for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended != program) continue;
      value = WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status);
      return WIFEXITED(status) ? EXITED : SIGNALLED;
    }
    if (signal.ssi_signo == SIGALRM) return TIMED_OUT;
  }
}

int main(int, char** words) {
  const int socket = atoi(words[1]);
  const long long milliseconds = atoll(words[2]);
  fcntl(socket, F_SETFD, FD_CLOEXEC);
  sigset_t all, before;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &before);
  // Orphans become its children, whatever session they have started.
  prctl(PR_SET_CHILD_SUBREAPER, 1);

  const pid_t program = fork();
  if (program == 0) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    const rlimit no_core = {0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    sigprocmask(SIG_SETMASK, &before, nullptr);
    execvp(words[3], words + 3);
  }
  if (program <= 0) return say(socket, NOT_STARTED, errno), 1;

  const itimerval limit = {{}, {milliseconds / 1000, milliseconds % 1000 * 1000}};
  setitimer(ITIMER_REAL, &limit, nullptr);
  int value = 0;
  const How how = wait_for(program, socket, all, value);
  // The whole group at once, since a loop of forks could outrun the search.
  kill(-program, SIGKILL);
  while (waitpid(-1, nullptr, WNOHANG) >= 0) {
    kill_children();
    wait(nullptr);
  }
  say(socket, how, value);
}
