//! Predictions for SWE-bench's harness: each trial's diff as the patch for its instance.

use super::{Export, ExportError, json_line, text_of_value};
use serde_json::json;
use std::{collections::HashSet, io::Write};
use troupe_session::{Cell, Row, Status};

impl Export<'_> {
    /// Returns how many trials it left out as incomplete. An empty patch would count against the team.
    pub fn swebench(&self, out: &mut dyn Write) -> Result<usize, ExportError> {
        self.refuse_several_predictions()?;
        let mut left_out = 0;
        for row in self.rows() {
            let row = row?;
            if row.status != Status::Completed {
                left_out += 1;
                continue;
            }
            let prediction = json!({
                "instance_id": self.instance(&row),
                "model_name_or_path": format!("{}/{}", self.run.name, row.cell.variant),
                "model_patch": self.run.diff(&row)?,
                "trial": row.trial.to_string(),
                "fields": self.fields(&row),
            });
            json_line(out, &prediction)?;
        }
        Ok(left_out)
    }

    fn instance(&self, row: &Row) -> String {
        let named = self.fields(row).get("instance_id").map(text_of_value);
        named.filter(|id| !id.is_empty()).unwrap_or_else(|| row.cell.task.to_string())
    }

    /// The harness keys predictions by instance, so it would grade one of several and drop the rest without a word.
    fn refuse_several_predictions(&self) -> Result<(), ExportError> {
        let (mut first, mut instances) = (None, HashSet::new());
        for row in self.rows() {
            let row = row?;
            let Cell { variant, repeat, .. } = first.get_or_insert_with(|| row.cell.clone());
            let (what, choose) = if *variant != row.cell.variant {
                (format!("several variants, such as {variant} and {}", row.cell.variant), "--variant NAME")
            } else if *repeat != row.cell.repeat {
                ("several repeats".to_owned(), "--repeat N")
            } else if let Some(instance) = instances.replace(self.instance(&row)) {
                (format!("several tasks for `{instance}`"), "--trial ID")
            } else {
                continue;
            };
            return Err(ExportError::SeveralPredictions { what, choose });
        }
        Ok(())
    }
}
