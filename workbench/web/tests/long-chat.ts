// Makes the chat `long`, of any number of turns, as a client with no views would.

import type { Lab } from "./lab";

export async function makeLongChat(lab: Lab, turns: number) {
  lab.writeScenario("long.yaml", {
    agents: { helper: { model: "lab/helper" } },
    flow: { answer: { agent: "helper", fresh: true } },
  });
  await lab.page.goto(`${lab.url}#/toolchain`);
  await lab.page.evaluate(converse, [lab.url.replace("http", "ws").replace("/?", "/ahp?"), turns] as [string, number]);
}

/** Each message is sent when the last has been answered. */
function converse([address, turns]: [string, number]) {
  return new Promise<void>((done) => {
    const socket = new WebSocket(address);
    const channel = "ahp-chat:/long";
    const requests: [string, object][] = [
      ["initialize", { channel: "ahp-root://", clientId: "measure", protocolVersions: ["1.0.0"] }],
      ["createSession", { channel: "ahp-session:/long", config: { scenario: "long.yaml" } }],
      ["subscribe", { channel }],
    ];
    socket.onopen = () =>
      requests.forEach(([method, params], id) => socket.send(JSON.stringify({ jsonrpc: "2.0", id, method, params })));
    let sent = 0;
    socket.onmessage = ({ data }: MessageEvent<string>) => {
      if (!/"fromSeq"|chat\/turnComplete/.test(data)) return;
      if (sent++ === turns) return done(socket.close());
      const action = {
        type: "chat/turnStarted",
        turnId: `t${sent}`,
        startedAt: new Date(),
        message: { text: `Question ${sent}`, origin: { kind: "user" } },
      };
      socket.send(
        JSON.stringify({ jsonrpc: "2.0", method: "dispatchAction", params: { channel, clientSeq: sent, action } }),
      );
    };
  });
}
