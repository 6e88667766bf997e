//! The compiler wrappers: they add Volley's flags to a compiler's command, or tell a build system what those are.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use volley_bootstrap::protocol::VERSION;

use crate::failure::{Context, Failure, Result};
use crate::{locate, modules, print};

const C_LIBRARIES: &[&str] = &["mpi_abi"];
const OPENSHMEM_LIBRARIES: &[&str] = &["oshmem", "mpi_abi"];
const FORTRAN: &str = "Fortran";
const STOPS_BEFORE_LINKING: [&str; 6] = ["-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"];

pub struct Language {
    name: &'static str,
    compiler: &'static str,
    /// These replace the compiler; the first wins.
    variables: [&'static str; 3],
    option: &'static str,
    libraries: &'static [&'static str],
}

impl Language {
    pub fn of_wrapper(name: &str) -> Option<Self> {
        match name {
            "mpicc" | "mpicc_abi" => Some(Self {
                name: "C",
                compiler: "cc",
                variables: ["VOLLEY_CC", "OMPI_CC", "MPICH_CC"],
                option: "-cc=",
                libraries: C_LIBRARIES,
            }),
            "mpicxx" | "mpic++" | "mpiCC" | "mpicxx_abi" => Some(Self {
                name: "C++",
                compiler: "c++",
                variables: ["VOLLEY_CXX", "OMPI_CXX", "MPICH_CXX"],
                option: "-cxx=",
                libraries: C_LIBRARIES,
            }),
            "mpifort" | "mpif90" | "mpif77" => Some(Self {
                name: FORTRAN,
                compiler: "gfortran",
                variables: ["VOLLEY_FC", "OMPI_FC", "MPICH_FC"],
                option: "-fc=",
                libraries: &["mpifort_abi", "mpi_abi"],
            }),
            "oshcc" => Some(Self { libraries: OPENSHMEM_LIBRARIES, ..Self::of_wrapper("mpicc")? }),
            "oshc++" | "oshcxx" => Some(Self { libraries: OPENSHMEM_LIBRARIES, ..Self::of_wrapper("mpicxx")? }),
            _ => None,
        }
    }

    /// The compiler's words: a path, which may hold spaces, or a command such as `ccache gcc`.
    fn compiler(&self, chosen: Option<&OsStr>) -> Result<Vec<OsString>> {
        let from_environment = || self.variables.iter().filter_map(std::env::var_os).find(|value| !value.is_empty());
        let command = chosen.map(OsString::from).or_else(from_environment).unwrap_or(self.compiler.into());
        if Path::new(&command).is_file() {
            return Ok(vec![command]);
        }
        match shlex::bytes::split(command.as_bytes()) {
            Some(words) if !words.is_empty() => Ok(words.iter().map(|word| OsStr::from_bytes(word).into()).collect()),
            _ => Err(Failure::new(format!("the compiler '{}' is not a command; check its quotes", command.display()))),
        }
    }
}

/// Gives Open MPI's and MPICH's queries one spelling, such as `link` for `--showme:link` and `-show-link-info`.
fn query(word: &OsStr) -> Option<&str> {
    match word.to_str()?.strip_prefix('-')?.trim_start_matches('-') {
        "show" | "showme" | "compile_info" | "compile-info" | "link_info" | "link-info" => Some("all"),
        "show-compile-info" => Some("compile"),
        "show-link-info" => Some("link"),
        other => other.strip_prefix("showme:"),
    }
}

