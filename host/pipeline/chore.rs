//! The stages that are not attempts: moving a copy on, asking the retry plugin again, recovering.
//!
//! Thousands of chores may await the broker, so their calls to plugins are boxed to keep them small.

use std::sync::Arc;

use reprise_frames::{Reader, Reply};

use super::journal::{Happening, Tally};
use super::outputs::{Listed, Outputs, Unfit};
use super::parcel::Effort;
use super::work::{Next, Work};
use crate::broker::Objection;
use crate::message::{Cause, Failure, Frame, Stage, Standing, Time};
use crate::plugin::Plugin;

/// An optional recover step is skipped after this many.
const OPTIONAL_TRIES: u32 = 3;

/// Does one stage. `frame.attempt` is the number of attempts made.
pub(super) async fn run(
    work: &Work,
    frame: &Frame<'_>,
    mut standing: Standing,
    tally: &mut Tally,
) -> Next {
    let standing = match std::mem::take(&mut standing.stage) {
        Stage::Attempt => standing,
        Stage::Relay { until } => Standing {
            due: until,
            ..standing
        },
        Stage::Decide { failure, tries } => {
            Box::pin(work.decide(frame, failure, standing.first_failure, tries, tally)).await
        }
        Stage::Recover {
            failure,
            step,
            tries,
        } => {
            let Some((due, cause, step, tries)) =
                recover(work, frame, &failure, step, tries, tally).await
            else {
                work.journal.note(tally, || *frame, Happening::Recovered);
                return Next::Settle;
            };
            Standing {
                due,
                stage: Stage::Recover {
                    failure,
                    step,
                    tries,
                },
                on_copy: false,
                cause,
                ..standing
            }
        }
    };
    let mut outputs = Outputs::default();
    match work.park(frame, standing.clone(), &mut outputs).await {
        Next::AwaitOutputs => match outputs.send(Effort::UntilStored).await {
            Ok(refused) if refused.is_empty() => Next::Settle,
            _ => Next::Wait(Box::new(standing)),
        },
        next => next,
    }
}

/// Runs one step. Returns when, why and with which step to go on, or None after the last.
async fn recover(
    work: &Work,
    frame: &Frame<'_>,
    failure: &Failure,
    step: u32,
    tries: u32,
    tally: &mut Tally,
) -> Option<(Time, Option<Arc<Cause>>, u32, u32)> {
    // The list may have been shortened since this message began on it.
    let steps = &work.plan.recover;
    let (step, tries) = if (step as usize) < steps.len() {
        (step, tries)
    } else {
        (0, 0)
    };
    let plugin = &steps[step as usize];
    if let Err(reason) = publish_step(work, plugin, frame, failure).await {
        if !work.plan.may_skip(step as usize) || tries + 1 < OPTIONAL_TRIES {
            let (due, cause) = work.stuck(frame, &plugin.name, &reason, tries, tally);
            return Some((due, cause, step, tries.saturating_add(1)));
        }
        work.journal.note(
            tally,
            || *frame,
            Happening::SkippedStep {
                plugin: &plugin.name,
                reason: &reason,
            },
        );
    }
    (step as usize + 1 < steps.len()).then(|| (work.clock.now(), None, step + 1, 0))
}

async fn publish_step(
    work: &Work,
    plugin: &Plugin,
    frame: &Frame<'_>,
    failure: &Failure,
) -> Result<(), String> {
    let mut unfit = publish(work, plugin, frame, failure).await?;
    if let Some(Unfit::Refused(_, Objection::TooLarge { .. } | Objection::FoundTooLarge)) = unfit {
        // A dead letter sheds its diagnostics before it is given up as too large.
        let bare = Failure {
            reason: String::new(),
            backtrace: None,
            ..failure.clone()
        };
        unfit = publish(work, plugin, frame, &bare).await?;
    }
    unfit.map_or(Ok(()), |unfit| Err(unfit.to_string()))
}

/// Gives the reason if an output does not fit, whether the host or the broker finds so.
async fn publish(
    work: &Work,
    plugin: &Plugin,
    frame: &Frame<'_>,
    failure: &Failure,
) -> Result<Option<Unfit>, String> {
    Ok(
        match Box::pin(call_step(work, plugin, frame, failure)).await? {
            Ok(outputs) => outputs
                .send(Effort::Once)
                .await?
                .pop()
                .map(|(_, unfit)| unfit),
            Err(unfit) => Some(unfit),
        },
    )
}

async fn call_step(
    work: &Work,
    plugin: &Plugin,
    frame: &Frame<'_>,
    failure: &Failure,
) -> Result<Result<Outputs, Unfit>, String> {
    const PACKED: &str = "the host packed this answer";
    let permit = work.recover_calls.acquire().await;
    let answer = plugin
        .recover(frame, failure)
        .await
        .map_err(|fault| fault.reason)?;
    drop(permit);
    let mut answer = Reader::new(&answer);
    let count = match Reply::read(&mut answer).expect(PACKED) {
        Reply::Handled { outputs } => outputs,
        Reply::Skipped => unreachable!("{PACKED}"),
        Reply::Failed(mut failure) => {
            plugin.tidy(&mut failure);
            return Err(format!("{}: {}", failure.kind, failure.reason));
        }
    };
    let (listed, mut outputs) = (
        Listed::read(&mut answer, count).expect(PACKED),
        Outputs::default(),
    );
    Ok(outputs
        .add_all(work, plugin, frame, listed)
        .await
        .map(|()| outputs))
}
