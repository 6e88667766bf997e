//! Writes the Fortran entry points, which load their arguments and call the same shared entries as C's do.
//!
//! Those of `#[inline]` procedures exist once for each ABI. The others ask which ABI's library is loaded.

use super::{Convention, Entry, has_ierror, has_narrow_addresses, is_passed, parameters};
use crate::kinds::Class;
use crate::procedures::{Direction, Parameter, Procedure};
use crate::{camel_case, emit};

pub fn rust(entries: &[Entry]) -> String {
    let (mut text, mut table) = (String::new(), String::new());
    for (index, &entry) in entries.iter().enumerate() {
        let Entry { procedure, large, .. } = entry;
        let strings = parameters(procedure, large).filter(|parameter| matches!(parameter.kind.name, "string" | "argv"));
        let mut arguments: Vec<_> = parameters(procedure, large).map(|parameter| argument(parameter.name)).collect();
        arguments.extend(has_ierror(procedure).then(|| "ierror".to_owned()));
        arguments.extend(strings.map(|parameter| format!("{}_length", parameter.name)));
        let declared: Vec<_> = arguments.iter().map(|name| format!("{name}: Word")).collect();
        let returns = procedure.returns.map_or("()", |kind| if kind.name == "double" { "f64" } else { "Word" });
        let generics = if entry.is_specialized() { "<A: CAbi + 'static>" } else { "" };
        emit!(text, "#[inline(never)]");
        emit!(text, "unsafe extern \"C\" fn {}{generics}({}) -> {returns} {{", entry.name(), declared.join(", "));
        match entry.convention {
            Convention::Descriptors => emit!(text, "unsafe {{ {} }} }}", unwrap_descriptors(entry, &arguments)),
            _ => emit!(text, "unsafe {{ {} }} }}", load_and_call(entry)),
        }
        // One store each, since an array of addresses would cost every C program a relocation for each.
        emit!(table, "table.add({index}).write_volatile({} as *const ());", entry.path());
    }
    emit!(text, "pub unsafe fn fill<A: CAbi + 'static>(table: *mut *const ()) {{ unsafe {{\n{table}}} }}");
    text
}

fn argument(name: &str) -> String {
    format!("{name}_")
}

impl Entry<'_> {
    fn is_specialized(self) -> bool {
        self.inline && !self.large && !self.procedure.name.ends_with("_init")
    }

    fn name(self) -> String {
        let suffix = match self.convention {
            Convention::Plain => "",
            Convention::Detach => "_f08",
            Convention::Descriptors => "_f08ts",
        };
        format!("mpi_{}{}{suffix}", self.procedure.name.to_lowercase(), if self.large { "_c" } else { "" })
    }

    fn path(self) -> String {
        self.name() + if self.is_specialized() { "::<A>" } else { "" }
    }
}

fn load_and_call(entry: Entry) -> String {
    let Entry { procedure, large, .. } = entry;
    let (form, generics) = match entry.is_specialized() {
        true => ("const { Form::c::<Fortran<A>>(false) }".to_owned(), "::<Fortran<A>, false>".to_owned()),
        false if entry.inline => (format!("loaded_form({large})"), format!("::<(), {large}>")),
        false => (format!("loaded_form({large})"), String::new()),
    };
    let (mut before, mut after) = (format!("let form = {form};\n"), String::new());
    let words = procedure.parameters.iter().map(|parameter| word(entry, parameter, &mut before, &mut after));
    let words: String = words.map(|word| format!(", {word}")).collect();
    let call = format!("{}::call{generics}(form{words})", procedure.name.to_lowercase());
    match procedure.returns {
        Some(_) => format!("{before}{call}"),
        None if procedure.variadic => format!("{before}{call};"),
        None => format!("{before}let code = {call};\n{after}set_ierror(ierror, code);"),
    }
}

