// Runs and their controls, the grid, the scores, two trials side by side, and the inbox.

import assert from "node:assert/strict";
import { closedGate, Lab } from "./lab";
import { operate } from "./operator";

let gate = closedGate();
const lab = new Lab(async ({ model, messages }) => {
  const task = Number(/Sum (\d+)/.exec(JSON.stringify(messages))?.[1]);
  if (model === "judge") return JSON.stringify({ score: 0.8, reason: "It shows its working." });
  if (model === "asker")
    return messages.at(-1)?.role === "tool" ? "Thanks." : { tool: "ask_human", args: { question: "Which colour?" } };
  if (model === "tidier")
    return messages.at(-1)?.role === "tool"
      ? "Done."
      : { tool: "run_command", args: { argv: ["git", "push", "--force"] } };
  if (model === "writer")
    return messages.at(-1)?.role === "tool"
      ? "Written."
      : { tool: "write_file", args: { path: "NOTES.md", content: "A note.\n" } };
  if (model === "lead")
    return messages.at(-1)?.role === "tool"
      ? "It is handed in."
      : { tool: "delegate", args: { agent: "fast", task: "Check it." } };
  if (model === "slow") await gate.opened;
  if (model === "slow" || model === "fast") return `From the ${model} one.`;
  if (task > 4) await gate.opened;
  return task % (model === "small" ? 2 : 7) === 0 ? "I make it **41**." : "Add the two: **42**.";
});
const { step, stage, open, click, see, submit, shoot, button, link, region, field, downloaded, checkReducers } =
  operate(lab);
const marks = () => lab.page.locator(".mark.scored");

step("a run is started, watched, paused and resumed", async () => {
  lab.writeScenario("sums.yaml", {
    agents: { solver: { model: "lab/small", max_output_tokens: 500 } },
    tasks: Array.from({ length: 16 }, (_, at) => ({ id: `sum-${at + 1}`, input: `Sum ${at + 1} and ${41 - at}.` })),
    variants: { model: ["lab/small", "lab/large"] },
    graders: {
      correct: { contains: "42" },
      clear: { judge: "The reply is clear.", model: "lab/judge", max_output_tokens: 500 },
    },
    limits: { max_parallel: 3 },
  });
  await open("runs");
  await click("Start a run");
  await field("Scenario file").fill("none.yaml");
  await click("Start");
  await see("none.yaml", "dialog .problem");
  await submit("Start", { "Scenario file": "sums.yaml", Settings: "limits.max_cost=2" });
  await marks().nth(7).waitFor();
  await lab.page.locator(".mark.busy").nth(2).waitFor();
  await see("of $2.00");
  await shoot("run-live");
  await click("Pause");
  await lab.page.locator("[aria-busy=true]").waitFor({ state: "detached" });
  gate.open();
  await see("paused", ".about");
  assert.ok((await marks().count()) < 32);
  await click("Resume");
  await submit("Resume");
  await see("32 of 32");
  await see("0.88 [", ".head");
  assert.equal(await marks().count(), 32);
});

step("it is extended, filtered, plotted, replayed and exported", async () => {
  await click("Extend");
  await submit("Extend", { Settings: "repeats=2" });
  await see("64 of 64");
  await marks().nth(63).waitFor();
  await shoot("run");
  await field("Show").selectOption("Scores differ");
  await see("8 tasks");
  await field("Find a task").fill("sum-1");
  await field("Find a task").press("Enter");
  await lab.page.reload();
  await see("3 tasks");
  await field("Grader").selectOption("clear");
  await see("No task matches");
  await link("Scores").click();
  await lab.page.getByRole("img", { name: "Difference in correct" }).waitFor();
  await see("0.50", ".plot");
  await shoot("scores");
  await click("Verify replay");
  await see("Played 64 trials");
  await click("Close");
  await click("Export");
  await field("Format").selectOption("csv");
  assert.equal((await downloaded(() => submit("Download"))).trim().split("\n").length, 65);
  for (const [format, ending] of Object.entries({ html: ".html", junit: ".xml", atif: ".atif.jsonl" })) {
    await click("Export");
    await field("Format").selectOption(format);
    const [file] = await Promise.all([lab.page.waitForEvent("download"), submit("Download")]);
    assert.ok(file.suggestedFilename().endsWith(ending));
  }
});

