// usage: restrict seccomp|privileges COMMAND...
// Runs a command that may not call perf_event_open, or has no more rights to it than an ordinary user.
#include <errno.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static int forbid_perf_events(void) {
  struct sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
                                BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}

// An ordinary user cannot drop capabilities, and has none. The limit leaves room for other tests' recorders.
static int drop_privileges(void) {
  prctl(PR_CAPBSET_DROP, CAP_PERFMON);
  prctl(PR_CAPBSET_DROP, CAP_SYS_ADMIN);
  prctl(PR_CAPBSET_DROP, CAP_IPC_LOCK);
  struct rlimit limit;
  getrlimit(RLIMIT_MEMLOCK, &limit);
  const rlim_t most = sysconf(_SC_NPROCESSORS_CONF) * 516 * 1024;
  if (limit.rlim_cur > most) limit.rlim_cur = most;
  return setrlimit(RLIMIT_MEMLOCK, &limit);
}

int main(int argc, char** argv) {
  if (strcmp(argv[1], "seccomp") == 0 ? forbid_perf_events() : drop_privileges()) return 1;
  return execvp(argv[2], argv + 2);
}
