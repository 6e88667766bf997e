//! The results as text, with a bar for each bandwidth.

use super::results::{Results, Speed, size_name};

const BAR_WIDTH: f64 = 40.0;

fn speeds(title: &str, heading: &str, rows: &[(String, Speed)]) -> String {
    let width = rows.iter().map(|(name, _)| name.len()).fold(heading.len(), usize::max);
    let fastest = rows.iter().map(|(_, speed)| speed.bandwidth).fold(0.0, f64::max);
    let mut text = format!("\n{title}\n  {heading:>width$}  latency us  bandwidth MB/s\n");
    for (name, Speed { latency, bandwidth }) in rows {
        let bar = "#".repeat((BAR_WIDTH * bandwidth / fastest).ceil() as usize);
        text += &format!("  {name:>width$}  {latency:10.2}  {bandwidth:14.1}  {bar}\n");
    }
    text
}

pub fn text(results: &Results) -> String {
    let hosts = if results.host_count == 1 { "one host".into() } else { format!("{} hosts", results.host_count) };
    let mut text = format!("{} ranks on {hosts}\n", results.ranks);
    for curve in &results.curves {
        let rows: Vec<_> = curve.points.iter().map(|&(bytes, speed)| (size_name(bytes), speed)).collect();
        text += &speeds(&format!("Two ranks, by {}", curve.path), "bytes", &rows);
    }
    if !results.hosts.is_empty() {
        text += &speeds("From rank 0 to each other host: latency of 8 bytes, bandwidth of 1M", "host", &results.hosts);
    }
    text += "\nWhat monitoring adds to operations on 8 bytes\n";
    text += &format!("  {:22}{:>12}{:>22}{:>22}\n", "operation", "without", "added, mean", "added, median");
    for cost in &results.costs {
        let (added, share) = (&cost.added, cost.share());
        text += &format!("  {:22}{:9.1} ns", cost.operation, cost.without.median);
        for (nanoseconds, percent) in [(added.mean, share.mean), (added.median, share.median)] {
            text += &format!("{nanoseconds:+11.1} ns {percent:+6.1}%");
        }
        text.push('\n');
    }
    text
}
