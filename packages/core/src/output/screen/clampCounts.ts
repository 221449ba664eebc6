// The emulator repeats some operations as often as an escape says, so twelve bytes of output could block the host for
// hours. Its public hooks get a copy of the count, and so cannot lower it; the package's version is pinned.
import type { Terminal } from "@xterm/headless"

interface Internals {
  readonly _core?: {
    readonly registerCsiHandler: (id: { final: string }, handler: (given: { params: Int32Array }) => boolean) => unknown
  }
}

/** What xterm itself allows any parameter. */
const mostRepeats = 65_535

/** Lowers each count to the point past which it makes no difference to the screen. */
export const clampCounts = (terminal: Terminal & Internals): void => {
  const clamp = (finals: string, most: () => number): void => {
    for (const final of finals) {
      terminal._core?.registerCsiHandler({ final }, ({ params }) => {
        params[0] = Math.min(params[0] ?? 0, most())
        return false
      })
    }
  }
  // Inserting, deleting and scrolling lines; moving by tab stops; repeating a character.
  clamp("LMST", () => terminal.rows)
  clamp("IZ", () => terminal.cols)
  clamp("b", () => mostRepeats)
}
