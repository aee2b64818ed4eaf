"""Mounts a folder as a disk that ignores letter case and Unicode form, as most Macs' do."""

import errno
import os
import sys
import unicodedata

import fusepy


def key(name):
    return unicodedata.normalize("NFD", name.lower())


def stored(path):
    """The path below the folder, with each name spelled as it is there."""
    found = sys.argv[1]
    for name in path.split("/")[1:]:
        names = {key(it): it for it in os.listdir(found)} if os.path.isdir(found) else {}
        found = os.path.join(found, names.get(key(name), name))
    return found


class Disk(fusepy.Operations):
    def __call__(self, operation, path, *arguments):
        return super().__call__(operation, stored(path), *arguments)

    def getattr(self, path, handle=None):
        found = os.lstat(path)
        fields = ("ino", "mode", "nlink", "uid", "gid", "size", "mtime", "ctime")
        return {f"st_{it}": getattr(found, f"st_{it}") for it in fields}

    def readdir(self, path, handle):
        return os.listdir(path)

    def create(self, path, mode):
        return os.open(path, os.O_RDWR | os.O_CREAT, mode)

    def read(self, path, size, offset, handle):
        return os.pread(handle, size, offset)

    def write(self, path, data, offset, handle):
        return os.pwrite(handle, data, offset)

    def release(self, path, handle):
        os.close(handle)

    def truncate(self, path, size, handle=None):
        os.truncate(path, size)

    def rename(self, path, to):
        os.rename(path, stored(to))

    def link(self, path, to):
        raise fusepy.FuseOSError(errno.EPERM)

    def chown(self, path, user, group):
        pass

    chmod, mkdir, open, rmdir, unlink, utimens = map(
        staticmethod, (os.chmod, os.mkdir, os.open, os.rmdir, os.unlink, os.utime)
    )


uncached = {"entry_timeout": 0, "attr_timeout": 0, "negative_timeout": 0}
fusepy.FUSE(Disk(), sys.argv[2], nothreads=True, use_ino=True, hard_remove=True, **uncached)