step("two trials are chosen by keyboard and compared, and one shows its judge's reason", async () => {
  await link("Trials").click();
  await marks().first().waitFor();
  await region("Trials").focus();
  for (const key of ["ArrowDown", "ArrowDown", "Space", "ArrowRight", "ArrowRight", "Space"])
    await lab.page.keyboard.press(key);
  await see("41", ".sides > :first-child strong");
  await see("42", ".sides > :last-child strong");
  await shoot("compare");
  await click("Back");
  await click("Compare two");
  for (const at of [4, 0]) await marks().nth(at).click();
  await see("task sum-1 ", ".sides > :last-child");
  await lab.page.locator(".side-head a").first().click();
  await see("It shows its working.", ".inspector");
  assert.equal(await field("Message").count(), 0);
  await shoot("trial");
});

step("the grid is as it was left, after a look at a trial", async () => {
  await lab.page.setViewportSize({ width: 1360, height: 400 });
  await link("sums").click();
  await marks().first().waitFor();
  await region("Trials").evaluate((grid) => grid.scrollTo(0, 200));
  await link(/^Task sum-12, model=lab.small, repeat 1/).click();
  await region("Conversation").waitFor();
  await lab.page.goBack();
  await marks().first().waitFor();
  assert.equal(await region("Trials").evaluate((grid) => grid.scrollTop), 200);
  await lab.page.setViewportSize({ width: 1360, height: 860 });
});

step("a run is cancelled", async () => {
  gate = closedGate();
  await link("Runs").click();
  await click("Start a run");
  await submit("Start", { "Scenario file": "sums.yaml" });
  await marks().nth(7).waitFor();
  await click("Cancel");
  await submit("Cancel the run");
  await see("cancelled", ".about");
  assert.equal(await button("Resume").count(), 0);
});

step("one inbox takes the approvals and questions of several runs", async () => {
  lab.writeScenario("ask.yaml", {
    agents: { asker: { model: "lab/asker", tools: ["ask_human"] } },
    tasks: ["Paint it."],
  });
  lab.writeScenario("tidy.yaml", {
    agents: { tidier: { model: "lab/tidier", tools: ["run_command"] } },
    tasks: ["Tidy up."],
  });
  for (const file of ["ask.yaml", "tidy.yaml"]) {
    await link("Runs").click();
    await click("Start a run");
    await submit("Start", { "Scenario file": file });
    await link("1 approval in the inbox").waitFor();
  }
  await link("Runs").click();
  await see("cancelled", "table");
  await shoot("runs");
  await link("Inbox 2").click();
  await see("$ git push --force");
  await shoot("inbox");
  await field("Note").fill("Keep my work.");
  await click("Deny");
  await link("Inbox 1").waitFor();
  await lab.page.locator(".waiting a").click();
  await region("Conversation").getByLabel("Answer").fill("Teal");
  await click("Answer");
  await see("completed", ".about");
  await see("tokens in", ".ending");
  await checkReducers();
  await link("Inbox").click();
  await see("Nothing waits for you");
  const heard = JSON.stringify(lab.prompts.slice(-2));
  assert.ok(heard.includes("Keep my work.") && heard.includes("Teal"));
});

step("a finished trial's files are browsed, its change is applied, and it is forked", async () => {
  lab.writeScenario("note.yaml", {
    agents: { writer: { model: "lab/writer", tools: ["write_file"] } },
    workspace: { git: "." },
    tasks: ["Write a note."],
  });
  await link("Runs").click();
  await click("Start a run");
  await submit("Start", { "Scenario file": "note.yaml" });
  await link(/: completed$/).click();
  await link("Browse its files").click();
  await link("NOTES.md").click();
  await see("A note.", ".source");
  await link("Changes").click();
  await click("Apply as a branch");
  await submit("Make the branch", { Branch: "note" });
  assert.equal(lab.git("diff", "--name-status", "main", "note"), "A\tNOTES.md\n");
  await link("Chat").click();
  await click("Fork before execute");
  await submit("Fork", { Settings: "variants.temperature=[0, 1]" });
  await see("2 of 2");
});

