// Times the opening of a 10,000-trial run and of a 5,000-message session, and the frames while each is scrolled.

import { loadavg } from "node:os";
import { Lab } from "./lab";
import { makeLongChat } from "./long-chat";

const REPLY =
  "### Reply\n\nThe function `greet` is **fine**, and has two callers:\n\n- one in `main.py`\n- one in its test\n\n```\ngreet(name)\n```";
const [OPENINGS, FRAMES, PIXELS_IN_A_FRAME] = [5, 600, 120];
const lab = new Lab(() => REPLY);

async function measure(name: string, view: string, row: string, pixels: number) {
  const { page } = lab;
  const openings = [];
  for (let opening = 0; opening < OPENINGS; opening++) {
    await page.goto("about:blank");
    await page.goto(`${lab.url}#/${view}`, { waitUntil: "commit" });
    openings.push(
      Math.round(
        Number(
          await (
            await page.waitForFunction((row) => document.querySelector(row) && performance.now(), row)
          ).jsonValue(),
        ),
      ),
    );
  }
  await page.waitForTimeout(1000);
  const frames = await page
    .locator("main .list")
    .first()
    .evaluate(
      async (list, [count, pixels]) => {
        const times = [await new Promise(requestAnimationFrame)];
        while (times.length <= count) {
          list.scrollBy(0, pixels);
          times.push(await new Promise(requestAnimationFrame));
        }
        return times
          .slice(1)
          .map((time, at) => time - times[at])
          .sort((a, b) => a - b);
      },
      [FRAMES, pixels],
    );
  const [median, p95, worst] = [0.5, 0.95, 1].map((share) => frames[Math.floor(share * (FRAMES - 1))].toFixed(1));
  console.log(
    `${name}: opens in ${openings.join(", ")} ms; frames: median ${median}, 95th percentile ${p95}, worst ${worst} ms; load ${loadavg()[0].toFixed(1)}`,
  );
}

try {
  await lab.start();
  const providers = { fake: { api: "scripted", script: { solver: ["42"] } } };
  const tasks = Array.from({ length: 2500 }, (_, at) => `Task ${at}`);
  lab.writeScenario("wide.yaml", {
    providers,
    agents: { solver: { model: "fake/solver" } },
    tasks,
    variants: { temperature: [0, 0.3, 0.6, 1] },
    graders: { correct: { contains: "42" } },
  });
  const { run } = JSON.parse(lab.troupe("run", "wide.yaml", "--json")) as { run: string };
  lab.page.removeAllListeners("websocket");
  await makeLongChat(lab, 2500);
  await lab.crash();
  await lab.serve();
  await measure("10,000 trials", `runs/${run}`, ".mark.scored", PIXELS_IN_A_FRAME);
  await measure("5,000 messages", "sessions/long", ".markdown", -PIXELS_IN_A_FRAME);
} finally {
  await lab.stop();
}
