//! Writes the two layers between a C caller and a hand-written procedure.
//!
//! The shared layer has one function a procedure, for every form, ABI and language. It takes each argument as a
//! 64-bit word, converts and checks it, and routes errors. The C layer only widens arguments to words.

use crate::kinds::{Class, Kind};
use crate::procedures::{Direction, Parameter, Procedure};
use crate::scan::{Built, Function};
use crate::{camel_case, emit};

/// Timing these for a report would take many times as long as they do.
const TRIFLES: [&str; 5] = ["Comm_rank", "Comm_size", "Get_count", "Get_address", "Type_size"];

pub fn shared(built: &[Built], names: &[&str]) -> String {
    let mut text = String::new();
    for (procedure, function) in built {
        // A module each, so that an incremental build compiles again only the entries that changed.
        emit!(text, "pub mod {} {{\nuse super::*;", procedure.name.to_lowercase());
        let parameters: Vec<_> = procedure.parameters.iter().map(|parameter| descriptor(parameter, names)).collect();
        emit!(text, "const P: [Param; {}] = [{}];", parameters.len(), parameters.join(", "));
        entry(&mut text, procedure, function);
        emit!(text, "}}");
    }
    text
}

fn descriptor(parameter: &Parameter, names: &[&str]) -> String {
    let shape = match parameter.direction {
        _ if parameter.large_only => "LargeOnly",
        Direction::Out => "Output",
        _ if parameter.length.is_some() => "Array",
        Direction::In => "Value",
        Direction::ByAddress | Direction::InOut => "Reference",
    };
    let name = names.binary_search(&parameter.name).expect("every name is listed");
    format!("Param::new(Kind::{}, Shape::{shape}, {name})", camel_case(parameter.kind.name))
}

fn entry(text: &mut String, procedure: &Procedure, function: &Function) {
    let words: Vec<_> = (0..procedure.parameters.len()).map(|index| format!("w{index}")).collect();
    let declared: String = words.iter().map(|word| format!(", {word}: Word")).collect();
    let returns = match procedure.returns {
        Some(kind) if kind.name == "double" => "f64",
        Some(_) => "Word",
        None => "c_int",
    };
    let inline = format!("#[inline({})]", if function.inline { "always" } else { "never" });
    // The compiler inlines the body of a guard only if it has one caller, so each entry point gets its own instance.
    let generics = if function.inline { "<A, const LARGE: bool>" } else { "" };
    let signature = format!("(form: Form{declared}) -> {returns}");
    emit!(text, "{inline} pub unsafe fn call{generics}{signature} {{");
    let timer = format!("time_call(\"MPI_{}\")", procedure.name);
    if is_timed(procedure) && function.inline {
        // The timer lives in a copy of its own, so the usual path only tests a flag.
        let passed = format!("(form, {})", words.join(", "));
        emit!(text, "unsafe {{ if is_timing() {{ timed{passed} }} else {{ untimed::<A, LARGE>{passed} }} }} }}");
        emit!(text, "#[cold] #[inline(never)] unsafe fn timed{signature} {{");
        emit!(text, "let _timer = {timer}; unsafe {{ untimed::<Form, false>{passed} }} }}");
        emit!(text, "{inline} unsafe fn untimed{generics}{signature} {{");
    } else if is_timed(procedure) {
        emit!(text, "let _timer = if is_timing() {{ {timer} }} else {{ None }};");
    }
    emit!(text, "let outcome = guard(#[inline(always)] move || unsafe {{");
    if !procedure.anytime && procedure.returns.is_none() {
        emit!(text, "require_running()?;");
    } else if procedure.tool {
        emit!(text, "crate::procedures::tool::require_initialized()?;");
    }
    // The communicator goes first, since ranks are checked against it.
    let mut arguments: Vec<_> = function.arguments.iter().collect();
    arguments.sort_by_key(|(name, _)| name != "comm");
    for (name, of) in arguments {
        emit!(text, "let {name}_ = {};", argument(procedure, name, of));
    }
    let passed: Vec<_> = function.arguments.iter().map(|(name, _)| format!("{name}_")).collect();
    let call = format!("crate::{}::{}({})", function.module, procedure.name.to_lowercase(), passed.join(", "));
    let raise = format!("raise(form, {:?}, &P, &[{}], error)", procedure.name, words.join(", "));
    match procedure.returns {
        None => emit!(text, "{call} }});\nmatch outcome {{ Ok(()) => 0, Err(error) => unsafe {{ {raise} }} }}"),
        Some(kind) => {
            let value =
                if returns == "f64" { call } else { format!("form.export(Kind::{}, {call})", camel_case(kind.name)) };
            emit!(
                text,
                "Ok({value}) }});\noutcome.unwrap_or_else(|error| {{ unsafe {{ {raise} }}; Default::default() }})"
            );
        }
    }
    emit!(text, "}}");
}

/// What may be called at any time waits for nobody.
fn is_timed(procedure: &Procedure) -> bool {
    !procedure.anytime && procedure.returns.is_none() && !TRIFLES.contains(&procedure.name)
}

