//! Makes a collective call end the same way on every rank.

use crate::coll::Collective;
use crate::{Error, ErrorClass, Result};

const NOBODY: u32 = u32::MAX;

/// Fails on every rank if it has failed on one. It returns only after all ranks have called it.
pub(super) async fn agree<T>(collective: Collective<'_>, rank: u32, own: Result<T>) -> Result<T> {
    let culprit = collective.allreduce_value(if own.is_ok() { NOBODY } else { rank }, u32::min).await?;
    if culprit == NOBODY {
        return own;
    }
    let report = own.as_ref().err().map(|error| {
        [&[error.class() as u8], error.cause().as_bytes(), b"\0", error.cure().unwrap_or("").as_bytes()].concat()
    });
    let report = collective.bcast_vec(report.unwrap_or_default(), culprit).await?;
    own?;
    let text = String::from_utf8_lossy(&report[1..]);
    let (cause, cure) = text.rsplit_once('\0').unwrap_or((&text, ""));
    let class = ErrorClass::from_number(report[0].into()).unwrap_or(ErrorClass::Other);
    let error = Error::new(class, format!("on rank {culprit} of the file, {cause}"));
    Err(if cure.is_empty() { error } else { error.with_cure(cure) })
}

/// Checks that all ranks have passed the same argument. It returns only after all ranks have called it.
pub(super) async fn require_same(collective: Collective<'_>, name: &str, value: i64) -> Result<()> {
    let [least, most] = collective.allreduce_value([value; 2], |a, b| [a[0].min(b[0]), a[1].max(b[1])]).await?;
    if least == most {
        return Ok(());
    }
    Err(Error::new(ErrorClass::NotSame, format!("{name} is {least} on one rank and {most} on another"))
        .with_cure("pass the same value on all ranks of the file"))
}
