//! What Open MPI's ways to choose a fast network mean here.

use crate::Settings;

/// The transports that stand for libfabric or UCX.
pub(crate) const FABRICS: [&str; 6] = ["ofi", "usnic", "ugni", "openib", "ucx", "uct"];

/// Which libraries may serve the peers beyond shared memory.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FabricChoice {
    pub ucx: bool,
    pub ofi: bool,
    /// The libfabric providers that will do, best first. With none, any will.
    pub providers: Vec<String>,
    pub needs_hardware: bool,
    /// Whether to try even on a host that shows no RDMA hardware.
    pub is_asked: bool,
    /// Whether it is an error to be left with TCP.
    pub is_required: bool,
}

impl Settings {
    pub fn allows_tcp(&self) -> bool {
        self.transports.allows(&["tcp"])
    }

    fn allows_ob1(&self) -> bool {
        self.pml.allows(&["ob1"])
    }

    pub fn asks_for_fabric(&self) -> bool {
        !self.allows_ob1() || self.pml.names(&["ucx", "cm"]) || self.mtl.is_a_list() || self.transports.names(&FABRICS)
    }

    /// Whether ranks of one machine must use a network too. Those who choose a `pml` often exclude `sm` only to
    /// silence it, and keep their shared memory.
    pub fn keeps_ranks_apart(&self) -> bool {
        let has_network = self.transports.names(&FABRICS) || self.allows_tcp() && !self.asks_for_fabric();
        has_network && !self.transports.allows_shared_memory()
    }

    /// `filter` is the value of `FI_PROVIDER`, which libfabric applies itself.
    pub fn fabric_choice(&self, filter: Option<&str>) -> FabricChoice {
        let (pml, mtl, btl) = (&self.pml, &self.mtl, &self.transports);
        let by_btl = |names: &[&str]| btl.names(names) && (self.allows_ob1() || !btl.names(&["tcp"]));
        let by_mtl = pml.allows(&["cm"]) && (pml.is_a_list() || mtl.is_a_list());
        let (mut ucx, mut ofi) = (pml.names(&["ucx"]) || by_btl(&["ucx", "uct"]), by_mtl || by_btl(&FABRICS[..3]));
        let mut providers = self.ofi_providers.listed().to_vec();
        let implied: [(bool, &[&str]); 3] = [
            (by_mtl && mtl.names(&["psm2"]) && !mtl.names(&["ofi"]), &["psm2", "opx"]),
            (by_btl(&["usnic"]) && !btl.names(&["ofi"]), &["usnic"]),
            (by_btl(&["ugni"]) && !btl.names(&["ofi"]), &["gni"]),
        ];
        providers.extend(implied.iter().filter(|it| it.0).flat_map(|it| it.1).map(|name| name.to_string()));

        // A list of transports rules out what it lacks. With only `ob1`, so does the exclusion of `openib`.
        let may_ob1 = |name| self.allows_ob1() && btl.allows(&[name]) && btl.allows(&["openib"]);
        let may_other = |name| pml.allows(&[name]) && (!btl.is_a_list() || !self.allows_ob1());
        let may_ucx = may_other("ucx") || pml.is_a_list() && may_ob1("uct");
        let may_ofi = may_other("cm") && mtl.allows(&["ofi"]) || may_ob1("ofi");
        let has_provider = !providers.is_empty() || filter.is_some_and(|it| !it.is_empty() && !it.starts_with('^'));
        ofi |= !ucx && may_ofi && has_provider;
        let is_named = ucx || ofi;
        if !is_named {
            let verbs = by_btl(&["openib"]);
            (ucx, ofi) = (may_ucx || verbs, may_ofi || verbs);
        }
        FabricChoice {
            ucx,
            ofi,
            providers,
            needs_hardware: !is_named && self.allows_ob1(),
            is_asked: is_named || self.asks_for_fabric(),
            is_required: !self.allows_ob1() || self.asks_for_fabric() && (!self.allows_tcp() || mtl.is_a_list()),
        }
    }
}
