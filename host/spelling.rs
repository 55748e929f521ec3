//! Help with a mistyped name or line.

/// The known name that `typed` was probably meant to be.
pub fn nearest<'a>(typed: &str, known: &[&'a str]) -> Option<&'a str> {
    const LONGEST: usize = 64;
    if typed.len() > LONGEST {
        return None;
    }
    let typed = typed.trim().to_lowercase();
    let scored = known
        .iter()
        .map(|name| (strsim::jaro_winkler(&typed, &name.to_lowercase()), *name));
    scored
        .filter(|(score, name)| *score > 0.8 || strsim::damerau_levenshtein(&typed, name) <= 1)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}

/// Ends a sentence about an unknown name: with the nearest known one, or else with all of them.
pub fn hint(typed: &str, known: &[&str]) -> String {
    match (nearest(typed, known), known) {
        (Some(name), _) => format!("did you mean `{name}`?"),
        (None, [only]) => format!("expected `{only}`"),
        (None, _) => format!("expected one of `{}`", known.join("`, `")),
    }
}

/// What pasting or saving may have left in a line that does not parse. Most of it is hard to see.
pub fn stray(line: &str) -> Option<&'static str> {
    if line.trim_start().starts_with("```") {
        return Some("remove the ``` lines around the text");
    }
    line.trim_end_matches('\r').chars().find_map(|c| match c {
        '\r' => Some("lines end in a carriage return alone; save the file with LF or CRLF"),
        '‘' | '’' | '“' | '”' => Some("the line has curly quotes; type straight ones"),
        '\u{a0}' | '\u{200b}' | '\u{202f}' | '\u{3000}' => {
            Some("the line has a no-break or other unusual space; type an ordinary one")
        }
        _ => None,
    })
}