async function start(file: string, scenario: object) {
  lab.writeScenario(file, scenario);
  await link("Runs").click();
  await click("Start a run");
  await submit("Start", { "Scenario file": file });
}

step("agents that work at once each keep their words under their own name", async () => {
  gate = closedGate();
  await start("team.yaml", {
    agents: {
      slow: { model: "lab/slow" },
      fast: { model: "lab/fast" },
      lead: { model: "lab/lead", delegates: ["fast"] },
    },
    tasks: ["Confer."],
    flow: {
      ponder: "slow",
      guess: { agent: "fast", needs: [] },
      check: { run: ["sh", "-c", ":"] },
      sum: { agent: "lead", needs: ["ponder", "check"] },
    },
  });
  await lab.page.locator("a.mark").click();
  await see("From the fast one.");
  for (const standing of ["guess: done", "check: done", "ponder: running", "sum: pending"]) await stage(standing);
  gate.open();
  await see("tokens in", ".ending");
  const said = (
    await region("Conversation").locator(".speaker b, .markdown, .entry > small:not(.ending)").allInnerTexts()
  ).join(" ");
  assert.match(said, /slow From the slow one\. /);
  assert.match(said, /fast From the fast one\. .*lead fast From the fast one\. lead It is handed in\.$/);
  await see("To fast: Check it.");
  await shoot("team");
});

step("a side branch is done as soon as it ends, and a debate's exchanges are numbered", async () => {
  gate = closedGate();
  await start("aside.yaml", {
    agents: { slow: { model: "lab/slow" }, fast: { model: "lab/fast" } },
    tasks: ["Confer."],
    flow: { ponder: "slow", aside: { agent: "fast", copies: 2, rounds: 2, needs: [] } },
  });
  await lab.page.locator("a.mark").click();
  for (const standing of ["aside: done", "ponder: running"]) await stage(standing);
  await see("aside, exchange 2");
  await shoot("aside");
  gate.open();
  await see("tokens in", ".ending");
});

step("sessions are searched and filtered", async () => {
  await link("Sessions").click();
  await lab.page.getByRole("row").nth(60).waitFor();
  await shoot("sessions");
  await lab.page.keyboard.type("/tidy\n");
  await lab.page.getByRole("row").nth(2).waitFor({ state: "detached" });
  await see("tidy", "tbody");
  await field("Kind").selectOption("Chats");
  await see("No session matches");
  await lab.page.setViewportSize({ width: 480, height: 860 });
  await click("☰ Menu");
  await link("Inbox").click();
  await see("Nothing waits for you");
});

step("long names and many repeats fit the grid, and the lists have pages", async () => {
  await lab.page.setViewportSize({ width: 1360, height: 860 });
  await start("wide.yaml", {
    agents: { fast: { model: "lab/fast" } },
    tasks: [{ id: "a-project__with-a-long-name-and-then-its-number-11099", input: "Go." }],
    variants: { temperature: [0, 1] },
    graders: { correct: { contains: "fast" } },
    repeats: 25,
  });
  await marks().nth(49).waitFor();
  const [grid, last] = [await region("Trials").boundingBox(), await marks().last().boundingBox()];
  assert.ok(grid && last && last.x + last.width <= grid.x + grid.width);
  const [cell, id] = await lab.page
    .locator(".rows span, .rows bdi")
    .evaluateAll((all) => all.map((each) => each.getBoundingClientRect().right));
  assert.ok(id <= cell + 1, "the end of the task's id is in view");
  await shoot("run-dense");
  await link("Sessions").click();
  await link("Older →").click();
  await link("← Newest").click();
  await link("Older →").waitFor();
});