/// The expression for what the shared entry takes as this parameter. It may need statements around the call.
fn word(entry: Entry, parameter: &Parameter, before: &mut String, after: &mut String) -> String {
    let Entry { procedure, large, convention, .. } = entry;
    let Parameter { name, kind, direction, length, .. } = *parameter;
    let (own, is_input) = (argument(name), direction == Direction::In);
    let is_narrowed = has_narrow_addresses(procedure) && matches!(kind.name, "aint" | "pointer");
    let mut temporary = |value: String| {
        emit!(before, "let mut {name}_held = {value};");
        format!("{name}_held.word()")
    };
    let chars = format!("Chars::new({own}, {name}_length)");
    match (kind.class, kind.name) {
        _ if !is_passed(procedure, parameter, large) => "0".to_owned(),
        // Leading blanks count in the name of an object only.
        (Class::String, _) if is_input => {
            let keeps_leading = procedure.name.ends_with("_set_name");
            temporary(format!("{chars}.{}()", if keeps_leading { "to_name" } else { "to_c" }))
        }
        (Class::String, _) => temporary(chars),
        (_, "argv") => {
            let list = match name {
                "argv" => format!("List::of_arguments(form, {chars})"),
                "array_of_commands" => format!("List::of_commands({chars}, int(count_))"),
                _ => format!("List::of_lists(form, {chars}, int(count_))"),
            };
            temporary(format!("if is_root(form, root_, comm_) {{ {list} }} else {{ List::default() }}"))
        }
        _ if name == "buffer_addr" && convention == Convention::Plain => temporary("Wide(0)".to_owned()),
        _ if is_narrowed && length.is_some() => temporary(format!("Widened::of({own}, int(count_))")),
        _ if is_narrowed && !is_input => {
            emit!(after, "set_int({own}, {name}_held.0);");
            temporary(format!("Wide(int({own}))"))
        }
        _ if is_narrowed => format!("int({own})"),
        // Positions in an array of requests count from 1.
        _ if matches!(name, "index" | "array_of_indices") && procedure.position("array_of_requests").is_some() => {
            let (first, count) = if name == "index" { ("index_", "1") } else { ("outcount_", "int(outcount_)") };
            emit!(before, "set_int({first}, consts::UNDEFINED.into());");
            emit!(after, "count_from_one({own}, {count});");
            own
        }
        // The functions of a generalized request work on the program's own variable, as in Open MPI and MPICH.
        (_, "pointer") if is_input && procedure.position("request").is_none() => format!("wide({own})"),
        (Class::Number, _) if is_input && length.is_none() && kind.is_wide(large) => format!("wide({own})"),
        (Class::Number | Class::Coded | Class::Handle, _) if is_input && length.is_none() => format!("int({own})"),
        _ => own,
    }
}

fn unwrap_descriptors(entry: Entry, arguments: &[String]) -> String {
    let Entry { procedure, large, .. } = entry;
    let plain = Entry { convention: Convention::Plain, ..entry }.path();
    let buffers: Vec<_> = procedure.parameters.iter().filter(|it| it.kind.class == Class::Buffer).collect();
    let position = |name: &str| arguments.iter().position(|other| *other == argument(name));
    let mut text = String::new();
    if entry.is_specialized() {
        let tests = buffers.iter().map(|buffer| format!("let Some({0}) = contiguous({0})", argument(buffer.name)));
        let tests: Vec<_> = tests.collect();
        emit!(text, "if {} {{ return {plain}({}); }}", tests.join(" && "), arguments.join(", "));
    }
    let usage = |buffer: &&Parameter| {
        let at = position(buffer.name).expect("a buffer is always passed");
        format!("({at}, Usage::{})", usage(procedure, buffer, &position))
    };
    let usages: Vec<_> = buffers.iter().map(usage).collect();
    let owner = procedure
        .parameters
        .iter()
        .find(|it| it.direction == Direction::In && matches!(it.kind.name, "comm" | "win" | "file" | "session"));
    let owner = owner.map_or("None".to_owned(), |owner| {
        format!("Some(({}, Kind::{}))", position(owner.name).expect("always passed"), camel_case(owner.kind.name))
    });
    let ierror = arguments.iter().position(|name| name == "ierror").expect("a procedure with a buffer has ierror");
    let signature = format!(
        "Signature {{ large: {large}, buffers: padded(&[{}]), owner: {owner}, request: {:?}, ierror: {ierror} }}",
        usages.join(", "),
        position("request"),
    );
    let (name, arguments) = (procedure.name, arguments.join(", "));
    text + &format!("call_with_sections({name:?}, const {{ &{signature} }}, {plain} as *const (), &[{arguments}])")
}

/// What to do if the buffer is an array section with gaps.
fn usage(procedure: &Procedure, buffer: &Parameter, position: &dyn Fn(&str) -> Option<usize>) -> String {
    let has = |name| procedure.position(name).is_some();
    // There one datatype serves two buffers, or the count is that of one block among several.
    let is_collective = has("sendbuf") && !has("dest") || has("inoutbuf");
    match buffer.details[..] {
        [count, datatype] if !is_collective => {
            let [count, datatype] = [count, datatype].map(|name| position(name).expect("always passed"));
            format!("Described {{ count: {count}, datatype: {datatype} }}")
        }
        _ if is_collective || has("position") => {
            format!("Staged {{ is_written: {} }}", buffer.direction != Direction::In)
        }
        _ if has("size") || has("partitions") => "Kept".to_owned(),
        _ => "First".to_owned(),
    }
}
