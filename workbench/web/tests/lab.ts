// A scratch repository, a mock model at the wire, a host on both, and Chromium on the host.

import assert from "node:assert/strict";
import { execFileSync, spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { chromium, type Browser, type Page } from "playwright-core";

export interface Prompt {
  model: string;
  messages: { role: string; content: unknown }[];
}
export type Reply = string | { tool: string; args: object } | { unfinished: string };
export interface Frame {
  method?: string;
  params?: { channel: string; action?: never };
  result?: { snapshot?: { resource: string; state: never } };
}

const TROUPE = process.env.TROUPE_BINARY ?? assert.fail("set TROUPE_BINARY to the troupe to test");
/** The host's whole PATH, so that it finds no coding CLI of this machine's. */
const PROGRAMS = ["bash", "sh", "git", "python3", "cat", "chmod", "grep", "sleep", "stty", "touch"];
const find = (program: string) =>
  execFileSync("sh", ["-c", `PATH=/usr/bin:/bin:$PATH; command -v ${program}`], { encoding: "utf8" }).trim();

export class Lab {
  readonly root = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "workbench-")));
  readonly env: Record<string, string> = {
    PATH: this.path("../bin"),
    HOME: this.path("../home"),
    TROUPE_HOME: this.path("../state"),
  };
  readonly prompts: Prompt[] = [];
  readonly sent: Frame[] = [];
  readonly received: Frame[] = [];
  complaints: string[] = [];
  modelUrl = "";
  url = "";
  page!: Page;
  private host?: ChildProcess;
  private browser?: Browser;
  private readonly model = createServer();

  constructor(respond: (prompt: Prompt) => Reply | Promise<Reply>) {
    this.write("../home/.gitconfig", "[user]\nname = Ada\nemail = ada@example.com\n[init]\ndefaultBranch = main\n");
    this.write("README.md", "# Greeter\n\nSays hello.\n");
    this.write("src/greet.py", 'def greet(name):\n    return "Hello " + name\n');
    fs.mkdirSync(this.env.PATH);
    for (const program of PROGRAMS) fs.symlinkSync(find(program), join(this.env.PATH, program));
    for (const words of ["init -q", "add .", "commit -qm Start"]) this.git(...words.split(" "));
    this.model.on("request", async (request, response) => {
      const prompt = (await json(request)) as Prompt;
      this.prompts.push(prompt);
      const reply = await respond(prompt);
      response.writeHead(200, { "content-type": "text/event-stream" });
      if (typeof reply === "string" || "tool" in reply) response.end(eventsOf(reply).join(""));
      else response.write(eventsOf(reply.unfinished)[0]);
    });
  }

  path(name: string) {
    return join(this.root, "greeter", name);
  }

  write(name: string, content: string | Buffer) {
    fs.mkdirSync(dirname(this.path(name)), { recursive: true });
    fs.writeFileSync(this.path(name), content, { mode: content.toString().startsWith("#!") ? 0o755 : 0o644 });
  }

  /** With the provider `lab` at the mock. */
  writeScenario(name: string, scenario: object) {
    const lab = { api: "openai-chat", base_url: this.modelUrl, retries: 0, price: { input: 3, output: 15 } };
    this.write(name, JSON.stringify({ providers: { lab }, ...scenario }));
  }

  git(...words: string[]) {
    return this.run("git", words);
  }
  troupe(...words: string[]) {
    return this.run(TROUPE, words);
  }

  private run(program: string, words: string[]) {
    return execFileSync(program, words, { cwd: this.path(""), env: this.env, encoding: "utf8", stdio: "pipe" });
  }

  async start() {
    await once(this.model.listen(0, "127.0.0.1"), "listening");
    this.modelUrl = `http://127.0.0.1:${(this.model.address() as AddressInfo).port}/v1`;
    this.env.OPENAI_BASE_URL = this.modelUrl;
    await this.serve();
    this.browser = await chromium.launch({
      executablePath: find("chromium"),
      chromiumSandbox: process.getuid?.() !== 0,
      args: [
        "--disable-gpu",
        "--disable-quic",
        "--disable-background-networking",
        "--disable-component-update",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
      ],
    });
    const page = (this.page = await this.browser.newPage({
      viewport: { width: 1360, height: 860 },
      permissions: ["clipboard-read", "clipboard-write"],
    }));
    const { origin, host } = new URL(this.url);
    page.setDefaultTimeout(Number(process.env.TROUPE_PATIENCE_MS ?? 60_000));
    // A breach of the content security policy is reported on the console too.
    page.on("console", (message) => message.type() === "error" && this.complaints.push(message.text()));
    page.on("pageerror", (error) => this.complaints.push(error.stack ?? error.message));
    page.on(
      "request",
      (request) => new URL(request.url()).origin === origin || this.complaints.push(`asked for ${request.url()}`),
    );
    page.on("websocket", (socket) => {
      if (new URL(socket.url()).host !== host) this.complaints.push(`connected to ${socket.url()}`);
      socket.on("framesent", ({ payload }) => this.sent.push(JSON.parse(String(payload)) as Frame));
      socket.on("framereceived", ({ payload }) => this.received.push(JSON.parse(String(payload)) as Frame));
    });
    const dist = process.env.TROUPE_WEB_DIST;
    // To Chromium, a page that Playwright serves is not from this machine.
    if (dist) await page.context().grantPermissions(["local-network-access"]);
    if (dist)
      await page.route(`${origin}/**`, (route) =>
        route.fulfill({ path: join(dist, new URL(route.request().url()).pathname.slice(1) || "index.html") }),
      );
  }

  /** On the same port as before, if it has had one. */
  async serve() {
    const port = this.url ? new URL(this.url).port : "0";
    const host = (this.host = spawn(TROUPE, ["serve", "--port", port, "--json"], {
      cwd: this.path(""),
      env: this.env,
      stdio: ["ignore", "pipe", "inherit"],
    }));
    const [line] = (await once(createInterface(host.stdout), "line")) as [string];
    this.url = (JSON.parse(line) as { url: string }).url;
  }

  async crash() {
    if (this.host?.kill("SIGKILL")) await once(this.host, "exit");
  }

  async stop() {
    await this.browser?.close();
    await this.crash();
    this.model.close().closeAllConnections();
    fs.rmSync(this.root, { recursive: true, force: true, maxRetries: 5 });
  }
}

function eventsOf(reply: Exclude<Reply, { unfinished: string }>) {
  const isText = typeof reply === "string";
  const deltas = isText
    ? reply.split(/(?<=\n)/).map((content) => ({ content }))
    : [
        {
          tool_calls: [{ index: 0, id: "call", function: { name: reply.tool, arguments: JSON.stringify(reply.args) } }],
        },
      ];
  const chunks = [
    ...deltas.map((delta) => ({ choices: [{ index: 0, delta }] })),
    { choices: [{ index: 0, delta: {}, finish_reason: isText ? "stop" : "tool_calls" }] },
    { choices: [], usage: { prompt_tokens: 900, completion_tokens: 120 } },
  ];
  return [...chunks.map((chunk) => JSON.stringify(chunk)), "[DONE]"].map((data) => `data: ${data}\n\n`);
}

/** For the mock to wait at. */
export function closedGate() {
  let open = () => {};
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { opened, open };
}
