"""Who a test runs as. Root is exempt from limits that users meet, so it lends its tests to `nobody`.

The whole of pytest changes its user, so that a test's files, pipes and commands all belong together.
Root stays the saved user id, which lets pytest change back and which no command inherits.
"""

import ctypes
import os
import pwd
import resource
import stat
from pathlib import Path

HAS_ROOT = os.geteuid() == 0
NOBODY = pwd.getpwnam("nobody") if HAS_ROOT else None

# The soft limits of a login on Debian.
ORDINARY_LIMITS = {
    resource.RLIMIT_NOFILE: 1024,
    resource.RLIMIT_STACK: 8 << 20,
    resource.RLIMIT_MEMLOCK: 8 << 20,
}

OWN_LIMITS = {which: resource.getrlimit(which) for which in ORDINARY_LIMITS}
OWN_GROUPS = os.getgid(), os.getgroups()
OWN_VARIABLES = {name: os.environ.get(name, "") for name in ("HOME", "USER", "LOGNAME", "PATH")}

CLONE_NEWNS, MS_BIND, MS_REC, MS_SLAVE = 0x20000, 0x1000, 0x4000, 0x80000


def closed_folder_above(path):
    """The outermost folder on the way to `path` that other users may not pass, if there is one."""
    on_the_way = (folder for folder in reversed(Path(path).resolve().parents) if folder.exists())
    return next((folder for folder in on_the_way if not folder.stat().st_mode & stat.S_IXOTH), None)


def call(function, *arguments):
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments) != 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")


def mount(source, target, flags, kind=None, options=None):
    call("mount", os.fsencode(source), os.fsencode(target), kind, ctypes.c_ulong(flags), options)


def make_reachable(folders):
    """Lets `nobody` reach folders below a closed one, such as a clone in /root.

    No permission changes: in a mount namespace of this process, the closed folder is covered by one
    that holds only these.
    """
    hidden = sorted({Path(f).resolve() for f in folders if Path(f).exists() and closed_folder_above(f)})
    if not hidden:
        return
    call("unshare", CLONE_NEWNS)
    mount("none", "/", MS_REC | MS_SLAVE)
    handles = {folder: os.open(folder, os.O_PATH) for folder in hidden}
    for folder, handle in handles.items():
        if closed := closed_folder_above(folder):
            mount("tmpfs", closed, 0, b"tmpfs", b"mode=755")
        folder.mkdir(parents=True, exist_ok=True)
        mount(f"/proc/self/fd/{handle}", folder, MS_BIND | MS_REC)
        os.close(handle)


def become_ordinary(home):
    for which, most in ORDINARY_LIMITS.items():
        soft, hard = OWN_LIMITS[which]
        resource.setrlimit(which, (most if soft == resource.RLIM_INFINITY else min(soft, most), hard))
    if HAS_ROOT:
        path = [part for part in OWN_VARIABLES["PATH"].split(":") if not closed_folder_above(part)]
        os.environ.update(HOME=str(home), USER="nobody", LOGNAME="nobody", PATH=":".join(path))
        os.setgroups([])
        os.setresgid(NOBODY.pw_gid, NOBODY.pw_gid, NOBODY.pw_gid)
        os.setresuid(NOBODY.pw_uid, NOBODY.pw_uid, 0)


def is_lent():
    return HAS_ROOT and os.geteuid() != 0


def become_self():
    """Goes back to the user and the limits that pytest began with."""
    if is_lent():
        group, groups = OWN_GROUPS
        os.setresuid(0, 0, 0)
        os.setresgid(group, group, group)
        os.setgroups(groups)
        os.environ.update(OWN_VARIABLES)
    for which, limits in OWN_LIMITS.items():
        resource.setrlimit(which, limits)
