//! Joins the output of many ranks so that their lines do not mix. Nothing here touches the system.

/// A line that grows past this is passed on before its end.
const MAX_HELD_BYTES: usize = 4 << 20;

/// Holds back the unfinished line of one stream.
#[derive(Default)]
pub struct Assembler {
    held: Vec<u8>,
}

impl Assembler {
    /// Takes the stream's next bytes, and gives what may be written now.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        let whole = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
        let (lines, rest) = bytes.split_at(whole);
        if lines.is_empty() {
            self.held.extend_from_slice(rest);
            return if self.held.len() > MAX_HELD_BYTES { self.release() } else { Vec::new() };
        }
        self.held.extend_from_slice(lines);
        std::mem::replace(&mut self.held, rest.to_vec())
    }

    pub fn is_holding(&self) -> bool {
        !self.held.is_empty()
    }

    pub fn release(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.held)
    }
}

/// Knows which stream, if any, has left a line unfinished in one file.
#[derive(Default)]
pub struct Cursor {
    mid_line: Option<usize>,
}

impl Cursor {
    /// What to write for the non-empty `text` of a stream, with `label` before each line that starts in it.
    pub fn compose(&mut self, stream: usize, label: &str, text: &[u8]) -> Vec<u8> {
        let mut composed = Vec::with_capacity(text.len() + label.len() + 1);
        let continues = self.mid_line == Some(stream);
        if self.is_mid_line() && !continues {
            composed.push(b'\n');
        }
        for (index, line) in text.split_inclusive(|&byte| !label.is_empty() && byte == b'\n').enumerate() {
            if index > 0 || !continues {
                composed.extend_from_slice(label.as_bytes());
            }
            composed.extend_from_slice(line);
        }
        self.mid_line = (!text.ends_with(b"\n")).then_some(stream);
        composed
    }

    pub fn is_mid_line(&self) -> bool {
        self.mid_line.is_some()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn an_unfinished_line_is_continued_or_ended() {
        let mut cursor = Cursor::default();
        let pieces = [(0, "a"), (0, "b\nc"), (1, "d\n"), (0, "e\n")];
        let written = pieces.map(|(stream, text)| cursor.compose(stream, &format!("{stream}:"), text.as_bytes()));
        assert_eq!(written.concat(), b"0:ab\n0:c\n1:d\n0:e\n");
    }

    proptest! {
        #[test]
        fn every_stream_can_be_recovered(reads in prop::collection::vec((0usize..3, "[ab\n]{1,6}"), 0..40)) {
            let (mut assemblers, mut sent): ([Assembler; 3], [String; 3]) = Default::default();
            let (mut cursor, mut written) = (Cursor::default(), Vec::new());
            for (stream, text) in reads.into_iter().chain((0..3).map(|stream| (stream, "\n".into()))) {
                sent[stream] += &text;
                let ready = assemblers[stream].push(text.as_bytes());
                if !ready.is_empty() {
                    written.extend(cursor.compose(stream, &stream.to_string(), &ready));
                }
            }
            let written = String::from_utf8(written).unwrap();
            let of = |label| written.split_inclusive('\n').filter_map(|line| line.strip_prefix(label)).collect::<String>();
            prop_assert_eq!(['0', '1', '2'].map(of), sent);
        }
    }
}
