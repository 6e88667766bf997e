//! Why safe code cannot cause undefined behaviour. Each example here is a program that does not compile.
//!
//! # Buffers in flight
//!
//! A [`Request`](crate::Request) owns its buffers, so forgetting it leaks them and nothing more. It takes no borrow:
//!
//! ```compile_fail,E0277
//! fn misuse(world: &volley::Comm, room: &mut [u8]) {
//!     std::mem::forget(world.irecv(room, 0, 0));
//! }
//! ```
//!
//! Nor does it take an array, whose items would move with the request:
//!
//! ```compile_fail,E0277
//! fn misuse(world: &volley::Comm) {
//!     let request = world.irecv([0u8; 8], 0, 0);
//! }
//! ```
//!
//! Nor a shared buffer to write:
//!
//! ```compile_fail,E0277
//! fn misuse(world: &volley::Comm, shared: std::sync::Arc<[u8]>) {
//!     let request = world.irecv(shared, 0, 0);
//! }
//! ```
//!
//! A [`scope`](crate::scope) keeps a list of its operations, and ends them all before it returns or unwinds. Until
//! then their buffers stay borrowed, whatever becomes of the requests:
//!
//! ```compile_fail,E0506
//! fn misuse(world: &volley::Comm) -> volley::Result<()> {
//!     let mut word = 0u64;
//!     volley::scope(|scope| {
//!         std::mem::forget(scope.irecv(world, &mut word, 0, 0)?);
//!         word = 1;
//!         Ok(())
//!     })
//! }
//! ```
//!
//! The buffers must outlive the scope:
//!
//! ```compile_fail,E0597
//! fn misuse(world: &volley::Comm) -> volley::Result<()> {
//!     volley::scope(|scope| {
//!         let data = vec![0u8; 1 << 20];
//!         scope.isend(world, &data, 0, 0)?;
//!         Ok(())
//!     })
//! }
//! ```
//!
//! And the requests must not:
//!
//! ```compile_fail,E0521
//! fn misuse(world: &volley::Comm) -> volley::Result<()> {
//!     let mut kept = Vec::new();
//!     volley::scope(|scope| Ok(kept.push(scope.isend(world, &1u8, 0, 0)?)))
//! }
//! ```
//!
//! # Bytes from elsewhere
//!
//! A peer may send any bytes, under any type and count. Lengths are checked against this rank's own buffers. Whatever
//! arrives by message, collective, window or file is checked if the type has invalid values, also after an operation
//! that failed or was given up. An invalid part is overwritten with `false`, U+FFFD or the enum's first variant, and the
//! call fails with [`ErrorClass::Type`](crate::ErrorClass::Type). A reduction's operands are checked before it sees them.
//!
//! Types that cannot be checked so are not [`Data`](trait@crate::Data). No pointers:
//!
//! ```compile_fail,E0277
//! #[derive(Clone, Copy, volley::Data)]
//! struct Named { name: &'static str }
//! ```
//!
//! No unions:
//!
//! ```compile_fail
//! #[derive(Clone, Copy, volley::Data)]
//! union Either { small: u8, large: u64 }
//! ```
//!
//! No enums with fields:
//!
//! ```compile_fail
//! #[derive(Clone, Copy, volley::Data)]
//! #[repr(u8)]
//! enum Maybe { No, Yes(u32) }
//! ```
//!
//! No enums whose layout is the compiler's choice:
//!
//! ```compile_fail
//! #[derive(Clone, Copy, volley::Data)]
//! enum Side { Left, Right }
//! ```
//!
//! Nor those that claim two layouts:
//!
//! ```compile_fail
//! #![allow(conflicting_repr_hints)]
//! #[derive(Clone, Copy, volley::Data)]
//! #[repr(u64, u8)]
//! enum Side { Left, Right }
//! ```
//!
//! No arithmetic that could make an invalid value:
//!
//! ```compile_fail,E0277
//! fn misuse(world: &mut volley::Comm) -> volley::Result<()> {
//!     world.allreduce_in_place(&mut true, volley::op::Sum)
//! }
//! ```
//!
//! And no unchecked claim to be `Data`, which is also what keeps padding from being sent:
//!
//! ```compile_fail,E0200
//! #[derive(Clone, Copy)]
//! struct Padded(u8, u64);
//!
//! impl volley::Data for Padded {
//!     const DESCRIPTION: volley::__private::Description = <[u8; 16] as volley::Data>::DESCRIPTION;
//! }
//! ```
//!
//! # Threads
//!
//! Threads may share a communicator for messages, but not for collectives:
//!
//! ```compile_fail,E0499
//! fn misuse(world: &mut volley::Comm) {
//!     std::thread::scope(|threads| {
//!         threads.spawn(|| world.barrier());
//!         threads.spawn(|| world.barrier());
//!     });
//! }
//! ```
//!
//! A reduction may run on any thread that makes progress, and after its request is forgotten. So it must be `Sync`:
//!
//! ```compile_fail,E0277
//! fn misuse(world: &mut volley::Comm) {
//!     let calls = std::cell::Cell::new(0);
//!     let request = world.iallreduce_in_place(vec![1], move |a: i32, b: i32| a + b + calls.replace(1));
//! }
//! ```
//!
//! And it must borrow nothing:
//!
//! ```compile_fail,E0373
//! fn misuse(world: &mut volley::Comm, bias: i32) {
//!     let request = world.iallreduce_in_place(vec![1], |a: i32, b: i32| a + b + bias);
//! }
//! ```
//!
//! # The end of MPI
//!
//! The world cannot leave [`run`](crate::run). Other objects can, but the engine is never freed, and they give errors.
//!
//! ```compile_fail,E0521
//! let mut kept = None;
//! volley::run(|world| Ok(kept = Some(world)));
//! ```
//!
//! # Windows
//!
//! A [`Window`](crate::Window) lends its memory only under an exclusive lock. The slice cannot outlast that:
//!
//! ```compile_fail,E0521
//! fn misuse(window: &mut volley::Window<u8>) -> volley::Result<()> {
//!     let mut kept = None;
//!     window.with_local(|own| kept = Some(own))
//! }
//! ```
//!
//! It cannot be had during an epoch, in which others may write:
//!
//! ```compile_fail,E0501
//! fn misuse(window: &mut volley::Window<u8>) -> volley::Result<u8> {
//!     window.fence(|_epoch| window.with_local(|own| own[0]))
//! }
//! ```
//!
//! And nobody can write after an epoch:
//!
//! ```compile_fail,E0521
//! fn misuse(window: &mut volley::Window<u8>) -> volley::Result<()> {
//!     let mut kept = None;
//!     window.fence(|epoch| Ok(kept = Some(epoch)))
//! }
//! ```
