// An xterm.js screen on a terminal's channel. The screen itself holds the state that the channel's actions change.

import { FitAddon } from "@xterm/addon-fit";
import { Terminal as Xterm } from "@xterm/xterm";
import "@xterm/xterm/css/xterm.css";
import { dispatchNow, subscribe } from "../host/connection";
import type { Terminal, TerminalAction } from "../host/protocol";
import { complain } from "../ui/toasts";

export class Screen {
  private readonly xterm: Xterm;
  readonly close: () => void;

  constructor(
    holder: HTMLElement,
    private readonly channel: string,
  ) {
    const { fontFamily, color: foreground, backgroundColor: background } = getComputedStyle(holder);
    const xterm = (this.xterm = new Xterm({
      fontFamily,
      fontSize: 13,
      scrollback: 10_000,
      minimumContrastRatio: 4.5,
      theme: { foreground, background },
    }));
    const fit = new FitAddon();
    const tellSize = () => dispatchNow(channel, { type: "terminal/resized", cols: xterm.cols, rows: xterm.rows });
    // Old output may hold queries, whose answers would be typed into the program a second time.
    let isCatchingUp = true;
    xterm.loadAddon(fit);
    xterm.open(holder);
    fit.fit();
    xterm.onData((data) => isCatchingUp || this.type(data));
    xterm.onResize(tellSize);
    xterm.attachCustomKeyEventHandler((event) => this.leavesToProgram(event));
    const sizes = new ResizeObserver(() => fit.fit());
    sizes.observe(holder);
    const leave = subscribe<Terminal, TerminalAction>(channel, {
      snapshot: ({ content }) => {
        isCatchingUp = true;
        xterm.reset();
        xterm.write(content.map(({ value }) => value).join(""), () => (isCatchingUp = false));
        tellSize();
      },
      action: (action) => {
        if (action.type === "terminal/data") xterm.write(action.data);
        if (action.type === "terminal/cleared") xterm.clear();
      },
    });
    this.close = () => (leave(), sizes.disconnect(), xterm.dispose());
  }

  focus() {
    this.xterm.focus();
  }

  interrupt() {
    this.type("\x03");
    this.focus();
  }

  clear() {
    dispatchNow(this.channel, { type: "terminal/cleared" });
    this.focus();
  }

  /** With nothing selected, it copies everything. */
  async copy() {
    if (!this.xterm.hasSelection()) this.xterm.selectAll();
    await navigator.clipboard.writeText(this.xterm.getSelection().trimEnd());
    this.xterm.clearSelection();
  }

  async paste() {
    this.xterm.paste(await navigator.clipboard.readText());
    this.focus();
  }

  private type(data: string) {
    dispatchNow(this.channel, { type: "terminal/input", data });
  }

  private leavesToProgram(event: KeyboardEvent) {
    const isCopy = event.ctrlKey && event.shiftKey && event.code === "KeyC";
    const isLeave = event.shiftKey && event.key === "Escape";
    if (!isCopy && !isLeave) return true;
    event.preventDefault();
    if (event.type !== "keydown") return false;
    if (isCopy) this.copy().catch(complain);
    else document.querySelector<HTMLElement>("main .tabs [aria-current=page]")?.focus();
    return false;
  }
}
