//! What `volley info` says about this machine: what was found on it, and how messages of each size would travel.

use volley_params::Settings;
use volley_transport::fabric::Library;
use volley_transport::{Network, shm, tcp};

use crate::fabric;
use crate::p2p::{Messaging, Way};

/// A line for each thing that a probe has found, or why there is none. Probes run with no job and no engine.
type Finding = Result<Vec<String>, String>;

const RULED_OUT: &str = "the setting transports rules it out";

fn shared_memory(settings: &Settings) -> Finding {
    if settings.keeps_ranks_apart() {
        return Err(RULED_OUT.into());
    }
    shm::Mapping::create(rustix::param::page_size()).map_err(|error| format!("a memfd cannot be mapped: {error}"))?;
    let attach = if settings.single_copy { "where the kernel allows it" } else { "is off (single_copy)" };
    Ok(vec!["between the ranks of a host".into(), format!("cross-memory attach {attach}")])
}

fn tcp(settings: &Settings) -> Finding {
    let options = crate::network::options(settings).ok().filter(|_| settings.allows_tcp()).ok_or(RULED_OUT)?;
    tcp::offered_interfaces(&options).map_err(|error| error.to_string())
}

fn cuda(settings: &Settings) -> Finding {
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
    // Both lists are in the order of preference.
    let mut findings = vec![("shared memory", shared_memory(settings))];
    let mut ways = vec![("Within a host".into(), Way::SharedMemory)];
    for library in [Library::Ucx, Library::Ofi] {
        let (name, facts) = (library.name(), fabric::probe(library, settings));
        ways.extend(
            facts.iter().map(|facts| (format!("Between hosts, by {name}"), Way::Fabric(facts.packets.carried))),
        );
        findings.push((name, facts.map(|facts| vec![facts.summary])));
    }
    let tcp = tcp(settings);
    ways.extend(tcp.is_ok().then(|| ("Between hosts, by TCP".into(), Way::Tcp)));
    findings.extend([("tcp", tcp), ("cuda", cuda(settings))]);

    let mut text = String::from("Transports and devices:\n");
    for (name, finding) in findings {
        let lines = finding.unwrap_or_else(|reason| vec![format!("not available: {reason}")]);
        for (index, line) in lines.iter().enumerate() {
            text += &format!("  {:15} {line}\n", if index == 0 { name } else { "" });
        }
    }
    text += "\nProtocols of a standard send in a small job, by its bytes:\n";
    let messaging = Messaging::new(Network::new(None, None), settings, 2, false);
    for (title, way) in ways {
        text += &format!("  {title}\n");
        let mut first = 0;
        for (last, protocol) in messaging.protocols(way) {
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
