"""Become the command, with what Docker's default seccomp profile and capabilities would leave it."""

import ctypes
import errno
import os
import platform
import struct
import sys

# Each call's number on x86-64 and on 64-bit Arm. Those from 424 on are the same on both.
REFUSED = {
    "unshare": (272, 97),
    "setns": (308, 268),
    "mount": (165, 40),
    "umount2": (166, 39),
    "pivot_root": (155, 41),
    "keyctl": (250, 219),
    "add_key": (248, 217),
    "kcmp": (312, 272),
    "bpf": (321, 280),
    "fanotify_init": (300, 262),
}
IO_URING_AND_MOUNTS, PIDFD_GETFD, MOUNT_SETATTR, CLONE3 = range(425, 434), 438, 442, 435
CLONE, NEW_NAMESPACES = (56, 220), 0x7E020000
CAPABILITIES = {0, 1, 3, 4, 5, 6, 7, 8, 10, 13, 18, 27, 29, 31}
LOAD, IF_EQUAL, IF_ANY, RETURN, FAIL, ALLOW = 0x20, 0x15, 0x45, 0x06, 0x50000, 0x7FFF0000
SET_SECCOMP, DROP_CAPABILITY, NO_NEW_PRIVILEGES = 22, 24, 38

arm = platform.machine() == "aarch64"
refused = [it[arm] for it in REFUSED.values()] + [*IO_URING_AND_MOUNTS, PIDFD_GETFD, MOUNT_SETATTR]
steps = [(LOAD, 0, 0, 0), (IF_EQUAL, 0, 1, CLONE3), (RETURN, 0, 0, FAIL | errno.ENOSYS)]
for call in refused:
    steps += [(IF_EQUAL, 0, 1, call), (RETURN, 0, 0, FAIL | errno.EPERM)]
steps += [(IF_EQUAL, 0, 3, CLONE[arm]), (LOAD, 0, 0, 16), (IF_ANY, 0, 1, NEW_NAMESPACES)]
steps += [(RETURN, 0, 0, FAIL | errno.EPERM), (RETURN, 0, 0, ALLOW)]
# A test can take one more call away, as a kernel without it would.
for call in os.environ.pop("MISSING_CALLS", "").split():
    steps[1:1] = [(IF_EQUAL, 0, 1, int(call)), (RETURN, 0, 0, FAIL | errno.ENOSYS)]
# Or have one seem to work.
for call in os.environ.pop("IDLE_CALLS", "").split():
    steps[1:1] = [(IF_EQUAL, 0, 1, int(call)), (RETURN, 0, 0, FAIL)]

prctl = ctypes.CDLL(None).prctl
for capability in set(range(64)) - CAPABILITIES:
    prctl(DROP_CAPABILITY, capability, 0, 0, 0)
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
program = struct.pack("HP", len(steps), ctypes.addressof(code))
assert prctl(NO_NEW_PRIVILEGES, 1, 0, 0, 0) == prctl(SET_SECCOMP, 2, program, 0, 0) == 0
os.execvp(sys.argv[1], sys.argv[1:])
