//! The kinds of parameter, with their C types.

/// How the binding treats a kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// A number that means the same in every ABI.
    Number,
    /// An `int` that may be a named constant, whose value depends on the ABI.
    Coded,
    Handle,
    Buffer,
    Status,
    String,
    Function,
    /// An address that the binding passes on or reads by hand.
    Pointer,
}

#[derive(Debug)]
pub struct Kind {
    pub name: &'static str,
    pub class: Class,
    plain: &'static str,
    large: &'static str,
}

impl Kind {
    pub fn named(name: &str) -> &'static Kind {
        KINDS.iter().find(|kind| kind.name == name).unwrap_or_else(|| panic!("there is no kind `{name}`"))
    }

    /// The C type in the plain or the `_c` form of a procedure.
    pub fn c_type(&self, large: bool) -> &'static str {
        if large { self.large } else { self.plain }
    }

    /// Whether a parameter of this kind gives its procedure a `_c` form.
    pub fn has_large_form(&self) -> bool {
        self.plain != self.large || self.name == "polyfunction"
    }

    /// Whether a value takes 64 bits, and not an `int`'s 32. For handles that is up to the ABI.
    pub fn is_wide(&self, large: bool) -> bool {
        match self.class {
            Class::Number => matches!(self.c_type(large), "MPI_Aint" | "MPI_Count" | "MPI_Offset"),
            Class::Coded => false,
            _ => true,
        }
    }
}

const fn kind(name: &'static str, class: Class, c_type: &'static str) -> Kind {
    Kind { name, class, plain: c_type, large: c_type }
}

const fn growing(name: &'static str, plain: &'static str, large: &'static str) -> Kind {
    Kind { name, class: Class::Number, plain, large }
}

const fn coded(name: &'static str) -> Kind {
    kind(name, Class::Coded, "int")
}

pub const KINDS: &[Kind] = &[
    kind("int", Class::Number, "int"),
    kind("bool", Class::Number, "int"),
    kind("weight", Class::Number, "int"),
    kind("range", Class::Number, "int"),
    kind("fint", Class::Number, "MPI_Fint"),
    kind("aint", Class::Number, "MPI_Aint"),
    kind("offset", Class::Number, "MPI_Offset"),
    kind("bigcount", Class::Number, "MPI_Count"),
    kind("double", Class::Number, "double"),
    growing("count", "int", "MPI_Count"),
    growing("displacement", "int", "MPI_Aint"),
    growing("extent", "MPI_Aint", "MPI_Count"),
    coded("rank"),
    coded("tag"),
    coded("error"),
    coded("keyval"),
    coded("thread_level"),
    coded("order"),
    coded("distribution"),
    coded("darg"),
    coded("combiner"),
    coded("typeclass"),
    coded("comparison"),
    coded("topology"),
    coded("split_type"),
    coded("lock_type"),
    coded("flavor"),
    coded("model"),
    coded("assert"),
    coded("amode"),
    coded("whence"),
    coded("verbosity"),
    coded("bind"),
    coded("scope"),
    coded("pvar_class"),
    kind("safety", Class::Coded, "MPI_T_cb_safety"),
    kind("ordering", Class::Coded, "MPI_T_source_order"),
    kind("comm", Class::Handle, "MPI_Comm"),
    kind("datatype", Class::Handle, "MPI_Datatype"),
    kind("errhandler", Class::Handle, "MPI_Errhandler"),
    kind("file", Class::Handle, "MPI_File"),
    kind("group", Class::Handle, "MPI_Group"),
    kind("info", Class::Handle, "MPI_Info"),
    kind("message", Class::Handle, "MPI_Message"),
    kind("op", Class::Handle, "MPI_Op"),
    kind("request", Class::Handle, "MPI_Request"),
    kind("session", Class::Handle, "MPI_Session"),
    kind("win", Class::Handle, "MPI_Win"),
    kind("enumeration", Class::Pointer, "MPI_T_enum"),
    kind("cvar", Class::Pointer, "MPI_T_cvar_handle"),
    kind("pvar", Class::Pointer, "MPI_T_pvar_handle"),
    kind("pvar_session", Class::Pointer, "MPI_T_pvar_session"),
    kind("event", Class::Pointer, "MPI_T_event_instance"),
    kind("registration", Class::Pointer, "MPI_T_event_registration"),
    kind("pointer", Class::Pointer, "void"),
    kind("argv", Class::Pointer, "char"),
    kind("f08_status", Class::Pointer, "MPI_F08_status"),
    kind("buffer", Class::Buffer, "void"),
    kind("status", Class::Status, "MPI_Status"),
    kind("string", Class::String, "char"),
    kind("function", Class::Function, "void"),
    kind("polyfunction", Class::Function, "void"),
];
