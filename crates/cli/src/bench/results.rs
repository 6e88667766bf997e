//! What the ranks report, in the lines that `libvolley/c/bench.c` describes.

const MARK: &str = "volley-bench\t";

/// In microseconds one way, and in megabytes a second.
#[derive(Clone, Copy)]
pub struct Speed {
    pub latency: f64,
    pub bandwidth: f64,
}

impl Speed {
    fn new(seconds: f64, bytes_per_second: f64) -> Self {
        Self { latency: seconds * 1e6, bandwidth: bytes_per_second / 1e6 }
    }
}

pub struct Curve {
    pub path: String,
    /// By the bytes of a message.
    pub points: Vec<(u64, Speed)>,
}

#[derive(Debug, PartialEq)]
pub struct Summary {
    pub mean: f64,
    pub median: f64,
}

impl Summary {
    fn of(values: impl Iterator<Item = f64>) -> Self {
        let mut values: Vec<_> = values.collect();
        values.sort_by(f64::total_cmp);
        let count = values.len();
        Self {
            mean: values.iter().sum::<f64>() / count as f64,
            median: values[count / 2].midpoint(values[(count - 1) / 2]),
        }
    }
}

/// What monitoring costs one operation.
pub struct Cost {
    pub operation: String,
    /// In nanoseconds.
    pub without: Summary,
    /// In nanoseconds, over the differences within each round.
    pub added: Summary,
}

impl Cost {
    /// In percent.
    pub fn share(&self) -> Summary {
        Summary {
            mean: 100.0 * self.added.mean / self.without.mean,
            median: 100.0 * self.added.median / self.without.median,
        }
    }
}

#[derive(Default)]
pub struct Results {
    pub steps: usize,
    pub ranks: u32,
    pub host_count: u32,
    pub curves: Vec<Curve>,
    pub hosts: Vec<(String, Speed)>,
    pub costs: Vec<Cost>,
}

impl Results {
    pub fn steps_done(&self) -> usize {
        self.curves.iter().map(|curve| curve.points.len()).sum::<usize>() + self.hosts.len() + self.costs.len()
    }

    /// Takes in a line, and says what it is about. `None` is a line of somebody else's.
    pub fn take<'a>(&mut self, line: &'a str) -> Option<&'a str> {
        let mut fields = line.split_once(MARK)?.1.trim_end().split('\t');
        let (kind, subject) = (fields.next()?, fields.next()?);
        let numbers = fields.map(|field| field.parse().ok()).collect::<Option<Vec<f64>>>()?;
        match (kind, &numbers[..]) {
            ("plan", &[ranks, hosts]) => {
                (self.steps, self.ranks, self.host_count) = (subject.parse().ok()?, ranks as u32, hosts as u32);
                return Some("");
            }
            ("curve", &[bytes, seconds, rate]) => {
                if self.curves.last().is_none_or(|curve| curve.path != subject) {
                    self.curves.push(Curve { path: subject.into(), points: Vec::new() });
                }
                self.curves.last_mut()?.points.push((bytes as u64, Speed::new(seconds, rate)));
            }
            ("host", &[seconds, rate]) => self.hosts.push((subject.into(), Speed::new(seconds, rate))),
            ("cost", [_, _, ..]) => {
                let rounds = || numbers.as_chunks().0.iter().map(|round: &[f64; 2]| round.map(|seconds| seconds * 1e9));
                self.costs.push(Cost {
                    operation: subject.into(),
                    without: Summary::of(rounds().map(|[without, _]| without)),
                    added: Summary::of(rounds().map(|[without, with]| with - without)),
                });
            }
            _ => return None,
        }
        Some(subject)
    }
}

/// A power of two as `512`, `2K` or `8M`.
pub fn size_name(bytes: u64) -> String {
    let power = (bytes.max(1).ilog2() / 10).min(2);
    format!("{}{}", bytes >> (10 * power), ["", "K", "M"][power as usize])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_disturbed_round_moves_the_mean_and_not_the_median() {
        let mut results = Results::default();
        assert_eq!(results.take("[0] volley-bench\tcost\tput\t4\t5\t4\t29\t4\t5"), Some("put"));
        assert_eq!(results.costs[0].share(), Summary { mean: 225.0, median: 25.0 });
        assert_eq!((results.take("volley-bench\tcost\tput\tx"), results.steps_done()), (None, 1));
    }
}
