//! What handles name. Each kind wraps the engine's value and adds what only the C and Fortran interfaces have.

mod attributes;
mod comm;
mod datatype;
mod errhandler;
mod file;
mod group;
mod hints;
mod info;
mod name;
mod op;
mod request;
mod send_buffer;
mod session;
mod win;

pub use attributes::{AttributeValue, Attributed, Attributes, Key, Passing};
pub use comm::Comm;
pub use datatype::Datatype;
pub use errhandler::{Action, Errhandler, HandlerSlot};
pub use file::{File, ViewTypes};
pub use group::Group;
pub use hints::CommHints;
pub use info::Info;
pub use name::Name;
pub use op::Op;
pub use request::{Outcome, Request, Role};
pub use send_buffer::SendBufferSlot;
pub use session::Session;
pub use win::Win;
