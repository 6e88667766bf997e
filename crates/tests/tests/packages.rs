//! Each package, unpacked outside the checkout at a path with a space, and the build systems that must find Volley.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use volley_tests::{compile, mpirun, prefix, scratch, succeed};

const GREETING: &str = "Volley, 2 ranks\n";

/// Builds and runs an MPI and an OpenSHMEM program of Volley's own, and runs one of Open MPI's and the benchmark.
fn check_tree(tree: &Path, foreign: &Path) {
    for program in [&compile(tree, "fixtures/vendor.c", tree), foreign] {
        assert_eq!(succeed(&mut mpirun(tree, "2", program)), GREETING);
    }
    let openshmem = compile(tree, "fixtures/shmem/counted.c", tree);
    succeed(
        Command::new(tree.join("bin/oshrun"))
            .args(mpirun(tree, "2", &openshmem).get_args())
            .env_remove("LD_LIBRARY_PATH"),
    );
    // With no compiler in reach.
    let bench = succeed(Command::new(tree.join("bin/volley")).args(["bench", "-n", "2"]).env("PATH", "/nowhere"));
    assert!(bench.contains("put and flush"), "{bench}");
}

/// Installs and removes the package in a system of its own, which has nothing else.
fn check_debian_package(package: &Path, root: &Path, foreign: &Path) {
    ["var/lib/dpkg", "var/log", "etc"].iter().for_each(|name| fs::create_dir_all(root.join(name)).unwrap());
    let dpkg = |action: &str, object: &Path| {
        let mut dpkg = Command::new("dpkg");
        dpkg.arg("--root").arg(root).args(["--force-script-chrootless,depends,not-root,bad-path", "--log=/dev/null"]);
        succeed(dpkg.arg(action).arg(object));
    };
    dpkg("--install", package);
    check_tree(&root.join("usr/lib/volley"), foreign);
    assert_eq!(
        succeed(Command::new(root.join("usr/bin/mpirun.volley")).args(mpirun(root, "2", foreign).get_args())),
        GREETING
    );
    let choice = |name: &str| fs::read_link(root.join("etc/alternatives").join(name)).ok();
    assert_eq!(choice("mpiexec"), Some("/usr/bin/mpiexec.volley".into()));
    assert_eq!(choice("mpifort"), Some("/usr/bin/mpifort.volley".into()));
    dpkg("--purge", Path::new("volley-mpi"));
    assert_eq!((choice("mpiexec"), choice("mpifort")), (None, None));
}

fn only_entry(folder: &Path, ending: &str) -> PathBuf {
    let mut paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.find(|path| path.to_string_lossy().ends_with(ending)).unwrap_or_else(|| panic!("no {ending} in {folder:?}"))
}

/// `cargo xtask test` packs the tree under test, and names the folder.
#[test]
fn every_package_works_where_it_is_unpacked() {
    let Some(dist) = env::var_os("VOLLEY_TEST_PACKAGES").map(PathBuf::from) else {
        return eprintln!("skipped: only `cargo xtask test` builds the packages");
    };
    let folder = env::temp_dir().join(format!("volley packages {}", std::process::id()));
    fs::create_dir(&folder).unwrap();
    let foreign = folder.join("foreign");
    succeed(Command::new("mpicc.openmpi").args(["fixtures/vendor.c", "-o"]).arg(&foreign));

    succeed(Command::new("tar").arg("-xf").arg(only_entry(&dist, ".tar.gz")).current_dir(&folder));
    check_tree(&only_entry(&folder, env!("CARGO_PKG_VERSION")), &foreign);

    check_debian_package(&only_entry(&dist, ".deb"), &folder.join("deb"), &foreign);

    let venv = folder.join("venv");
    succeed(Command::new("python3").args(["-m", "venv", "--without-pip"]).arg(&venv));
    let mut pip = Command::new("python3");
    pip.args(["-m", "pip", "--python"]).arg(venv.join("bin/python"));
    succeed(pip.args(["install", "--no-index"]).arg(only_entry(&dist, ".whl")));
    check_tree(&venv, &foreign);
    fs::remove_dir_all(folder).unwrap();
}

/// Builds `fixtures/project` in a new folder, with Volley's `bin` first on the path.
fn check_build_system(name: &str, script: &str) {
    let (folder, path) = (scratch(name), env::var("PATH").unwrap());
    let mut shell = Command::new("sh");
    shell.args(["-ec", script]).arg(&folder).current_dir("fixtures/project");
    shell.env("PATH", format!("{}/bin:{path}", prefix().display()));
    succeed(shell.env("PKG_CONFIG_PATH", prefix().join("lib/pkgconfig")));
    let program = folder.join("vendor");
    assert!(succeed(Command::new("readelf").arg("-d").arg(&program)).contains("libmpi_abi.so.1"));
    assert_eq!(succeed(&mut mpirun(prefix(), "2", &program)), GREETING);
}

#[test]
fn cmake_finds_volley() {
    check_build_system(
        "cmake",
        r#"cmake -G Ninja -B "$0"; cmake --build "$0"; mpirun -n 1 "$0/throwing"; mpirun -n 2 "$0/typed""#,
    );
}

#[test]
fn meson_finds_volley() {
    check_build_system("meson", r#"meson setup "$0"; ninja -C "$0""#);
}
