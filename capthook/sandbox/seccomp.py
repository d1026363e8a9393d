"""The system calls that a confined process may make on Linux. All others fail with EPERM.

Landlock decides which files they reach. Whatever it does not govern at its
oldest version (sockets, signals, truncation, modes, times) is refused here.
"""

from __future__ import annotations

import errno
import fcntl
import os
import termios
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from seccompy import Action, ArgCmp, CmpOp, Filter, syscall_nr

COMMON = """
    read write readv writev pread64 pwrite64 lseek close recvmsg recvfrom getsockname getsockopt
    dup dup2 dup3 pipe pipe2 poll ppoll select pselect6 flock umask statfs fstatfs fsync fdatasync ftruncate
    stat lstat fstat newfstatat statx access faccessat faccessat2 readlink readlinkat getdents64
    getcwd chdir fchdir mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 symlink symlinkat
    mmap munmap mremap mprotect madvise brk futex rseq set_robust_list sched_yield exit exit_group
    rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack restart_syscall
    getpid getppid gettid getuid geteuid getgid getegid getrusage getrandom uname sysinfo
    clock_gettime clock_getres gettimeofday clock_nanosleep nanosleep
"""
# Starting a program and waiting for it. Landlock says which programs.
SPAWNING = (
    "execve",
    "clone",
    "fork",
    "vfork",
    "wait4",
    "setsid",
    "close_range",
    "arch_prctl",
    "set_tid_address",
)
FCNTL_COMMANDS = (
    fcntl.F_DUPFD,
    fcntl.F_DUPFD_CLOEXEC,
    fcntl.F_GETFD,
    fcntl.F_SETFD,
    fcntl.F_GETFL,
    fcntl.F_SETFL,
    fcntl.F_GETLK,
    fcntl.F_SETLK,
    fcntl.F_SETLKW,
)
IOCTL_REQUESTS = (termios.FIOCLEX, termios.FIONCLEX, termios.FIONBIO)
CLONE_THREAD = 0x0001_0000
CLONE_NAMESPACES = 0x7E02_0000


class _Compiled(Filter):
    """A filter that is assembled once and loaded in many processes or threads."""

    def __init__(self, program: bytes) -> None:
        super().__init__()
        self._assembled = program

    @property
    def program(self) -> bytes:
        return self._assembled


def restrict(extra: Iterable[str] = ()) -> None:
    """Confine the calling thread and all that it starts."""
    for program in programs(tuple(extra)):
        _Compiled(program).load()


@cache
def programs(extra: tuple[str, ...]) -> tuple[bytes, bytes]:
    """Two filters, which must both agree: as one, its jumps would be too long for classic BPF."""
    arguments = Filter(default=Action.ALLOW)
    narrowed = _narrow(arguments, spawns="clone" in extra)
    names = Filter(default=Action.ERRNO | errno.EPERM)
    for name in _native([*COMMON.split(), *narrowed, *extra]):
        names.allow(name)
    # Its flags lie in memory, where no filter sees them. On ENOSYS libc falls back to `clone`.
    names.errno("clone3", errno.ENOSYS)
    # `shutil.copy2` carries on after this error alone.
    names.errno("listxattr", errno.ENOTSUP)
    # The list of names goes last, since it forbids loading another filter.
    return arguments.program, names.program


def _narrow(rules: Filter, *, spawns: bool) -> list[str]:
    """Limit calls by their arguments. Returns the calls that are now safe to allow."""
    for name, index in (("open", 1), ("openat", 2)):
        if _native([name]):
            # Before its third version Landlock lets these truncate a file that is not writable.
            rules.errno(name, errno.EACCES, args=[_bits(index, os.O_ACCMODE | os.O_TRUNC, os.O_TRUNC)])
            rules.errno(name, errno.EACCES, args=[_bits(index, os.O_ACCMODE, os.O_ACCMODE)])
    thread = 0 if spawns else CLONE_THREAD
    rules.allow("clone", args=[_bits(0, thread | CLONE_NAMESPACES, thread)])
    rules.errno("clone", errno.EPERM)
    for command in FCNTL_COMMANDS:
        rules.allow("fcntl", args={1: command})
    rules.errno("fcntl", errno.EPERM)
    for request in IOCTL_REQUESTS:
        rules.allow("ioctl", args={1: request})
    rules.errno("ioctl", errno.ENOTTY)
    # Its own limits, and only to read them.
    rules.allow("prlimit64", args={0: 0, 2: 0})
    rules.errno("prlimit64", errno.EPERM)
    rules.allow("sched_getaffinity", args={0: 0})
    rules.errno("sched_getaffinity", errno.ENOSYS)
    return ["open", "openat", "clone", "fcntl", "ioctl", "prlimit64", "sched_getaffinity"]


def _bits(index: int, mask: int, value: int) -> ArgCmp:
    return ArgCmp(index, CmpOp.MASKED_EQ, value, mask=mask)


def _native(names: Iterable[str]) -> list[str]:
    """aarch64 has only the newer form of many calls."""
    present = []
    for name in dict.fromkeys(names):
        with suppress(ValueError):
            syscall_nr(name)
            present.append(name)
    return present
