//! Writes OpenSHMEM's headers and the source of `liboshmem.so`, from the tables and templates in `api/`.

mod table;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::{env, fs, io};

use table::Routine;

/// What shmem4py asks of a library, each after `PySHMEM_HAVE_`.
const SHMEM4PY: &str = "SHMEM_CTX_INVALID shmem_malloc_with_hints shmem_team_t shmem_amo_nbi shmem_put_signal
    shmem_signal_fetch shmem_signal_wait_until shmem_broadcast shmem_broadcastmem shmem_collect shmem_collectmem
    shmem_fcollect shmem_fcollectmem shmem_alltoall shmem_alltoallmem shmem_alltoalls shmem_alltoallsmem shmem_reduce
    shmem_wait_test_many shmem_pcontrol";
/// A short cut cannot call the routine that it stands for by name, so it calls this twin, which does.
const TWIN: &str = "shmemx_call_";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=api");
    let routines = table::routines();
    let each = |write: fn(&Routine) -> Option<String>| routines.iter().filter_map(write).map(|text| text + "\n");
    let shmem4py = Vec::from_iter(SHMEM4PY.split_whitespace().map(|name| format!("#define PySHMEM_HAVE_{name} 1")));
    let parts = [
        ("@VERSION@", env!("CARGO_PKG_VERSION").to_owned()),
        ("@SHMEM4PY@", shmem4py.join("\n")),
        ("@PROTOTYPES@", each(|routine| Some(routine.prototype("") + ";")).collect()),
        ("@PROFILING_PROTOTYPES@", each(|routine| Some(routine.prototype("p") + ";")).collect()),
        ("@SHORT_CUTS@", each(short_cut).collect()),
        ("@GENERICS@", generics(&routines)),
        ("@DEFINITIONS@", each(|routine| Some(definition(routine))).collect()),
        ("@BYPASSED@", each(bypassed).collect()),
    ];
    let out = env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    for name in ["shmem.h", "shmemx.h", "pshmem.h", "oshmem.c"] {
        let template = fs::read_to_string(format!("api/{name}.in"))?;
        let text = parts.iter().fold(template, |text, (marker, part)| text.replace(marker, part));
        fs::write(Path::new(&out).join(name), text)?;
    }
    Ok(())
}

/// A statement that passes a routine's call on to the one with this prefix.
fn forward(routine: &Routine, prefix: &str) -> String {
    let keyword = if routine.result == "void " { "" } else { "return " };
    format!("{keyword}{prefix}{}({});", routine.name, routine.arguments())
}

fn short_cut(routine: &Routine) -> Option<String> {
    let (code, otherwise) = (routine.short_cut.as_ref()?, forward(routine, TWIN));
    let (twin, own) = (routine.prototype(TWIN), routine.prototype(""));
    Some(format!("{twin};\nSHMEMX_INLINE_ {own} {{\n    {code}\n    {otherwise}\n}}"))
}

fn bypassed(routine: &Routine) -> Option<String> {
    routine.short_cut.as_ref().map(|_| format!("    {{(void (*)(void)){0}, (void (*)(void))p{0}}},", routine.name))
}

fn definition(routine: &Routine) -> String {
    let Routine { name, body, .. } = routine;
    let mut fields = vec![format!(".name = \"{name}\"")];
    fields.extend(routine.op.map(|op| format!(".op = OP_{op}")));
    fields.extend(routine.traits.split_whitespace().map(|flag| format!(".{flag} = true")));
    if let Some(element) = &routine.element {
        fields.push(format!(".size = {}, .kind = '{}'", element.size, element.kind));
        let has_sign = element.kind == "i" && element.basic.is_some();
        fields.extend(has_sign.then(|| format!(".is_signed = ({})-1 < 0", element.in_c)));
    }
    let mut text = format!(
        "{} {{\n    static const struct call call = {{{}}};\n    {body}\n}}\n{} __attribute__((weak, alias(\"p{name}\")));\n",
        routine.prototype("p"),
        fields.join(", "),
        routine.prototype(""),
    );
    if routine.short_cut.is_some() {
        text += &format!("{} {{ {} }}\n", routine.prototype(TWIN), forward(routine, ""));
    }
    text
}

/// The `_Generic` associations of some routines, by their first pointer. Two names of one type give one association.
fn associations<'a>(routines: impl Iterator<Item = &'a Routine>) -> String {
    let (mut seen, mut text) = (HashSet::new(), String::new());
    for routine in routines {
        let element = routine.element.as_ref().expect("a generic routine has a type");
        let pointer = routine.parameters.split(", ").find(|parameter| parameter.contains('*')).expect("a pointer");
        let qualifier = ["const ", "volatile "].into_iter().find(|word| pointer.starts_with(word));
        if seen.insert(element.basic) {
            for qualifier in [""].into_iter().chain(qualifier) {
                text += &format!("    {qualifier}{} *: {}, \\\n", element.in_c, routine.name);
            }
        }
    }
    text + "    default: shmemx_no_routine_for_this_type_"
}

fn generics(routines: &[Routine]) -> String {
    let mut families = BTreeMap::<_, Vec<_>>::new();
    for routine in routines {
        routine.generic.iter().for_each(|name| families.entry(name).or_default().push(routine));
    }
    let define = |(name, family): (_, Vec<&Routine>)| {
        let (after_handle, first): (Vec<_>, Vec<_>) =
            family.into_iter().partition(|routine| routine.parameters.starts_with("shmem_"));
        let by_second = after_handle.first().map(|routine| {
            let handle = routine.parameters.split(' ').next().unwrap_or_default();
            let choices = associations(after_handle.iter().copied());
            format!("    {handle}: _Generic(SHMEMX_SECOND_(__VA_ARGS__), \\\n{choices}), \\\n")
        });
        let choices = by_second.unwrap_or_default() + &associations(first.into_iter());
        format!("#define {name}(...) _Generic(SHMEMX_FIRST_(__VA_ARGS__), \\\n{choices})(__VA_ARGS__)\n")
    };
    families.into_iter().map(define).collect()
}
