//! The settings. To add one, add an entry to `settings!` below and regenerate the table in `docs/settings.md`.

use crate::Topic;
use crate::open_mpi::{self, Selection};
use crate::value::{Form, Value};

/// The description of one field of [`Settings`].
pub struct Setting {
    pub name: &'static str,
    /// What a value looks like.
    pub kind: &'static str,
    pub form: Form,
    /// The topic of this setting and of those that follow.
    pub(crate) opens: Option<Topic>,
    pub meaning: &'static str,
    pub aliases: &'static [Alias],
    /// Shows the field in a form that `set` reads back.
    pub get: fn(&Settings) -> String,
    /// The field, unless its form is text.
    pub number: fn(&Settings) -> i128,
    pub set: fn(&mut Settings, &str) -> Result<(), String>,
}

/// Turns a value as Open MPI spells it into Volley's spelling.
type Translate = fn(&str) -> Result<&str, String>;

/// Open MPI's name for a setting.
pub struct Alias {
    pub name: &'static str,
    pub(crate) translate: Option<Translate>,
}

impl Setting {
    /// The environment variable that sets it.
    pub fn variable(&self) -> String {
        format!("VOLLEY_{}", self.name.to_ascii_uppercase())
    }

    /// Whether this is its name, or a name of Open MPI's whose values are spelt the same.
    pub fn answers_to(&self, name: &str) -> bool {
        self.name == name || self.aliases.iter().any(|alias| alias.name == name && alias.translate.is_none())
    }

    /// Whether a tool may change it while MPI runs.
    pub fn is_live(&self) -> bool {
        self.name.starts_with("pml_monitoring_")
    }
}

