// What an operator does to the page, in the words that are on it.

import assert from "node:assert/strict";
import fs from "node:fs";
import { join } from "node:path";
import { after, before, test, type TestContext } from "node:test";
import { reduceChat, reduceRoot, reduceSession } from "../src/host/reducers";
import type { Lab } from "./lab";

const SCREENSHOTS = process.env.TROUPE_SCREENSHOTS;

export function operate(lab: Lab) {
  let hasFailed = false;
  before(() => lab.start());
  after(() => lab.stop());
  const named = (role: "button" | "link" | "region" | "listitem" | "group") => (name: string | RegExp) =>
    lab.page.getByRole(role, { name, exact: true });
  const [button, link, region] = [named("button"), named("link"), named("region")];
  const field = (label: string) => lab.page.getByLabel(label, { exact: true });
  const dialog = () => lab.page.getByRole("dialog");

  /** With TROUPE_SCREENSHOTS, keeps the view in light, in dark and narrow. */
  async function shoot(name: string) {
    if (!SCREENSHOTS) return;
    for (const [look, width, colorScheme] of [
      ["dark", 1360, "dark"],
      ["narrow", 480, "light"],
      ["light", 1360, "light"],
    ] as const) {
      await lab.page.setViewportSize({ width, height: 860 });
      await lab.page.emulateMedia({ colorScheme });
      await lab.page.waitForTimeout(100);
      await lab.page.screenshot({ path: join(SCREENSHOTS, `${name}-${look}.png`), animations: "disabled" });
    }
  }

  return {
    button,
    link,
    region,
    field,
    dialog,
    shoot,
    stage: (name: string) => named("listitem")(name).waitFor(),
    open: (view: string) => lab.page.goto(`${lab.url}#/${view}`),
    click: (name: string | RegExp) => button(name).click(),
    see: (text: string | RegExp, where = "body") =>
      lab.page.locator(where).getByText(text).filter({ visible: true }).first().waitFor(),
    /** Fills in the open dialog, and waits until it has done its work. */
    async submit(verb: string, values: Record<string, string> = {}) {
      for (const [label, value] of Object.entries(values))
        await dialog().getByLabel(label, { exact: true }).fill(value);
      await dialog().getByRole("button", { name: verb, exact: true }).click();
      await dialog().waitFor({ state: "detached" });
    },
    /** Waits out the page's longest pause between two reads, and gives the number of frames that it has sent. */
    async settled() {
      for (let frames = -1; frames !== lab.sent.length + lab.received.length; await lab.page.waitForTimeout(2500))
        frames = lab.sent.length + lab.received.length;
      return lab.sent.length;
    },
    async downloaded(start: () => Promise<unknown>) {
      const [download] = await Promise.all([lab.page.waitForEvent("download"), start()]);
      return fs.readFileSync(await download.path(), "utf8");
    },
    /** Each step goes on from the last, and must leave the console clean. */
    step(name: string, work: (context: TestContext) => Promise<void>) {
      void test(name, async (context) => {
        if (hasFailed) return context.skip();
        await work(context).catch(async (error: Error) => {
          hasFailed = true;
          await shoot("failed");
          throw new Error(
            `${error.stack}\nThe page says:\n${await lab.page.locator("body").innerText()}\n${lab.complaints.join("\n")}`,
          );
        });
        assert.deepEqual(lab.complaints.splice(0), []);
      });
    },
    /** The open session's channels, as the page's reducers have them, equal what the host's reducers made. */
    async checkReducers() {
      const frames = [...lab.received];
      await lab.page.reload();
      await region("Conversation").waitFor();
      const fresh = lab.received.slice(frames.length).flatMap(({ result }) => result?.snapshot ?? []);
      assert.ok(fresh.length >= 2);
      for (const { resource, state } of fresh) {
        const [reduce, keys] = resource.startsWith("ahp-chat")
          ? [reduceChat, ["turns", "activeTurn"]]
          : resource.startsWith("ahp-session")
            ? [reduceSession, ["title", "defaultChat", "inputNeeded"]]
            : [reduceRoot, ["terminals"]];
        const from = frames.findLastIndex(({ result }) => result?.snapshot?.resource === resource);
        const actions = frames
          .slice(from)
          .flatMap(({ params }) => (params?.channel === resource && params.action) || []);
        const folded = actions.reduce(
          (state, action) => reduce(state, action) as never,
          frames[from].result?.snapshot?.state as never,
        );
        const used = (state: never) => JSON.parse(JSON.stringify(keys.map((key) => state[key] ?? []))) as unknown;
        assert.ok(reduce !== reduceChat || actions.length > 5);
        assert.deepEqual(used(folded), used(state));
      }
    },
  };
}
