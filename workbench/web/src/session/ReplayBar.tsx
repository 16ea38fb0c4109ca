// Steps through what a session recorded, one part at a time.

import { useEffect, useRef } from "preact/hooks";
import type { Chat } from "../host/protocol";
import { adjust } from "../route";
import { verifyReplay } from "../runs/records";
import { Button } from "../ui/controls";
import { loadEarlier } from "./Transcript";

interface Props {
  session: string;
  chat: Chat;
  at: number;
  total: number;
  close: () => void;
}

export function ReplayBar({ session, chat, at, total, close }: Props) {
  const slider = useRef<HTMLInputElement>(null);
  useEffect(() => slider.current?.focus(), []);
  // A position counts from the first turn.
  useEffect(() => void loadEarlier(chat), [chat.turnsNextCursor]);
  return (
    <div class="row replay">
      <Button disabled={at <= 1} act={() => adjust({ at: at - 1 })}>
        Previous
      </Button>
      <Button disabled={at >= total} act={() => adjust({ at: at + 1 })}>
        Next
      </Button>
      <input
        ref={slider}
        class="grow"
        type="range"
        aria-label="Position in the replay"
        min={1}
        max={total}
        value={at}
        onInput={(event) => adjust({ at: event.currentTarget.value })}
      />
      <span class="faint">
        {at} of {total}
      </span>
      <Button act={() => verifyReplay({ session })}>Verify replay</Button>
      <Button act={close}>Done</Button>
    </div>
  );
}
