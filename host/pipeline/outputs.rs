//! Gathers what a call wants published, topic by topic.

#[cfg(test)]
mod fuzzed;

use reprise_frames::{Content, Malformed, Output, Reader};

use super::outbox::Outbox;
use super::parcel::{Confirmation, Effort};
use super::work::Work;
use crate::broker::{Objection, Topic};
use crate::message::{Failure, Frame, Headers, Record, Records, Standing, Trace, failure, kind};
use crate::plugin::Plugin;

/// An output can stand for the whole message in a few bytes, so the answer's size does not bound this.
pub const MOST_BYTES: usize = 64 << 20;
/// What the host and the client keep for a record, beside its bytes.
const RECORD_BYTES: usize = 256;

/// Why a message's outputs cannot be published.
#[derive(Debug, thiserror::Error)]
pub enum Unfit {
    #[error("the plugin has an output for the pipeline's `output`, which is not set")]
    NoOutput,
    #[error("the plugin has an output for topic `{0}`, which is not in `sandbox.topics`")]
    NotGranted(String),
    #[error("an output does not fit topic `{0}`: {1}")]
    Refused(String, Objection),
    #[error("the outputs of one message take more than {} MiB", MOST_BYTES >> 20)]
    TooMuch,
}

impl From<Unfit> for Failure {
    /// A missing grant is mended by editing the file, so it must not empty the topic meanwhile.
    fn from(unfit: Unfit) -> Self {
        let permanent = matches!(unfit, Unfit::Refused(..) | Unfit::TooMuch);
        let kind = if permanent {
            kind::OUTPUT
        } else {
            kind::DENIED
        };
        Self {
            permanent,
            ..failure(kind, unfit.to_string())
        }
    }
}

#[derive(Default)]
pub struct Outputs {
    bundles: Vec<Bundle>,
    /// How many records, and bytes of them, to expect.
    expected: (usize, usize),
    /// Room for one record's headers, with the trace context added.
    traced: Vec<u8>,
    /// The place in its batch of the message whose records are being added.
    pub sender: usize,
    /// For each sender of a retry copy, how it waits if the copy is refused.
    pub copied: Vec<(usize, Standing)>,
}

struct Bundle {
    outbox: Outbox,
    facts: Topic,
    records: Records,
    senders: Vec<usize>,
}

/// The outputs in one answer.
#[derive(Clone, Copy)]
pub struct Listed<'a> {
    reader: Reader<'a>,
    pub count: u32,
}

impl<'a> Listed<'a> {
    /// Reads past `count` outputs, and checks their layout.
    #[inline]
    pub fn read(reader: &mut Reader<'a>, count: u32) -> Result<Self, Malformed> {
        let listed = Self {
            reader: *reader,
            count,
        };
        (0..count).try_for_each(|_| Output::read(reader).map(drop))?;
        Ok(listed)
    }

    #[inline]
    fn iter(mut self) -> impl Iterator<Item = Output<'a>> {
        (0..self.count).map_while(move |_| Output::read(&mut self.reader).ok())
    }
}

impl Outputs {
    pub fn expecting(records: usize, bytes: usize) -> Self {
        Self {
            expected: (records, bytes),
            ..Self::default()
        }
    }

    /// Adds all of a message's outputs or none.
    pub async fn add_all(
        &mut self,
        work: &Work,
        plugin: &Plugin,
        frame: &Frame<'_>,
        listed: Listed<'_>,
    ) -> Result<(), Unfit> {
        let (mut bytes, trace) = (0, Trace::of(frame.headers));
        for output in listed.iter() {
            let (outbox, record) = (route(work, plugin, output.topic)?, record(&output, frame));
            bytes += RECORD_BYTES + record.size() + 2 * frame.extra.len();
            bytes += trace.map_or(0, Trace::size);
            if bytes > MOST_BYTES {
                return Err(Unfit::TooMuch);
            }
            if self.bundle(outbox).facts.objection(&record).is_some()
                && let Some(objection) = outbox.objection(&record).await
            {
                return Err(Unfit::Refused(outbox.topic().into(), objection));
            }
            if listed.count == 1 {
                self.add_output(work, frame, trace, outbox, record);
                return Ok(());
            }
        }
        for output in listed.iter() {
            let (outbox, record) = (route(work, plugin, output.topic)?, record(&output, frame));
            self.add_output(work, frame, trace, outbox, record);
        }
        Ok(())
    }

