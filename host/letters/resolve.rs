use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::claim::Claim;
use super::selection::{Selection, Wanted};
use super::{Edits, Filter, Letters, State};

impl Letters {
    /// Marks the open letters that match as dealt with, and counts them. With `file`, only those in it.
    pub async fn resolve(
        &self,
        filter: &Filter,
        file: Option<&Edits>,
        dry_run: bool,
    ) -> Result<u64> {
        let wanted = Wanted {
            filter,
            edits: file,
            // A mark speaks only for this group, so it takes nothing from another.
            ungrouped: true,
        };
        if dry_run {
            let topics = self.read_marks().await?;
            return Ok(Selection::new(self, &topics, wanted).await?.count);
        }
        let lost = CancellationToken::new();
        let claim = Claim::take(self, State::Resolved, &lost).await?;
        let resolve = async {
            let (mut selection, mut count) =
                (Selection::new(self, &claim.topics, wanted).await?, 0);
            while let Some(letter) = selection.next().await? {
                claim.closer.close(letter.spot);
                count += 1;
            }
            Ok(count)
        };
        let resolved = lost.run_until_cancelled(resolve).await;
        claim.release().await?;
        resolved.expect("releasing a claim that was lost is an error")
    }
}
