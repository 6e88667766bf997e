//! The lines of a `.prof` file, written and read.

use std::fmt;
use std::str::{FromStr, SplitWhitespace};

use volley_figures::{BUCKETS, Tally};

/// A matrix is written out cell by cell, and takes 8 GiB at this size.
pub const MOST_RANKS: u32 = 1 << 16;

macro_rules! keywords {
    ($(#[$about:meta])* $name:ident { $($(#[$meaning:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum $name {
            $($(#[$meaning])* $variant,)+
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            fn word(self) -> &'static str {
                [$($word),+][self as usize]
            }

            fn named(word: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|it| it.word() == word)
            }
        }
    };
}

keywords!(Section {
    PointToPoint = "POINT TO POINT",
    OneSided = "OSC",
    Collectives = "COLLECTIVES",
});

keywords!(
    /// A kind of traffic from one rank to another.
    Flow {
        /// The program's own messages.
        External = "E",
        /// The messages of the library.
        Internal = "I",
        /// One-sided, towards the target.
        Sent = "S",
        /// One-sided, from the target.
        Fetched = "R",
        /// What collectives mean, whichever messages carry it.
        Collective = "C",
    }
);

keywords!(
    /// A class of collectives.
    Pattern {
        OneToAll = "O2A",
        AllToOne = "A2O",
        AllToAll = "A2A",
    }
);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Line {
    Heading(Section),
    Peer {
        flow: Flow,
        rank: u32,
        peer: u32,
        tally: Tally,
        sizes: Option<Box<[u64; BUCKETS]>>,
    },
    Communicator {
        name: String,
        members: Vec<u32>,
    },
    /// Of the communicator above it.
    Collectives {
        pattern: Pattern,
        rank: u32,
        tally: Tally,
    },
}

fn amounts(tally: &Tally) -> String {
    format!("{} bytes\t{} msgs sent", tally.bytes, tally.count)
}

fn write_list(f: &mut fmt::Formatter<'_>, start: &str, numbers: &[impl fmt::Display]) -> fmt::Result {
    f.write_str(start)?;
    (0..).zip(numbers).try_for_each(|(index, number)| write!(f, "{}{number}", if index == 0 { "" } else { "," }))
}

/// With its newline.
impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Heading(section) => write!(f, "# {}", section.word())?,
            Self::Peer { flow, rank, peer, tally, sizes } => {
                write!(f, "{}\t{rank}\t{peer}\t{}", flow.word(), amounts(tally))?;
                sizes.iter().try_for_each(|sizes| write_list(f, "\t", &sizes[..]))?;
            }
            Self::Communicator { name, members } => {
                write!(f, "D\t{}", name.replace(char::is_control, " "))?;
                write_list(f, "\tprocs: ", members)?;
            }
            Self::Collectives { pattern, rank, tally } => write!(f, "{}\t{rank}\t{}", pattern.word(), amounts(tally))?,
        }
        writeln!(f)
    }
}

/// The error says what is wrong.
type Parsed<T> = Result<T, String>;

fn unexpected(found: Option<&str>, wanted: &str) -> String {
    match found {
        Some(word) => format!("it has '{:.40}' where {wanted} should be", word.escape_debug().to_string()),
        None => format!("it ends where {wanted} should be"),
    }
}

fn number<T: FromStr>(word: Option<&str>, wanted: &str) -> Parsed<T> {
    word.and_then(|word| word.trim().parse().ok()).ok_or_else(|| unexpected(word, wanted))
}

fn list<T: FromStr>(text: &str, wanted: &str) -> Parsed<Vec<T>> {
    text.split_terminator(',').map(|word| number(Some(word), wanted)).collect()
}

struct Words<'a>(SplitWhitespace<'a>);

