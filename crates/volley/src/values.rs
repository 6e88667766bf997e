//! Messages and collectives for anything that serde knows. Values travel in postcard's encoding.

use std::any::type_name;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Comm, Dest, Error, ErrorClass, Result, Source, Status, TagPattern};

fn encode<V: Serialize + ?Sized>(value: &V) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(|error| {
        let cause = format!("a `{}` cannot be encoded: {error}", type_name::<V>());
        Error::new(ErrorClass::Conversion, cause, "use no `#[serde(flatten)]`, and only sequences of known length")
    })
}

fn decode<V: DeserializeOwned>(bytes: &[u8]) -> Result<V> {
    let fault = match postcard::take_from_bytes(bytes) {
        Ok((value, [])) => return Ok(value),
        Ok((_, rest)) => format!("{} bytes are left over", rest.len()),
        Err(error) => error.to_string(),
    };
    let cause = format!("the message is no `{}`: {fault}", type_name::<V>());
    Err(Error::new(ErrorClass::Conversion, cause, "use one type on both sides"))
}

fn decode_each<V: DeserializeOwned>(mut bytes: &[u8], counts: &[usize]) -> Result<Vec<V>> {
    counts.iter().map(|&count| decode(bytes.split_off(..count).expect("the counts add up"))).collect()
}

/// Room for what other ranks have announced.
fn room(counts: &[usize]) -> Result<Vec<u8>> {
    let (mut bytes, len) = (Vec::new(), counts.iter().fold(0usize, |len, &count| len.saturating_add(count)));
    bytes.try_reserve_exact(len).map_err(|_| {
        let cause = format!("there is no memory for values of {len} bytes");
        Error::new(ErrorClass::NoMem, cause, "make the same call on all ranks, or send smaller values")
    })?;
    bytes.resize(len, 0);
    Ok(bytes)
}

impl Comm {
    /// Sends any value that serde can encode. That costs a copy, so [`send`](Self::send) suits large arrays better.
    ///
    /// The encoding does not describe itself, so it cannot carry untagged enums or flattened structs.
    ///
    /// ```
    /// use std::collections::BTreeMap;
    ///
    /// volley::run(|world| {
    ///     world.send_value(&BTreeMap::from([("steps", 100)]), world.rank(), 0)?;
    ///     let (settings, _) = world.recv_value::<BTreeMap<String, i32>>(world.rank(), 0)?;
    ///     assert_eq!(settings["steps"], 100);
    ///
    ///     let greetings = world.allgather_values(&format!("hello from {}", world.rank()))?;
    ///     assert_eq!(greetings[0], "hello from 0");
    ///     Ok(())
    /// })
    /// ```
    pub fn send_value(&self, value: &(impl Serialize + ?Sized), dest: impl Dest, tag: u32) -> Result<()> {
        self.send(&encode(value)?, dest, tag)
    }

    /// Receives a value of [`send_value`](Self::send_value). The status counts its bytes.
    pub fn recv_value<V: DeserializeOwned>(&self, source: impl Source, tag: impl TagPattern) -> Result<(V, Status)> {
        let (bytes, status) = self.recv_vec(source, tag)?;
        Ok((decode(&bytes)?, status))
    }

    /// Replaces every other rank's value with the root's.
    pub fn bcast_value<V: Serialize + DeserializeOwned>(&mut self, value: &mut V, root: usize) -> Result<()> {
        let own = (self.rank() == root).then(|| encode(value)).transpose()?;
        let mut len = own.as_ref().map_or(0, Vec::len);
        self.bcast(&mut len, root)?;
        let mut bytes = own.map_or_else(|| room(&[len]), Ok)?;
        self.bcast(&mut bytes, root)?;
        if self.rank() != root {
            *value = decode(&bytes)?;
        }
        Ok(())
    }

    /// Gives the root every rank's value, in rank order, and the other ranks none.
    pub fn gather_values<V: Serialize + DeserializeOwned>(&mut self, value: &V, root: usize) -> Result<Vec<V>> {
        let (own, mut counts) = (encode(value)?, vec![0; if self.rank() == root { self.size() } else { 0 }]);
        self.gather(&own.len(), &mut counts, root)?;
        let mut all = room(&counts)?;
        self.gatherv(&own, &mut all, &counts, root)?;
        decode_each(&all, &counts)
    }

    /// Gives every rank every rank's value, in rank order.
    pub fn allgather_values<V: Serialize + DeserializeOwned>(&mut self, value: &V) -> Result<Vec<V>> {
        let (own, mut counts) = (encode(value)?, vec![0; self.size()]);
        self.allgather(&own.len(), &mut counts)?;
        let mut all = room(&counts)?;
        self.allgatherv(&own, &mut all, &counts)?;
        decode_each(&all, &counts)
    }

    /// Gives each rank one of the root's values. On the other ranks `values` is ignored, and may be empty.
    pub fn scatter_values<V: Serialize + DeserializeOwned>(&mut self, values: &[V], root: usize) -> Result<V> {
        let parts: Vec<_> = values.iter().filter(|_| self.rank() == root).map(encode).collect::<Result<_>>()?;
        let (counts, mut len): (Vec<_>, _) = (parts.iter().map(Vec::len).collect(), 0);
        self.scatter(&counts, &mut len, root)?;
        let mut own = room(&[len])?;
        self.scatterv(&parts.concat(), &mut own, &counts, root)?;
        decode(&own)
    }
}
