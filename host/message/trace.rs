//! A message's W3C trace context, which goes on to whatever the message causes.

use super::Headers;

const PARENT: &str = "traceparent";
const STATE: &str = "tracestate";

/// Twice what the standard asks to be passed on, and well within what HTTP servers take.
const LONGEST: usize = 1024;
/// The digits of the version, the trace's id, the parent's id and the flags.
const PARENT_FIELDS: [usize; 4] = [2, 32, 16, 2];

/// Both parts are printable ASCII.
#[derive(Clone, Copy)]
pub struct Trace<'a> {
    parent: &'a str,
    state: Option<&'a str>,
}

impl<'a> Trace<'a> {
    /// None unless there is a well-formed `traceparent`.
    #[inline]
    pub fn of(headers: Headers<'a>) -> Option<Self> {
        let parent = text(headers.last(PARENT)?).filter(|it| is_parent(it))?;
        let state = headers.last(STATE).and_then(text);
        Some(Self { parent, state })
    }

    pub fn id(self) -> &'a str {
        self.parent.split('-').nth(1).expect("it is well formed")
    }

    pub fn size(self) -> usize {
        self.parent.len() + self.state.map_or(0, str::len)
    }

    /// Packs a plugin's `own` headers, and then what they lack of this.
    pub fn add_to(self, packed: &mut Vec<u8>, own: Headers<'_>) {
        packed.extend_from_slice(own.as_bytes());
        let additions = self.additions(|name| own.iter().any(|(it, _)| it == name));
        for (name, value) in additions.into_iter().flatten() {
            Headers::push(packed, name, Some(value.as_bytes()));
        }
    }

    /// The headers to add to those that a plugin `has_set`. A state belongs to its parent, so a
    /// plugin that sets its own parent gets neither.
    pub fn additions(self, has_set: impl Fn(&str) -> bool) -> [Option<(&'static str, &'a str)>; 2] {
        if has_set(PARENT) {
            return [None, None];
        }
        let state = self.state.filter(|_| !has_set(STATE));
        [Some((PARENT, self.parent)), state.map(|it| (STATE, it))]
    }
}

fn text(value: &[u8]) -> Option<&str> {
    let fits = value.len() <= LONGEST && value.iter().all(|byte| matches!(byte, b' '..=b'~'));
    str::from_utf8(value).ok().filter(|_| fits)
}

/// Later versions may add fields.
fn is_parent(value: &str) -> bool {
    let mut fields = value.as_bytes().split(|&byte| byte == b'-');
    PARENT_FIELDS.iter().all(|&digits| {
        let field = fields.next().unwrap_or_default();
        field.len() == digits && field.iter().all(u8::is_ascii_hexdigit)
    })
}
