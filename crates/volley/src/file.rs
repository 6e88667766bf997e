//! Files that the ranks of a communicator read and write together.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use volley_datatype::Predefined;
use volley_engine::Status as Envelope;
use volley_engine::io::{Access, Direction, OpenMode, View};

use crate::buffer::Items;
use crate::landing::Landing;
use crate::request::in_background;
use crate::runtime::{engine, require_running, timer};
use crate::{Buffer, BufferMut, Comm, Data, Result, Shape};

/// A file that all ranks of a communicator have open. It holds items in this machine's byte order, without padding.
///
/// Offsets count the bytes of this rank's [view](Self::set_view), which at first is the whole file. All ranks make the
/// calls that take `&mut self`, and all get the error if one fails.
///
/// Dropping it never blocks, and reports nothing. [`close`](Self::close) tells whether the data was stored.
///
/// ```
/// use volley::{File, Shape};
///
/// volley::run(|world| {
///     let mut path = std::env::temp_dir().join(format!("matrix-{}", std::process::id()));
///     world.bcast_value(&mut path, 0)?;
///
///     // Each rank writes one column of a matrix with three rows.
///     let (rank, size) = (world.rank(), world.size());
///     let mut file = File::create(world, &path)?;
///     file.set_view(0, &Shape::<f64>::block([3, size], [0..3, rank..rank + 1])?)?;
///     file.write_at_all(&[rank as f64; 3], 0)?;
///     assert_eq!(file.size()?, 3 * 8 * size as u64);
///     file.close()?;
/// #   if rank == 0 { std::fs::remove_file(path)?; }
///     Ok(())
/// })
/// ```
pub struct File {
    inner: Arc<volley_engine::io::File>,
    is_closed: bool,
}

impl File {
    /// Opens a file for reading.
    pub fn open(comm: &mut Comm, path: impl AsRef<Path>) -> Result<File> {
        File::open_as(comm, path.as_ref(), OpenMode { reads: true, ..OpenMode::default() })
    }

    /// Opens a file for reading and writing, and makes it if it is missing. What it holds stays.
    pub fn update(comm: &mut Comm, path: impl AsRef<Path>) -> Result<File> {
        File::open_as(comm, path.as_ref(), OpenMode { reads: true, writes: true, creates: true, ..OpenMode::default() })
    }

    /// Like [`update`](Self::update), but the file starts empty.
    pub fn create(comm: &mut Comm, path: impl AsRef<Path>) -> Result<File> {
        let mut file = File::update(comm, path)?;
        file.set_size(0).map(|()| file)
    }

    fn open_as(comm: &mut Comm, path: &Path, mode: OpenMode) -> Result<File> {
        let _timer = timer("File::open");
        let inner = engine().block_on(volley_engine::io::File::open(comm.for_collectives()?, path, Ok(mode), &[]))?;
        Ok(File { inner: Arc::new(inner), is_closed: false })
    }

    fn running(&self) -> Result<&Arc<volley_engine::io::File>> {
        require_running().map(|()| &self.inner)
    }

    /// The length of the file, in bytes.
    pub fn size(&self) -> Result<u64> {
        Ok(self.running()?.size()?)
    }

    /// Cuts or extends the file.
    pub fn set_size(&mut self, bytes: u64) -> Result<()> {
        let _timer = timer("File::set_size");
        Ok(engine().block_on(self.running()?.set_size(signed(bytes)))?)
    }

    /// From now on, this rank sees only the items that `shape` chooses from an array that begins at the byte `start`.
    ///
    /// The shape repeats: a block after its whole array, and a strided shape after `count * stride` items.
    pub fn set_view<T: Data>(&mut self, start: u64, shape: &Shape<T>) -> Result<()> {
        let _timer = timer("File::set_view");
        let tile = shape.datatype_in_file().map_err(Into::into);
        let view = tile.and_then(|tile| View::new(Some(start), &Predefined::Byte.into(), &tile));
        Ok(engine().block_on(self.running()?.set_view(view))?)
    }

    /// # Safety
    /// As for [`Items::bytes`].
    unsafe fn place<T: Data>(
        &self,
        direction: Direction,
        items: Items<T>,
        offset: u64,
    ) -> volley_engine::Result<Access> {
        // SAFETY: the caller gives the same promise.
        let data = unsafe { items.bytes() };
        Ok(self.inner.place(direction, Some(signed(offset)), data.len())?.with(data))
    }

    fn read<T: Data>(
        &self,
        into: Items<T>,
        offset: u64,
        transfer: impl FnOnce(volley_engine::Result<Access>) -> volley_engine::Result<usize>,
    ) -> Result<usize> {
        require_running()?;
        // SAFETY: each `transfer` returns when the read has ended, and the landing checks all that it may have written.
        unsafe {
            let outcome = transfer(self.place(Direction::Read, into, offset));
            let envelope = outcome.map(|bytes| Envelope { bytes, ..Envelope::EMPTY });
            Landing::all(into).finish(envelope.clone())?;
            Ok(crate::Status::of::<T>(&envelope?)?.len)
        }
    }

    /// Fills a buffer, and tells how many items it has read. Those are fewer only at the end of the file.
    pub fn read_at<T: Data>(&self, into: &mut (impl BufferMut<T> + ?Sized), offset: u64) -> Result<usize> {
        let _timer = timer("File::read_at");
        self.read(into.items_mut(), offset, |access| self.inner.transfer(&access?))
    }

    /// Like [`read_at`](Self::read_at), on all ranks together, which is faster where their parts interleave.
    pub fn read_at_all<T: Data>(&mut self, into: &mut (impl BufferMut<T> + ?Sized), offset: u64) -> Result<usize> {
        let _timer = timer("File::read_at_all");
        self.read(into.items_mut(), offset, |access| engine().block_on(self.inner.transfer_all(access)))
    }

    /// Writes a whole buffer.
    pub fn write_at<T: Data>(&self, data: &(impl Buffer<T> + ?Sized), offset: u64) -> Result<()> {
        let _timer = timer("File::write_at");
        // SAFETY: the write only reads the buffer, and has ended when this returns.
        self.running()?.transfer(&unsafe { self.place(Direction::Write, data.items(), offset) }?)?;
        Ok(())
    }

    /// Like [`write_at`](Self::write_at), on all ranks together, which is faster where their parts interleave.
    pub fn write_at_all<T: Data>(&mut self, data: &(impl Buffer<T> + ?Sized), offset: u64) -> Result<()> {
        let _timer = timer("File::write_at_all");
        // SAFETY: the write only reads the buffer, and has ended when this returns.
        let access = unsafe { self.place(Direction::Write, data.items(), offset) };
        engine().block_on(self.running()?.transfer_all(access))?;
        Ok(())
    }

    /// Moves all ranks' writes to the storage device, and lets each rank read those of the others.
    pub fn sync(&mut self) -> Result<()> {
        let _timer = timer("File::sync");
        Ok(engine().block_on(self.running()?.sync(Ok(())))?)
    }

    /// Closes the file on all ranks.
    pub fn close(mut self) -> Result<()> {
        let _timer = timer("File::close");
        self.is_closed = true;
        Ok(engine().block_on(self.running()?.close())?)
    }
}

/// The engine refuses the highest offset, so a higher one may stand for it.
fn signed(offset: u64) -> i64 {
    offset.try_into().unwrap_or(i64::MAX)
}

impl Drop for File {
    fn drop(&mut self) {
        if !self.is_closed {
            let inner = self.inner.clone();
            in_background(async move { inner.close().await });
        }
    }
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("File").field("path", &self.inner.path()).finish_non_exhaustive()
    }
}
