//! The three forms of a collective operation, from one declaration.

use std::sync::Arc;

use volley_engine::Status as Envelope;
use volley_engine::coll::Operation;

use crate::Result;
use crate::landing::Landing;
use crate::request::{Kind, Ticket};

/// # Safety
/// The landing is that of the operation's output, which is still borrowed.
#[inline(always)]
pub unsafe fn perform(comm: &volley_engine::Comm, operation: &impl Operation, landing: Landing) -> Result<()> {
    // SAFETY: the caller's promise, and `perform` returns when the operation has ended.
    unsafe { landing.finish(comm.perform(operation).map(|()| Envelope::EMPTY)) }.map(drop)
}

#[inline(always)]
pub fn start(comm: &Arc<volley_engine::Comm>, operation: impl Operation, landing: Landing) -> Result<Ticket> {
    // The operation takes its first step before it gets a request, so it may have written even if that fails.
    // SAFETY: after a failure the operation has been dropped, and the caller still holds the buffers.
    let request = comm.start(operation).inspect_err(|_| unsafe { landing.check_all() })?;
    Ok(Ticket { request, kind: Kind::Committed, landing })
}

/// Declares `Comm::name`, `Comm::iname` and `Scope::iname`. The function `plan::name` makes the engine's operation.
macro_rules! collectives {
    ($(
        $(#[$doc:meta])*
        $name:ident, $start:ident(
            $(&$data:ident: $S:ident $(+ $s:ident)?,)? mut $into:ident: $R:ident $(+ $r:ident)?
            $(, $argument:ident: $type:ty)*
        );
    )*) => {
        #[allow(unused_parens, clippy::double_parens)]
        impl Comm {$(
            $(#[$doc])*
            #[inline(always)]
            pub fn $name<T: Data, $($S: Buffer<T> $(+ $s<T>)? + ?Sized,)? $R: BufferMut<T> $(+ $r<T>)? + ?Sized>(
                &mut self, $($data: &$S,)? $into: &mut $R $(, $argument: $type)*
            ) -> Result<()> {
                let _timer = timer(concat!("Comm::", stringify!($name)));
                let $into = $into.items_mut();
                self.for_collectives()?;
                // SAFETY: both buffers are borrowed until the operation has ended.
                unsafe {
                    let operation = plan::$name(self, $($data.items(),)? $into $(, $argument)*)?;
                    forms::perform(self.inner(), &operation, Landing::all($into))
                }
            }

            #[doc = concat!("Starts [`", stringify!($name), "`](Self::", stringify!($name), ").")]
            pub fn $start<T: Data, $($S: Owned<T> $(+ $s<T>)?,)? $R: Owned<T> + BufferMut<T> $(+ $r<T>)?>(
                &mut self, $($data: $S,)? $into: $R $(, $argument: $type)*
            ) -> Result<Request<($($S,)? $R)>> {
                collectives!(@start self, $name($($data)?; $into; $($argument),*)).map(Request::new)
            }
        )*}

        #[allow(unused_parens, clippy::double_parens)]
        impl<'scope> Scope<'scope, '_> {$(
            #[doc = concat!("Starts [`Comm::", stringify!($name), "`].")]
            pub fn $start<
                T: Data,
                $($S: Borrowed<T> $(+ $s<T>)? + 'scope,)?
                $R: Borrowed<T> + BufferMut<T> $(+ $r<T>)? + 'scope,
            >(
                &'scope self, comm: &mut Comm, $($data: $S,)? $into: $R $(, $argument: $type)*
            ) -> Result<ScopedRequest<'scope, ($($S,)? $R)>> {
                Ok(self.adopt(collectives!(@start comm, $name($($data)?; $into; $($argument),*))?))
            }
        )*}
    };
    (@start $comm:ident, $name:ident($($data:ident)?; $into:ident; $($argument:ident),*)) => {
        // SAFETY: a request owns the buffers, or they outlive the scope that takes charge of the operation.
        unsafe {
            Started::new(($($data,)? $into), |($($data,)? $into)| {
                let _timer = timer(concat!("i", stringify!($name)));
                let $into = $into.items_mut();
                let operation = plan::$name($comm, $($data.items(),)? $into $(, $argument)*)?;
                forms::start($comm.for_collectives()?, operation, Landing::all($into))
            })
        }
    };
}

pub(super) use collectives;
