/** Works out which events a rewind has taken back, as the daemon's `current_events` does. */
import type { Rewound } from "../protocol";

/** Return a test of whether an event is undone, given the session's rewinds in their order. */
export function undoneBy(rewinds: Rewound[]): (seq: number) => boolean {
  const standing: Rewound[] = [];
  for (const rewind of rewinds.toReversed()) {
    // A rewind that a later one went back over, as `/redo` does, counts no more.
    const stands = (rewind.seq ?? 0) <= (standing.at(-1)?.at ?? Infinity);
    if (stands && rewind.conversation) standing.push(rewind);
  }
  return (seq) => standing.some((rewind) => rewind.at < seq && seq < (rewind.seq ?? 0));
}
