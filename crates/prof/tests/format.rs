//! Lines read back as they were written, damage is named, and the matrices agree with a dense model.

use proptest::prelude::*;
use proptest::sample::select;
use volley_figures::{BUCKETS, Tally};
use volley_prof::{Damage, Figure, Flow, Line, Matrices, Pattern, Section, Traffic, read};

fn lines_of(text: &str) -> Result<Vec<Line>, Damage> {
    let mut lines = Vec::new();
    read(text, |line| {
        lines.push(line);
        Ok(())
    })?;
    Ok(lines)
}

fn text_of(lines: &[Line]) -> String {
    lines.iter().map(Line::to_string).collect()
}

fn traffic(text: &str) -> Result<Traffic, Damage> {
    let mut traffic = Traffic::default();
    read(text, |line| traffic.add(line)).map(|()| traffic)
}

fn shown(matrices: &Matrices) -> [String; 3] {
    Figure::ALL.map(|figure| {
        let mut bytes = Vec::new();
        matrices.write(figure, &mut bytes).unwrap();
        String::from_utf8(bytes).unwrap()
    })
}

prop_compose! {
    fn peer(most: u64)(
        flow in select(Flow::ALL),
        (rank, peer) in (0..5u32, 0..5u32),
        (count, bytes) in (1..=most, 0..=most),
        sizes in prop::option::of(0..=most),
    ) -> Line {
        Line::Peer { flow, rank, peer, tally: Tally { count, bytes }, sizes: sizes.map(|it| Box::new([it; BUCKETS])) }
    }
}

prop_compose! {
    fn file()(
        peers in prop::collection::vec(peer(u64::MAX), 0..5),
        name in "(procs: |#|D|é|[a-z] ){0,4}x",
        members in prop::collection::vec(any::<u32>(), 0..4),
        (count, bytes) in any::<(u64, u64)>(),
    ) -> Vec<Line> {
        let totals = Pattern::ALL.iter().map(|&pattern| Line::Collectives { pattern, rank: 1, tally: Tally { count, bytes } });
        let mut lines: Vec<_> = Section::ALL.iter().copied().map(Line::Heading).collect();
        lines.splice(1..1, peers);
        lines.into_iter().chain([Line::Communicator { name, members }]).chain(totals).collect()
    }
}

