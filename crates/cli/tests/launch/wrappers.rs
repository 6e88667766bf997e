//! The compiler wrappers, in an installation of their own with a stand-in for the library.

use super::*;

fn install(prefix: &str) -> Shell {
    let shell = Shell::new();
    let script = format!(
        "mkdir -p '{prefix}'/{{bin,include,lib}}; cd '{prefix}'; cp $VOLLEY bin/volley; ln -sf '{}/{prefix}/bin/volley' ~/bin/mpicc
        echo 'int answer(void);' > include/mpi.h
        echo 'int answer(void) {{ return 42; }}' | cc -shared -fPIC -xc - -o lib/libmpi_abi.so",
        shell.path().display()
    );
    shell.run(&script).quiet_success();
    shell
}

#[test]
fn programs_find_the_library_under_any_prefix() {
    for prefix in ["my tools", "a,b $c"] {
        let script = r#"printf '#include <mpi.h>\nint main(void) { return answer(); }' > a.c
            mpicc -Werror -c a.c && mpicc a.o -o a && ./a; echo $?
            eval "$(mpicc -show a.c -o b)" && ./b; echo $?"#;
        assert_eq!(install(prefix).run(script).quiet_success(), "42\n42\n", "{prefix}");
    }
}

#[test]
fn queries_print_one_line() {
    let shell = install("p");
    let prefix = shell.path().canonicalize().unwrap().join("p");
    let (compile, link) = ("-IP/include", "-LP/lib -Wl,-rpath,P/lib -lmpi_abi");
    for (queries, expected) in [
        ("-show --showme -compile_info -link-info", &*format!("cc {compile} {link}")),
        ("--showme:compile -showme:compile -show-compile-info", compile),
        ("--showme:link -show-link-info", link),
        ("--showme:incdirs", "P/include"),
        ("--showme:libdirs", "P/lib"),
        ("--showme:libs", "mpi_abi"),
        ("--showme:command", "cc"),
        ("--showme:version", concat!("mpicc: Volley ", env!("CARGO_PKG_VERSION"), " (Language: C)")),
    ] {
        for query in queries.split(' ') {
            let line = shell.run(&format!("mpicc {query}")).quiet_success();
            assert_eq!(line.replace(prefix.to_str().unwrap(), "P"), format!("{expected}\n"), "{query}");
        }
    }
}

#[test]
fn the_library_is_added_only_when_linking() {
    for (arguments, links) in
        [("a.c", true), ("-xc -", true), ("-c a.c", false), ("-E a.c", false), ("--version", false)]
    {
        assert_eq!(output(&format!("OMPI_CC='echo cc' mpicc {arguments}")).contains("-lmpi_abi"), links, "{arguments}");
    }
}

#[test]
fn the_compiler_can_be_replaced() {
    for (line, compiler) in [
        ("mpic++", "c++"),
        ("MPICH_CC=a mpicc", "a"),
        ("MPICH_CC=a OMPI_CC='ccache b' mpicc", "ccache b"),
        ("OMPI_CXX=b VOLLEY_CXX=c VOLLEY_CC=d mpicxx", "c"),
        ("VOLLEY_CC=c mpicc -cc=d", "d"),
    ] {
        assert_eq!(output(&format!("{line} --showme:command")).trim(), compiler);
    }
    run("VOLLEY_CC=no-such-cc mpicc a.c").fails(1, &["'no-such-cc'", "VOLLEY_CC"]);
    run("OMPI_CC=mpicc mpicc a.c").fails(1, &["this wrapper itself"]);
}