impl Words<'_> {
    fn rank(&mut self) -> Parsed<u32> {
        number(self.0.next(), "a rank")
    }

    /// A number, and the words of its unit.
    fn amount(&mut self, unit: &str, wanted: &str) -> Parsed<u64> {
        let amount = number(self.0.next(), wanted)?;
        for word in unit.split(' ') {
            let found = self.0.next();
            if found != Some(word) {
                return Err(unexpected(found, &format!("'{word}'")));
            }
        }
        Ok(amount)
    }

    fn tally(&mut self) -> Parsed<Tally> {
        let bytes = self.amount("bytes", "a number of bytes")?;
        Ok(Tally { bytes, count: self.amount("msgs sent", "a number of messages")? })
    }

    fn histogram(&mut self) -> Parsed<Option<Box<[u64; BUCKETS]>>> {
        let Some(word) = self.0.next() else { return Ok(None) };
        let sizes = list(word, "a count of the histogram")?.try_into();
        sizes.map(Some).map_err(|sizes: Vec<_>| format!("its histogram has {} counts, not {BUCKETS}", sizes.len()))
    }
}

impl Line {
    /// `None` is a blank line or a comment.
    fn parse(text: &str) -> Parsed<Option<Self>> {
        if let Some(comment) = text.strip_prefix('#') {
            return Ok(Section::named(comment.trim()).map(Self::Heading));
        }
        let mut words = Words(text.split_whitespace());
        let Some(first) = words.0.next() else { return Ok(None) };
        let line = if let Some(flow) = Flow::named(first) {
            let (rank, peer, tally) = (words.rank()?, words.rank()?, words.tally()?);
            Self::Peer { flow, rank, peer, tally, sizes: words.histogram()? }
        } else if let Some(pattern) = Pattern::named(first) {
            Self::Collectives { pattern, rank: words.rank()?, tally: words.tally()? }
        } else if first == "D" {
            let (name, members) = text[1..].rsplit_once("procs:").ok_or_else(|| unexpected(None, "'procs:'"))?;
            return Ok(Some(Self::Communicator { name: name.trim().into(), members: list(members, "a rank")? }));
        } else {
            return Err(unexpected(Some(first), "E, I, S, R, C, D, O2A, A2O or A2A"));
        };
        words.0.next().map_or(Ok(Some(line)), |word| Err(unexpected(Some(word), "the end of the line")))
    }
}

/// Where a file is damaged, and how.
#[derive(Debug, PartialEq, Eq)]
pub struct Damage {
    pub line: usize,
    pub reason: String,
}

/// Hands each line of one rank's counts, or of several ranks' in any mixture, to `take`, which may refuse it.
pub fn read(text: &str, mut take: impl FnMut(Line) -> Parsed<()>) -> Result<(), Damage> {
    // Lines that come in pairs reveal a file that was cut between two lines.
    let (mut open_ranks, mut open_blocks, mut is_empty, mut last) = (0isize, 0isize, true, 1);
    // Files that an editor saved one by one bring a byte-order mark each when they are joined.
    for (number, text) in (1..).zip(text.lines().map(|line| line.trim_start_matches('\u{feff}').trim())) {
        let damage = |reason| Damage { line: number, reason };
        let Some(line) = Line::parse(text).map_err(damage)? else { continue };
        match line {
            Line::Heading(Section::PointToPoint) => open_ranks += 1,
            Line::Heading(Section::Collectives) => open_ranks -= 1,
            Line::Communicator { .. } => open_blocks += 1,
            Line::Collectives { pattern: Pattern::AllToAll, .. } => open_blocks -= 1,
            _ => {}
        }
        (is_empty, last) = (false, number);
        take(line).map_err(damage)?;
    }
    let reason = match (is_empty, open_ranks > 0, open_blocks > 0) {
        (true, ..) => "the file has no counts",
        (_, true, _) => "the file ends here, and lacks a line '# COLLECTIVES'",
        (.., true) => "the file ends here, and lacks a communicator's line 'A2A'",
        _ => return Ok(()),
    };
    Err(Damage { line: last, reason: reason.into() })
}