proptest! {
    #[test]
    fn a_file_reads_back_however_it_was_saved(
        lines in file(),
        gap in select(&["\t", " ", "  \t"][..]),
        end in select(&["\n", "\r\n", " \n", "\n\n", "\n# a note\n", "\n\u{feff}"][..]),
    ) {
        let text = text_of(&lines).replace('\t', gap);
        prop_assert_eq!(lines_of(&text.trim_end().replace('\n', end)), Ok(lines));
    }

    #[test]
    fn a_cut_file_is_refused_or_has_lost_no_line_about_a_peer(lines in file(), cut in any::<prop::sample::Index>()) {
        let text = text_of(&lines);
        let peers = |lines: &[Line]| lines.iter().filter(|line| matches!(line, Line::Peer { .. })).count();
        if let Ok(read) = lines_of(&text[..text.floor_char_boundary(cut.index(text.len()))]) {
            prop_assert_eq!(peers(&read), peers(&lines));
        }
    }

    #[test]
    fn a_stray_word_is_named_with_its_line(lines in file(), at in any::<prop::sample::Index>(), junk in "[!$%a-z\\x00]{1,99}") {
        let at = at.index(lines.len());
        let text = format!("{}{junk}{}", text_of(&lines[..at]), text_of(&lines[at..]));
        let damage = lines_of(&text).unwrap_err();
        prop_assert!(damage.line == at + 1 && damage.reason.len() < 120, "{:?}", damage);
    }

    #[test]
    fn any_text_gives_matrices_or_a_damage(text in "(E|D|A2A|#|procs:|bytes|msgs sent|[0-9]|99999999999|[-,é \t\n]){0,40}") {
        match traffic(&text) {
            Ok(traffic) => prop_assert!(traffic.by_kind().all(|(_, matrices)| matrices.ranks > 0)),
            Err(damage) => prop_assert!(damage.line <= text.lines().count().max(1)),
        }
    }

    #[test]
    fn the_matrices_equal_a_dense_model_in_floating_point(lines in prop::collection::vec(peer(20), 1..30)) {
        let (mut counts, mut sizes, mut ranks) = ([[0.0f64; 5]; 5], [[0.0f64; 5]; 5], 0);
        for line in &lines {
            let &Line::Peer { rank, peer, tally, .. } = line else { unreachable!() };
            for (row, column) in [(rank as usize, peer as usize), (peer as usize, rank as usize)] {
                counts[row][column] += tally.count as f64 / 2.0;
                sizes[row][column] += tally.bytes as f64 / 2.0;
                ranks = ranks.max(row + 1);
            }
        }
        let dense = |cell: &dyn Fn(usize, usize) -> f64| -> String {
            let row = |row| (0..ranks).map(|column| format!("{:.0} ", cell(row, column))).collect::<String>() + "\n";
            (0..ranks).map(row).collect()
        };
        let average = |i: usize, j: usize| if counts[i][j] == 0.0 { 0.0 } else { sizes[i][j] / counts[i][j] };
        let expected = [dense(&|i, j| counts[i][j]), dense(&|i, j| sizes[i][j]), dense(&average)];
        let (kind, all) = traffic(&text_of(&lines)).unwrap().by_kind().next().unwrap();
        prop_assert_eq!((kind, shown(&all)), ("all", expected));
    }
}

#[test]
fn the_profilers_matrices_round_down_and_keep_some_diagonals() {
    let text = "E 0 1 101 bytes 5 msgs sent\nE 1 1 8 bytes 2 msgs sent\nI 0 1 999 bytes 9 msgs sent\n\
                S 1 0 16 bytes 2 msgs sent\nR 1 0 5 bytes 1 msgs sent\nR 0 0 4 bytes 1 msgs sent";
    let layers = traffic(text).unwrap().by_layer(2);
    let shown: Vec<_> = layers.iter().map(|(layer, it)| format!("{layer} {}", shown(it).join("| "))).collect();
    let expected = [
        "pml 0 2 2 2 | 0 50 50 8 | 0 25 25 0 ",
        "coll 0 0 0 0 | 0 0 0 0 | 0 0 0 0 ",
        "osc 0 1 1 0 | 0 10 10 0 | 0 10 10 0 ",
        "all 0 3 3 0 | 0 60 60 0 | 0 20 20 0 ",
    ];
    assert_eq!(shown.iter().map(|text| text.replace('\n', "")).collect::<Vec<_>>(), expected);
}

#[test]
fn damage_is_explained() {
    for (text, line, reason) in [
        ("\nE\t0\t1\t-8 bytes\t1 msgs sent", 2, "it has '-8' where a number of bytes should be"),
        ("E\t0\t1\t8 bytes\t1 msgs sent\t0,1", 1, "its histogram has 2 counts, not 66"),
        ("C\t0\t1\t8 bytes\t1", 1, "it ends where 'msgs' should be"),
        ("E\t0\t4000000000\t8 bytes\t1 msgs sent", 1, "it names rank 4000000000, and a matrix has at most 65536 ranks"),
        ("# POINT TO POINT\n# OSC\n", 2, "the file ends here, and lacks a line '# COLLECTIVES'"),
        ("", 1, "the file has no counts"),
    ] {
        assert_eq!(traffic(text).err(), Some(Damage { line, reason: reason.into() }));
    }
}

#[test]
fn a_name_cannot_forge_a_line() {
    let line = Line::Communicator { name: "a\nE\t0".into(), members: vec![0, 1] };
    assert_eq!(line.to_string(), "D\ta E 0\tprocs: 0,1\n");
}