pub fn main(name: &str, language: Language, words: &[OsString]) -> Result<()> {
    let (mut asked, mut chosen, mut arguments) = (None, None, Vec::new());
    for word in words {
        if let Some(compiler) = word.as_bytes().strip_prefix(language.option.as_bytes()) {
            chosen = Some(OsStr::from_bytes(compiler));
        } else if let Some(query) = query(word) {
            asked = Some(query);
        } else if word != "-mpi-abi" {
            arguments.push(word.clone());
        }
    }

    let prefix = locate::prefix()?;
    let (mut includes, lib) = (vec![prefix.join("include")], prefix.join("lib"));
    let compiler = language.compiler(chosen)?;
    if language.name == FORTRAN && matches!(asked, None | Some("all" | "compile" | "incdirs")) {
        includes.extend(modules::folder(&prefix, &compiler)?);
    }
    let compile_flags: Vec<_> = includes.iter().map(|folder| flag("-I", folder)).collect();
    let link_flags = link_flags(&lib, language.libraries);
    // With nothing to build, as in `mpicc -v`, a library would make the compiler try to link.
    let has_input =
        arguments.iter().any(|word| matches!(word.as_bytes(), [b'-'] | [b'-', b'l', ..] | [0..b'-' | b'.'.., ..]));
    let stops_early = arguments.iter().any(|word| STOPS_BEFORE_LINKING.iter().any(|flag| word == flag));
    let links = !stops_early && (has_input || asked.is_some());
    let command = [&compiler[..], &arguments, &compile_flags, if links { &link_flags[..] } else { &[] }].concat();

    let answer = match asked {
        None => {
            if arguments == ["-v"] {
                print(format!("{name} for Volley version {VERSION}\n"))?;
            }
            return compile(&language, &command);
        }
        Some("all") => command,
        Some("compile") => compile_flags,
        Some("link") => link_flags,
        Some("command") => compiler,
        Some("incdirs") => includes.into_iter().map(OsString::from).collect(),
        Some("libdirs") => vec![lib.into()],
        Some("libs") => language.libraries.iter().map(OsString::from).collect(),
        Some("version") => return print(format!("{name}: Volley {VERSION} (Language: {})\n", language.name)),
        Some(other) => {
            let known = "compile, link, command, incdirs, libdirs, libs or version";
            return Err(Failure::usage(format!("there is no query --showme:{other}; ask for {known}")));
        }
    };
    let mut line = answer.iter().map(|word| quote(word.as_bytes())).collect::<Vec<_>>().join(&b' ');
    line.push(b'\n');
    print(line)
}

fn flag(name: &str, path: &Path) -> OsString {
    [name.as_ref(), path.as_os_str()].into_iter().collect()
}

fn link_flags(lib: &Path, libraries: &[&str]) -> Vec<OsString> {
    // `-Wl,` would cut the path at its commas.
    let run_path = match lib.as_os_str().as_bytes().contains(&b',') {
        false => vec![flag("-Wl,-rpath,", lib)],
        true => vec!["-Xlinker".into(), "-rpath".into(), "-Xlinker".into(), lib.into()],
    };
    [vec![flag("-L", lib)], run_path, libraries.iter().map(|name| format!("-l{name}").into()).collect()].concat()
}

/// Quotes a word for a shell, in the one form that CMake also reads: `-I"/a b"`, with the flag outside.
fn quote(word: &[u8]) -> Vec<u8> {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"%+,-./:=@_".contains(byte);
    if !word.is_empty() && word.iter().all(is_plain) {
        return word.to_vec();
    }
    let flag = ["-I", "-L", "-Wl,"].into_iter().find(|flag| word.starts_with(flag.as_bytes())).unwrap_or("");
    let escape = |&byte: &u8| b"\"$\\`".contains(&byte).then_some(b'\\').into_iter().chain([byte]);
    flag.bytes().chain([b'"']).chain(word[flag.len()..].iter().flat_map(escape)).chain([b'"']).collect()
}

fn compile(language: &Language, command: &[OsString]) -> Result<()> {
    let (compiler, variable) = (&command[0], language.variables[0]);
    let cure = format!("install a {} compiler, or name one in {variable}", language.name);
    let found = locate::program(compiler, &locate::search_path(), &[Path::new(".")]);
    if found.ok().and_then(|path| path.canonicalize().ok()) == Some(locate::this_program()?) {
        return Err(Failure::new(format!("the compiler '{}' is this wrapper itself; {cure}", compiler.display())));
    }
    let error = Command::new(compiler).args(&command[1..]).exec();
    Err(format!("{error}; {cure}")).context(format_args!("cannot run the compiler '{}'", compiler.display()))
}

#[cfg(test)]
mod tests {
    proptest::proptest! {
        #[test]
        fn a_shell_reads_quoted_words_back(word in "(-I|-Wl,)?[ -~é]{0,12}") {
            let words = shlex::bytes::split(&super::quote(word.as_bytes()));
            proptest::prop_assert_eq!(words, Some(vec![word.into_bytes()]));
        }
    }
}
