import type { Effect } from "effect"
import type { InvalidOptions, PtyCapture, Shell, TerminalManager } from "effect-custody"
import type { Host } from "./host.ts"
import type { ReadCursors } from "./ReadCursors.ts"
import type { Options } from "./options.ts"

/** What one instance of the plugin works with. The host makes an instance for each project directory. */
export interface Custody {
  readonly host: Host
  readonly options: Options
  readonly shell: Shell["Service"]
  readonly terminals: TerminalManager["Service"]
  /** A `PtyCapture` for executables that have passed the gate. */
  readonly approving: (paths: ReadonlyArray<string>) => Effect.Effect<PtyCapture["Service"], InvalidOptions>
  readonly cursors: ReadCursors
}
