//! The value of PMI's key `PMI_process_mapping`, such as `(vector,(0,2,4),1,[(0,1,2)]x3)`.
//!
//! `(a,n,p)` gives `p` ranks to each of `n` hosts from host `a` on, a bare number gives that host one, `[...]xk`
//! repeats, and the whole list repeats until every rank has a host.

const MAX_NESTING: usize = 8;

/// The host of each of `size` ranks.
pub fn parse(text: &str, size: usize) -> Option<Vec<u32>> {
    let mut rest = text.strip_prefix("(vector,")?;
    let hosts = list(&mut rest, size, 0)?;
    (rest == ")" && !hosts.is_empty()).then(|| hosts.into_iter().cycle().take(size).collect())
}

/// Never gives more than `size` hosts, whatever the counts are.
fn list(rest: &mut &str, size: usize, depth: usize) -> Option<Vec<u32>> {
    let mut hosts = Vec::new();
    loop {
        let room = size - hosts.len();
        if skip(rest, "(").is_some() {
            let (first, count, each) = (number(rest, ",")?, number(rest, ",")?, number(rest, ")")?);
            let block = (first..first.checked_add(count)?).flat_map(|host| std::iter::repeat_n(host, each as usize));
            hosts.extend(block.take(if each == 0 { 0 } else { room }));
        } else if depth < MAX_NESTING && skip(rest, "[").is_some() {
            let inner = list(rest, room, depth + 1)?;
            skip(rest, "]x")?;
            let length = inner.len().saturating_mul(number(rest, "")? as usize);
            hosts.extend(inner.into_iter().cycle().take(length.min(room)));
        } else {
            hosts.extend(std::iter::once(number(rest, "")?).take(room));
        }
        if skip(rest, ",").is_none() {
            return Some(hosts);
        }
    }
}

fn skip(rest: &mut &str, start: &str) -> Option<()> {
    rest.strip_prefix(start).map(|after| *rest = after)
}

fn number(rest: &mut &str, followed_by: &str) -> Option<u32> {
    let digits;
    (digits, *rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
    skip(rest, followed_by).and(digits.parse().ok())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::parse;

    #[test]
    fn every_form_is_read() {
        assert_eq!(parse("(vector,(0,2,2))", 6), Some(vec![0, 0, 1, 1, 0, 0]));
        assert_eq!(parse("(vector,(0,1,2),1,(0,1,2))", 5), Some(vec![0, 0, 1, 0, 0]));
        assert_eq!(parse("(vector,[0,(1,1,2)]x2,5)", 7), Some(vec![0, 1, 1, 0, 1, 1, 5]));
        assert_eq!(parse("(vector,(0,2,2)", 4), None);
    }

    proptest! {
        #[test]
        fn any_text_gives_every_rank_a_host_or_nothing(
            body in r"(\(0,4000000000,[01]\)|\(1,2,3\)|\[|\]x4000000000|[0-9,()é]|,){0,9}", size in 1usize..50,
        ) {
            let hosts = parse(&["(vector,", &body, ")"].concat(), size);
            prop_assert!(hosts.is_none_or(|hosts| hosts.len() == size));
        }
    }
}
