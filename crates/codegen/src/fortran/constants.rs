//! Declares the constants, in lines that suit both fixed and free source form.

use crate::constants::Section;
use crate::{Peer, emit};

/// The sentinels that have one type in all three interfaces. MPI knows them by their addresses.
const SENTINELS: &str = "      integer MPI_BOTTOM, MPI_IN_PLACE, MPI_BUFFER_AUTOMATIC
      integer MPI_ERRCODES_IGNORE(1)
      integer MPI_UNWEIGHTED(1), MPI_WEIGHTS_EMPTY(1)
      character MPI_ARGV_NULL(1), MPI_ARGVS_NULL(1, 1)
      common /volley_bottom/ MPI_BOTTOM
      common /volley_in_place/ MPI_IN_PLACE
      common /volley_buffer_automatic/ MPI_BUFFER_AUTOMATIC
      common /volley_errcodes_ignore/ MPI_ERRCODES_IGNORE
      common /volley_unweighted/ MPI_UNWEIGHTED
      common /volley_weights_empty/ MPI_WEIGHTS_EMPTY
      common /volley_argv_null/ MPI_ARGV_NULL
      common /volley_argvs_null/ MPI_ARGVS_NULL
";

/// What `mpif.h` and the module `mpi` declare alike, and `mpi_f08` otherwise.
const UNTYPED: &str = "      logical, parameter :: MPI_SUBARRAYS_SUPPORTED = .false.
      logical, parameter :: MPI_ASYNC_PROTECTS_NONBLOCKING = .false.
      integer MPI_STATUS_IGNORE(MPI_STATUS_SIZE)
      integer MPI_STATUSES_IGNORE(MPI_STATUS_SIZE, 1)
      common /volley_status_ignore/ MPI_STATUS_IGNORE
      common /volley_statuses_ignore/ MPI_STATUSES_IGNORE
      external MPI_DUP_FN, MPI_NULL_COPY_FN, MPI_NULL_DELETE_FN
      external MPI_COMM_DUP_FN, MPI_TYPE_DUP_FN, MPI_WIN_DUP_FN
      external MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN
      external MPI_TYPE_NULL_COPY_FN, MPI_TYPE_NULL_DELETE_FN
      external MPI_WIN_NULL_COPY_FN, MPI_WIN_NULL_DELETE_FN
      external MPI_CONVERSION_FN_NULL
";

fn number(value: &str) -> i64 {
    value.strip_prefix("0x").map_or(value.parse(), |digits| i64::from_str_radix(digits, 16)).expect("a number")
}

fn integer(text: &mut String, name: &str, value: i64) {
    emit!(text, "      integer, parameter :: MPI_{name} = {value}");
}

/// What all three interfaces declare alike.
pub fn common(sections: &[Section]) -> String {
    let mut text = String::new();
    for Section { heading, constants } in sections {
        for &(name, value) in constants {
            match (heading[0], name.strip_prefix("F_")) {
                _ if name == "DISPLACEMENT_CURRENT" => {
                    emit!(text, "      integer(8), parameter :: MPI_{name} = {value}")
                }
                _ if name.starts_with("T_") => {}
                ("handle" | "cast", _) => {}
                // A Fortran string has no terminator.
                ("limits", _) => integer(&mut text, name, number(value) - 1),
                (_, Some(name @ "STATUS_SIZE")) => integer(&mut text, name, number(value)),
                (_, Some(field)) => integer(&mut text, field, number(value) + 1),
                _ => integer(&mut text, name, number(value)),
            }
        }
    }
    ["ADDRESS_KIND", "OFFSET_KIND", "COUNT_KIND"].iter().for_each(|name| integer(&mut text, name, 8));
    integer(&mut text, "INTEGER_KIND", 4);
    // MPI 3.0 removed these. Programs still compare with them, but no call returns them.
    let removed = ["COMBINER_HVECTOR_INTEGER", "COMBINER_HINDEXED_INTEGER", "COMBINER_STRUCT_INTEGER"];
    removed.iter().zip(128..).for_each(|(name, value)| integer(&mut text, name, value));
    text + SENTINELS
}

fn handle_sections(sections: &[Section]) -> impl Iterator<Item = &Section> {
    sections.iter().filter(|section| section.heading[0] == "handle")
}

/// The rest of `mpif.h` and the module `mpi`, where handles are integers.
pub fn untyped(sections: &[Section]) -> String {
    let mut text = String::new();
    let constants = handle_sections(sections).flat_map(|section| &section.constants);
    constants.for_each(|(name, value)| integer(&mut text, name, number(value)));
    text + UNTYPED
}

pub fn f08_handles(sections: &[Section]) -> String {
    let mut text = String::new();
    for Section { heading, constants } in handle_sections(sections) {
        for (name, value) in constants {
            emit!(text, "  type({0}), parameter :: MPI_{name} = {0}({1})", heading[1], number(value));
        }
    }
    text
}

/// The C source of the libraries, which define the handles of `mpi_f08` as gfortran would.
pub fn library(sections: &[Section]) -> String {
    let define = |name: &str, value: i64| format!("CONSTANT({}, {value})\n", name.to_lowercase());
    let standard = handle_sections(sections).flat_map(|section| &section.constants);
    let standard: String = standard.map(|(name, value)| define(name, number(value))).collect();
    let handles_of = |peer: Peer| -> String {
        let handles = peer.constants().into_iter().filter(|constant| constant.sort == "handle");
        handles.map(|constant| define(constant.name, constant.value)).collect()
    };
    include_str!("../../tables/fortran.c.in")
        .replace("@STANDARD_HANDLES@\n", &standard)
        .replace("@MPICH_HANDLES@\n", &handles_of(Peer::Mpich))
        .replace("@OPEN_MPI_HANDLES@\n", &handles_of(Peer::OpenMpi))
}

/// The type of each kind of handle, with its comparisons.
pub fn handle_types(sections: &[Section]) -> String {
    let mut text = String::new();
    for name in handle_sections(sections).map(|section| section.heading[1]) {
        emit!(text, "  type, bind(C) :: {name}\n    integer(c_int) :: MPI_VAL\n  end type");
        for (operator, word) in [("==", "eq"), ("/=", "ne")] {
            let function = format!("volley_{}_{word}", name["MPI_".len()..].to_lowercase());
            emit!(text, "  private :: {function}\n  interface operator({operator})");
            emit!(text, "    elemental logical function {function}(a, b)\n      import");
            emit!(text, "      type({name}), intent(in) :: a, b\n    end function\n  end interface");
        }
    }
    text
}
