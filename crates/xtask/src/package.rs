//! Packs one installed tree as a tarball, a wheel and a Debian package.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::install::{install, link, put};
use crate::{output, read, root, run, target};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// A folder of its own keeps `libmpi.so.40` apart from Debian's file of that name.
const DEBIAN_PREFIX: &str = "usr/lib/volley";

pub fn package(profile: &str) -> Result<()> {
    let (stage, dist) = (target().join("package"), root().join("dist"));
    if stage.exists() {
        fs::remove_dir_all(&stage)?;
    }
    let prefix = stage.join(format!("volley-{VERSION}"));
    install(&prefix, profile)?;
    for name in ["LICENSE-APACHE", "LICENSE-MIT"] {
        put(&prefix.join("share/doc/volley").join(name), &read(&root().join(name))?, 0o644)?;
    }
    pack(&prefix, &stage.join("debian"), &dist)
}

/// Writes the three packages of the tree `prefix` into `dist`. `scratch` is a folder that does not exist yet.
pub fn pack(prefix: &Path, scratch: &Path, dist: &Path) -> Result<()> {
    fs::create_dir_all(dist)?;
    let name = format!("volley-{VERSION}");
    run(Command::new("tar")
        .args(["--create", "--gzip", "--owner=0", "--group=0", "--sort=name", "--file"])
        .arg(dist.join(format!("{name}-linux-{}.tar.gz", std::env::consts::ARCH)))
        .args([&format!("--transform=s,^\\.,{name},S"), "--directory"])
        .arg(prefix)
        .arg("."))?;
    run(Command::new("python3").arg(root().join("packaging/wheel_backend.py")).args([prefix, dist]))?;
    debian(prefix, scratch, dist)
}

fn debian(prefix: &Path, tree: &Path, dist: &Path) -> Result<()> {
    fs::create_dir_all(tree.join(DEBIAN_PREFIX))?;
    run(Command::new("cp").arg("-a").arg(prefix.join(".")).arg(tree.join(DEBIAN_PREFIX)))?;
    for program in fs::read_dir(prefix.join("bin"))? {
        let name = program?.file_name().to_string_lossy().into_owned();
        let public = if name == "volley" { name } else { name + ".volley" };
        link(&tree.join("usr/bin").join(public), "../lib/volley/bin/volley")?;
    }
    let sources = root().join("packaging/debian");
    for script in ["postinst", "prerm"] {
        put(&tree.join("DEBIAN").join(script), &read(&sources.join(script))?, 0o755)?;
    }
    let architecture = String::from_utf8(output(Command::new("dpkg").arg("--print-architecture"))?)?;
    let control = String::from_utf8(read(&sources.join("control"))?)?
        .replace("@VERSION@", VERSION)
        .replace("@ARCHITECTURE@", architecture.trim())
        .replace("@GLIBC@", &format!("2.{}", glibc_needed(prefix)?));
    put(&tree.join("DEBIAN/control"), control.as_bytes(), 0o644)?;
    run(Command::new("dpkg-deb").args(["--root-owner-group", "-Zgzip", "--build"]).args([tree, dist]))
}

/// The minor version of the newest glibc whose symbols the tree uses.
fn glibc_needed(prefix: &Path) -> Result<u32> {
    let files = ["bin/volley", "lib/libvolley.so", "libexec/volley-bench"].map(|file| prefix.join(file));
    let listing = String::from_utf8(output(Command::new("readelf").arg("--version-info").args(files))?)?;
    let minors = listing.split_whitespace().filter_map(|word| word.strip_prefix("GLIBC_2.")?.parse().ok());
    minors.max().context("readelf listed no version of glibc")
}
