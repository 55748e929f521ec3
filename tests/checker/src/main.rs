//! `checker FILE` judges a recording. It prints a summary as JSON, or else the first violation and
//! what happened to that message.

use std::error::Error;
use std::process::ExitCode;

use checker::recording::{self, Recording};
use checker::{Event, Id, Summary, Violation, check};

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("usage: checker FILE")?;
    let Recording {
        chains,
        rules,
        history,
    } = recording::read(&std::fs::read_to_string(path)?)?;
    match check(&chains, rules, &history) {
        Ok(Summary {
            messages,
            attempts,
            repeated,
            disturbed,
            forked,
        }) => {
            print!(r#"{{"messages": {messages}, "attempts": {attempts}, "#);
            println!(r#""repeated": {repeated}, "disturbed": {disturbed}, "forked": {forked}}}"#);
            Ok(ExitCode::SUCCESS)
        }
        Err(violation) => {
            println!("{violation:?}");
            let story = history
                .iter()
                .filter(|event| subject(event) == Some(victim(violation)));
            story.for_each(|event| println!("  {event:?}"));
            Ok(ExitCode::FAILURE)
        }
    }
}

fn victim(violation: Violation) -> Id {
    use Violation::*;
    match violation {
        Lost(id) | Invented(id) | Repeated(id) | Overtook(id) | Overlapped(id) | Early(id)
        | Miscounted(id) | NeverSettled(id) => id,
    }
}

fn subject(event: &Event) -> Option<Id> {
    use Event::*;
    match *event {
        Started { id, .. }
        | Failed { id, .. }
        | Finished { id, .. }
        | Strayed { id, .. }
        | Stored { id, .. }
        | Copied { id, .. }
        | Acknowledged { id } => Some(id),
        Committed { .. } | ClockSetBack { .. } | HandedOver { .. } | Crashed { .. } => None,
    }
}
