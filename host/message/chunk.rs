use std::ops::Range;

use reprise_frames::Reader;
use xxhash_rust::xxh3::xxh3_64;

use super::{Frame, Standing};

/// No source reads a message, or unpacks a batch, that is larger.
pub const LARGEST_MESSAGE: usize = 64 << 20;

/// The header that every retry copy has.
pub const COPY_GROUP: &str = "reprise-retry-group";

/// One tenure of one partition. The number is never used again, so a late result finds no owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Assignment(pub u64);

/// A message's place in its assignment. Positions rise in the order of reading, and may have gaps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position(pub u64);

impl Position {
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

/// Stands for a key. Commit metadata stores it, so the hash function is part of that format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KeyHash(pub u64);

impl KeyHash {
    pub fn of(key: &[u8]) -> Self {
        Self(xxh3_64(key))
    }
}

/// Consecutive messages of one assignment, as frames in one buffer.
#[derive(Debug)]
pub struct Chunk {
    pub assignment: Assignment,
    pub frames: Vec<u8>,
    pub rows: Vec<Row>,
    /// Where reading goes on. It passes the last row if what follows that is not a message.
    pub end: Position,
    /// Noted while the frames are in the cache, so that the pipeline need not look into each.
    pub may_hold_copies: bool,
}

#[derive(Debug)]
pub struct Row {
    pub position: Position,
    pub key: Option<KeyHash>,
    /// Its frame in [`Chunk::frames`].
    pub span: Range<usize>,
    /// Set when the broker brings back a message that has been worked on.
    pub standing: Option<Box<Standing>>,
}

impl Chunk {
    pub fn new(assignment: Assignment, rows: usize, bytes: usize) -> Self {
        Self {
            assignment,
            frames: Vec::with_capacity(bytes),
            rows: Vec::with_capacity(rows),
            end: Position::default(),
            may_hold_copies: false,
        }
    }

    #[inline]
    pub fn push(
        &mut self,
        position: Position,
        key: Option<KeyHash>,
        frame: &Frame<'_>,
        standing: Option<Box<Standing>>,
    ) {
        let start = self.frames.len();
        frame.write(&mut self.frames);
        self.may_hold_copies |= frame.headers.last(COPY_GROUP).is_some();
        // With `standing` in it, the row is built on the stack, and copying it from there waits for
        // the frame's writes: a tenth of a cheap message's cost.
        let row = self.rows.push_mut(Row {
            position,
            key,
            span: start..self.frames.len(),
            standing: None,
        });
        row.standing = standing;
        self.end = position.next();
    }

    /// The memory that it takes.
    pub fn size(&self) -> usize {
        self.frames.capacity() + self.rows.capacity() * size_of::<Row>()
    }
}

/// Reads a frame that the host wrote.
#[inline]
pub fn frame_of(written: &[u8]) -> Frame<'_> {
    Frame::read(&mut Reader::new(written)).expect("the host writes whole frames")
}
