// A chat in the user's own folder: hostile text, approvals, stopping, a lost host, and a CLI's builds in the terminal.

import assert from "node:assert/strict";
import fs from "node:fs";
import { Lab } from "./lab";
import { makeLongChat } from "./long-chat";
import { operate } from "./operator";

const HOSTILE = `<img src=x onerror="document.title='taken'"><script>document.title='taken'</script>

![pixel](http://pixel.invalid/p.png) [run](javascript:alert(1)) [docs](https://docs.invalid/) <b>bold</b>

R & D&#39;s &lt;tag&gt; and \`rm \u202etxt\`

| a | b |
|---|--:|
| <iframe> | 2 |`;

let isStuck = true;
const lab = new Lab(({ messages }) => {
  const last = messages.at(-1);
  const asks = (word: string) => JSON.stringify(last).includes(word);
  if (last?.role === "tool") return "That is settled.";
  if (asks("hostile")) return HOSTILE;
  if (asks("colour")) return { tool: "ask_human", args: { question: "Which one?" } };
  if (asks("jot")) return { tool: "write_file", args: { path: "NOTES.md", content: "A note.\n" } };
  if (asks("edit"))
    return { tool: "edit_file", args: { path: "README.md", old: "Says hello.", new: "Says <i>hello</i>\u202e." } };
  return isStuck ? { unfinished: "Let me **think**" } : "Back again.";
});
for (const [file, build] of [
  ["../bin/amp", "installed"],
  ["../build/amp", "development"],
])
  lab.write(file, `#!/bin/sh\necho the ${build} build\ncat\n`);
Object.assign(lab.env, { AMP_CLI_PATH: lab.path("../build/amp"), AMP_API_KEY: "a-dummy-key" });
const { step, open, click, see, shoot, button, link, region, field, checkReducers } = operate(lab);

async function say(text: string) {
  await field("Message").fill(text);
  await click("Send");
  await see(text, ".request");
}

step("a model's markup stays text", async () => {
  lab.writeScenario("../state/teams/pair.yaml", {
    agents: { coder: { model: "lab/coder", tools: ["edit_file", "write_file", "ask_human"] }, other: { cli: "amp" } },
    flow: { execute: "coder", aside: { agent: "other", when: "false" } },
  });
  await open("compose");
  await field("Saved team").selectOption("pair");
  await field("The team works").selectOption("");
  await click("Start the session");
  await say("Be <u>hostile</u>.");
  await see("<iframe>", "td");
  await see("R & D's <tag> and rm \\u{202e}txt");
  assert.equal(
    await lab.page.getByRole("cell", { name: "2" }).evaluate((cell) => getComputedStyle(cell).textAlign),
    "right",
  );
  await see("<script>document.title='taken'</script>");
  assert.equal(await region("Conversation").locator("img, script, iframe, u, .markdown b").count(), 0);
  assert.deepEqual(
    await region("Conversation")
      .locator("a")
      .evaluateAll((links) => links.map((a) => `${a.getAttribute("href")} ${a.getAttribute("rel")}`)),
    ["https://docs.invalid/ noreferrer"],
  );
  await shoot("hostile");
});

step("the page's policy refuses an inline script", async (context) => {
  if (process.env.TROUPE_WEB_DIST) return context.skip("the host does not serve the page");
  await assert.rejects(lab.page.addScriptTag({ content: "document.title = 'taken'" }), /Content Security Policy/);
  assert.notEqual(await lab.page.title(), "taken");
  lab.complaints = lab.complaints.filter((complaint) => !complaint.includes("script-src"));
});

