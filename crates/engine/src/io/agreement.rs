//! Makes a collective call end the same way on every rank.

use crate::coll::Collective;
use crate::{Error, ErrorClass, Result};

pub(super) async fn agree<T>(collective: Collective<'_>, own: Result<T>) -> Result<T> {
    collective.agree("file", own).await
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
