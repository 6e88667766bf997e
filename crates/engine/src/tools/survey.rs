//! What `volley info` says about this machine: what was found on it, and how messages of each size would travel.

use volley_params::Settings;
use volley_transport::fabric::Library;
use volley_transport::{Network, shm, tcp};

use crate::fabric;
use crate::p2p::Messaging;

/// Gives a line for each thing that it finds, or says why there is none. It runs with no job and no engine.
type Probe = fn(&Settings) -> Result<Vec<String>, String>;

/// Each transport and device that Volley can use.
const PROBES: &[(&str, Probe)] = &[
    // In the order of preference.
    ("shared memory", shared_memory),
    ("UCX", |settings| fabric::probe(Library::Ucx, settings)),
    ("libfabric", |settings| fabric::probe(Library::Ofi, settings)),
    ("tcp", tcp),
    ("cuda", cuda),
];

const RULED_OUT: &str = "the setting transports rules it out";

fn shared_memory(settings: &Settings) -> Result<Vec<String>, String> {
    if settings.keeps_ranks_apart() {
        return Err(RULED_OUT.into());
    }
    shm::Mapping::create(rustix::param::page_size()).map_err(|error| format!("a memfd cannot be mapped: {error}"))?;
    let attach = if settings.single_copy { "where the kernel allows it" } else { "is off (single_copy)" };
    Ok(vec!["between the ranks of a host".into(), format!("cross-memory attach {attach}")])
}

fn tcp(settings: &Settings) -> Result<Vec<String>, String> {
    let options = crate::network::options(settings).ok().filter(|_| settings.allows_tcp()).ok_or(RULED_OUT)?;
    tcp::offered_interfaces(&options).map_err(|error| error.to_string())
}

fn cuda(settings: &Settings) -> Result<Vec<String>, String> {
    match (settings.cuda, volley_gpu::is_supported()) {
        (false, _) => Err("the setting cuda rules it out".into()),
        (true, false) => Err("this machine has no NVIDIA driver".into()),
        (true, true) => {
            let route = if settings.cuda_ipc { "from GPU to GPU" } else { "through the host (cuda_ipc)" };
            Ok(vec!["device and managed memory in any buffer".into(), format!("within a host, long data goes {route}")])
        }
    }
}

/// Text for people.
pub fn survey(settings: &Settings) -> String {
    let mut text = String::from("Transports and devices:\n");
    for (name, probe) in PROBES {
        let lines = probe(settings).unwrap_or_else(|reason| vec![format!("not available: {reason}")]);
        for (index, line) in lines.iter().enumerate() {
            text += &format!("  {:15} {line}\n", if index == 0 { name } else { "" });
        }
    }
    text += "\nProtocols of a standard send, by its bytes:\n";
    let messaging = Messaging::new(Network::new(None, None), settings);
    for (title, is_far) in [("Within a host", false), ("Between hosts", true)] {
        text += &format!("  {title}\n");
        let mut first = 0;
        for (last, protocol) in messaging.protocols(is_far) {
            // A low limit leaves nothing to the protocols above it.
            if first <= last {
                let sizes = if last == usize::MAX { format!("from {first}") } else { format!("{first} to {last}") };
                text += &format!("    {sizes:18} {protocol}\n");
                first = last.saturating_add(1);
            }
        }
    }
    text
}