step("an edit is shown as a diff, denied, and then allowed from the inbox", async () => {
  await say("Now edit it.");
  await see("+Says <i>hello</i>\\u{202e}.", ".asking .added");
  await click("Deny");
  await see("That is settled.");
  assert.equal(lab.git("status", "--porcelain"), "");
  await say("Do edit it.");
  await button("Allow once").waitFor();
  await shoot("edit");
  await link("Inbox 1").click();
  await see("-Says hello.", ".waiting .removed");
  await click("Allow once");
  await see("Nothing waits for you");
  await lab.page.goBack();
  await button("Send").waitFor();
  assert.match(fs.readFileSync(lab.path("README.md"), "utf8"), /<i>hello/);
});

step("questions and approvals are answered by keyboard, and the focus comes back to the message", async () => {
  const isSettled = () => Promise.all([button("Send").waitFor(), lab.page.locator(".draft textarea:focus").waitFor()]);
  await region("Conversation").evaluate((list) => list.scrollTo(0, 0));
  await say("Ask for a colour.");
  await lab.page.locator(".draft textarea:focus").waitFor();
  await lab.page.locator(".asking input").fill("Teal");
  await lab.page.keyboard.press("Enter");
  await isSettled();
  assert.match(JSON.stringify(lab.prompts.at(-1)?.messages.at(-1)), /Teal/);
  await say("Ask for another colour.");
  await button("Decline").press("Enter");
  await see("No answer was given.");
  assert.equal(await region("Conversation").getByText("ask_human").count(), 0);
  await isSettled();
  await say("Now jot it down.");
  await button("Allow for this session").press("Enter");
  await isSettled();
  fs.rmSync(lab.path("NOTES.md"));
  await say("And jot it again.");
  await isSettled();
  fs.rmSync(lab.path("NOTES.md"));
  await lab.page.keyboard.press("Escape");
  await lab.page.keyboard.type("gi");
  await see("Nothing waits for you");
  await lab.page.goBack();
});

step("git commits in the user's folder, whose hooks stay in the sandbox", async () => {
  lab.write(".git/hooks/pre-commit", `#!/bin/sh\ntouch ${lab.path("../escaped")} ran\nexit 0\n`);
  await link("Git").click();
  await click("Stage all");
  await field("Commit message").fill("Stress the greeting");
  await click("Commit");
  await link("U ran").waitFor();
  assert.equal(lab.git("log", "-1", "--format=%an: %s"), "Ada: Stress the greeting\n");
  assert.ok(!fs.existsSync(lab.path("../escaped")));
});

step("files with odd names and bytes are shown as they are, and a commit's message is kept", async () => {
  const names = ["-rf", "café.txt", `say "it's".txt`, "x b/y.txt"];
  for (const name of names) lab.write(name, Buffer.from("café\n", "latin1"));
  await field("Commit message").fill("Add odd names");
  await link("Files").click();
  await link("café.txt").click();
  await see("not all UTF-8");
  assert.ok(await button("Download").isDisabled());
  await link("Git").click();
  await link("U -rf").waitFor();
  await click("Stage all");
  await click("Commit");
  await lab.page.waitForURL(/commit=HEAD/);
  await see("x b/y.txt", ".diff");
  assert.deepEqual(await lab.page.locator(".git summary b").allInnerTexts(), [...names, "ran"].sort());
  assert.equal(lab.git("log", "-1", "--format=%s"), "Add odd names\n");
});

step("the terminal runs the installed or the development build of a CLI", async () => {
  await link("Terminal").click();
  for (const build of ["development", "installed"]) {
    await field("Program").selectOption(`other: ${build} amp`);
    await see(`the ${build} build`, ".xterm-rows");
  }
  await lab.page.keyboard.press("Shift+Escape");
  await lab.page.keyboard.press("Shift+Tab");
  await lab.page.keyboard.press("Enter");
  await field("Message").waitFor();
});

step("a turn is stopped", async () => {
  await say("Think for ever.");
  await see("think", ".markdown strong");
  await click("Stop");
  await see("Stopped");
  await say("!echo typed");
  await see("typed", ".output");
  await button("Send").waitFor();
  await checkReducers();
});

