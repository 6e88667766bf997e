//! Two ends of a connection prove to each other that they know a secret, without showing it. Nothing is encrypted.
//!
//! The dialer sends a greeting, the listener a challenge, and the dialer a proof. Each has a fixed length, and each
//! end must act on nothing else that it reads before its last step has succeeded. Both proofs cover both nonces, both
//! names and both versions, so none can be replayed, reflected or passed on to another process of the same job.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use crate::protocol::VERSION;
use crate::{JobId, Process};

pub type Secret = [u8; 32];

const MAGIC: &[u8; 8] = b"volley\0\x01";
const NAME_LEN: usize = 8;
const VERSION_LEN: usize = 16;
const NONCE_LEN: usize = 16;
/// What each end says about itself: its version and its nonce.
const OFFER_LEN: usize = VERSION_LEN + NONCE_LEN;

pub const GREETING_LEN: usize = MAGIC.len() + 2 * NAME_LEN + OFFER_LEN;
pub const CHALLENGE_LEN: usize = OFFER_LEN + PROOF_LEN;
pub const PROOF_LEN: usize = 32;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("the other end does not know the job's secret")]
    Stranger,
    /// Given only when the other end has proved itself.
    #[error("the other end is of Volley {0}, and this one of {VERSION}")]
    Version(String),
}

/// The end that connected.
pub struct Dialer {
    secret: Secret,
    greeting: [u8; GREETING_LEN],
}

impl Dialer {
    pub fn new(secret: &Secret, from: Process, to: Process) -> Self {
        let name = |process: Process| [process.job.0.to_le_bytes(), process.rank.to_le_bytes()];
        Self { secret: *secret, greeting: join(&[MAGIC, name(from).as_flattened(), name(to).as_flattened(), &offer()]) }
    }

    /// The first thing to send.
    pub fn greeting(&self) -> &[u8; GREETING_LEN] {
        &self.greeting
    }

    /// Checks the listener's reply, and gives the last thing to send. Data may follow it at once.
    pub fn answer(&self, challenge: &[u8; CHALLENGE_LEN]) -> Result<[u8; PROOF_LEN], Refusal> {
        let (offer, proof) = challenge.split_at(OFFER_LEN);
        mac(&self.secret, b"listener", &self.greeting, offer).verify_slice(proof).map_err(|_| Refusal::Stranger)?;
        check_version(offer)?;
        Ok(mac(&self.secret, b"dialer", &self.greeting, offer).finalize().into_bytes().into())
    }
}

/// A dialer's claim, not yet proved. The listener drops it unless `to` is itself, and may pick the secret by `from`.
pub struct Greeting {
    pub from: Process,
    pub to: Process,
    bytes: [u8; GREETING_LEN],
}

impl Greeting {
    pub fn decode(bytes: &[u8; GREETING_LEN]) -> Result<Self, Refusal> {
        let (words, _) = bytes.strip_prefix(MAGIC).ok_or(Refusal::Stranger)?.as_chunks();
        let word = |index: usize| u32::from_le_bytes(words[index]);
        let process = |index| Process { job: JobId(word(index)), rank: word(index + 1) };
        Ok(Self { from: process(0), to: process(2), bytes: *bytes })
    }

    /// Gives the listener's state, and the reply to send.
    pub fn challenge(&self, secret: &Secret) -> (Listener, [u8; CHALLENGE_LEN]) {
        let offer = offer();
        let proof = mac(secret, b"listener", &self.bytes, &offer).finalize().into_bytes();
        (Listener { secret: *secret, greeting: self.bytes, offer }, join(&[&offer, &proof]))
    }
}

/// The end that accepted, once it has sent its challenge.
pub struct Listener {
    secret: Secret,
    greeting: [u8; GREETING_LEN],
    offer: [u8; OFFER_LEN],
}

impl Listener {
    pub fn verify(&self, proof: &[u8; PROOF_LEN]) -> Result<(), Refusal> {
        mac(&self.secret, b"dialer", &self.greeting, &self.offer).verify_slice(proof).map_err(|_| Refusal::Stranger)?;
        check_version(&self.greeting[GREETING_LEN - OFFER_LEN..])
    }
}

/// A secret for one purpose, from which `secret` cannot be worked out.
pub fn derive(secret: &Secret, purpose: &[u8]) -> Secret {
    mac(secret, purpose, &[], &[]).finalize().into_bytes().into()
}

fn offer() -> [u8; OFFER_LEN] {
    let nonce: [u8; NONCE_LEN] = crate::random().expect("the kernel gave the job's secret, so it has random numbers");
    join(&[&padded_version(), &nonce])
}

fn padded_version() -> [u8; VERSION_LEN] {
    std::array::from_fn(|index| VERSION.as_bytes().get(index).copied().unwrap_or(0))
}

fn check_version(offer: &[u8]) -> Result<(), Refusal> {
    let version = &offer[..VERSION_LEN];
    if version == padded_version() {
        return Ok(());
    }
    Err(Refusal::Version(String::from_utf8_lossy(version).trim_end_matches('\0').into()))
}

fn mac(secret: &Secret, role: &[u8], greeting: &[u8], offer: &[u8]) -> Hmac<Sha256> {
    let mac = Hmac::<Sha256>::new_from_slice(secret).expect("HMAC takes a key of any length");
    mac.chain_update(greeting).chain_update(offer).chain_update(role)
}

fn join<const LEN: usize>(parts: &[&[u8]]) -> [u8; LEN] {
    parts.concat().try_into().expect("the parts fill the message")
}