macro_rules! settings {
    (@optional) => { None };
    (@optional $value:expr) => { Some($value) };
    ($(
        $([$topic:ident])?
        $(#[doc = $meaning:literal])+
        $name:ident: $type:ty = $default:expr $(, checked by $check:path)?
            $(, aliases [$($alias:literal $(=> $translate:path)?),+])?;
    )+) => {
        /// The value of every setting.
        #[derive(Clone, Debug, PartialEq)]
        pub struct Settings {
            $($(#[doc = $meaning])+ pub $name: $type,)+
        }

        impl Default for Settings {
            fn default() -> Self {
                Self { $($name: $default,)+ }
            }
        }

        /// Every setting, in the order of the documentation.
        pub static REGISTRY: &[Setting] = &[$(Setting {
            name: stringify!($name),
            kind: <$type as Value>::KIND,
            form: <$type as Value>::FORM,
            opens: settings!(@optional $(Topic::$topic)?),
            meaning: concat!($($meaning),+).trim_ascii(),
            aliases: &[$($(Alias { name: $alias, translate: settings!(@optional $($translate)?) }),+)?],
            get: |settings| settings.$name.show(),
            number: |settings| settings.$name.number(),
            set: |settings, text| {
                let value = <$type as Value>::parse(text)?;
                $($check(&value)?;)?
                settings.$name = value;
                Ok(())
            },
        }),+];
    };
}

fn within<const LEAST: u64, const MOST: u64>(number: &u64) -> Result<(), String> {
    if (LEAST..=MOST).contains(number) { Ok(()) } else { Err(format!("give a number from {LEAST} to {MOST}")) }
}

fn deadlock_action(word: &str) -> Result<(), String> {
    if matches!(word, "end" | "warn" | "ignore") { Ok(()) } else { Err("give end, warn or ignore".into()) }
}

impl Settings {
    /// The prefix of the `.prof` files that the ranks are to write at the end.
    pub fn prof_prefix(&self) -> Option<&str> {
        (self.pml_monitoring_enable > 0 && self.pml_monitoring_enable_output > 2)
            .then_some(&self.pml_monitoring_filename)
    }
}

settings! {
    [Messages]
    /// The largest standard send that returns without a matching receive.
    eager_limit: usize = 64 << 10, aliases ["btl_sm_eager_limit", "btl_vader_eager_limit"];

    /// How much data a rank holds for receives that are not posted yet. Past it, payloads wait at the sender.
    unexpected_limit: usize = 64 << 20;

    /// Copy large messages straight from the peer's memory (cross-memory attach) where that helps and is allowed.
    single_copy: bool = true, aliases [
        "smsc" => open_mpi::single_copy,
        "btl_sm_single_copy_mechanism" => open_mpi::single_copy,
        "btl_vader_single_copy_mechanism" => open_mpi::single_copy
    ];

    /// Let one-sided operations reach the memory of the node's other ranks directly. Otherwise they go as messages.
    direct_windows: bool = true;

    /// Put to and get from other hosts by RDMA, and not by messages. By default that is done on RDMA hardware.
    rdma_windows: Option<bool> = None;

    /// Take buffers in CUDA memory, once the program has loaded the driver. `false` saves asking it about each buffer.
    cuda: bool = true, aliases ["opal_cuda_support", "mpi_cuda_support"];

    /// Let a rank's GPU copy straight from the GPU memory of the node's other ranks (CUDA IPC).
    cuda_ipc: bool = true, aliases ["btl_smcuda_use_cuda_ipc"];

    /// Hand GPU memory straight to libfabric or UCX if it takes that (GPUDirect RDMA). It has never run on hardware.
    cuda_direct: bool = false, aliases ["btl_openib_want_cuda_gdr"];

    /// How many microseconds a waiting rank polls before it sleeps. Up to 16 times that if ranks outnumber cores.
    spin_micros: u64 = 1000;

    /// Give up the CPU between polls. By default a rank does so when the ranks outnumber the CPUs.
    yield_when_idle: Option<bool> = None, aliases ["mpi_yield_when_idle"];

    [Network]
    /// The transports that may be used: `self`, `sm` (shared memory, also called `vader`), `tcp`, `ofi` (libfabric) and `ucx`.
    transports: Selection = Selection::default(), checked by open_mpi::check_transports, aliases ["btl"];

    /// The providers that libfabric may use, best first. By default it is the best for this host's hardware.
    ofi_providers: Selection = Selection::default(), checked by open_mpi::check_providers, aliases [
        "mtl_ofi_provider_include", "btl_ofi_provider_include", "opal_common_ofi_provider_include"
    ];

    /// The only interfaces that TCP may use: names and subnets, as `eth0,10.1.0.0/16`.
    tcp_if_include: String = String::new(), aliases ["btl_tcp_if_include"];

    /// Interfaces that TCP must not use, in the same form.
    tcp_if_exclude: String = String::new(), aliases ["btl_tcp_if_exclude"];

    /// The lowest port that a rank listens on. With this and `tcp_port_range` at 0, the kernel chooses.
    tcp_port_min: u64 = 0, checked by within::<0, 65535>, aliases ["btl_tcp_port_min_v4", "btl_tcp_port_min_v6"];

    /// How many ports a rank may choose from; 0 stands for all from `tcp_port_min` up.
    tcp_port_range: u64 = 0, checked by within::<0, 65535>, aliases ["btl_tcp_port_range_v4", "btl_tcp_port_range_v6"];

    /// For how many seconds another host may fail to answer before the job is ended.
    tcp_timeout: u64 = 30, checked by within::<1, 86400>;

    /// Open MPI's choice of message engine. `ucx` asks for UCX, `cm` for libfabric, and `ob1` for `transports`.
    pml: Selection = Selection::default(), checked by open_mpi::check_pml;

    /// Open MPI's choice of network for its `cm` engine. `ofi` asks for libfabric, and `psm2` for its providers for Omni-Path.
    mtl: Selection = Selection::default(), checked by open_mpi::check_mtl;

    /// Open MPI's choice of one-sided engine. It must allow `sm`, `rdma`, `ucx` or `pt2pt`, which alone turns `direct_windows` off.
    osc: Selection = Selection::default(), checked by open_mpi::check_osc;

    [Monitoring]
    /// Count the traffic from the start: 0 for no, 1 with the library's own messages among the program's, 2 with them apart.
    pml_monitoring_enable: u64 = 0;

    /// Where `MPI_Finalize` writes the counts: 0 nowhere, 1 to standard output, 2 to standard error, 3 to a file for each rank.
    pml_monitoring_enable_output: u64 = 0;

    /// The start of those files' names, which end in `.RANK.prof`.
    pml_monitoring_filename: String = String::new();

    [Launcher]
    /// The default of `mpirun --bind-to`.
    bind_to: String = String::new(), aliases ["hwloc_default_binding_policy", "hwloc_base_binding_policy"];

    /// The default of `mpirun --map-by`.
    map_by: String = String::new(), aliases ["rmaps_default_mapping_policy", "rmaps_base_mapping_policy"];

    /// The default of `mpirun --hostfile`.
    hostfile: String = String::new(), aliases ["prte_default_hostfile", "orte_default_hostfile"];

    /// The program that `mpirun` logs in to other hosts with, and its options. Of `a : b` it takes the first that exists. The default is `srun` within a Slurm allocation, and otherwise `ssh`.
    login_program: String = String::new(), aliases ["plm_ssh_agent", "plm_rsh_agent", "orte_rsh_agent"];

    /// Further options for `login_program`.
    login_options: String = String::new(), aliases ["plm_ssh_args", "plm_rsh_args"];

    /// How many hosts one host logs in to. Past that, they log in to the rest as a tree.
    login_fanout: u64 = 64, aliases ["routed_radix"];

    /// Log in to every host from `mpirun`'s own, however many there are.
    flat_login: bool = false, aliases ["plm_ssh_no_tree_spawn", "plm_rsh_no_tree_spawn"];

    /// How many seconds a login may take, and a host may then be silent, before the job fails. 0 is no limit.
    host_timeout: u64 = 20;

    /// What `mpirun` does about a deadlock: explain it and `end` the job, only `warn`, or `ignore` it.
    deadlock: String = "end".into(), checked by deadlock_action;

    /// Variables that `mpirun` sets in every rank, as `A=1;B=2`.
    env_list: String = String::new(), aliases ["mca_base_env_list"];
}
