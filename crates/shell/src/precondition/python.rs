//! `python -m` looks for modules in the current folder first.

use std::io;
use std::path::Path;

use super::look::{Look, any};
use crate::word_list;

/// The modules that have a rule, and those that they import.
const IMPORTED: &str = "annotationlib argparse array ast asyncio base64 binascii bisect bz2 \
    calendar codeop collections colorize colorsys compileall compression concurrent configparser \
    contextlib contextvars copy copyreg csv ctypes dataclasses datetime decimal dis distutils \
    email enum fcntl filecmp fnmatch fractions functools getpass gettext glob grp gzip hashlib \
    heapq hmac html http importlib inspect ipaddress json keyword linecache locale logging lzma \
    math mimetypes mmap msvcrt netrc nt ntpath numbers opcode opcode_metadata operator optparse \
    org pathlib pickle pip pkgutil platform plistlib pprint py_compile py_warnings pyexpat queue \
    quopri random re reprlib runpy select selectors shlex shutil signal sitecustomize socket \
    socketserver sre_compile sre_constants sre_parse ssl string stringprep struct subprocess \
    sysconfig tarfile tempfile termios textwrap threading token tokenize tomllib traceback types \
    typing unicodedata urllib usercustomize uuid warnings weakref winapi winreg wmi xml xmlrpc \
    zipfile zlib zstd";

pub(super) fn is_shadowed(folder: &Path, look: &mut Look) -> io::Result<bool> {
    // `_json` is the compiled half of `json`.
    let is_imported = |name: &&String| {
        let module = name.trim_start_matches('_').split('.').next().unwrap_or_default();
        word_list::has(IMPORTED, module)
    };
    let names = look.names_in(folder)?.unwrap_or_default();
    let names: Vec<_> = names.iter().filter(is_imported).cloned().collect();
    any(names, |name| match name.rsplit_once('.') {
        Some((_, extension)) => Ok(matches!(extension, "py" | "pyc" | "so")),
        // A folder without such a file gives way to a module of Python's own.
        None => {
            let inside = look.names_in(&folder.join(name))?.unwrap_or_default();
            Ok(inside.iter().any(|it| it.starts_with("__init__.") || it.starts_with("__main__.")))
        }
    })
}
