//! Commands as bytes, and the broker's refusals as errors.

use prost::Message;
use pulsar::proto::base_command::Type;
use pulsar::proto::{BaseCommand, CommandPartitionedTopicMetadata, ServerError};

use super::protobuf::{put_bytes, put_number, put_sized};

pub const ODD_ANSWER: &str = "the broker answered another question";

/// Appends a command and its size. In `BaseCommand`, each type's number is also its field's tag.
pub fn put(out: &mut Vec<u8>, kind: Type, body: &[u8]) {
    put_sized(out, |out| {
        put_number(out, 1, kind as u64);
        put_bytes(out, kind as u32, body);
    });
}

/// A whole frame that holds only a command.
pub fn frame(kind: Type, body: &impl Message) -> Vec<u8> {
    frame_of(kind, &body.encode_to_vec())
}

fn frame_of(kind: Type, body: &[u8]) -> Vec<u8> {
    let mut frame = Vec::with_capacity(body.len() + 16);
    put_sized(&mut frame, |out| put(out, kind, body));
    frame
}

/// Asks for a topic's partition count, and says whether asking may create the topic.
pub fn partition_count(request_id: u64, topic: &str, create: bool) -> Vec<u8> {
    /// `metadata_auto_creation_enabled`, which is newer than the crate's types.
    const AUTO_CREATION: u32 = 6;
    let question = CommandPartitionedTopicMetadata {
        topic: topic.to_owned(),
        request_id,
        ..Default::default()
    };
    let mut body = question.encode_to_vec();
    put_number(&mut body, AUTO_CREATION, create.into());
    frame_of(Type::PartitionedMetadata, &body)
}

/// The request that a command answers, and the refusal in it, if there is one.
pub fn answered(command: &BaseCommand) -> Option<(u64, Option<Refusal>)> {
    macro_rules! fallible {
        ($field:ident, $code:ident, $message:ident) => {
            command.$field.as_ref().map(|answer| {
                let refusal = answer
                    .$code
                    .map(|code| Refusal::new(code, answer.$message()));
                (answer.request_id, refusal)
            })
        };
    }
    match command.r#type() {
        Type::Success => Some((command.success.as_ref()?.request_id, None)),
        Type::ProducerSuccess => Some((command.producer_success.as_ref()?.request_id, None)),
        Type::GetLastMessageIdResponse => {
            let answer = command.get_last_message_id_response.as_ref()?;
            Some((answer.request_id, None))
        }
        Type::Error => {
            let error = command.error.as_ref()?;
            let refusal = Refusal::new(error.error, &error.message);
            Some((error.request_id, Some(refusal)))
        }
        Type::LookupResponse => fallible!(lookup_topic_response, error, message),
        Type::PartitionedMetadataResponse => fallible!(partition_metadata_response, error, message),
        Type::ConsumerStatsResponse => {
            fallible!(consumer_stats_response, error_code, error_message)
        }
        Type::GetSchemaResponse => fallible!(get_schema_response, error_code, error_message),
        Type::GetOrCreateSchemaResponse => {
            fallible!(get_or_create_schema_response, error_code, error_message)
        }
        _ => None,
    }
}

#[derive(Debug, thiserror::Error)]
#[error("Pulsar answered {code:?}: {message}")]
pub struct Refusal {
    pub code: ServerError,
    pub message: String,
}

impl Refusal {
    pub fn new(code: i32, message: &str) -> Self {
        Self {
            code: ServerError::try_from(code).unwrap_or(ServerError::UnknownError),
            message: message.replace(char::is_control, " "),
        }
    }

    pub fn code_of(error: &anyhow::Error) -> Option<ServerError> {
        error.downcast_ref::<Self>().map(|refusal| refusal.code)
    }

    /// The broker has no code of its own for an entry that passes its topic's limit.
    pub fn is_too_large(&self) -> bool {
        self.code == ServerError::NotAllowedError && self.message.contains("maximum message size")
    }

    /// Whether asking again is useless until somebody changes something.
    pub fn is_lasting(error: &anyhow::Error) -> bool {
        use ServerError::*;
        matches!(
            Self::code_of(error),
            Some(
                AuthenticationError
                    | AuthorizationError
                    | ConsumerAssignError
                    | ConsumerBusy
                    | IncompatibleSchema
                    | InvalidTopicName
                    | NotAllowedError
                    | ProducerBlockedQuotaExceededException
                    | ProducerFenced
                    | SubscriptionNotFound
                    | TopicNotFound
                    | TopicTerminatedError
            )
        )
    }
}
