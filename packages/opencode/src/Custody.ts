import type { TerminalManager } from "effect-custody"
import type { UserControls } from "../../agent/src/index.ts"
import type { Host } from "./host.ts"

/** What one instance of the plugin shows to its clients. The host makes an instance for each project directory. */
export interface Custody {
  readonly host: Host
  readonly terminals: TerminalManager["Service"]
  readonly controls: UserControls
}
