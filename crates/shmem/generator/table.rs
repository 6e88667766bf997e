//! Reads the tables in `api/`, and spells out each routine. A fault in a table is a panic that names it.

const TYPES: &str = include_str!("../api/types.txt");
const ROUTINES: &str = include_str!("../api/routines.txt");
const ACTIVE_SET: &str = "int PE_start, int logPE_stride, int PE_size";

#[derive(Clone)]
pub struct Type {
    pub name: &'static str,
    pub kind: &'static str,
    /// `None` for the `void` of an untyped routine.
    pub basic: Option<&'static str>,
    pub in_c: String,
    /// A C expression.
    pub size: String,
}

pub struct Routine {
    pub name: String,
    /// The C11 name that selects it by its type.
    pub generic: Option<String>,
    pub result: String,
    pub parameters: String,
    pub element: Option<Type>,
    pub op: Option<&'static str>,
    pub traits: &'static str,
    pub body: String,
    pub short_cut: Option<String>,
}

impl Routine {
    pub fn prototype(&self, prefix: &str) -> String {
        format!("{}{prefix}{}({})", self.result, self.name, self.parameters)
    }

    /// The parameters' names, as a call passes them on.
    pub fn arguments(&self) -> String {
        Vec::from_iter(self.parameters.split(", ").filter_map(|parameter| parameter.rsplit([' ', '*']).next()))
            .join(", ")
    }
}

fn rows(table: &'static str) -> impl Iterator<Item = &'static str> {
    table.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// The members of a set, or the one type of that name.
fn types(name: &'static str) -> Vec<Type> {
    if let Ok(bits) = if name == "mem" { Ok(8) } else { name.parse::<usize>() } {
        return vec![Type { name, kind: "i", basic: None, in_c: "void".into(), size: (bits / 8).to_string() }];
    }
    let row = rows(TYPES).map(|row| Vec::from_iter(row.split_whitespace())).find(|words| words[0] == name);
    match &row.unwrap_or_else(|| panic!("there is no type {name}"))[1..] {
        ["=", members @ ..] => members.iter().copied().flat_map(types).collect(),
        [kind, basic, in_c @ ..] => {
            let in_c = in_c.join(" ");
            vec![Type { name, kind, basic: Some(basic), size: format!("sizeof({in_c})"), in_c }]
        }
        _ => panic!("the row of {name} is too short"),
    }
}

/// One repetition of a row.
#[derive(Default)]
struct Variant {
    element: Option<Type>,
    op: Option<&'static str>,
    has_context: bool,
}

fn variants(heading: &'static str) -> Vec<Variant> {
    let (sets, ops) = heading
        .split_once(':')
        .map_or((heading, vec![None]), |(sets, ops)| (sets, ops.split_whitespace().map(Some).collect()));
    let contexts: &[bool] = if sets.contains("+ctx") { &[false, true] } else { &[false] };
    let mut variants = Vec::new();
    for element in sets.split_whitespace().filter(|&word| word != "+ctx").flat_map(types) {
        for (&op, &has_context) in ops.iter().flat_map(|op| contexts.iter().map(move |context| (op, context))) {
            variants.push(Variant { element: Some(element.clone()), op, has_context });
        }
    }
    if variants.is_empty() { vec![Variant::default()] } else { variants }
}

impl Variant {
    fn fill_in(&self, text: &str) -> String {
        let text = text.replace("{op}", self.op.unwrap_or_default()).replace("ACTIVE_SET", ACTIVE_SET);
        let Some(element) = &self.element else { return text };
        let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
        let pieces = text.split_inclusive(|letter| !is_in_word(letter)).map(|piece| match piece.strip_prefix('T') {
            Some(rest) if !rest.starts_with(is_in_word) => element.in_c.clone() + rest,
            _ => piece.to_owned(),
        });
        pieces.collect::<String>().replace("{size}", &element.size)
    }

    fn routine(&self, row: &'static str) -> Routine {
        let columns = Vec::from_iter(row.split("::").map(str::trim));
        let prototype = self.fill_in(columns[0]);
        let (head, parameters) = prototype.trim_end_matches(')').split_once('(').expect("a prototype");
        let (result, name) = head.split_at(head.rfind([' ', '*']).expect("a result") + 1);
        let (prefix, context) = if self.has_context { ("shmem_ctx", "shmem_ctx_t ctx, ") } else { ("shmem", "") };
        let (name, generic) = match (name.strip_prefix('[').and_then(|name| name.split_once(']')), &self.element) {
            (Some((stem, rest)), Some(Type { name, basic: None, .. })) => {
                (format!("{prefix}_{stem}{name}{rest}"), None)
            }
            (Some((stem, rest)), Some(Type { name, .. })) => {
                (format!("{prefix}_{name}_{stem}{rest}"), Some(format!("shmem_{stem}{rest}")))
            }
            _ => (name.to_owned(), None),
        };
        Routine {
            name,
            generic,
            result: result.to_owned(),
            parameters: context.to_owned() + parameters,
            element: self.element.clone(),
            op: self.op,
            traits: columns[1],
            body: self.fill_in(columns[2]),
            short_cut: columns.get(3).map(|text| match self.fill_in(text) {
                code if self.has_context => format!("if (SHMEMX_IS_OF_WORLD_(ctx)) {{ {code} }}"),
                code => code,
            }),
        }
    }
}

pub fn routines() -> Vec<Routine> {
    let (mut routines, mut current, mut follows_heading) = (Vec::new(), Vec::new(), false);
    for row in rows(ROUTINES) {
        match row.strip_prefix('@') {
            Some(heading) if follows_heading => current.extend(variants(heading)),
            Some(heading) => current = variants(heading),
            None => routines.extend(current.iter().map(|variant| variant.routine(row))),
        }
        follows_heading = row.starts_with('@');
    }
    routines
}