    /// A record goes without the trace context rather than be too large for its topic.
    #[inline]
    fn add_output(
        &mut self,
        work: &Work,
        frame: &Frame<'_>,
        trace: Option<Trace<'_>>,
        outbox: &Outbox,
        record: Record<'_>,
    ) {
        let mut record = record;
        let index = self.bundle_for(outbox);
        let bundle = &mut self.bundles[index];
        if let Some(trace) = trace {
            self.traced.clear();
            trace.add_to(&mut self.traced, record.headers);
            let headers = Headers::new(&self.traced);
            if (Record { headers, ..record }).size() <= bundle.facts.max_record {
                record.headers = headers;
            }
        }
        work.journal.note_output(frame, outbox.topic(), record);
        bundle.records.push(record);
        bundle.senders.push(self.sender);
    }

    pub fn add_copy(&mut self, outbox: &Outbox, copy: Record<'_>, standing: Standing) {
        let index = self.bundle_for(outbox);
        self.bundles[index].records.push(copy);
        self.bundles[index].senders.push(self.sender);
        self.copied.push((self.sender, standing));
    }

    /// The senders of `more` are numbered on from `first`.
    pub fn append(&mut self, more: &mut Self, first: usize) {
        for bundle in &more.bundles {
            let own = self.bundle(&bundle.outbox);
            bundle.records.iter().for_each(|it| own.records.push(it));
            own.senders
                .extend(bundle.senders.iter().map(|it| first + it));
        }
        self.copied.extend(
            more.copied
                .drain(..)
                .map(|(it, standing)| (first + it, standing)),
        );
    }

    /// Whether both are for the same topics.
    pub fn go_where(&self, others: &Self) -> bool {
        let mut pairs = self.bundles.iter().zip(&others.bundles);
        self.bundles.len() == others.bundles.len() && pairs.all(|(a, b)| a.outbox.is(&b.outbox))
    }

    pub fn size(&self) -> usize {
        self.bundles
            .iter()
            .map(|bundle| bundle.records.size())
            .sum()
    }

    /// Queues them at once. The result is ready when one has failed, or all are stored but those that
    /// their topics will never take. It lists the senders of those, in order.
    pub fn send(
        self,
        effort: Effort,
    ) -> impl Future<Output = Result<Vec<(usize, Unfit)>, String>> + use<> {
        let bundles = self
            .bundles
            .into_iter()
            .filter(|bundle| !bundle.records.is_empty());
        let sent: Vec<(Confirmation, Outbox, Vec<usize>)> = bundles
            .map(|it| (it.outbox.send(it.records, effort), it.outbox, it.senders))
            .collect();
        async move {
            let mut refused = Vec::new();
            for (confirmation, outbox, senders) in sent {
                let (topic, ended) = (outbox.topic(), |_| Err("its producer has ended".into()));
                let result = confirmation.await.unwrap_or_else(ended);
                let rejected =
                    result.map_err(|why| format!("cannot publish to `{topic}`: {why}"))?;
                let unfit = |(index, why)| (senders[index], Unfit::Refused(topic.into(), why));
                refused.extend(rejected.into_iter().map(unfit));
            }
            refused.sort_by_key(|(sender, _)| *sender);
            refused.dedup_by_key(|(sender, _)| *sender);
            Ok(refused)
        }
    }

    #[inline]
    fn bundle(&mut self, outbox: &Outbox) -> &mut Bundle {
        let index = self.bundle_for(outbox);
        &mut self.bundles[index]
    }

    #[inline]
    fn bundle_for(&mut self, outbox: &Outbox) -> usize {
        let known = self
            .bundles
            .iter()
            .position(|bundle| bundle.outbox.is(outbox));
        known.unwrap_or_else(|| {
            let (records, bytes) = std::mem::take(&mut self.expected);
            self.bundles.push(Bundle {
                outbox: outbox.clone(),
                facts: outbox.facts(),
                records: Records::with_capacity(records, bytes),
                senders: Vec::with_capacity(records),
            });
            self.bundles.len() - 1
        })
    }
}

#[inline]
fn route<'a>(work: &'a Work, plugin: &Plugin, topic: Option<&str>) -> Result<&'a Outbox, Unfit> {
    let Some(topic) = topic else {
        return work.wiring.output.as_ref().ok_or(Unfit::NoOutput);
    };
    let protocol = work.plan.protocol;
    let name = protocol.topic_name(topic);
    let granted = plugin
        .topics
        .iter()
        .any(|granted| granted == topic || protocol.topic_name(granted) == name);
    let outbox = work.wiring.outboxes.get(&name).filter(|_| granted);
    outbox.ok_or_else(|| Unfit::NotGranted(crate::text::clip(topic, 256).into()))
}

#[inline]
fn record<'a>(output: &Output<'a>, frame: &Frame<'a>) -> Record<'a> {
    let extra = |content| {
        if matches!(content, Content::Original) {
            frame.extra
        } else {
            &[]
        }
    };
    Record {
        partition: output.partition,
        timestamp: None,
        key: output.key.or(frame.key),
        value: output.value.or(frame.value),
        headers: output.headers,
        key_extra: extra(output.key),
        value_extra: extra(output.value),
    }
}
