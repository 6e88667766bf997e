//! Makes a rank that was linked against Open MPI or MPICH load Volley instead.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::locate;

const VARIABLE: &str = "LD_AUDIT";
const AUDITOR: &str = "libvolley_redirect.so";

/// The loader would complain in every rank about a missing file, and it cuts the variable at colons.
static PATH: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let path = locate::prefix().ok()?.join("lib").join(AUDITOR);
    (path.is_file() && !path.as_os_str().as_bytes().contains(&b':')).then_some(path)
});

static VALGRIND_OPTIONS: LazyLock<String> = LazyLock::new(|| {
    let file = locate::prefix().ok().map(|prefix| prefix.join("share/volley/valgrind.supp"));
    // Valgrind cuts the variable at spaces, and does not start if the file is missing.
    let file = file.as_deref().filter(|file| file.is_file()).and_then(Path::to_str);
    let file = file.filter(|file| !file.contains(char::is_whitespace));
    // Under any auditor, the clean-up that Valgrind has glibc do at exit frees a block that malloc never gave out.
    file.into_iter().fold("--run-libc-freeres=no".into(), |options, file| options + " --suppressions=" + file)
});

/// Adds this installation's auditor to those in the command's environment, in place of any other Volley's.
pub fn apply(command: &mut Command) {
    let Some(path) = &*PATH else { return };
    let others = value_of(command, VARIABLE).as_bytes().split(|&byte| byte == b':');
    let others = others.filter(|other| !other.is_empty() && !other.ends_with(AUDITOR.as_bytes()));
    let list = others.chain([path.as_os_str().as_bytes()]).collect::<Vec<_>>().join(&b':');
    command.env(VARIABLE, OsStr::from_bytes(&list));

    let options = [VALGRIND_OPTIONS.as_bytes(), b" ", value_of(command, "VALGRIND_OPTS").as_bytes()].concat();
    command.env("VALGRIND_OPTS", OsStr::from_bytes(&options));
}

fn value_of<'a>(command: &'a Command, variable: &str) -> &'a OsStr {
    command.get_envs().find(|(name, _)| *name == variable).and_then(|(_, value)| value).unwrap_or_default()
}
