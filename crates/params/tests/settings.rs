use std::fs;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use volley_params::{COUNTERS, Event, REGISTRY, Settings, Sources};

fn pairs(text: &str) -> Vec<(String, String)> {
    text.split_whitespace()
        .map(|pair| pair.split_once('=').unwrap())
        .map(|(name, value)| (name.into(), value.into()))
        .collect()
}

fn resolve(sources: Sources) -> Result<Settings, String> {
    sources.resolve().map(|resolved| resolved.settings).map_err(|error| error.to_string())
}

fn with_mca(text: &str) -> Result<Settings, String> {
    resolve(Sources { command_line: pairs(text), ..Sources::default() })
}

fn with_environment(text: &str) -> Result<Settings, String> {
    resolve(Sources { environment: pairs(text), ..Sources::default() })
}

fn with_file(bytes: impl AsRef<[u8]>) -> Result<Settings, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    resolve(Sources { tune_files: vec![file.path().into()], ..Sources::default() })
}

#[test]
fn the_manual_has_the_current_table() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/settings.md");
    let manual = fs::read_to_string(path).unwrap();
    let start = manual.find("-->\n").unwrap() + 4;
    let end = manual.rfind("<!--").unwrap();
    let code = |text: &str| if text.is_empty() { String::new() } else { format!("`{text}`") };
    let mut table =
        String::from("\n| Setting | Type | Default | Meaning | Open MPI's names |\n|---|---|---|---|---|\n");
    for setting in REGISTRY {
        let aliases = setting.aliases.iter().map(|alias| code(alias.name)).collect::<Vec<_>>().join(", ");
        let default = code(&(setting.get)(&Settings::default()));
        table += &format!("| `{}` | {} | {default} | {} | {aliases} |\n", setting.name, setting.kind, setting.meaning);
    }
    let current = format!("{}{table}\n{}", &manual[..start], &manual[end..]);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return fs::write(path, current).unwrap();
    }
    assert!(manual == current, "docs/settings.md is stale: run UPDATE_DOCS=1 cargo test -p volley-params");
}

#[test]
fn the_manual_names_every_counter_and_event() {
    let manual = include_str!("../../../docs/tools.md");
    for name in COUNTERS.iter().map(|counter| counter.name).chain(Event::ALL.map(|event| event.1)) {
        let names = [name.to_owned(), name.replace("_size", "_count")];
        assert!(names.iter().any(|name| manual.contains(&format!("`{name}`"))), "docs/tools.md lacks {name}");
    }
}

#[test]
fn each_source_beats_the_weaker_ones() {
    let root = tempfile::tempdir().unwrap();
    let mut sources =
        Sources { prefix: Some(root.path().into()), home: Some(root.path().into()), ..Sources::default() };
    let weakest_first = [
        "etc/openmpi-mca-params.conf",
        "etc/volley.conf",
        ".openmpi/mca-params.conf",
        ".config/volley.conf",
        "tune",
        "OMPI_MCA_btl_sm_eager_limit",
        "VOLLEY_EAGER_LIMIT",
        "--mca",
        "etc/openmpi-mca-params-override.conf",
    ];
    for (value, place) in weakest_first.into_iter().enumerate() {
        let path = root.path().join(place);
        match place {
            "--mca" => sources.command_line = pairs(&format!("btl_vader_eager_limit={value}")),
            _ if place.starts_with(char::is_uppercase) => {
                sources.environment.insert(0, (place.into(), value.to_string()))
            }
            _ => {
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                fs::write(&path, format!("eager_limit = {value}")).unwrap();
                sources.tune_files.extend((place == "tune").then_some(path));
            }
        }
        assert_eq!(sources.resolve().unwrap().settings.eager_limit, value, "{place}");
    }
}

#[test]
fn a_transport_that_cannot_be_had_is_an_error() {
    for asked in ["btl=portals4,self", "pml=yalla", "pml=^ob1,cm,ucx", "mtl=portals4", "osc=portals4", "smsc=xpmem"] {
        assert!(with_mca(asked).unwrap_err().contains("Volley's only"), "{asked}");
    }
    for asked in [
        "btl=self,vader,tcp",
        "btl=tcp,self",
        "btl=^sm",
        "btl=^openib",
        "btl=self",
        "pml=ob1,monitoring",
        "pml=^ucx",
        "mtl=^ofi",
        "osc=^ucx",
    ] {
        with_mca(asked).unwrap();
    }
}

