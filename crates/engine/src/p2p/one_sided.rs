//! Where one-sided communication joins the progress loop.

use volley_transport::Network;

use super::Messaging;
use crate::rma::Dispatcher;

impl Messaging {
    /// Lends the dispatcher, and then sends what it has queued.
    #[inline(always)]
    pub(crate) fn with_dispatcher<T>(&mut self, action: impl FnOnce(&mut Dispatcher, &mut Network) -> T) -> T {
        let value = action(&mut self.protocol.one_sided, &mut self.network);
        self.flush_one_sided();
        value
    }

    #[inline(always)]
    pub(super) fn flush_one_sided(&mut self) {
        if self.one_sided.has_work() {
            self.serve_one_sided();
        }
    }

    #[inline(never)]
    fn serve_one_sided(&mut self) {
        let Messaging { network, protocol } = self;
        let before = protocol.events;
        protocol.events += protocol.one_sided.serve(network);
        while let Some((slot, result)) = protocol.one_sided.ended.pop() {
            protocol.complete(slot, result);
        }
        if protocol.events != before {
            network.wake_own_threads();
        }
    }
}
