//! The kernel that copies between any two layouts. Each thread finds its own item in both, so neighbouring threads
//! touch neighbouring packed bytes.
//!
//! The parameters are those of the target and then of the source: the address of the first byte, the packed offset at
//! which to start, the address of the [`Table`] or 0, and each loop's size and stride. A size of 0 ends the loops.

use volley_datatype::Table;

/// Enough for several items of a subarray of three dimensions with gaps in each.
pub const MOST_LOOPS: usize = 4;
pub const WIDEST_MOVE: usize = 16;

const SIDES: [&str; 2] = ["to", "from"];

pub fn kernel(width: usize) -> String {
    let loops = || (0..MOST_LOOPS).flat_map(|level| [format!("size{level}"), format!("stride{level}")]);
    let names = || ["first", "start", "table"].map(String::from).into_iter().chain(loops());
    let parameters: Vec<_> = SIDES.iter().flat_map(|side| names().map(move |name| format!("{side}_{name}"))).collect();
    let registers = ".reg .b64 %to, %from, %rest, %index, %node, %kind, %size, %word, %low, %high, %entry, %x, %y;";
    let (kind, value) = match width {
        WIDEST_MOVE => ("v2.u64".into(), "{%x, %y}"),
        _ => (format!("u{}", 8 * width), "%x"),
    };
    let [to, from] = SIDES.map(|side| find_item(side, width));
    let body = format!("{to}{from}ld.global.{kind} {value}, [%from];\nst.global.{kind} [%to], {value};");
    super::for_each_item(&parameters, registers, &body)
}

/// Splits `%rest` into the `%index` of a copy of `size` bytes, and the rest within that.
fn divide(size: &str) -> String {
    format!("div.u64 %index, %rest, {size};\nmul.lo.u64 %word, %index, {size};\nsub.u64 %rest, %rest, %word;")
}

/// Puts the item's address in the register named `side`.
fn find_item(side: &str, width: usize) -> String {
    let enter_loop = |level| {
        let divided = divide(&format!("%{side}_size{level}"));
        format!(
            "setp.eq.u64 %p, %{side}_size{level}, 0;
@%p bra {side}_irregular;
{divided}
mad.lo.u64 %{side}, %index, %{side}_stride{level}, %{side};
"
        )
    };
    let (loops, divided): (String, _) = ((0..MOST_LOOPS).map(enter_loop).collect(), divide("%size"));
    let (listed, sequence) = (Table::LISTED, Table::SEQUENCE);
    format!(
        "mov.u64 %{side}, %{side}_first;
mad.lo.u64 %rest, %item, {width}, %{side}_start;
{loops}
{side}_irregular:
setp.eq.u64 %p, %{side}_table, 0;
@%p bra {side}_run;
ld.global.u64 %node, [%{side}_table];
{side}_node:
setp.eq.u64 %p, %node, 0;
@%p bra {side}_run;
add.u64 %entry, %{side}_table, %node;
ld.global.u64 %kind, [%entry];
ld.global.u64 %size, [%entry+8];
setp.eq.u64 %p, %kind, {sequence};
@%p bra {side}_sequence;
{divided}
ld.global.u64 %node, [%entry+16];
setp.eq.u64 %p, %kind, {listed};
@%p mad.lo.u64 %entry, %index, 8, %entry;
@%p mov.u64 %index, 1;
ld.global.u64 %word, [%entry+24];
mad.lo.u64 %{side}, %index, %word, %{side};
bra {side}_node;
{side}_sequence:
mov.u64 %low, 0;
mov.u64 %high, %size;
{side}_search:
add.u64 %index, %low, %high;
shr.u64 %index, %index, 1;
mad.lo.u64 %node, %index, 24, %entry;
ld.global.u64 %word, [%node+16];
setp.eq.u64 %p, %index, %low;
@%p bra {side}_piece;
setp.gt.u64 %p, %word, %rest;
selp.b64 %high, %index, %high, %p;
selp.b64 %low, %low, %index, %p;
bra {side}_search;
{side}_piece:
sub.u64 %rest, %rest, %word;
ld.global.u64 %word, [%node+32];
add.u64 %{side}, %{side}, %word;
ld.global.u64 %node, [%node+24];
bra {side}_node;
{side}_run:
add.u64 %{side}, %{side}, %rest;
"
    )
}
