//! Datatypes.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, Mutex};

use volley_datatype::{Constructor, FortranKind, Predefined};

use crate::handle::object;
use crate::prelude::*;

pub struct Datatype {
    pub map: volley_datatype::Datatype,
    pub committed: AtomicBool,
    pub name: Name,
    pub attributes: Attributes,
}

object!(Datatype {
    fn predefined(handle: Handle) -> Option<Self> {
        let name = handle.name()?;
        if matches!(handle, consts::LB | consts::UB) {
            let nothing = volley_datatype::Datatype::new(Constructor::Contiguous { count: 0, old: Predefined::Byte.into() });
            let bounds = volley_datatype::Datatype::new(Constructor::Resized { lb: 0, extent: 0, old: nothing.ok()? });
            return Some(Self { name: Name::new(name), ..Self::new(bounds.ok()?, true) });
        }
        let predefined = Predefined::ALL.into_iter().find(|predefined| predefined.name() == name)?;
        // Of two synonyms, programs expect the older.
        let name = match predefined {
            Predefined::LongLong => "MPI_LONG_LONG_INT",
            Predefined::CFloatComplex => "MPI_C_COMPLEX",
            _ => name,
        };
        Some(Self { name: Name::new(name), ..Self::new(predefined.into(), true) })
    }
});

impl Datatype {
    pub fn new(map: volley_datatype::Datatype, committed: bool) -> Self {
        Self { map, committed: committed.into(), name: Name::default(), attributes: Attributes::default() }
    }

    #[inline(always)]
    pub fn require_committed(&self) -> Result {
        ensure!(self.committed.load(Relaxed), ERR_TYPE, "the datatype is not committed"; "call MPI_Type_commit on it first");
        Ok(())
    }

    /// A handle to `map` for the program: the constant if it is predefined, and otherwise a new one to free.
    pub fn handle_to(map: &volley_datatype::Datatype) -> Result<Handle> {
        match (map.as_predefined(), map.constructor()) {
            (Some(predefined), _) => Ok(Self::named(predefined)),
            (_, Some(&Constructor::Fortran(kind))) => Self::of_kind(kind),
            _ => Handle::insert::<Self>(Self::new(map.clone(), true)),
        }
    }

    /// The constant in `mpi.h` for a named type.
    pub fn named(predefined: Predefined) -> Handle {
        static HANDLES: LazyLock<[Handle; Predefined::ALL.len()]> = LazyLock::new(|| {
            Predefined::ALL.map(|predefined| {
                let is_named = |line: &str| line.strip_suffix(predefined.name())?.strip_suffix(' ')?.parse().ok();
                Handle::from_bits(consts::HANDLE_NAMES.lines().find_map(is_named).expect("every type has a constant"))
            })
        });
        HANDLES[predefined as usize]
    }

    /// The unnamed predefined type of a Fortran kind. The same arguments always give the same handle.
    pub fn of_kind(kind: FortranKind) -> Result<Handle> {
        static KINDS: LazyLock<Mutex<HashMap<FortranKind, Handle>>> = LazyLock::new(Mutex::default);
        let mut kinds = lock(&KINDS);
        if let Some(&handle) = kinds.get(&kind) {
            return Ok(handle);
        }
        let handle =
            Handle::insert::<Self>(Self::new(volley_datatype::Datatype::new(Constructor::Fortran(kind))?, true))?;
        kinds.insert(kind, handle);
        Ok(handle)
    }
}

impl Attributed for Datatype {
    const PARAMETER: Kind = Kind::Datatype;

    fn attributes(&self) -> &Attributes {
        &self.attributes
    }
}