/// The expression for the function's argument `name`, whose type is called `of`.
fn argument(procedure: &Procedure, name: &str, of: &str) -> String {
    let arg = |name: &str| {
        let index = procedure.position(name);
        let index = index.unwrap_or_else(|| panic!("MPI_{} has no parameter `{name}`", procedure.name));
        format!("Arg::new(form, P[{index}], w{index})")
    };
    match of {
        "Form" => return "form".to_owned(),
        "Launch" => return launch(procedure, arg),
        _ => {}
    }
    let own = arg(name);
    let parameter = &procedure.parameters[procedure.position(name).expect("checked just above")];
    let class = match parameter.kind.class {
        Class::Number | Class::Coded => "class::Number",
        Class::Handle => "class::Handle",
        _ => "class::Pointer",
    };
    let is_input = parameter.direction == Direction::In;
    let source = match (parameter.kind.class, parameter.length) {
        _ if of == "Arg" => return own,
        _ if matches!(of, "Dest" | "Source" | "Root") => format!("source::Peer({own}, comm_)"),
        (Class::Buffer, _) if let [count, datatype] = parameter.details[..] => {
            format!("source::Span({own}, {}, {})", arg(count), arg(datatype))
        }
        (Class::Buffer, _) => format!("source::Address({own})"),
        (Class::Function, _) => format!("source::Function({own})"),
        (Class::String, _) if is_input => format!("source::String({own})"),
        (Class::String, Some(limit)) => {
            format!("source::Text({own}, Some(Limit::{}))", camel_case(&limit["MPI_MAX_".len()..]))
        }
        (Class::String, None) => format!("source::Text({own}, None)"),
        (Class::Status, None) => format!("source::Status({own})"),
        (Class::Status, Some(_)) => format!("source::Statuses({own})"),
        (_, Some("")) => format!("source::Array::<{class}>::new({own}, None)"),
        (_, Some(length)) => format!("source::Array::<{class}>::new({own}, Some({}))", arg(length)),
        (_, None) if is_input => format!("source::Value::<{class}>::new({own})"),
        (_, None) => format!("source::Reference::<{class}>::new({own})"),
    };
    if of == "Later" { format!("Later(&|| Take::take({source}))") } else { format!("Take::take({source})?") }
}

/// Tells a function that serves the blocking, nonblocking and persistent procedure which one was called.
fn launch(procedure: &Procedure, arg: impl Fn(&str) -> String) -> String {
    let has = |name| procedure.position(name).is_some();
    let take = |name| argument(procedure, name, "");
    if has("request") && procedure.name.ends_with("_init") {
        let info = if has("info") { take("info") } else { "None".to_owned() };
        format!("Launch::Persistent {{ request: {}, info: {info} }}", take("request"))
    } else if has("request") {
        format!("Launch::Nonblocking {{ request: {} }}", take("request"))
    } else if has("status") {
        format!("Launch::Blocking {{ status: Take::take(source::Status({}))? }}", arg("status"))
    } else {
        "Launch::Blocking { status: StatusRef::ignored(form) }".to_owned()
    }
}

/// The C entry points, generic over the ABI, and the table of them that the public library jumps through.
pub fn c(built: &[Built]) -> String {
    let (mut text, mut table) = (String::new(), Vec::new());
    for (procedure, function) in built {
        for (name, large) in procedure.forms() {
            let (mut declared, mut passed) = (Vec::new(), String::new());
            for (index, parameter) in procedure.parameters.iter().enumerate() {
                if parameter.large_only && !large {
                    passed += ", 0";
                    continue;
                }
                let by_value = parameter.direction == Direction::In && parameter.length.is_none();
                declared
                    .push(format!("a{index}: {}", if by_value { rust_type(parameter.kind, large) } else { "Word" }));
                passed += &format!(", a{index}.into()");
            }
            let generics = if function.inline { format!("::<A, {large}>") } else { String::new() };
            let call =
                format!("{}::call{generics}(const {{ Form::c::<A>({large}) }}{passed})", procedure.name.to_lowercase());
            let (returns, call) = match procedure.returns.map(|kind| rust_type(kind, large)) {
                Some("A::Handle") => ("A::Handle", format!("A::narrow({call})")),
                Some("c_int") => ("c_int", format!("{call} as c_int")),
                other => (other.unwrap_or("c_int"), call),
            };
            let declared = declared.join(", ");
            emit!(
                text,
                "unsafe extern \"C-unwind\" fn MPI_{name}<A: CAbi>({declared}) -> {returns} {{ unsafe {{ {call} }} }}"
            );
            table.push(format!("MPI_{name}::<A> as *const ()"));
        }
    }
    emit!(text, "pub const COUNT: usize = {};", table.len());
    emit!(text, "pub const fn addresses<A: CAbi>() -> [*const (); COUNT] {{ [{}] }}", table.join(",\n"));
    text
}

fn rust_type(kind: &Kind, large: bool) -> &'static str {
    match kind.class {
        // MPI_File is a pointer even in the ABI whose other handles are integers.
        Class::Handle if kind.name != "file" => "A::Handle",
        _ if kind.name == "double" => "f64",
        _ if kind.is_wide(large) => "Word",
        _ => "c_int",
    }
}
