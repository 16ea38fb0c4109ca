// The operator's whole path, with a team of native agents and a stand-in CLI.

import assert from "node:assert/strict";
import fs from "node:fs";
import { fileURLToPath } from "node:url";
import { Lab } from "./lab";
import { operate } from "./operator";

const STAND_IN = fileURLToPath(new URL("../../../tests/programs/acp_agent.py", import.meta.url));
const PLAN = `### Plan

1. Make \`greet\` end with an **exclamation mark**.
2. Leave its callers as they are.

\`\`\`
do $ printf 'def greet(name):\\n    return f"Hello, {name}!"\\n' > src/greet.py
\`\`\``;

const lab = new Lab(({ model }) =>
  model === "planner" ? PLAN : "The change is small, and does what was asked.\n\nVERDICT: approve",
);
Object.assign(lab.env, { OPENAI_API_KEY: "a-dummy-key" });
const {
  step,
  open,
  click,
  see,
  submit,
  shoot,
  settled,
  stage,
  button,
  link,
  region,
  field,
  dialog,
  downloaded,
  checkReducers,
} = operate(lab);
const tab = (name: string) => lab.page.locator("main .tabs").getByRole("link", { name }).click();
async function type(line: string) {
  await lab.page.locator(".xterm textarea:focus").waitFor({ state: "attached" });
  await lab.page.keyboard.type(`${line}\n`);
}

step("the empty views say what to do, and keys lead to each", async () => {
  await open("");
  await see("No runs yet");
  await shoot("runs-empty");
  for (const [key, words] of [
    ["s", "No sessions yet"],
    ["i", "Nothing waits for you"],
    ["n", "Add an agent"],
  ]) {
    await lab.page.keyboard.type(`g${key}`);
    await see(words);
  }
  await shoot("compose-empty");
  await lab.page.keyboard.press("?");
  await see("Leave the terminal", "dialog");
  await shoot("keys");
  await lab.page.keyboard.press("Escape");
  await open("sessions/nothing");
  await see("there is no session");
  await shoot("error");
});

step("a failure, a dialog and a search do not outlast their view", async () => {
  await link("New session").click();
  await field("Folder").fill("nowhere");
  await click("Start the session");
  await see("nowhere", ".toast");
  await field("Folder").fill("");
  await link("Runs").click();
  await lab.page.locator(".toast").waitFor({ state: "detached" });
  await click("Start a run");
  await lab.page.goBack();
  await dialog().waitFor({ state: "detached" });
  await open("sessions?search=stale");
  await see("No session matches");
  await link("Sessions").click();
  await lab.page.waitForFunction(() => document.querySelector("input")?.value === "");
});

step("the toolchain says what is missing, and tests a connection", async () => {
  await link("Toolchain").click();
  const row = (name: string) => lab.page.getByRole("row").filter({ has: lab.page.locator(`th:text-is("${name}")`) });
  assert.match(await row("claude").innerText(), /missing[^]*npm install/);
  await row("openai").getByRole("button").click();
  await submit("Make the call", { Model: "openai/probe" });
  await row("openai").getByText("A real call succeeded").waitFor();
  assert.equal(lab.prompts.at(-1)?.model, "probe");
  await shoot("toolchain");
});

step("an unavailable agent is replaced or removed, and the team is saved as YAML", async () => {
  await link("New session").click();
  const of = (agent: string, label: string) => region(`Agent ${agent}`).getByLabel(label, { exact: true });
  await click("+ planner");
  await of("planner", "Model").fill("lab/planner");
  await region("Agent planner").getByText("Instructions and endpoint").click();
  await of("planner", "OpenAI-compatible address").fill(lab.modelUrl);
  await region("Agent planner").getByText("Instructions and endpoint").click();
  await of("planner", "search").check();
  for (const role of ["coder", "reviewer", "analyst"]) await click(`+ ${role}`);
  await of("reviewer", "Model").fill("lab/reviewer");
  await of("coder", "Runs on").selectOption("claude");
  await field("execute").selectOption("analyst");
  await field("execute").selectOption("coder");
  await of("analyst", "Name").fill("spare");
  await of("analyst", "Name").press("Tab");
  await region("Agent spare").getByText("Takes no step").waitFor();
  await region("Agent coder").getByText("Choose what else runs it").waitFor();
  await shoot("compose-unavailable");
  await region("Agent spare").getByRole("button", { name: "Remove" }).click();
  await of("coder", "Runs on").selectOption("Another ACP agent");
  await of("coder", "Command").fill(`python3 ${lab.path("../tools/agent.py")}`);
  lab.write("../tools/agent.py", fs.readFileSync(STAND_IN));
  lab.write("../toolbox/hello", "#!/bin/sh\necho from the toolbox\n");
  await of("coder", "Mode").fill("b");
  await of("coder", "Toolbox").fill("../toolbox");
  await click("Save the team");
  await submit("Save", { Name: "trio" });
  await region("Agent coder").getByText("ready").waitFor();
  await see("agent_mode: b");
  await shoot("compose");
  assert.match(
    fs.readFileSync(lab.path("../state/teams/trio.yaml"), "utf8"),
    /^ {2}planner:\n {4}model: lab\/planner$/m,
  );

  await click("Clear");
  await field("Saved team").selectOption("trio");
  assert.equal(await of("coder", "Toolbox").inputValue(), `${lab.path("")}/../toolbox`);
  assert.equal(await of("coder", "Mode").inputValue(), "b");
});