#[test]
fn open_mpis_choices_of_a_network_mean_what_their_users_expect() {
    for (parameters, filter, expected) in [
        ("", None, "ucx ofi hardware"),
        ("btl=^openib", None, "ucx ofi hardware"),
        ("pml=^ucx", None, "ofi hardware"),
        ("pml=ob1 btl=^openib", None, "hardware"),
        ("btl=self,vader,tcp", Some("verbs"), "hardware"),
        ("btl=self,tcp", None, "hardware apart"),
        ("", Some("^psm3"), "ucx ofi hardware"),
        ("", Some("cxi"), "ofi asked"),
        ("pml=ucx", Some("verbs"), "ucx asked required"),
        ("pml=ucx btl=^vader,tcp,openib", None, "ucx asked required"),
        ("pml=ucx btl=self,vader,tcp", None, "ucx asked required"),
        ("pml=cm", None, "ofi asked required"),
        ("pml=cm mtl=ofi mtl_ofi_provider_include=efa", None, "ofi asked required efa"),
        ("mtl=psm2", None, "ofi asked required psm2 opx"),
        ("btl=ofi,self", None, "ofi asked required apart"),
        ("btl=usnic,sm,self", None, "ofi asked required usnic"),
        ("btl=ugni,vader,self", None, "ofi asked required gni"),
        ("btl=openib,vader,self", None, "ucx ofi hardware asked required"),
        ("btl=openib,tcp,vader,self", None, "ucx ofi hardware asked"),
    ] {
        let settings = with_mca(parameters).unwrap();
        let it = settings.fabric_choice(filter);
        let flags = [it.ucx, it.ofi, it.needs_hardware, it.is_asked, it.is_required, settings.keeps_ranks_apart()];
        let words = "ucx ofi hardware asked required apart".split(' ').zip(flags).filter(|it| it.1).map(|it| it.0);
        let words: Vec<_> = words.chain(it.providers.iter().map(String::as_str)).collect();
        assert_eq!(words.join(" "), expected, "{parameters}");
    }
}

#[test]
fn a_bad_value_can_be_overridden() {
    resolve(Sources { environment: pairs("OMPI_MCA_pml=yalla"), command_line: pairs("pml=ob1"), ..Sources::default() })
        .unwrap();
}

#[test]
fn open_mpis_values_are_translated() {
    for off in ["smsc=^cma", "smsc=none", "btl_vader_single_copy_mechanism=none", "single_copy=0"] {
        assert!(!with_mca(off).unwrap().single_copy, "{off}");
    }
    assert!(with_mca("smsc=^knem").unwrap().single_copy);
    assert_eq!(with_environment("OMPI_MCA_mpi_yield_when_idle=1").unwrap().yield_when_idle, Some(true));
}

#[test]
fn a_misspelt_name_gets_the_nearest() {
    assert!(with_mca("eager_limt=1").unwrap_err().contains("'eager_limit'"));
    assert!(with_mca("mpi_yeild_when_idle=1").unwrap_err().contains("'mpi_yield_when_idle'"));
    assert!(with_environment("VOLLEY_SPIN_MICRO=1").unwrap_err().contains("'VOLLEY_SPIN_MICROS'"));
}

#[test]
fn what_is_meant_for_others_is_accepted() {
    let environment =
        pairs("VOLLEY_CC=gcc VOLLEY_FC=f95 VOLLEY_JOB_TICKET=1 OMPI_MCA_plm=isolated OMPI_MCA_btl_tcp_eager_limit=1");
    let resolved =
        Sources { environment, command_line: pairs("coll_tuned_priority=9"), ..Sources::default() }.resolve().unwrap();
    assert_eq!(resolved.settings, Settings::default());
    let names: Vec<_> = resolved.ignored.iter().map(|parameter| &parameter.name).collect();
    assert_eq!(names, ["coll_tuned_priority", "btl_tcp_eager_limit", "plm"]);
}

#[test]
fn a_bad_line_or_value_is_named() {
    assert!(with_file("# a\n\neager_limit 5\n").unwrap_err().contains("line 3: cannot understand 'eager_limit 5'"));
    assert!(with_file("\neager_limit = 99999999999999G").unwrap_err().contains("line 2: eager_limit cannot be"));
}

proptest! {
    #[test]
    fn files_read_alike_however_saved(
        limit: usize, end in "\n|\r\n|\r", pad in "[ \t]{0,2}", quote in "|\"|'", last in "|\n| # note", encoding in 0..3,
    ) {
        let text = format!("{pad}eager_limit{pad}={pad}{quote}{limit}{quote}{pad}{end}# it's off{end}{end}--mca smsc none{last}");
        let bytes: Vec<u8> = match encoding {
            0 => text.into(),
            1 => format!("\u{feff}{text}").into(),
            _ => format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        };
        prop_assert_eq!(with_file(bytes), Ok(Settings { eager_limit: limit, single_copy: false, ..Settings::default() }));
    }

    #[test]
    fn a_value_that_is_shown_reads_back(index in 0..REGISTRY.len(), text in "\\^?(sm|ob1|auto|no|[0-9]{1,6}|[kMG,é -]){0,3}") {
        let (setting, mut first, mut second) = (&REGISTRY[index], Settings::default(), Settings::default());
        if (setting.set)(&mut first, &text).is_ok() {
            (setting.set)(&mut second, &(setting.get)(&first)).unwrap();
            prop_assert_eq!(first, second);
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_file_gives_settings_or_names_its_line(
        damage in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..4), cut: prop::sample::Index,
    ) {
        let mut bytes = Vec::from("eager_limit = '16K' # a\r\n--mca btl ^tcp,openib --mca pml ob1\ntcp_port_min = 7000\nsmsc=none");
        damage.iter().for_each(|(place, byte)| *place.get_mut(&mut bytes) = *byte);
        for len in [bytes.len(), cut.index(bytes.len())] {
            let message = with_file(&bytes[..len]).err();
            prop_assert!(message.as_ref().is_none_or(|message| message.contains(", line ")), "{message:?}");
        }
    }
}
