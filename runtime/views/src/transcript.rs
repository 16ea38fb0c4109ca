//! One trial's events as text for a person to read.

use crate::{plain, status_word};
use std::fmt::{self, Display, Formatter};
use troupe_session::{Answer, Call, Event, Finish, Level, Part, Product, Record, Row, Stop, Verdict, text_of};

pub struct Transcript<'a> {
    pub row: &'a Row,
    pub records: &'a [Record],
}

impl Display for Transcript<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Row { trial, cell, status, .. } = self.row;
        let title = format!("{} · task {} · repeat {}", cell.variant, cell.task, cell.repeat);
        writeln!(f, "━━ trial {trial} · {} · {}", plain(&title), status_word(*status))?;
        let (mut sparks, mut speaking, mut speakers) = (Vec::new(), None, std::collections::HashMap::new());
        for record in self.records {
            match &record.event {
                Event::Started { attempt: attempt @ 2.., .. } => {
                    note(f, format_args!("taken up again, attempt {attempt}"))?
                }
                Event::SparkApplied { spark, .. } => sparks.push(spark.to_string()),
                Event::TurnStarted(turn) => {
                    let mut round =
                        if turn.key.round > 1 { format!(", round {}", turn.key.round) } else { String::new() };
                    round += if turn.delegation.is_some() { ", delegated" } else { "" };
                    speakers.insert(&turn.key, &turn.speaker);
                    let stack =
                        if sparks.is_empty() { String::new() } else { format!(" · sparks: {}", sparks.join(", ")) };
                    let title = format!("{}{round} · {} · phase: {}{stack}", turn.key.step, turn.speaker, turn.phase);
                    writeln!(f, "\n── {}", plain(&title))?;
                    block(f, "prompt", &text_of(&turn.prompt))?;
                    turn.prompt.iter().try_for_each(|part| {
                        if let Part::Stored { name, .. } = part {
                            note(f, format_args!("attached: {name}"))
                        } else {
                            Ok(())
                        }
                    })?;
                    (sparks, speaking) = (Vec::new(), Some(&turn.key));
                }
                Event::Called(call) => {
                    // Parallel steps interleave.
                    if let Some(speaker) = speakers.get(&call.place.turn)
                        && speaking.replace(&call.place.turn) != Some(&call.place.turn)
                    {
                        writeln!(f, "\n── {} · {}, continued", plain(&call.place.turn.step), plain(speaker))?;
                    }
                    write_call(f, call)?;
                }
                Event::Decided(decision) if decision.place.is_outside_turns() => {
                    writeln!(f, "\n── {}", plain(&decision.place.turn.step))?;
                    block(f, "runs", &decision.subject)?;
                }
                Event::Decided(decision) if decision.level != Level::Allow => {
                    let verdict = if decision.permits() { "approved" } else { "refused" };
                    note(f, format_args!("{verdict} under the rule `{}`", decision.rule))?;
                }
                Event::CallFailed { error, .. } => note(f, format_args!("call failed: {error}"))?,
                Event::TurnEnded { stop: Stop::Spent(limit), .. } => {
                    note(f, format_args!("limit reached: {}", troupe_session::Outcome::Spent(*limit)))?;
                }
                Event::StepEnded { step, product: Product::Skipped, .. } => {
                    note(f, format_args!("`{step}` is skipped"))?
                }
                Event::StepEnded { step, product: Product::Chosen(text), .. } => {
                    block(f, &format!("── {step} · the vote chooses"), text)?
                }
                Event::StepEnded { verdict: Some(Verdict::Approve), .. } => note(f, "approved")?,
                Event::StepEnded { verdict: Some(Verdict::Revise), .. } => note(f, "revision requested")?,
                Event::Restarted { actor, reason } => note(f, format_args!("{actor} restarted: {reason}"))?,
                Event::Concluded { outcome, .. } => writeln!(f, "\n── result · {outcome}")?,
                Event::Scored { grader, score, reason, .. } => {
                    let score = score.map_or_else(|| "no score".to_owned(), |score| score.to_string());
                    block(f, &format!("{grader}: {score}"), reason)?;
                }
                Event::Failed { error } => note(f, format_args!("error: {error}"))?,
                Event::Forked { run, trial, step } => {
                    note(f, format_args!("forked here, before `{step}`, from trial {trial} of run {run}"))?
                }
                Event::Asked(question) => note(f, format_args!("{} waits for a person", question.asker))?,
                Event::Restored => note(f, "the workspace was put back to its last snapshot")?,
                Event::SentToReview { steps, .. } => {
                    note(f, format_args!("sent to review, giving up: {}", steps.join(", ")))?
                }
                Event::CliSession { cli, session, .. } => note(f, format_args!("{cli}, session {session}"))?,
                Event::Paused => note(f, "paused")?,
                Event::Cancelled => note(f, "cancelled")?,
                _ => {}
            }
        }
        Ok(())
    }
}

fn write_call(f: &mut Formatter<'_>, call: &Call) -> fmt::Result {
    match &call.answer {
        Answer::Model { model, reply, .. } => {
            let usage = reply
                .usage
                .map(|usage| format!("{} tokens in, {} out, ", usage.input, usage.output))
                .unwrap_or_default();
            let finish = match reply.finish {
                Finish::Done => "",
                Finish::Truncated => ", cut off by the token limit",
                Finish::Refused => ", refused",
            };
            block(f, &format!("{model} ({usage}{} ms{finish})", call.duration_ms), &text_of(&reply.parts))?;
            reply.parts.iter().try_for_each(|part| match part {
                Part::Reasoning { text, .. } if !text.is_empty() => block(f, "its reasoning", text),
                Part::ToolCall(call) => block(f, &format!("calls {}", call.name), &call.arguments),
                _ => Ok(()),
            })
        }
        Answer::Trimmed => note(f, "old tool results were dropped, to fit the context window"),
        Answer::Summary { reply, .. } => {
            block(f, "the conversation was summarised, to fit the context window", &text_of(&reply.parts))
        }
        Answer::Notice(text) => block(f, "troupe says", text),
        Answer::Response(response) => {
            block(f, &format!("── {} · answered by a person", call.place.turn.step), &response.text)
        }
        Answer::Command(ran) => block(f, "it ends", &ran.to_string()),
        Answer::Snapshot(snapshot) if snapshot.diff.is_empty() => Ok(()),
        Answer::Snapshot(snapshot) => block(f, "changes to the workspace so far", &snapshot.diff),
        Answer::Tools(offers) => note(f, format_args!("{} offers {} tools", call.place.turn.step, offers.len())),
        Answer::Tool { tool, result } => {
            block(f, &format!("{tool} {}", if result.failed { "failed" } else { "returned" }), &result.output)
        }
    }
}

/// Every line of `text` is marked, so no reply can pass for a line of the transcript itself.
fn block(f: &mut Formatter<'_>, title: &str, text: &str) -> fmt::Result {
    writeln!(f, "{}", plain(title).replace('\n', " "))?;
    plain(text).lines().try_for_each(|line| writeln!(f, "  │ {line}"))
}

fn note(f: &mut Formatter<'_>, text: impl Display) -> fmt::Result {
    writeln!(f, "• {}", plain(&text.to_string()).replace('\n', "\n  │ "))
}