step("a draft with attachments sends nothing until it is sent", async () => {
  await click("Start the session");
  await stage("plan: pending");
  await link("README.md").waitFor();
  await shoot("session-empty");
  const typed = "Make the greeting friendlier.";
  const before = await settled();
  await field("Message").pressSequentially(typed);
  lab.write("../notes/style.md", "Be warm.");
  lab.write("../notes/.env", "kept back");
  await lab.page.locator("[webkitdirectory]").setInputFiles(lab.path("../notes"));
  await field("Message").evaluate((box) => {
    const [dataTransfer, clipboardData] = [new DataTransfer(), new DataTransfer()];
    dataTransfer.items.add(new File(["greet is too curt"], "ticket.txt"));
    clipboardData.setData("text/plain", "a line of a log\n".repeat(300));
    box.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    box.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
  });
  await button("Remove ticket.txt").waitFor();
  await click("Remove notes/style.md");
  const devtools = await lab.page.context().newCDPSession(lab.page);
  const data = { items: [], files: [lab.path("../notes")], dragOperationsMask: 1 };
  for (const type of ["dragEnter", "dragOver", "drop"] as const)
    await devtools.send("Input.dispatchDragEvent", { type, x: 600, y: 400, data });
  await button("Remove notes/style.md").waitFor();
  await click(/Remove pasted-.\.log/);
  await lab.page.evaluate(
    async (picture) => {
      const file = new Blob([new Uint8Array(picture)], { type: "image/png" });
      await navigator.clipboard.write([new ClipboardItem({ "image/png": file })]);
    },
    [...(await lab.page.screenshot({ clip: { x: 0, y: 0, width: 40, height: 40 } }))],
  );
  await field("Message").press("Control+v");
  await button("Remove image.png").waitFor();
  assert.deepEqual(lab.sent.slice(before), []);
  await shoot("draft");
  await field("Message").press("Enter");
  await stage("approve: waiting");
  const prompt = JSON.stringify(lab.prompts.at(-1));
  for (const part of [typed, "Be warm.", "greet is too curt", "data:image/png"]) assert.ok(prompt.includes(part), part);
  assert.ok(!prompt.includes("kept back"));
});

step("the plan is approved, carried out and reviewed", async () => {
  await see("exclamation mark", ".markdown strong");
  await see("planning", ".speaker");
  await shoot("approval");
  await click("Approve");
  await stage("review: approved");
  await see('+    return f"Hello, {name}!"', ".transcript .added");
  await button("Send").waitFor();
  await shoot("session");
  await button("Prompt").last().click();
  await see("VERDICT", "dialog");
  await click("Close");
  await checkReducers();
  await tab("Timeline");
  await see("900 in · 120 out", ".call");
  await shoot("timeline");
  await tab("Overview");
});

step("the change becomes a branch, and the user's checkout stays as it was", async () => {
  lab.write("README.md", "Work in progress\n");
  const checkout = () => [
    lab.git("status", "--porcelain", "--branch"),
    lab.git("diff", "HEAD"),
    lab.git("rev-parse", "HEAD"),
  ];
  const before = checkout();
  lab.write(".git/hooks/reference-transaction", `#!/bin/sh\ntouch ${lab.path("hooked")}\n`);
  await tab("Changes");
  await see('-    return "Hello " + name', ".removed");
  await shoot("changes");
  await click("Apply as a branch");
  await dialog().getByLabel("Branch").fill("main");
  await click("Make the branch");
  await see("exists already", "dialog");
  await shoot("dialog");
  await submit("Make the branch", { Branch: "friendlier" });
  assert.match(lab.git("show", "friendlier:src/greet.py"), /Hello, \{name\}!/);
  assert.deepEqual(checkout(), before);
});

