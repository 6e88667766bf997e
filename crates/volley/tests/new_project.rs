//! What a user does first: a new cargo project, on a machine that has Rust and a linker.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use volley_tests::succeed;

const PACKAGE: &str = env!("CARGO_MANIFEST_DIR");

/// rustc links through `cc`. This one does nothing else.
const LINKER: &str = r#"#!/bin/sh
for word; do
    case $word in -c | -E | -S | *.c | *.cc | *.cpp | *.S | -lmpi* | -lclang*) echo "cc only links: $word" >&2 && exit 1 ;; esac
done
PATH=/usr/bin:/bin exec cc "$@"
"#;

#[test]
fn no_dependency_builds_or_looks_for_c() {
    let tree = ["tree", "--offline", "--package", "volley", "--edges", "normal,build", "--prefix", "none"];
    let tree = succeed(Command::new(env!("CARGO")).args(tree));
    let names: Vec<_> = tree.lines().filter_map(|line| line.split(' ').next()).collect();
    assert!(names.contains(&"volley-engine") && names.contains(&"volley-cli"), "{tree}");
    for tool in ["cc", "cmake", "bindgen", "clang-sys", "pkg-config", "system-deps", "volley-binding"] {
        assert!(!names.contains(&tool), "volley depends on {tool}");
    }
}

#[test]
#[ignore = "builds the last commit twice, which takes minutes"]
fn a_project_that_names_the_repository_runs_on_four_ranks() {
    let home = env::temp_dir().join(format!("volley-new-project-{}", std::process::id()));
    let (clone, tools, project) = (home.join("clone"), home.join("bin"), home.join("hello"));
    fs::create_dir_all(&tools).unwrap();
    succeed(Command::new("git").arg("clone").arg(Path::new(PACKAGE).join("../..")).arg(&clone));
    fs::write(tools.join("cc"), LINKER).unwrap();
    fs::set_permissions(tools.join("cc"), fs::Permissions::from_mode(0o755)).unwrap();
    symlink(Path::new(env!("CARGO")).with_file_name("rustc"), tools.join("rustc")).unwrap();

    let run = |program: &str, words: &[&str], folder: &Path| {
        let mut command = Command::new(program);
        command.env("PATH", &tools).env_remove("CARGO_TARGET_DIR").env_remove("LD_LIBRARY_PATH");
        succeed(command.args(words).current_dir(folder))
    };
    let url = format!("file://{}", clone.display());
    run(env!("CARGO"), &["install", "--git", &url, "volley-cli", "--root", "."], &home);
    run(env!("CARGO"), &["new", "--vcs", "none", "hello"], &home);
    run(env!("CARGO"), &["add", "volley", "--git", &url], &project);
    fs::copy(Path::new(PACKAGE).join("examples/heat.rs"), project.join("src/main.rs")).unwrap();
    run(env!("CARGO"), &["build"], &project);
    let printed = run("mpirun", &["-n", "4", "target/debug/hello"], &project);
    assert!(printed.contains("on 4 ranks"), "{printed}");
    fs::remove_dir_all(home).unwrap();
}