step("a lost host is said to be so, and the page goes on when it is back", async () => {
  const calls = lab.prompts.length;
  await say("Think again.");
  while (lab.prompts.length === calls) await lab.page.waitForTimeout(20);
  await field("Message").fill("A draft");
  await lab.crash();
  await see("The host is out of reach");
  await shoot("disconnected");
  isStuck = false;
  await lab.serve();
  await see("Connected", ".sidebar .good");
  await see("The process that ran this turn stopped");
  await shoot("interrupted");
  await click("Resume");
  await see("Back again.");
  await button("Send").waitFor();
  assert.equal(await field("Message").inputValue(), "A draft");
  await checkReducers();
  await lab.crash();
  await link("Toolchain").click();
  await field("Loading").waitFor();
  await shoot("loading");
  await lab.serve();
  await see("Coding CLIs");
  lab.complaints = lab.complaints.filter((complaint) => !/^WebSocket connection|ERR_CONNECTION_/.test(complaint));
});

step("a long chat opens at its end, and loads its earlier turns without losing the reader's place", async () => {
  await makeLongChat(lab, 205);
  await open("sessions/long");
  await see(/^Question 205$/, ".request");
  await region("Conversation").evaluate((list) => list.scrollTo(0, 0));
  await lab.page.waitForFunction(() => (document.querySelector(".transcript")?.scrollTop ?? 0) > 0);
  await see(/^Question 6$/, ".request");
  assert.equal(
    await region("Conversation")
      .getByText(/^Question 1$/)
      .count(),
    0,
  );
  await region("Conversation").press("Home");
  await see(/^Question 1$/, ".request");
});

step("End and Home go the whole way through a long chat", async () => {
  await region("Conversation").press("End");
  await see(/^Question 205$/, ".request");
  await region("Conversation").press("Home");
  await see(/^Question 1$/, ".request");
});

step("a reader who scrolls up before a chat's first frame is not taken back to its end", async () => {
  await link("Toolchain").click();
  await see("Coding CLIs");
  await lab.page.evaluate(() =>
    new MutationObserver((_, observer) => {
      const list = document.querySelector(".transcript");
      if (!list?.textContent.includes("Question 205")) return;
      observer.disconnect();
      list.scrollTo(0, 0);
    }).observe(document.body, { childList: true, subtree: true }),
  );
  await lab.page.goBack();
  await see(/^Question [16]$/, ".request");
  await say("One more.");
  await see(/^One more\.$/, ".request");
});

step("a session starts from a scenario's file", async () => {
  await link("New session").click();
  await click("Clear");
  await click("long.yaml");
  await see("lab/helper", ".inspector");
});

step("a message whose answer was lost is sent again, and starts one turn", async () => {
  let hasCut = false;
  await lab.page.routeWebSocket(/\/ahp/, (page) => {
    const host = page.connectToServer();
    page.onMessage((frame) => {
      host.send(frame);
      if (hasCut || !frame.includes("chat/turnStarted")) return;
      hasCut = true;
      host.onMessage(() => void page.close());
    });
  });
  await lab.page.reload();
  const calls = lab.prompts.length;
  await say("Only once.");
  await lab.page.waitForFunction(() => document.querySelector("textarea")?.value === "");
  await button("Send").waitFor();
  assert.ok(hasCut);
  assert.deepEqual([lab.prompts.length - calls, await lab.page.locator(".toast").count()], [1, 0]);
});

step("a chat that is deleted in another window says so", async () => {
  await lab.page.goto(lab.page.url().replace(/chat$/, "no-such-tab"));
  await field("Message").waitFor();
  const other = await (lab.page.context().browser() ?? assert.fail()).newPage();
  await other.goto(lab.page.url().replace(/no-such-tab$/, "chat"));
  await other.getByRole("button", { name: "Delete" }).click();
  await other.getByRole("dialog").getByRole("button", { name: "Delete" }).click();
  await see("It has been deleted.");
});
