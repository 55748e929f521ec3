use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};

use crate::letters::Filter;
use crate::message::{Clock, Time};

#[derive(Args)]
#[command(next_help_heading = "Filters, all of which must match")]
pub struct Choice {
    /// Written since then: "2h" ago, or a time such as "2027-01-04 03:00" (UTC unless it says)
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Time>,
    /// Written before then
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<Time>,
    /// With this kind of failure; repeat it for several
    #[arg(long)]
    kind: Vec<String>,
    /// With exactly this reason
    #[arg(long)]
    reason: Option<String>,
    /// With exactly this key
    #[arg(long)]
    key: Option<String>,
    /// With this text in the kind, reason, key, value or headers, in any letter case
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    text: Option<String>,
    /// About the message with this id; repeat it for several
    #[arg(long)]
    id: Vec<String>,
    /// This letter, as `show` names it; repeat it for several
    #[arg(long, value_name = "NAME")]
    letter: Vec<String>,
}

impl From<Choice> for Filter {
    fn from(choice: Choice) -> Self {
        Self {
            since: choice.since,
            until: choice.until,
            kinds: choice.kind,
            reason: choice.reason,
            key: choice.key,
            text: choice.text,
            ids: choice.id,
            letters: choice.letter,
            closed: false,
        }
    }
}

fn time(text: &str) -> Result<Time, &'static str> {
    let ago = || {
        let ms = humantime::parse_duration(text).ok()?.as_millis();
        Some(Clock::System.now().0 - i64::try_from(ms).ok()?)
    };
    let in_utc = |_| TimeZone::UTC.to_timestamp(text.parse::<civil::DateTime>()?);
    let time = text.parse().or_else(in_utc);
    let ms = time.map(Timestamp::as_millisecond).ok().or_else(ago);
    ms.map(Time)
        .ok_or(r#"expected how long ago, such as "2h", or a time such as "2027-01-04 03:00""#)
}
