//! Messages on their way in and out, and what is remembered about them between attempts.

mod chunk;
mod failure;
pub mod jsonl;
mod origin;
mod records;
mod standing;
mod time;
mod trace;

pub use chunk::{Assignment, COPY_GROUP, Chunk, KeyHash, LARGEST_MESSAGE, Position, Row, frame_of};
pub use failure::{failure, kind};
pub use origin::Origin;
pub use records::{Record, Records};
pub use reprise_frames::{Failure, Frame, Headers};
pub use standing::{BRIEF_REASON, Cause, Progress, Stage, Standing, Unsettled};
pub use time::{Clock, Time};
pub use trace::Trace;
