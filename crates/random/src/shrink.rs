//! From a program that fails to a smaller one that still does.

use crate::program::*;

/// Copies of a value, each with one of the changes, if that makes a difference.
macro_rules! changed {
    ($value:expr, |$copy:ident| $($change:expr),+ $(,)?) => {
        [$({
            let mut $copy = Clone::clone($value);
            $change;
            $copy
        }),+].into_iter().filter(move |copy| copy != $value)
    };
}

/// Makes edits for as long as the program still `fails`, and returns them. An edit is an index into [`simpler`].
pub fn shrink(mut program: Program, mut fails: impl FnMut(&[usize]) -> bool) -> Vec<usize> {
    let (mut edits, mut candidates) = (Vec::new(), simpler(&program));
    let (mut next, mut in_vain) = (0, 0);
    while in_vain < candidates.len() {
        next %= candidates.len();
        edits.push(next);
        if fails(&edits) {
            program = candidates.swap_remove(next);
            (candidates, in_vain) = (simpler(&program), 0);
        } else {
            edits.pop();
            (next, in_vain) = (next + 1, in_vain + 1);
        }
    }
    edits
}

pub fn edited(program: Program, edits: &[usize]) -> Program {
    edits.iter().fold(program, |program, &edit| simpler(&program).swap_remove(edit))
}

/// The boldest come first.
fn simpler(program: &Program) -> Vec<Program> {
    let threads_alone = program.steps.iter().flat_map(|step| match &step.action {
        Action::Threads(threads) => threads.clone(),
        _ => Vec::new(),
    });
    let steps =
        threads_alone.chain(shorter(&program.steps, simpler_steps)).map(|steps| Program { steps, ..program.clone() });
    let setups =
        changed!(&program.setup, |it| drop_rank(&mut it), it.eager_limit = 64 << 10, it.unexpected_limit = 64 << 20);
    steps.chain(setups.map(|setup| Program { setup, ..program.clone() })).collect()
}

fn drop_rank(setup: &mut Setup) {
    setup.ranks = (setup.ranks - 1).max(1);
    if let Machine::Simulated { nodes, .. } = &mut setup.machine {
        nodes.truncate(setup.ranks);
    }
}

/// Without a half, without one item, and with one item made simpler.
fn shorter<T: Clone>(items: &[T], simpler: impl Fn(&T) -> Vec<T>) -> Vec<Vec<T>> {
    let with = |index: usize, item: &[T]| [&items[..index], item, &items[index + 1..]].concat();
    let halves = items.chunks(items.len().div_ceil(2).max(1)).filter(|_| items.len() > 3).map(<[T]>::to_vec);
    let without = (0..items.len()).map(|index| with(index, &[]));
    let edited =
        (0..items.len()).flat_map(|index| simpler(&items[index]).into_iter().map(move |item| with(index, &[item])));
    halves.chain(without).chain(edited).collect()
}

fn simpler_steps(step: &Step) -> Vec<Step> {
    let actions = simpler_actions(&step.action).into_iter().map(|action| Step { action, ..*step });
    actions.chain(changed!(step, |it| it.comm = 0, it.dawdle = 0, it.lag = 0)).collect()
}

fn simpler_actions(action: &Action) -> Vec<Action> {
    match *action {
        Action::Messages { posters, ref messages } => {
            let fewer =
                shorter(messages, simpler_messages).into_iter().map(|messages| Action::Messages { posters, messages });
            fewer.chain((posters != 0).then(|| Action::Messages { posters: 0, messages: messages.clone() })).collect()
        }
        Action::Cancel(ref it) => {
            simpler_transfers(&it.transfer).map(|transfer| Action::Cancel(Cancel { transfer, ..*it })).collect()
        }
        Action::Partitioned(ref it) => simpler_transfers(&it.transfer)
            .map(|transfer| Partitioned { transfer, ..*it })
            .chain(changed!(it, |it| it.rounds = 1, it.partitions[0] = 1, it.partitions[1] = 1))
            .map(Action::Partitioned)
            .collect(),
        Action::Collective(ref it) => changed!(
            it,
            |it| it.rounds = 1,
            it.rounds = (it.rounds - 1).max(1),
            it.len /= 2,
            it.len -= it.len / 8,
            it.layouts = vec![PLAIN],
            it.form = Form::Blocking,
            it.in_place = false,
            it.is_even = true,
            it.root = 0,
            it.op = Op::Sum,
        )
        .map(Action::Collective)
        .collect(),
        Action::Construct(Constructor::Dup) | Action::Free => Vec::new(),
        Action::Construct(_) => vec![Action::Construct(Constructor::Dup)],
        Action::Window(ref it) => shorter(&it.epochs, simpler_epochs)
            .into_iter()
            .map(|epochs| Window { epochs, ..*it })
            .chain(changed!(it, |it| it.storage = Storage::Create))
            .map(Action::Window)
            .collect(),
        Action::Threads(ref threads) => {
            shorter(threads, |steps| shorter(steps, simpler_steps)).into_iter().map(Action::Threads).collect()
        }
    }
}

fn simpler_transfers(transfer: &Transfer) -> impl Iterator<Item = Transfer> {
    changed!(
        transfer,
        |it| it.len /= 2,
        it.len -= it.len / 8,
        it.layouts[0] = PLAIN,
        it.layouts[1] = PLAIN,
        it.from = 0,
        it.to = 0
    )
}

fn simpler_messages(message: &Message) -> Vec<Message> {
    let plainer = changed!(
        message,
        |it| it.sending = Sending::Nonblocking,
        it.is_synchronous = false,
        it.reception = Reception::Nonblocking,
        it.any_source = false,
        it.any_tag = false,
        it.tag = 0,
        it.pick = 0,
        it.slack = 0,
    );
    simpler_transfers(&message.transfer).map(|transfer| Message { transfer, ..*message }).chain(plainer).collect()
}

fn simpler_epochs(epoch: &Epoch) -> Vec<Epoch> {
    let Epoch::Accesses(synchrony, accesses) = epoch else { return Vec::new() };
    let simpler_accesses = |access: &Access| {
        let transfers = simpler_transfers(&access.transfer).map(|transfer| Access { transfer, ..*access });
        transfers.chain(changed!(access, |it| it.ending = Ending::Epoch)).collect()
    };
    shorter(accesses, simpler_accesses).into_iter().map(|accesses| Epoch::Accesses(*synchrony, accesses)).collect()
}
