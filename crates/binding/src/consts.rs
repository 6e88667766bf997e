//! The constants of `mpi.h` without `MPI_`, as the binding sees them under every ABI, and an enum for each set of
//! which an argument takes one.

use crate::abi::Word;
use crate::args::{Arg, Decode, Encode, class};
use crate::error::{Error, Result};
use crate::handle::Handle;

macro_rules! choice {
    ($name:ident: $($variant:ident = $constant:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        #[repr(i32)]
        pub enum $name {
            $($variant = $constant,)*
        }

        impl Decode for $name {
            type Class = class::Number;

            #[inline]
            fn decode(arg: Arg) -> Result<Self> {
                match arg.number() as i32 {
                    $($constant => Ok(Self::$variant),)*
                    _ => Err(not_a_choice(arg, concat!($(" MPI_", stringify!($constant)),*))),
                }
            }
        }

        /// `MPI_UNDEFINED` is `None`.
        impl Decode for Option<$name> {
            type Class = class::Number;

            fn decode(arg: Arg) -> Result<Self> {
                (arg.number() != Word::from(UNDEFINED)).then(|| $name::decode(arg)).transpose()
            }
        }

        impl Encode for $name {
            type Class = class::Number;

            fn encode(self) -> Word {
                self as Word
            }
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/consts.rs"));

#[cold]
fn not_a_choice(arg: Arg, choices: &str) -> Error {
    let class = if arg.kind() == crate::Kind::LockType { ERR_LOCKTYPE } else { ERR_ARG };
    Error::new(class, format!("{} is {}, which has no meaning here", arg.name(), arg.word()))
        .cure(format!("pass one of {}", choices.trim().replace(' ', ", ")))
}

/// The first name of `value` in one of the generated lists of values and names.
pub(crate) fn name_in(list: &'static str, value: i64) -> Option<&'static str> {
    list.lines().filter_map(|line| line.split_once(' ')).find(|(key, _)| key.parse() == Ok(value)).map(|(_, name)| name)
}
