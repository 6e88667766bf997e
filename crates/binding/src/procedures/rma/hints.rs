//! The hints that a window keeps. Unknown keys and values are ignored, as the standard asks.

use crate::prelude::*;

pub(super) const APART: &str = "alloc_shared_noncontig";
const ALIGNMENT: &str = "mpi_minimum_memory_alignment";

struct Hint {
    key: &'static str,
    default: &'static str,
    is_valid: fn(&str) -> bool,
}

const fn flag(key: &'static str) -> Hint {
    Hint { key, default: "false", is_valid: |value| value.parse::<bool>().is_ok() }
}

const HINTS: [Hint; 7] = [
    flag("no_locks"),
    flag("same_size"),
    flag("same_disp_unit"),
    flag(APART),
    Hint {
        key: "accumulate_ordering",
        default: "rar,raw,war,waw",
        is_valid: |value| {
            value == "none" || value.split(',').all(|order| ["rar", "raw", "war", "waw"].contains(&order.trim()))
        },
    },
    Hint {
        key: "accumulate_ops",
        default: "same_op_no_op",
        is_valid: |value| ["same_op", "same_op_no_op"].contains(&value),
    },
    Hint { key: "mpi_accumulate_granularity", default: "0", is_valid: |value| value.parse::<usize>().is_ok() },
];

/// The hints of a new window.
pub(super) fn initial(given: Option<&Info>) -> Info {
    let kept = Info::with_memory_kinds();
    HINTS.iter().for_each(|hint| kept.set(hint.key, hint.default));
    update(&kept, given);
    kept
}

pub(super) fn update(kept: &Info, given: Option<&Info>) {
    for hint in &HINTS {
        let value = given.and_then(|given| given.get(hint.key)).map(|value| value.to_ascii_lowercase());
        if let Some(value) = value.filter(|value| (hint.is_valid)(value)) {
            kept.set(hint.key, value);
        }
    }
}

/// The alignment that new memory must have. The standard gives no meaning to one that is not a power of two.
pub(super) fn alignment(given: Option<&Info>) -> usize {
    let alignment = given.and_then(|given| given.get(ALIGNMENT)?.parse::<usize>().ok());
    alignment.filter(|alignment| alignment.is_power_of_two()).unwrap_or(1)
}
