//! Finds the tools that `aarch64.sh` needs, and starts it.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::install::put;
use crate::{conda, install_tools, output, root, run, target};

const TRIPLE: &str = "aarch64-unknown-linux-gnu";
const TOOLS: [(&str, &str); 3] = [
    ("aarch64-linux-gnu-gcc", "gcc-aarch64-linux-gnu libc6-dev-arm64-cross"),
    ("qemu-aarch64-static", "qemu-user-static"),
    ("ip", "iproute2"),
];

/// Has conda-forge's Rust 1.94 stand in for 1.95, in which these features became stable.
const OLDER_RUSTC: &str = r#"#!/bin/sh
features=atomic_try_update,cfg_select,cold_path,if_let_guard,push_mut
case "${CARGO_PKG_NAME-}" in *volley* | generator) set -- "$@" "-Zcrate-attr=feature($features)" ;; esac
RUSTC_BOOTSTRAP=1 RUSTC_OVERRIDE_VERSION_STRING=1.95.0 exec "$(dirname "$0")/rust/bin/rustc" "$@"
"#;

pub fn test(arguments: &[&str]) -> Result<()> {
    install_tools(&TOOLS)?;
    let folder = target().join("aarch64");
    std::fs::create_dir_all(&folder)?;
    run(Command::new("unshare")
        .args(["--map-root-user", "--mount", "crates/xtask/aarch64.sh"])
        .arg(env::current_exe()?)
        .args(arguments)
        .current_dir(root())
        .env("RUSTC", rustc(&folder)?))
}

fn rustc(folder: &Path) -> Result<PathBuf> {
    let libraries = output(Command::new("rustc").args(["--print", "target-libdir", "--target", TRIPLE]))?;
    if Path::new(String::from_utf8(libraries)?.trim_end()).exists() {
        return Ok("rustc".into());
    }
    conda(&folder.join("rust"), "bin/rustc", &["rust=1.94", &format!("rust-std-{TRIPLE}=1.94")])?
        .with_context(|| format!("Rust has no library for AArch64; run `rustup target add {TRIPLE}`"))?;
    put(&folder.join("rustc"), OLDER_RUSTC.as_bytes(), 0o755)?;
    Ok(folder.join("rustc"))
}