step("files are browsed, searched and downloaded", async () => {
  await link("README.md").click();
  await see("Says hello.", ".source");
  await field("Search the files").fill("Hello, ");
  await field("Search the files").press("Enter");
  await link(/src\/greet.py:2/).click();
  await see("Hello, {name}!", ".found");
  await shoot("files");
  assert.match(await downloaded(() => click("Download")), /^def greet/);
});

step("the terminal keeps its state, and takes Ctrl-C, copy, paste and clear", async () => {
  await tab("Chat");
  await field("Message").fill("kept");
  await tab("Terminal");
  await see(/[$#] $/, ".xterm-rows");
  await type("kept=yes; hello; stty size; sleep 600");
  await see("from the toolbox", ".xterm-rows");
  await see(/^\d+ 1\d\d/, ".xterm-rows");
  await click("Ctrl-C");
  await see("^C", ".xterm-rows");
  await tab("Chat");
  assert.equal(await field("Message").inputValue(), "kept");
  await tab("Terminal");
  await lab.page.evaluate(() => navigator.clipboard.writeText("echo still-$kept"));
  await click("Paste");
  await see("echo still-", ".xterm-rows");
  await type("");
  await see("still-yes", ".xterm-rows");
  await shoot("terminal");
  await lab.page.reload();
  await see("still-yes", ".xterm-rows");
  await click("Copy");
  await lab.page.waitForFunction(async () => (await navigator.clipboard.readText()).includes("from the toolbox"));
  await click("Clear");
  await lab.page.locator(".xterm-rows").getByText("still-yes").waitFor({ state: "detached" });
});

step("git stages, commits and branches, and what is planted in .git stays in the sandbox", async () => {
  const outside = lab.path("../escaped");
  await type(
    `printf '#!/bin/sh\\ntouch ${outside} .git/ran-$(echo $0 | grep -o "[a-z]*$")\\nexit 0\\n' > .git/planted; chmod +x .git/planted`,
  );
  await type(
    "git config core.hooksPath .git; cat .git/planted > .git/pre-commit; chmod +x .git/pre-commit; git config core.fsmonitor .git/planted; echo set-$?",
  );
  await see("set-0", ".xterm-rows");
  await tab("Git");
  await link("M src/greet.py").click();
  await see("Hello, {name}!", ".git .added");
  await click("Stage src/greet.py");
  await click("Unstage all");
  await click("Stage all");
  await field("Commit message").fill("Greet warmly");
  await button("Unstage all").waitFor();
  await see("Hello, {name}!", ".git .added");
  await shoot("git");
  await click("Commit");
  await link(/Greet warmly.*Ada/s).waitFor();
  await click("New branch");
  await submit("Create", { Name: "polish" });
  await click("New worktree");
  await submit("Create", { Name: "aside" });
  await see(".worktrees", ".tree");
  await see("Nothing", "[aria-label=Changed]");
  await click("Compare");
  await submit("Compare", { From: "HEAD", To: "HEAD~1" });
  await see("Hello, {name}!", ".git .removed");
  assert.equal(await field("Branch").inputValue(), "polish");
  await tab("Terminal");
  await type("echo .git/ran-*");
  await see(".git/ran-commit .git/ran-planted", ".xterm-rows");
  assert.ok(!fs.existsSync(outside));
  await click("End");
  await button("Start").waitFor();
});

step("a replay is stepped through and verified, and the session is exported", async () => {
  const calls = lab.prompts.length;
  await click("Replay");
  await stage("plan: pending");
  await click("Next");
  await stage("plan: running");
  await field("Position in the replay").press("ArrowRight");
  await see("exclamation mark");
  await stage("execute: pending");
  await shoot("replay");
  await click("Verify replay");
  await see("The replay matches the record");
  await click("Close");
  await click("Done");
  await stage("review: approved");
  assert.equal(lab.prompts.length, calls);
  await click("Export");
  await field("Format").selectOption("jsonl");
  assert.match(await downloaded(() => submit("Download")), /"outcome":"approved"/);
});

step("a fork goes on from a step, and pays for nothing before it", async () => {
  const calls = lab.prompts.length;
  await click("Fork before review");
  await submit("Fork", { Settings: "agents.reviewer.model=lab/second" });
  await see("lab/second", ".inspector");
  await stage("review: approved");
  assert.deepEqual(
    lab.prompts.slice(calls).map(({ model }) => model),
    ["second"],
  );
  await tab("Changes");
  await see("Hello, {name}!", ".added");
  await click("Delete");
  await submit("Delete");
  await lab.page.getByRole("row").nth(2).waitFor({ state: "detached" });
  await link("Make the greeting friendlier.").last().waitFor();
});
