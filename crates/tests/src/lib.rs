//! Compiles C programs with an installed Volley's `mpicc`, and runs them under its `mpirun`.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;
use std::{env, fs};

/// Cargo's `target` folder.
pub fn target() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target").canonicalize().expect("cargo has made it")
}

/// The Volley under test: `$VOLLEY_TEST_PREFIX`, or else a fresh installation of this checkout.
pub fn prefix() -> &'static Path {
    static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
        env::var_os("VOLLEY_TEST_PREFIX").map(PathBuf::from).unwrap_or_else(|| {
            let prefix = target().join("prefix");
            let mut install = Command::new(env!("CARGO"));
            // Cargo describes this package to its tests in variables, and build scripts that watch them would rerun.
            install.env_clear().envs(env::vars_os().filter(|(name, _)| {
                !["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"]
                    .iter()
                    .any(|start| name.to_string_lossy().starts_with(start))
            }));
            succeed(install.args(["xtask", "install", "--profile", "dev", "--prefix"]).arg(&prefix));
            prefix
        })
    });
    &PREFIX
}

/// `short`, or under `cargo xtask soak`, `long`.
pub fn short_or_long<T>(short: T, long: T) -> T {
    if env::var_os("VOLLEY_TEST_LONG").is_some() { long } else { short }
}

/// A new, empty folder for one test.
pub fn scratch(name: &str) -> PathBuf {
    let folder = target().join("scratch").join(name);
    _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).expect("a writable target folder");
    folder
}

/// Runs a command to its end.
pub fn finish(command: &mut Command) -> Output {
    command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"))
}

/// Runs a command that must succeed, and returns what it printed.
pub fn succeed(command: &mut Command) -> String {
    let output = finish(command);
    assert!(output.status.success(), "{command:?}: {}\n{}", output.status, printed(&output));
    printed(&output)
}

/// Runs a command that must fail, and returns what it printed.
pub fn failure(command: &mut Command) -> String {
    let output = finish(command);
    assert!(!output.status.success(), "{command:?} must fail");
    printed(&output)
}

/// Builds `output` with any MPI's wrapper, such as `mpicc.mpich`, and no warnings.
pub fn build(wrapper: impl AsRef<Path>, arguments: &[&str], output: PathBuf) -> PathBuf {
    succeed(Command::new(wrapper.as_ref()).args(["-w", "-Iprograms"]).args(arguments).arg("-o").arg(&output));
    output
}

pub fn printed(output: &Output) -> String {
    [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes)).concat()
}

fn is_openshmem(source: &str) -> bool {
    Path::new(source).iter().any(|part| part == "shmem")
}

/// Compiles a program, whose path is relative to this crate, into `folder`.
pub fn compile(prefix: &Path, source: &str, folder: &Path) -> PathBuf {
    let program = folder.join(Path::new(source).file_stem().expect("a file"));
    let flags = ["-O1", "-g", "-Wall", "-Werror", "-pthread", "-Iprograms", source, "-lm", "-o"];
    let wrapper = if is_openshmem(source) { "bin/oshcc" } else { "bin/mpicc" };
    succeed(Command::new(prefix.join(wrapper)).args(flags).arg(&program));
    program
}

/// The command that runs `program` on so many ranks, in the program's folder.
pub fn mpirun(prefix: &Path, ranks: &str, program: &Path) -> Command {
    let mut command = Command::new(prefix.join("bin/mpirun"));
    // The time limit only ends a job that hangs, so it is far above what any test needs.
    command.args(["--timeout", short_or_long("120", "7200"), "-n", ranks]).arg(program);
    command.current_dir(program.parent().expect("a folder")).env_remove("LD_LIBRARY_PATH");
    command
}

/// The same command in a network namespace of its own, which has only loopback.
pub fn on_private_network(command: &Command) -> Command {
    // Another user than root needs a user namespace, and keeps only the right to change its network.
    let script = r#"[ "$(id -u)" = 0 ] || user='--map-current-user --keep-caps'
        PATH=$PATH:/usr/sbin exec unshare --net $user setpriv --ambient-caps=-all${user:+,+net_admin} \
            sh -c 'ip link set lo up && exec "$@"' - "$@""#;
    let mut wrapped = Command::new("sh");
    wrapped.args(["-c", script, "-"]);
    wrapped.arg(command.get_program()).args(command.get_args());
    wrapped.current_dir(command.get_current_dir().unwrap_or(Path::new(".")));
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => wrapped.env(name, value),
            None => wrapped.env_remove(name),
        };
    }
    wrapped
}

/// Compiles a self-checking program and runs it in an empty folder. Its comments say how:
///
/// - `// ranks: 1 2 5` runs it with each of these numbers of ranks.
/// - `// env: NAME=value ...` repeats all those runs with these variables set.
/// - `// fails WORD: text` adds a run with the argument `WORD`, on the first number of ranks, which must fail and
///   print the text. With such lines, the run without an argument must still succeed.
///
/// Programs in `network/` always run over TCP. Those on messages, collectives, windows, files and OpenSHMEM do so once
/// more, on their last number of ranks above 1, unless they have a line `// not over TCP: reason`.
pub fn check_program(source: &str) {
    let text = fs::read_to_string(source).expect("a readable program");
    let comments = |start: &'static str| text.lines().filter_map(move |line| line.trim_start().strip_prefix(start));
    let ranks: Vec<_> = comments("// ranks:").flat_map(str::split_whitespace).collect();
    assert!(!ranks.is_empty(), "{source} needs a line such as `// ranks: 1 2 5`");
    let program = compile(prefix(), source, &scratch(&source.replace('/', "-")));

    let is_in = |folders: &[&str]| Path::new(source).iter().any(|part| folders.iter().any(|folder| part == *folder));
    let over_tcp = |ranks| on_private_network(mpirun(prefix(), ranks, &program).env("VOLLEY_TRANSPORTS", "tcp,self"));
    let job = |ranks| match mpirun(prefix(), ranks, &program) {
        _ if is_in(&["network"]) => over_tcp(ranks),
        command if is_in(&["dynamic"]) => on_private_network(&command),
        command => command,
    };

    for variables in [""].into_iter().chain(comments("// env:")) {
        for ranks in &ranks {
            let variables = variables.split_whitespace().map(|pair| pair.split_once('=').expect("NAME=value"));
            succeed(job(ranks).envs(variables));
        }
    }
    if is_in(&["p2p", "coll", "rma", "io", "shmem"])
        && comments("// not over TCP:").next().is_none()
        && let Some(ranks) = ranks.iter().rfind(|&&ranks| ranks != "1")
    {
        succeed(&mut over_tcp(ranks));
    }
    let failures: Vec<_> = comments("// fails ").map(|line| line.split_once(": ").expect("WORD: text")).collect();
    for group in failures.chunk_by(|a, b| a.0 == b.0) {
        let output = finish(job(ranks[0]).arg(group[0].0));
        let message = printed(&output);
        for (word, expected) in group {
            assert!(
                !output.status.success() && message.contains(expected),
                "{word} must fail with `{expected}`:\n{message}"
            );
        }
    }
}
